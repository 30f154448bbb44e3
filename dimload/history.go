package dimload

import (
	"context"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// History returns one member's versions, with the run and reason of each change.
// key has the text of each part of the business key. A member that does not exist has no versions.
func History(ctx context.Context, db run.DB, cfg *config.Config, name string, key []string) (timeline run.Timeline, err error) {
	err = readDimension(ctx, db, cfg, name, func(reader dimension.Reader) error {
		timeline, _, err = reader.ReadTimeline(ctx, key)
		return err
	})
	return timeline, err
}

// readDimension calls read with a reader of the dimension with this name, in a transaction that takes no lock.
func readDimension(ctx context.Context, db run.DB, cfg *config.Config, name string, read func(dimension.Reader) error) error {
	r, err := runner.New(db, cfg, run.Events{})
	if err != nil {
		return err
	}
	defer r.Close(ctx)
	return r.DB.InTx(ctx, func(tx *pg.Tx) error {
		layout, err := r.OpenDimension(ctx, tx, name)
		if err != nil {
			return err
		}
		return read(layout.NewReader(tx))
	})
}
