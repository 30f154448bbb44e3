package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload"
)

func (a *app) newPruneCommand() *cobra.Command {
	var before, olderThan string
	cmd := &cobra.Command{
		Use:   "prune (--before TIME | --older-than DURATION)",
		Short: "Drop the change log, rejects and undo data of old runs",
		Long: `Drop the change log, rejects and undo data of the runs of both loaders that
started before a time. Those runs can no longer be undone. Their deliveries stay
skipped, and late data still loads correctly.`,
		Example:           fmt.Sprintf("  %[1]s prune --older-than 90d\n  %[1]s prune --before 2025-01-01", a.name),
		Args:              rangeArgs(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&before, "before", "", "prune the runs that started before `TIME`")
	cmd.Flags().StringVar(&olderThan, "older-than", "", "prune the runs older than `DURATION`, such as 90d or 36h")
	cmd.MarkFlagsOneRequired("before", "older-than")
	cmd.MarkFlagsMutuallyExclusive("before", "older-than")
	cmd.RunE = a.wrapAction(func(ctx context.Context, _ []string) error {
		setting, err := a.readDatabaseSetting()
		if err != nil {
			return err
		}
		var cutoff time.Time
		if cmd.Flags().Changed("before") {
			cutoff, err = a.parseTime("before", before)
		} else {
			cutoff, err = parseAge(olderThan, time.Now())
		}
		if err != nil {
			return err
		}
		return a.pruneRuns(ctx, setting, cutoff)
	})
	return cmd
}

// parseAge returns the time that lies age before now. age is a Go duration, or a number of days such as 90d.
func parseAge(age string, now time.Time) (time.Time, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(age, "d"), 10, 16); err == nil && strings.HasSuffix(age, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	d, err := time.ParseDuration(age)
	if err != nil || d < 0 {
		return time.Time{}, usagef("--older-than %q is not an age; write one such as 90d or 36h", age)
	}
	return now.Add(-d), nil
}

func (a *app) pruneRuns(ctx context.Context, setting string, cutoff time.Time) error {
	return a.withPool(ctx, setting, 0, func(pool *pgxpool.Pool) error {
		pruned, err := starload.Prune(ctx, pool, cutoff)
		if err != nil {
			return err
		}
		a.document.Pruned = &pruned
		a.printf("pruned %s from before %s: %s, %s, %s",
			formatCount(pruned.Runs, "run", "runs"), a.formatTime(cutoff.Truncate(time.Second)),
			formatCount(pruned.Changes, "change", "changes"),
			formatCount(pruned.Rejects, "reject", "rejects"), formatCount(pruned.Undo, "undo record", "undo records"))
		return nil
	})
}
