package dimload

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// listTrackedColumns returns the columns that [metadata.Target.Columns] lists once a run has filled them.
func listTrackedColumns(layout *dimension.Layout) []string {
	return slices.Concat(layout.ObservedColumns(), layout.DerivedColumns())
}

// filterUnfilled removes from names the columns that a run has filled. target may be nil.
func filterUnfilled(target *metadata.Target, names []string) []string {
	if target == nil || target.Columns == nil {
		return nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(target.Columns, name) })
}

// hasUnfilledColumns reports whether loading the last snapshot again would fill a newly listed column.
func hasUnfilledColumns(layout *dimension.Layout, target *metadata.Target) bool {
	return layout.Config.Feed == config.Snapshot &&
		(len(layout.MissingColumns) > 0 || len(filterUnfilled(target, listTrackedColumns(layout))) > 0)
}

// addColumns adds layout.MissingColumns to the table. It first records the existing columns as filled, unless a run has.
func addColumns(ctx context.Context, tx *pg.Tx, layout *dimension.Layout, types dimension.SourceTypes) error {
	target, err := metadata.EnsureTarget(ctx, tx, layout.Config.Name, layout.Table)
	if err != nil {
		return err
	}
	if target.Columns == nil {
		if err := target.SetColumns(ctx, tx, listTrackedColumns(layout)); err != nil {
			return err
		}
	}
	if err := layout.AddMissingColumns(ctx, tx, types); err != nil {
		return fmt.Errorf("add the column %s to %s: %w", layout.MissingColumns[0].Name, layout.Table.Name, err)
	}
	return nil
}
