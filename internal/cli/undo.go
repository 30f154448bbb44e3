package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload/config"
	"github.com/starload/starload/run"
)

func (a *app) newUndoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo RUN",
		Short: "Undo a table's latest run",
		Long: fmt.Sprintf(`Undo the latest run of a %s table, restoring what it overwrote.
Repeat it to undo earlier runs. The delivery stays skipped until its content
changes or load is given --reload.`, a.tableKind),
		Example:           fmt.Sprintf("  %[1]s runs\n  %[1]s undo 42", a.name),
		Args:              rangeArgs(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.wrapAction(a.undoRun),
	}
}

func (a *app) undoRun(ctx context.Context, args []string) error {
	id, err := parseRun(args[0])
	if err != nil {
		return err
	}
	return a.withWarehouse(ctx, func(pool *pgxpool.Pool, cfg *config.Config) error {
		result, err := a.undo(ctx, pool, cfg, id, run.Events{OnMessage: a.printMessage})
		if err != nil {
			return err
		}
		a.document.Results = []run.Result{result}
		a.printf("%s: run %d is undone: %s in %s", result.Name, id, formatSource(result), result.Table)
		if result.Kind == run.Dimension && slices.ContainsFunc(cfg.Facts, func(f config.Fact) bool { return f.LooksUp(result.Name) }) {
			a.printf("The next factload load or reprocess moves any facts that have its versions.")
		}
		return nil
	})
}
