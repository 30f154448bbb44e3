package dimload

import (
	"context"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
)

// badRowTable keeps the bad rows of a source with many snapshots in a [stagingTable], which it creates for the first one.
type badRowTable struct {
	txs      txProvider
	table    *stagingTable
	rowCount int64
}

// addRow stores row under its as-of time.
func (t *badRowTable) addRow(ctx context.Context, row badRow) (err error) {
	if t.table == nil {
		if t.table, err = createStagingTable(ctx, t.txs); err != nil {
			return err
		}
	}
	fields := history.Values{[]byte(row.File), []byte(row.Column), []byte(row.Value), []byte(row.Cause)}
	staged := stagedRecord{record: record{key: row.key, raw: row.Raw, position: sourcePosition{line: row.Line}, Values: fields}}
	t.rowCount++
	return t.table.addRecord(ctx, row.asOf, t.rowCount, &staged)
}

// createIndex must be called after the last addRow.
func (t *badRowTable) createIndex(ctx context.Context) error {
	if t.table == nil {
		return nil
	}
	return t.table.createIndex(ctx)
}

// forEachRow calls visit for the rows under asOf, in source order. The table must have rows. visit may use the transaction.
func (t *badRowTable) forEachRow(ctx context.Context, asOf int64, visit func(badRow) error) error {
	const fieldCount = 4
	return t.table.forEachRecord(ctx, asOf, byOrdinal, fieldCount, func(staged *stagedRecord) error {
		r := &staged.record
		row := fault.BadRow{
			File: string(r.Values[0]), Column: string(r.Values[1]), Value: string(r.Values[2]), Cause: string(r.Values[3]),
			Line: r.position.line, Raw: r.raw,
		}
		return visit(badRow{BadRow: row, key: r.key, asOf: asOf})
	})
}
