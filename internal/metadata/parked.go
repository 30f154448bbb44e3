package metadata

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// Parked is a fact row that waits for a dimension.
type Parked struct {
	ID, Run int64
	File    string
	Line    int64
	// Key is the fact's encoded key, or nil.
	Key    []byte
	Reason string
	// Cells are the source's values as text, by column, with nil for NULL.
	Cells map[string]*string
}

// Park inserts parked into starload.parked_rows.
func (t *Target) Park(ctx context.Context, tx *pg.Tx, parked []Parked) error {
	const jsonbVersion = "\x01"
	columns := []string{"target", "run", "file", "line", "key", "reason", "cells"}
	var rows pg.CopyBuffer
	for _, p := range parked {
		cells, err := json.Marshal(p.Cells)
		if err != nil {
			return err
		}
		rows.StartRow(len(columns))
		rows.AddInteger(t.ID)
		rows.AddBigint(p.Run)
		rows.AddText(escapeText(tx, p.File))
		rows.AddBigint(p.Line)
		rows.AddWire(p.Key)
		rows.AddText(escapeText(tx, p.Reason))
		rows.AddText(jsonbVersion + string(cells))
	}
	return rows.CopyTo(ctx, tx, "starload.parked_rows", columns...)
}

// ListParked returns up to n parked rows whose ID is greater than after, in ID order.
func (t *Target) ListParked(ctx context.Context, tx *pg.Tx, after int64, n int) ([]Parked, error) {
	rows, _ := tx.Query(ctx, `select id, run, file, line, key, reason, cells from starload.parked_rows
		where target = $1 and removed_by is null and id > $2 order by id limit $3`, t.ID, after, n)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Parked])
}

// Unpark deletes the parked rows with these ids, after they were loaded.
func Unpark(ctx context.Context, tx *pg.Tx, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	return tx.Exec(ctx, "delete from starload.parked_rows where id = any($1::bigint[])", ids)
}

// SetParkedKeys sets the key of the parked row ids[i] to keys[i], for a fact that declared its key after the rows were parked.
func SetParkedKeys(ctx context.Context, tx *pg.Tx, ids []int64, keys [][]byte) error {
	if len(ids) == 0 {
		return nil
	}
	encodedKeys := pg.NewArray(value.ByteaType)
	for _, key := range keys {
		encodedKeys.Add(key)
	}
	return tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, Parameters: [][]byte{pg.EncodeBigints(ids), encodedKeys.Wire()},
		SQL: "update starload.parked_rows p set key = k.key from unnest($1::bigint[], $2::bytea[]) k(id, key) where p.id = k.id"}, nil)
}

// DisplaceParked marks as removed by run the parked rows of other runs whose keys keysSQL selects. It also deletes all
// but the first of run's own rows with the same key. It returns both row counts.
func (t *Target) DisplaceParked(ctx context.Context, tx *pg.Tx, run int64, keysSQL string) (displaced, repeats int64, err error) {
	err = tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(`with displaced as (
			update starload.parked_rows set removed_by = %[2]d
			where target = %[1]d and removed_by is null and run <> %[2]d and key in (%[3]s) returning 1
		), repeats as (
			delete from starload.parked_rows where id in (select id from (select id, row_number() over (partition by key order by id) as n
				from starload.parked_rows where target = %[1]d and removed_by is null and run = %[2]d) numbered where n > 1) returning 1
		) select (select count(*) from displaced), (select count(*) from repeats)`, t.ID, run, keysSQL)}, func(row [][]byte) error {
		displaced, repeats = pg.DecodeBigint(row[0]), pg.DecodeBigint(row[1])
		return nil
	})
	return displaced, repeats, err
}

// DeleteParked deletes the rows that run parked and whose keys keysSQL selects, and returns their count.
func (t *Target) DeleteParked(ctx context.Context, tx *pg.Tx, run int64, keysSQL string) (int64, error) {
	return tx.ExecRaw(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(
		"delete from starload.parked_rows where target = %d and removed_by is null and run = %d and key in (%s)", t.ID, run, keysSQL)})
}

// ParkedSQL selects the columns run, key and cells of the rows that runs parked and that are not removed.
func (t *Target) ParkedSQL(runs []int64) string {
	return fmt.Sprintf("select run, key, cells from starload.parked_rows where target = %d and removed_by is null and run = any(%s)",
		t.ID, RunArraySQL(runs))
}

// DisplacedSQL selects the columns run and cells of the parked rows that runs marked as removed.
func DisplacedSQL(runs []int64) string {
	return fmt.Sprintf("select run, cells from starload.parked_rows where removed_by = any(%s)", RunArraySQL(runs))
}

// ReplaceRuns marks the runs earlier as replaced by run, and their parked rows as removed. It returns the count of those rows.
func (t *Target) ReplaceRuns(ctx context.Context, tx *pg.Tx, run int64, earlier []int64) (parked int64, err error) {
	return tx.ExecRaw(ctx, pg.Statement{SQL: fmt.Sprintf(`with runs as (
			update starload.run_log set replaced_by = %[2]d where run = any(%[3]s) and replaced_by is null)
		update starload.parked_rows set removed_by = %[2]d where target = %[1]d and removed_by is null and run = any(%[3]s)`,
		t.ID, run, RunArraySQL(earlier))})
}

// HasUnresolvedFacts reports whether any fact of the table is parked, or stored without a version.
func (t *Target) HasUnresolvedFacts(ctx context.Context, tx *pg.Tx) (found bool, err error) {
	err = tx.QueryRow(ctx, `select exists (select from starload.parked_rows where target = $1 and removed_by is null)
		or exists (select from starload.unresolved where fact = $1)`, t.ID).Scan(&found)
	return found, err
}
