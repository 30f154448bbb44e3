package factload

import (
	"context"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Undo reverts a fact table's latest run: it removes the run's rows, parked
// ones too, and restores those that it replaced. Its placeholders stay. Undoing
// a run twice does nothing more.
func Undo(ctx context.Context, db run.DB, cfg *config.Config, id int64, events run.Events) (run.Result, error) {
	r, err := runner.New(db, cfg, events)
	if err != nil {
		return run.Result{}, err
	}
	defer r.Close(ctx)
	return r.Undo(ctx, id, run.Fact, &tableUndoer{runner: r})
}

// openExistingTable opens the table of the fact with this name and its dimensions, which must all exist. It writes nothing.
func openExistingTable(ctx context.Context, r *runner.Runner, tx *pg.Tx, name string) (*factTable, error) {
	fact, err := r.Config.Fact(name)
	if err != nil {
		return nil, err
	}
	registry := lookup.NewRegistry(r)
	dimensions := registry.ListDimensions(fact.Lookups)
	if err := registry.OpenReadOnly(ctx, tx, dimensions); err != nil {
		return nil, err
	}
	tableName, err := tx.ResolveName(ctx, fact.Table)
	if err != nil {
		return nil, err
	}
	table, err := openFactTable(ctx, tx, fact, tableName, dimensions, r.Env.Zone)
	if table == nil && err == nil {
		return nil, fault.Usage(fmt.Errorf("the table %s of the fact %s does not exist; factload load creates it", tableName, fact.Name))
	}
	return table, err
}

// tableUndoer implements [runner.TableUndoer] for a fact table.
type tableUndoer struct {
	runner *runner.Runner
	table  *factTable
}

func (u *tableUndoer) OpenTable(ctx context.Context, tx *pg.Tx, name string) (_ *pg.Table, err error) {
	if u.table, err = openExistingTable(ctx, u.runner, tx, name); err != nil {
		return nil, err
	}
	return u.table.Table, nil
}

func (u *tableUndoer) UndoRun(ctx context.Context, tx *pg.Tx, target *metadata.Target, undone *metadata.Run) error {
	table := u.table
	runs := []int64{undone.Run}
	if table.runColumn == nil {
		return table.newNoRunColumnError("undo")
	}
	images, err := table.readBeforeImages(ctx, tx, runs)
	if err != nil {
		return err
	}
	if images != nil {
		if err := refuseStaleUndo(ctx, tx, target, undone.Run); err != nil {
			return err
		}
	}
	// Rows that are restored in place keep the references to them.
	restoresInPlace := images != nil && undone.WasKeyed && images.canMatchByKey(table)
	condition := "true"
	if restoresInPlace {
		condition = "not " + table.hasKeyInSQL(images.name)
	}
	if err := table.deleteRunRows(ctx, tx, runs, condition); err != nil || images == nil {
		return err
	}
	if restoresInPlace {
		err = images.upsertRows(ctx, tx, table)
	} else {
		err = images.insertRows(ctx, tx, table, "true")
	}
	if err != nil {
		return err
	}
	// The dimensions may have changed since these rows were removed.
	return target.InvalidateLookups(ctx, tx)
}
