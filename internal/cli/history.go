package cli

import (
	"context"
	"math"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
)

func (a *app) newHistoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history NAME KEY...",
		Short: "Draw one member's versions as a timeline",
		Long: `Draw one member's versions as a timeline, with the run and reason of each change.
Give one KEY for each key column, in the configured order.

  ●  a version      ○  a placeholder      ┆  a gap      ·  a version with an empty range`,
		Example: `  dimload history customer C-1002
  dimload history shelf LDS 14
  dimload history account -- -7`,
		Args:              rangeArgs(2, math.MaxInt),
		ValidArgsFunction: a.completeDimension,
		RunE:              a.wrapAction(a.showHistory),
	}
}

func (a *app) showHistory(ctx context.Context, args []string) error {
	return a.withWarehouse(ctx, func(pool *pgxpool.Pool, cfg *config.Config) error {
		timeline, err := dimload.History(ctx, pool, cfg, args[0], args[1:])
		if err != nil {
			return err
		}
		a.document.Timeline = &timeline
		if len(timeline.Versions) == 0 {
			a.printf("%s has no member %s", timeline.Name, timeline.Member)
			return nil
		}
		a.printf("%s %s: %s", timeline.Name, timeline.Member, formatCount(int64(len(timeline.Versions)), "version", "versions"))
		a.printTimeline(timeline, nil)
		a.printChangeLog(timeline.Changes)
		return nil
	})
}

func (a *app) newExplainCommand() *cobra.Command {
	var at string
	cmd := &cobra.Command{
		Use:               "explain NAME KEY... --at TIME",
		Short:             "Say which version of dimension NAME a fact would get, and why",
		Example:           `  factload explain customer C-1002 --at "2025-03-04 14:30"`,
		Args:              rangeArgs(2, math.MaxInt),
		ValidArgsFunction: a.completeDimension,
		RunE: a.wrapAction(func(ctx context.Context, args []string) error {
			return a.explainLookup(ctx, args[0], args[1:], at)
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "the fact's event `TIME`")
	_ = cmd.MarkFlagRequired("at") // fails only for a flag that does not exist
	return cmd
}

func (a *app) explainLookup(ctx context.Context, dimension string, key []string, at string) error {
	return a.withWarehouse(ctx, func(pool *pgxpool.Pool, cfg *config.Config) error {
		t, err := a.parseTime("at", at)
		if err != nil {
			return err
		}
		e, err := factload.Explain(ctx, pool, cfg, dimension, key, t)
		if err != nil {
			return err
		}
		a.document.Explanation = &e
		answer := "no version"
		if e.Match != nil {
			answer = "key " + e.Match.Surrogate
		}
		a.printf("%s %s at %s: %s", e.Name, e.Member, a.formatTime(t), answer)
		for _, sentence := range e.Why {
			a.printf("%s", sentence)
		}
		a.printTimeline(e.Timeline, e.Match)
		return nil
	})
}
