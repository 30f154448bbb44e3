package metadata

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// BeforeImage holds dimension values as they were before a run, for undo.
type BeforeImage struct {
	// Columns starts with the surrogate key. Types holds the columns' type names at the time of the run.
	Columns, Types []string
	// Cells are rows of binary COPY fields.
	Cells []byte
}

// Write appends b to the before images of run.
func (b *BeforeImage) Write(ctx context.Context, tx *pg.Tx, run int64) error {
	columns, types := pg.NewArray(value.TextType), pg.NewArray(value.TextType)
	for i := range b.Columns {
		columns.Add([]byte(b.Columns[i]))
		types.Add([]byte(b.Types[i]))
	}
	return tx.ForEachRawRow(ctx, pg.Statement{
		SQL: `insert into starload.overwritten
			select $1::bigint, (select count(*) from starload.overwritten where run = $1::bigint), $2::text[], $3::text[], $4::bytea`,
		Parameters: [][]byte{binary.BigEndian.AppendUint64(nil, uint64(run)), columns.Wire(), types.Wire(), b.Cells},
	}, nil)
}

// ReadBeforeImages returns the run's before images, newest first.
func (r *Run) ReadBeforeImages(ctx context.Context, tx *pg.Tx) ([]BeforeImage, error) {
	rows, _ := tx.Query(ctx, "select columns, types, cells from starload.overwritten where run = $1 order by part desc", r.Run)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[BeforeImage])
}

// SaveBeforeImages stores, for undo, the fact rows that query selects as JSON objects, and returns their count.
func SaveBeforeImages(ctx context.Context, tx *pg.Tx, run int64, query pg.Statement) (int64, error) {
	query.SQL = fmt.Sprintf("insert into starload.replaced_rows select %d, cells from (%s) replaced(cells)", run, query.SQL)
	return tx.ExecRaw(ctx, query)
}

// ReplacedRowsSQL returns a query for the rows that runs replaced, with the columns run and
// cells, and the names in cells. There are no names if the runs replaced nothing.
func ReplacedRowsSQL(ctx context.Context, tx *pg.Tx, runs []int64) (query string, names []string, err error) {
	query = "select run, cells from starload.replaced_rows where run = any(" + RunArraySQL(runs) + ")"
	err = tx.QueryRow(ctx, `select array(select distinct jsonb_object_keys(cells) from unnest($1::bigint[]) id,
		lateral (select cells from starload.replaced_rows where run = id limit 1) first_row)`, runs).Scan(&names)
	return query, names, err
}
