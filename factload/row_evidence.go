package factload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/sketch"
)

// rowEvidence implements [runner.RowEvidence] for one delivery. Where a run was loaded with other
// columns or types, it compares the columns that both have, and builds the run's sketch from its stored rows.
type rowEvidence struct {
	stored storedRowReader
	// rows is the delivery's sketch over all columns.
	rows *sketch.Sketch
	// rehash reads the delivery again, and calls each with the hashes that hasher gives its rows.
	rehash func(ctx context.Context, hasher *rowHasher, each func(hashedPage) error) error
	// sketches has the delivery's sketch for each list of columns, keyed by [joinColumns].
	sketches map[string]*sketch.Sketch
}

func joinColumns(columns []string) string { return strings.Join(columns, "\x00") }

func newRowEvidence(stored storedRowReader, rows *sketch.Sketch, columns []string) *rowEvidence {
	return &rowEvidence{stored: stored, rows: rows, sketches: map[string]*sketch.Sketch{joinColumns(columns): rows}}
}

// newHasher returns the hasher of the columns that are bound now and that a sketch with these columns covers.
// With mustRestore, it omits those whose values cannot be read from the stored rows.
func (e *rowEvidence) newHasher(columns []string, mustRestore bool) *rowHasher {
	t := e.stored.table
	return t.newRowHasher(func(i int) bool {
		return hasDescribedColumn(columns, t.sourceColumns[i].Name) && (!mustRestore || t.canRestoreColumn(i))
	})
}

// groupByColumns returns runs in groups that have the same columns.
func groupByColumns(runs []*metadata.SketchHeader) (groups [][]*metadata.SketchHeader) {
	for _, h := range runs {
		i := slices.IndexFunc(groups, func(group []*metadata.SketchHeader) bool { return slices.Equal(group[0].Columns, h.Columns) })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], h)
	}
	return groups
}

// ListRuns also rebuilds each sketch that is not built, or whose columns or types differ from those bound now.
func (e *rowEvidence) ListRuns(ctx context.Context, alsoRuns []int64) ([]*metadata.SketchHeader, error) {
	runs, err := e.stored.target.ListSketches(ctx, e.stored.tx, e.rows.Span, alsoRuns)
	if err != nil {
		return nil, err
	}
	for _, group := range groupByColumns(runs) {
		columns := group[0].Columns
		if slices.Equal(e.newHasher(columns, false).describeColumns(), columns) {
			group = slices.DeleteFunc(group, func(h *metadata.SketchHeader) bool { return h.IsBuilt })
		}
		if len(group) > 0 {
			if err := e.rebuildSketches(ctx, group, e.newHasher(columns, true)); err != nil {
				return nil, fmt.Errorf("compare with the stored rows of run %d: %w", group[0].Run, err)
			}
		}
	}
	return runs, nil
}

// rebuildSketches replaces the sketches of runs with those of their stored rows, in one scan of the table.
func (e *rowEvidence) rebuildSketches(ctx context.Context, runs []*metadata.SketchHeader, hasher *rowHasher) error {
	// collector and badCount describe the rows of pending[0] so far.
	pending := runs
	collector := sketch.NewCollector()
	var badCount int64
	saveFirst := func() error {
		s := collector.Build()
		s.RowCount += badCount
		if hasher.timeIndex < 0 {
			s.Span = pending[0].Span
		}
		err := metadata.ReplaceSketch(ctx, e.stored.tx, pending[0], hasher.describeColumns(), s)
		pending = pending[1:]
		collector = sketch.NewCollector()
		badCount = 0
		return err
	}
	err := e.stored.readRuns(ctx, runs, hasher, func(page hashedPage) error {
		for pending[0].Run != page.run {
			if err := saveFirst(); err != nil {
				return err
			}
		}
		collector.Add(page.hashes)
		badCount += page.badCount
		return nil
	})
	for len(pending) > 0 && err == nil {
		err = saveFirst()
	}
	return err
}

