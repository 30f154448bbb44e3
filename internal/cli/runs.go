package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload"
	"github.com/starload/starload/run"
)

func (a *app) newRunsCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:   "runs [RUN]",
		Short: "List recent runs, or show one with its counts, changes and rejects",
		Long: `List the recent runs of both loaders, or show one with its counts and its first
changes and rejects. The views runs, changes and rejects in the schema starload
have them all.`,
		Example:           fmt.Sprintf("  %[1]s runs\n  %[1]s runs 42", a.name),
		Args:              rangeArgs(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.wrapAction(func(ctx context.Context, args []string) error {
			setting, err := a.readDatabaseSetting()
			if err != nil {
				return err
			}
			if len(args) == 1 {
				return a.showRun(ctx, setting, args[0])
			}
			return a.listRuns(ctx, setting, limit)
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 20, "list at most `N` runs")
	return cmd
}

func parseRun(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, usagef("%q is not a run number; the command runs lists them", text)
	}
	return id, nil
}

func (a *app) listRuns(ctx context.Context, setting string, limit int) error {
	if limit < 1 {
		return usagef("--limit is %d; it must be at least 1", limit)
	}
	return a.withPool(ctx, setting, 0, func(pool *pgxpool.Pool) error {
		records, err := starload.ListRuns(ctx, pool, limit)
		if err != nil {
			return err
		}
		a.document.Runs = append([]run.Record{}, records...)
		a.printRuns(records)
		return nil
	})
}

func (c *console) printRuns(records []run.Record) {
	if len(records) == 0 {
		c.printf("no runs yet")
		return
	}
	g := grid{header: []string{"run", "started", "name", "source", "status"}, numericColumns: []int{0}}
	counts := make([]run.Counts, len(records))
	for i, r := range records {
		started := r.Started.In(c.zone).Format(time.DateTime)
		status := labelIf(r.Status != run.Loaded, string(r.Status))
		g.rows = append(g.rows, []string{formatRun(r.Run), started, r.Name, formatShortSource(r.Result), status})
		counts[i] = r.Counts
	}
	g.addCounts(counts)
	c.printGrid(g)
}

func (a *app) showRun(ctx context.Context, setting, number string) error {
	id, err := parseRun(number)
	if err != nil {
		return err
	}
	return a.withPool(ctx, setting, 0, func(pool *pgxpool.Pool) error {
		record, err := starload.GetRun(ctx, pool, id)
		if err != nil {
			return err
		}
		a.document.Runs = []run.Record{record}
		a.printRun(record)
		return nil
	})
}

func (c *console) printRun(r run.Record) {
	c.printf("run %d: %s %s, %s", r.Run, r.Kind, r.Name, r.Status)
	for _, field := range [][2]string{
		{"table", r.Table},
		{"source", r.Source},
		{"as of", c.formatTime(r.AsOf)},
		{"started", r.Started.In(c.zone).Format(time.DateTime + " MST")},
		{"took", formatSeconds(r.Seconds)},
		{"counts", formatCounts(r.Counts)},
		{"writes", joinWritePaths(r.WritePaths)},
	} {
		if field[1] != "" {
			c.printf("  %-8s %s", field[0], field[1])
		}
	}
	if len(r.Changes) > 0 {
		c.printBlankLine()
		c.printChanges(r.Changes)
		if changed := r.Inserted + r.Type2 + r.Type1 + r.Deleted + r.Returned; changed > int64(len(r.Changes)) {
			c.printf("These are the first %d; starload.changes has the change log.", len(r.Changes))
		}
	}
	if r.Rejected > 0 {
		c.printBlankLine()
		c.printRejects(r.Result)
	}
}
