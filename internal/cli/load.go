package cli

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/run"
)

func (a *app) newLoadDimensionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [NAME...]",
		Short: "Load every dimension, or those named",
		Long: `Load every dimension, or those named. Each delivery commits whole or not at all,
and one that was loaded before is skipped, so the command is safe to repeat.`,
		Example: `  dimload load
  dimload load customer --dry-run
  dimload load customer --source old/customers.csv --as-of 2025-01-31`,
		ValidArgsFunction: a.completeNames,
	}
	flags := addLoadFlags(cmd, run.LoadDimensions)
	cmd.RunE = a.wrapAction(func(ctx context.Context, names []string) error {
		return a.runLoad(ctx, flags, names, dimload.Load)
	})
	return cmd
}

func (a *app) newLoadFactsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load [NAME...]",
		Short: "Re-key moved facts, retry parked rows, and load new deliveries",
		Long: `For every fact table, or those named: re-key the facts that dimension changes
moved, retry the parked rows, and load the new deliveries. Each delivery commits
whole or not at all, and one that was loaded before is skipped.`,
		Example: `  factload load --with-dimensions
  factload load sales --source fixed/sales_2025-01-31.csv --replace
  zcat sales.csv.gz | factload load sales --source -`,
		ValidArgsFunction: a.completeNames,
	}
	flags := addLoadFlags(cmd, run.LoadFacts)
	withDimensions := cmd.Flags().Bool("with-dimensions", false, "first load the dimensions that these facts look up")
	cmd.Flags().BoolVar(&flags.options.Replace, "replace", false,
		"remove the rows of the deliveries that this one corrects or contains; with --reload, read loaded deliveries again")
	cmd.Flags().BoolVar(&flags.options.Append, "append", false, "add the rows although they repeat an earlier delivery")
	cmd.RunE = a.wrapAction(func(ctx context.Context, names []string) error {
		if *withDimensions {
			return a.runLoad(ctx, flags, names, starload.Load)
		}
		return a.runLoad(ctx, flags, names, factload.Load)
	})
	return cmd
}

func (a *app) newReprocessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reprocess [NAME...]",
		Short: "Re-key moved facts and retry parked rows, without loading",
		Example: `  factload reprocess
  factload reprocess sales --all`,
		ValidArgsFunction: a.completeNames,
	}
	flags := addCommonFlags(cmd, run.ReprocessFacts)
	cmd.Flags().BoolVar(&flags.options.All, "all", false, "recheck every row of the table")
	cmd.Flags().BoolVar(&flags.options.Force, "force", false, "accept the stored keys of facts whose dimension was replaced")
	cmd.RunE = a.wrapAction(func(ctx context.Context, names []string) error {
		return a.runLoad(ctx, flags, names, factload.Reprocess)
	})
	return cmd
}

// runLoad runs a load or reprocess command, in a dry run if flags ask for one.
func (a *app) runLoad(ctx context.Context, flags *loadFlags, names []string, load loader) error {
	a.document.Results = []run.Result{}
	a.document.DryRun = flags.isDryRun
	o, err := flags.buildOptions(names)
	if err != nil {
		return err
	}
	cfg, err := a.readConfig()
	if err != nil {
		return err
	}
	if err := a.completeOptions(ctx, flags, &o); err != nil {
		return err
	}
	usedFlags := map[run.Flag]bool{}
	o.OnFlagUsed = func(flag run.Flag) { usedFlags[flag] = true }
	err = a.withPool(ctx, cfg.Database, o.Jobs, func(pool *pgxpool.Pool) error {
		if !flags.isDryRun {
			return a.loadAndReport(ctx, load, pool, cfg, o)
		}
		defer a.printMessage("This was a dry run: nothing was written.")
		return run.Rehearse(ctx, pool, func(db run.DB) error { return a.loadAndReport(ctx, load, db, cfg, o) })
	})
	if err != nil {
		return err
	}
	if len(a.document.Results) == 0 {
		a.printf("nothing to do")
	}
	for _, message := range flags.describeUnusedFlags(usedFlags) {
		a.printMessage(message)
	}
	return nil
}
