package metadata

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// maxDetailRows limits the changes and the rejects that [FindRun] returns.
const maxDetailRows = 100

// ListRuns returns the latest runs, newest first.
func ListRuns(ctx context.Context, db run.DB, limit int) (found []run.Record, err error) {
	err = pg.InTx(ctx, db, "UTC", func(tx *pg.Tx) error {
		found, err = queryRuns(ctx, tx, "order by run desc limit $1", int64(limit))
		return err
	})
	return found, err
}

// FindRun returns one run, with its first changes and rejects.
func FindRun(ctx context.Context, db run.DB, id int64) (record run.Record, err error) {
	err = pg.InTx(ctx, db, "UTC", func(tx *pg.Tx) error {
		if record, err = findRunRecord(ctx, tx, id); err != nil {
			return err
		}
		logged, err := queryChanges(ctx, tx, "run = $1 limit $2", id, maxDetailRows)
		if err != nil {
			return err
		}
		for _, c := range logged {
			record.Changes = append(record.Changes, c.Change)
		}
		rows, _ := tx.Query(ctx, `select file, line, coalesce(column_name, ''), coalesce(value, ''), cause, raw
			from starload.rejected_rows where run = $1 order by file, line limit $2`, id, maxDetailRows)
		record.Rejects, err = pgx.CollectRows(rows, pgx.RowToStructByPos[fault.BadRow])
		return err
	})
	return record, err
}

func findRunRecord(ctx context.Context, tx *pg.Tx, id int64) (run.Record, error) {
	found, err := queryRuns(ctx, tx, "where run = $1", id)
	if err != nil {
		return run.Record{}, err
	}
	if len(found) == 0 {
		return run.Record{}, fault.Usage(fmt.Errorf("there is no run %d; the command runs lists them", id))
	}
	return found[0], nil
}

func queryRuns(ctx context.Context, tx *pg.Tx, clause string, parameter int64) ([]run.Record, error) {
	if found, err := SchemaExists(ctx, tx); err != nil || !found {
		return nil, err
	}
	// Listing does not migrate the schema, and format version 1 has no column write_paths.
	rows, _ := tx.Query(ctx, `select run, v.kind, status, name, "table", v.source, v.as_of, v.counts, strategies, ignored,
			to_jsonb(recorded) -> 'write_paths', v.seconds, v.started_at
		from starload.runs v join starload.run_log recorded using (run) `+clause, parameter)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r run.Record, err error) {
		var asOf *time.Time
		err = row.Scan(&r.Run, &r.Kind, &r.Status, &r.Name, &r.Table, &r.Source, &asOf, &r.Counts,
			&r.Strategies, &r.Ignored, &r.WritePaths, &r.Seconds, &r.Started)
		r.Started = r.Started.UTC()
		if asOf != nil {
			r.AsOf = asOf.UTC()
		}
		return r, err
	})
}
