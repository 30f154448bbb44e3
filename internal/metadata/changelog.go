package metadata

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/run"
)

var changeColumns = []string{"run", "member", "reason", "effective_at", "old_values", "new_values"}

// ChangeLog buffers the change log entries of one run, as binary COPY rows.
type ChangeLog struct {
	Run  int64
	rows pg.CopyBuffer
}

// Add buffers one change of member, effective at the time at. oldValues and newValues are JSON objects, or nil.
func (c *ChangeLog) Add(member []byte, reason string, at int64, oldValues, newValues []byte) {
	var timestamp [8]byte
	c.rows.StartRow(len(changeColumns))
	c.rows.AddBigint(c.Run)
	c.rows.AddWire(member)
	c.rows.AddText(reason)
	c.rows.AddWire(value.TimestamptzType.AppendInstant(timestamp[:0], at, nil))
	c.rows.AddWire(oldValues)
	c.rows.AddWire(newValues)
}

// Write copies the buffered entries to starload.change_log.
func (c *ChangeLog) Write(ctx context.Context, tx *pg.Tx) error {
	return c.rows.CopyTo(ctx, tx, "starload.change_log", changeColumns...)
}

// ListChanges returns the change log entries of member, except those of undone runs.
func (t *Target) ListChanges(ctx context.Context, tx *pg.Tx, member string) ([]run.LoggedChange, error) {
	return queryChanges(ctx, tx, `member = $2 and run in (select run from starload.run_log where target = $1 and undone_at is null)
		order by run, effective_at`, t.ID, member)
}

func queryChanges(ctx context.Context, tx *pg.Tx, where string, args ...any) ([]run.LoggedChange, error) {
	rows, _ := tx.Query(ctx, `select run, member, reason, effective_at, old_values::jsonb, new_values::jsonb
		from starload.change_log where `+where, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (c run.LoggedChange, err error) {
		err = row.Scan(&c.Run, &c.Member, &c.Reason, &c.At, &c.Old, &c.New)
		c.At = c.At.In(time.UTC)
		return c, err
	})
}
