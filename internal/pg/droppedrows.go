package pg

import "context"

// insertedRowsSQL is NULL if the server does not count rows.
const insertedRowsSQL = `with recursive family as (
		select $1::bigint::oid as oid union select inhrelid from pg_inherits join family on inhparent = family.oid
	) select sum(pg_stat_get_xact_tuples_inserted(oid))::bigint from family where current_setting('track_counts')::boolean`

// CountDroppedRows runs insert, which returns how many rows it sent to t, and returns how many of them a trigger dropped.
// A row that a trigger routes to a child table is not dropped.
func (tx *Tx) CountDroppedRows(ctx context.Context, t *Table, insert func() (sentCount int64, err error)) (int64, error) {
	var before, after *int64
	canDrop := t.BeforeInsertTriggers && !t.Distributed
	if canDrop {
		if err := tx.QueryRow(ctx, insertedRowsSQL, t.OID).Scan(&before); err != nil {
			return 0, err
		}
	}
	sentCount, err := insert()
	if err != nil || before == nil {
		return 0, err
	}
	if err := tx.QueryRow(ctx, insertedRowsSQL, t.OID).Scan(&after); err != nil {
		return 0, err
	}
	return max(sentCount-(*after-*before), 0), nil
}
