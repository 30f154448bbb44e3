package factload

import (
	"context"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Explain says which version a fact with the event time at would get from the
// dimension name, and why. key has the parts of the business key as text.
func Explain(ctx context.Context, db run.DB, cfg *config.Config, name string, key []string, at time.Time) (run.Explanation, error) {
	var explanation run.Explanation
	r, err := runner.New(db, cfg, run.Events{})
	if err != nil {
		return explanation, err
	}
	defer r.Close(ctx)
	err = r.DB.InTx(ctx, func(tx *pg.Tx) error {
		layout, err := r.OpenDimension(ctx, tx, name)
		if err != nil {
			return err
		}
		explanation, err = lookup.Explain(ctx, tx, layout, r.Config.Facts, key, at)
		return err
	})
	return explanation, err
}