// sketchDelivery returns the delivery's sketch over columns, which are those of a run's sketch. It caches the result.
func (e *rowEvidence) sketchDelivery(ctx context.Context, columns []string) (*sketch.Sketch, error) {
	key := joinColumns(columns)
	if s := e.sketches[key]; s != nil {
		return s, nil
	}
	collector := sketch.NewCollector()
	err := e.rehash(ctx, e.newHasher(columns, false), func(page hashedPage) error {
		collector.Add(page.hashes)
		return nil
	})
	s := collector.Build()
	s.Span = e.rows.Span
	s.HasBadRows = e.rows.HasBadRows
	e.sketches[key] = s
	return s, err
}

func (e *rowEvidence) FindSharingRuns(ctx context.Context, runs []*metadata.SketchHeader) (sharing []int64, err error) {
	for _, group := range groupByColumns(runs) {
		delivery, err := e.sketchDelivery(ctx, group[0].Columns)
		if err != nil {
			return nil, err
		}
		found, err := metadata.FindSharingRuns(ctx, e.stored.tx, listRunNumbers(group), delivery.Rows)
		if err != nil {
			return nil, err
		}
		sharing = append(sharing, found...)
	}
	return sharing, nil
}

func listRunNumbers(runs []*metadata.SketchHeader) []int64 {
	numbers := make([]int64, len(runs))
	for i, h := range runs {
		numbers[i] = h.Run
	}
	return numbers
}

func (e *rowEvidence) ReadSketches(ctx context.Context, h *metadata.SketchHeader) (earlier, delivery *sketch.Sketch, err error) {
	if earlier, err = metadata.ReadSketch(ctx, e.stored.tx, h); err != nil {
		return nil, nil, err
	}
	delivery, err = e.sketchDelivery(ctx, h.Columns)
	return earlier, delivery, err
}

// checkContained compares every row of the runs that only a sample shows the delivery to contain.
// It moves a run of which the delivery lacks a row from v.Contained to v.Doubled.
func (e *rowEvidence) checkContained(ctx context.Context, v *runner.Verdict) error {
	var sampled []*metadata.SketchHeader
	for _, m := range v.Contained {
		if m.IsEstimate {
			sampled = append(sampled, m.Header)
		}
	}
	missingCounts := map[int64]int64{}
	for _, group := range groupByColumns(sampled) {
		if err := e.countMissingRows(ctx, group, missingCounts); err != nil {
			return err
		}
	}
	v.Contained = slices.DeleteFunc(v.Contained, func(m runner.RunMatch) bool {
		missingCount := missingCounts[m.Header.Run]
		if missingCount > 0 {
			v.Doubled = append(v.Doubled, runner.RunMatch{Header: m.Header, RowCount: m.RowCount, SharedCount: m.RowCount - missingCount})
		}
		return missingCount > 0
	})
	return nil
}

// countMissingRows adds to counts, for each of runs, the number of its rows that the delivery lacks.
func (e *rowEvidence) countMissingRows(ctx context.Context, runs []*metadata.SketchHeader, counts map[int64]int64) error {
	tx := e.stored.tx
	hasher := e.newHasher(runs[0].Columns, true)
	hashTable := pg.TempName("hashes")
	if err := tx.Exec(ctx, "create temporary table "+hashTable+" (hash bigint, run bigint) on commit drop"); err != nil {
		return err
	}
	var rows []byte
	copyPage := func(page hashedPage) error {
		rows = rows[:0]
		for _, hash := range page.hashes.Rows {
			rows = pg.AppendBigint(pg.AppendBigint(pg.AppendRow(rows, 2), int64(hash)), page.run)
		}
		return tx.CopyBytes(ctx, hashTable, []string{"hash", "run"}, rows)
	}
	err := e.stored.readRuns(ctx, runs, hasher, func(page hashedPage) error {
		counts[page.run] += page.badCount
		return copyPage(page)
	})
	if err == nil {
		// The delivery's rows have the run 0.
		err = e.rehash(ctx, hasher, func(page hashedPage) error { return copyPage(hashedPage{hashes: page.hashes}) })
	}
	if err != nil {
		return err
	}
	return tx.ForEachRawRow(ctx, pg.Statement{SQL: `select run, sum(excess)::bigint from (select max(run) as run,
		sum(case run when 0 then -1 else 1 end) as excess from ` + hashTable + ` group by hash) hashes where excess > 0 group by run`},
		func(row [][]byte) error {
			counts[pg.DecodeBigint(row[0])] += pg.DecodeBigint(row[1])
			return nil
		})
}
