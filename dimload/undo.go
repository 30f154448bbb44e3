package dimload

import (
	"context"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Undo reverts a dimension's latest run, whose number is id: it restores what the run overwrote
// and removes the versions that it added. If facts were loaded since, those
// versions stay with an empty range, and the next factload moves their facts.
// Undoing a run twice does nothing more.
func Undo(ctx context.Context, db run.DB, cfg *config.Config, id int64, events run.Events) (run.Result, error) {
	r, err := runner.New(db, cfg, events)
	if err != nil {
		return run.Result{}, err
	}
	defer r.Close(ctx)
	return r.Undo(ctx, id, run.Dimension, &tableUndoer{runner: r})
}

// tableUndoer is the [runner.TableUndoer] of a dimension.
type tableUndoer struct {
	runner *runner.Runner
	// layout is set by OpenTable.
	layout *dimension.Layout
}

// OpenTable implements [runner.TableUndoer].
func (u *tableUndoer) OpenTable(ctx context.Context, tx *pg.Tx, name string) (_ *pg.Table, err error) {
	if u.layout, err = u.runner.OpenDimension(ctx, tx, name); err != nil {
		return nil, err
	}
	return u.layout.Table, u.layout.RequireUndoable()
}

// UndoRun implements [runner.TableUndoer]. It does not patch the cache file, so the next load rebuilds that.
func (u *tableUndoer) UndoRun(ctx context.Context, tx *pg.Tx, target *metadata.Target, undone *metadata.Run) error {
	hasFactsSince, err := undone.HasFactsSince(ctx, tx)
	if err != nil {
		return err
	}
	writer := u.layout.NewWriter(tx, target, undone)
	if err := writer.Restore(ctx, !hasFactsSince); err != nil {
		return err
	}
	if _, err := writer.Finish(ctx); err != nil || undone.ColumnsBefore == nil {
		return err
	}
	return target.SetColumns(ctx, tx, undone.ColumnsBefore)
}
