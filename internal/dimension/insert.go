package dimension

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// insertVersions inserts added, and returns the server's row count. An inferred version that has only
// its key gets the values of the setting placeholder, and the defaults of the other columns.
func (w *Writer) insertVersions(ctx context.Context, added []*history.Version) (int64, error) {
	hasOnlyKey := func(v *history.Version) bool { return len(v.Values) == w.layout.Keys.Len() && v.Inferred }
	if !slices.ContainsFunc(added, hasOnlyKey) {
		return w.copyRows(ctx, added, nil)
	}
	placeholderValues, err := w.layout.parsePlaceholderValues(ctx)
	if err != nil {
		return 0, err
	}
	completeCount, err := w.copyRows(ctx, slices.DeleteFunc(slices.Clone(added), hasOnlyKey), nil)
	if err != nil {
		return 0, err
	}
	keyOnlyCount, err := w.copyRows(ctx, slices.DeleteFunc(slices.Clone(added), func(v *history.Version) bool { return !hasOnlyKey(v) }),
		placeholderValues)
	return completeCount + keyOnlyCount, err
}

// insertThroughRules is copyRows as an INSERT, because COPY ignores rules.
func (w *Writer) insertThroughRules(ctx context.Context, versions []*history.Version, placeholderValues map[int][]byte) (int64, error) {
	indexes, names := w.layout.listInsertedColumns(placeholderValues)
	e := w.newRowEncoder()
	rows := make([]Row, len(versions))
	types := make([]value.Type, len(indexes))
	for i, v := range versions {
		rows[i] = e.encodeNewRow(v)
	}
	if e.err != nil {
		return 0, e.err
	}
	for i, index := range indexes {
		types[i] = w.layout.columns[index].Type
	}
	statement, err := w.layout.Env.Server.Unnest(ctx, types, len(rows), func(row, column int) []byte {
		if wire := rows[row][indexes[column]]; wire != nil {
			return wire
		}
		return placeholderValues[indexes[column]]
	})
	if err != nil {
		return 0, err
	}
	statement.SQL = fmt.Sprintf("insert into %s (%s) overriding system value %s",
		w.layout.Table.SQL(), strings.Join(pg.QuoteAll(names), ", "), statement.SQL)
	_, err = w.tx.ExecRaw(ctx, statement)
	// The command tag may count a rule's insert into another table, so it is not this table's row count.
	return 0, err
}

// copyRows inserts versions, and returns the server's row count. placeholderValues, unless nil, supplies the values that they lack.
func (w *Writer) copyRows(ctx context.Context, versions []*history.Version, placeholderValues map[int][]byte) (int64, error) {
	if len(versions) == 0 {
		return 0, nil
	}
	if w.layout.Table.HasRule("INSERT") {
		return w.insertThroughRules(ctx, versions, placeholderValues)
	}
	indexes, names := w.layout.listInsertedColumns(placeholderValues)
	e := w.newRowEncoder()
	return w.tx.CopyCounting(ctx, w.layout.Table.SQL(), names, func(yield func([]byte, error) bool) {
		var buffer []byte
		for i, v := range versions {
			e.arena.Reset()
			row := e.encodeNewRow(v)
			buffer = pg.AppendRow(buffer, len(indexes))
			for _, index := range indexes {
				if placeholderValues != nil && row[index] == nil {
					row[index] = placeholderValues[index]
				}
				buffer = pg.AppendField(buffer, row[index])
			}
			if len(buffer) >= pg.CopyPieceSize || i == len(versions)-1 {
				if !yield(buffer, e.err) {
					return
				}
				buffer = buffer[:0]
			}
		}
	})
}

// listInsertedColumns returns the row indexes and the names of the columns that copyRows writes.
func (l *Layout) listInsertedColumns(placeholderValues map[int][]byte) (indexes []int, names []string) {
	for index, c := range l.columns {
		if index >= l.Keys.Len() && index < len(l.Values) {
			_, hasPlaceholder := placeholderValues[index]
			if placeholderValues != nil && !hasPlaceholder || placeholderValues == nil && l.Values[index].Role == history.OnUpdate &&
				!c.IsRequired() {
				continue
			}
		}
		indexes = append(indexes, index)
		names = append(names, c.Name)
	}
	return indexes, names
}
