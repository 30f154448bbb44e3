package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// TableUndoer is what differs between undoing a dimension's run and a fact table's.
type TableUndoer interface {
	// OpenTable opens the table of the dimension or fact with this name, which must exist.
	OpenTable(ctx context.Context, tx *pg.Tx, name string) (*pg.Table, error)
	// UndoRun reverts what undone wrote to that table. The table's exclusive lock is held.
	UndoRun(ctx context.Context, tx *pg.Tx, target *metadata.Target, undone *metadata.Run) error
}

// Undo reverts the run runNumber, which must be of kind and its table's latest, and marks it as undone.
func (r *Runner) Undo(ctx context.Context, runNumber int64, kind run.Kind, undoer TableUndoer) (result run.Result, err error) {
	if err := r.DB.Migrate(ctx); err != nil {
		return result, err
	}
	err = r.DB.InLockedTx(ctx, nil, func(tx *pg.Tx) error {
		undone, err := metadata.FindUndoable(ctx, tx, runNumber, kind)
		if err != nil {
			return err
		}
		name, err := r.findEntryName(ctx, tx, undone)
		if err != nil {
			return err
		}
		table, err := undoer.OpenTable(ctx, tx, name)
		if err != nil {
			return err
		}
		if err := tx.Lock(ctx, ExclusiveLock(kind, table.Name)); err != nil {
			return err
		}
		// Another run may have committed while this transaction waited for the lock.
		if undone, err = metadata.FindUndoable(ctx, tx, runNumber, kind); err != nil {
			return err
		}
		undone.Name = name
		err = r.undoLocked(ctx, tx, table, undone, undoer)
		result = undone.Result
		return err
	})
	return result, err
}

func (r *Runner) undoLocked(ctx context.Context, tx *pg.Tx, table *pg.Table, undone *metadata.Run, undoer TableUndoer) error {
	if undone.Status == run.Undone {
		r.Reporter.Logf("run %d was already undone", undone.Run)
		return nil
	}
	target, err := metadata.FindTarget(ctx, tx, table)
	if err != nil {
		return err
	}
	if target == nil || target.ID != undone.Target {
		return fault.Usage(fmt.Errorf("run %d loaded %s, but in this configuration %s is the table %s; "+
			"use the configuration that loaded it",
			undone.Run, undone.Table, undone.Name, table.Name))
	}
	if err := undoer.UndoRun(ctx, tx, target, undone); err != nil {
		return err
	}
	return undone.MarkUndone(ctx, tx)
}

// findEntryName returns the name under which the configuration has the table of recorded now, or else the name that the run had.
func (r *Runner) findEntryName(ctx context.Context, tx *pg.Tx, recorded *metadata.Run) (string, error) {
	var names, tables []string
	if recorded.Kind == run.Dimension {
		for _, d := range r.Config.Dimensions {
			names, tables = append(names, d.Name), append(tables, d.Table)
		}
	} else {
		for _, f := range r.Config.Facts {
			names, tables = append(names, f.Name), append(tables, f.Table)
		}
	}
	resolved, err := tx.ResolveNames(ctx, tables)
	if i := slices.IndexFunc(resolved, func(name pg.Name) bool { return name.String() == recorded.Table }); i >= 0 {
		return names[i], err
	}
	return recorded.Name, err
}
