package factload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/run"
)

// storedRowReader hashes the stored and parked rows of runs as if they were delivered again.
type storedRowReader struct {
	tx     *pg.Tx
	table  *factTable
	target *metadata.Target
	env    dimension.Env
}

// textPage is some rows of one run, with each source column as text or nil.
type textPage struct {
	run  int64
	rows [][]*string
}

// hashedPage is some rows of one run. badCount of them no longer fit their columns' types, and have no hash.
type hashedPage struct {
	run      int64
	hashes   *sketch.Batch
	badCount int64
}

// canRestoreColumn reports whether the value of the source column at index can be read from a stored row or from its dimension row.
func (t *factTable) canRestoreColumn(index int) bool {
	l, _ := t.findLookupKey(index)
	return l != nil || t.findStoredColumn(t.sourceColumns[index].Name) != nil
}

// readRuns calls each for the rows of runs, in the order of the runs. each may use the transaction.
// Without a run column, all rows in the runs' time spans count as the last run's.
func (r *storedRowReader) readRuns(
	ctx context.Context, runs []*metadata.SketchHeader, hasher *rowHasher, each func(hashedPage) error,
) error {
	cursor, err := r.tx.DeclareCursor(ctx, r.buildQuery(runs, hasher))
	for hasMore := true; hasMore && err == nil; {
		var pages []textPage
		const pageRowCount = 10_000
		hasMore, err = cursor.Fetch(ctx, pageRowCount, func(cells [][]byte) error {
			if runNumber := pg.DecodeBigint(cells[0]); len(pages) == 0 || pages[len(pages)-1].run != runNumber {
				pages = append(pages, textPage{run: runNumber})
			}
			row := make([]*string, len(cells)-1)
			for i := range row {
				row[i] = dimension.NullableString(cells[i+1])
			}
			page := &pages[len(pages)-1]
			page.rows = append(page.rows, row)
			return nil
		})
		for i := 0; i < len(pages) && err == nil; i++ {
			err = r.hashPage(ctx, pages[i], hasher, each)
		}
	}
	if err != nil {
		return err
	}
	return cursor.Close(ctx)
}

// hashPage parses the rows of page as a source's, and calls each with their hashes.
func (r *storedRowReader) hashPage(ctx context.Context, page textPage, hasher *rowHasher, each func(hashedPage) error) error {
	columns := r.table.listCellColumns()
	for i := range columns {
		columns[i].Required = false
	}
	in, err := openTextRows("stored rows", columns, page.rows, r.env)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	return hasher.hashInput(ctx, in, func(hashes *sketch.Batch, unreadable []source.BadRow) error {
		return each(hashedPage{run: page.run, hashes: hashes, badCount: int64(len(unreadable))})
	})
}

// openTextRows returns an input that is bound to columns, whose values rows has as text.
func openTextRows(name string, columns []source.Column, rows [][]*string, env dimension.Env) (*source.Input, error) {
	delivery := run.Rows{Name: name, All: func(yield func([]*string, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}}
	for _, c := range columns {
		delivery.Columns = append(delivery.Columns, c.Name)
	}
	in, err := source.OpenRows(delivery, source.Options{Zone: env.Zone, Server: env.Server})
	if err != nil {
		return nil, err
	}
	if _, err := in.Bind(columns); err != nil {
		_ = in.Close()
		return nil, err
	}
	return in, nil
}

// buildQuery selects each row's run, and then every source column as text. Columns that hasher omits are NULL.
func (r *storedRowReader) buildQuery(runs []*metadata.SketchHeader, hasher *rowHasher) string {
	t := r.table
	numbers := listRunNumbers(runs)
	span := sketch.EmptySpan()
	for _, h := range runs {
		span = span.Union(h.Span)
	}
	tables := []string{t.Table.SQL() + " f"}
	stored := slices.Repeat([]string{"null::text"}, len(t.sourceColumns))
	parked := slices.Clone(stored)
	cells := t.listCellColumns()
	for _, i := range hasher.indexes {
		if c := t.findStoredColumn(t.sourceColumns[i].Name); c != nil {
			stored[i] = c.Of("f") + "::text"
		}
		if l, part := t.findLookupKey(i); l != nil && i >= len(t.storedColumns) {
			j := lookupJoin{l, t.zone, fmt.Sprintf("d%d", i)}
			tables = append(tables, j.joinSQL())
			stored[i] = fmt.Sprintf("case when %s then %s::text else %s end",
				l.layout.IsMemberSQL(j.alias), l.layout.Keys.Column(part).Of(j.alias), stored[i])
		}
		parked[i] = fmt.Sprintf("coalesce(cells ->> %s, cells ->> %s)", pg.Literal(cells[i].Name), pg.Literal(t.sourceColumns[i].Name))
	}
	runSQL := fmt.Sprintf("%d::bigint", numbers[len(numbers)-1])
	condition := t.withinSpanSQL(span)
	if t.runColumn != nil {
		runSQL = t.runColumn.Of("f") + "::bigint"
		condition = t.ofRunsSQL(numbers...)
	}
	return fmt.Sprintf("select %s, %s from %s where %s union all select run, %s from (%s) parked order by 1",
		runSQL, strings.Join(stored, ", "), strings.Join(tables, " left join "), condition,
		strings.Join(parked, ", "), r.target.ParkedSQL(numbers))
}

// withinSpanSQL is true for the rows f whose event time is in span, and for all rows if the table
// does not store the event time, or span is empty or out of range.
func (t *factTable) withinSpanSQL(span sketch.Span) string {
	const maxMicroseconds = 1 << 57
	c := t.findStoredColumn(t.config.EventTime)
	if c == nil || span.Earliest < -maxMicroseconds || span.Latest > maxMicroseconds || span.Earliest > span.Latest {
		return "true"
	}
	env := dimension.Env{Zone: t.zone}
	return fmt.Sprintf("%s between %s and %s", pg.InstantSQL(c.Of("f"), c.Type, "", t.zone),
		pg.Literal(env.FormatTime(span.Earliest)), pg.Literal(env.FormatTime(span.Latest)))
}
