package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/starload/starload/config"
	"github.com/starload/starload/run"
)

const maxSourceWidth = 36

// loader is starload.Load, dimload.Load, factload.Load or factload.Reprocess.
type loader func(context.Context, run.DB, *config.Config, run.Options) ([]run.Result, error)

// loadAndReport calls load and prints its results. On a terminal it shows a progress bar and then a table; otherwise
// it prints a line as each delivery commits.
func (a *app) loadAndReport(ctx context.Context, load loader, db run.DB, cfg *config.Config, o run.Options) error {
	o.OnMessage = a.printMessage
	o.OnProgress = a.progress.updateBar
	o.OnResult = func(r run.Result) {
		a.progress.removeDelivery(r)
		if r.Status == run.Loaded && !a.isTerminal {
			a.printResult(r)
			a.printSamples(r)
		}
	}
	summarizedCount := 0
	o.OnDimensionsDone = func(results []run.Result) {
		a.printSummary(results)
		summarizedCount = len(results)
	}
	results, err := load(ctx, db, cfg, o)
	a.printSummary(results[summarizedCount:])
	a.document.Results = append(a.document.Results, results...)
	return err
}

// printSummary prints the notes of each table, after one table of all results on a terminal.
func (a *app) printSummary(results []run.Result) {
	groups := groupByName(results)
	if a.isTerminal {
		a.printResultTable(slices.Concat(groups...))
	}
	for _, group := range groups {
		a.printNotes(group)
	}
}

// groupByName groups results by table. Those of tables that load concurrently may be interleaved.
func groupByName(results []run.Result) [][]run.Result {
	var groups [][]run.Result
	for _, r := range results {
		i := slices.IndexFunc(groups, func(group []run.Result) bool { return group[0].Name == r.Name })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func filterByStatus(results []run.Result, status run.Status) []run.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r run.Result) bool { return r.Status != status })
}

func (c *console) printResult(r run.Result) {
	action := fmt.Sprintf("loaded %s into %s", r.Source, r.Table)
	if r.Kind == run.Reprocess {
		action = "reprocessed " + r.Table
	}
	runLabel := "dry run"
	if r.Run != 0 {
		runLabel = "run " + formatRun(r.Run)
	}
	details := joinNonEmpty("; ", formatCounts(r.Counts), formatStrategies(r), formatWritePaths(r.WritePaths), formatSeconds(r.Seconds))
	c.printf("%s: %s %s: %s", r.Name, runLabel, action, details)
}

func (a *app) printResultTable(results []run.Result) {
	loaded := filterByStatus(results, run.Loaded)
	if len(loaded) == 0 {
		return
	}
	g := grid{header: []string{"run", "name", "source"}, numericColumns: []int{0}}
	counts := make([]run.Counts, len(loaded))
	for i, r := range loaded {
		g.rows = append(g.rows, []string{formatRun(r.Run), r.Name, formatShortSource(r)})
		counts[i] = r.Counts
	}
	g.addCounts(counts)
	a.printBlankLine()
	a.printGrid(g)
	for _, r := range loaded {
		a.printSamples(r)
	}
	a.printBlankLine()
}

func formatSource(r run.Result) string { return cmp.Or(r.Source, "("+string(r.Kind)+")") }

// formatShortSource returns a file's name without its directory, or the start of a query, within maxSourceWidth.
func formatShortSource(r run.Result) string {
	return text.Snip(escapeLine(path.Base(formatSource(r))), maxSourceWidth, "…")
}

// printSamples shows a delivery's first rejects and, in a dry run, its first changes.
func (a *app) printSamples(r run.Result) {
	if a.document.DryRun && len(r.Changes) > 0 {
		if a.isTerminal {
			a.printBlankLine()
		}
		a.printf("%s: sample changes from %s", r.Name, formatSource(r))
		a.printChanges(r.Changes)
	}
	a.printRejects(r)
}

func (c *console) printChanges(changes []run.Change) {
	g := grid{header: []string{"member", "reason", "effective", "values"}}
	for _, change := range changes {
		g.rows = append(g.rows, []string{change.Member, change.Reason, c.formatTime(change.At), formatDifference(change)})
	}
	c.printGrid(g)
}

func (c *console) printRejects(r run.Result) {
	for _, row := range r.Rejects {
		c.printf("%s: rejected %s", r.Name, row)
	}
	if more := r.Rejected - int64(len(r.Rejects)); more > 0 && r.Run != 0 {
		c.printf("%s: %s in starload.rejects, under run %d", r.Name, formatCount(more, "further reject is", "further rejects are"), r.Run)
	}
}

// printNotes prints, once for all results of a table, the time, strategies, write paths, ignored columns and skipped deliveries.
func (c *console) printNotes(results []run.Result) {
	name := results[0].Name
	loaded := filterByStatus(results, run.Loaded)
	var ignored, strategies []string
	var writePaths []run.WritePath
	var seconds float64
	for _, r := range loaded {
		seconds += r.Seconds
		for _, column := range r.Ignored {
			if !slices.ContainsFunc(ignored, func(named string) bool { return strings.EqualFold(named, column) }) {
				ignored = append(ignored, column)
			}
		}
		strategies = appendUnique(strategies, formatStrategies(r))
		writePaths = appendUnique(writePaths, r.WritePaths...)
	}
	if len(loaded) > 0 && c.isTerminal {
		duration := formatCount(int64(len(loaded)), "run", "runs") + " in " + formatSeconds(seconds)
		c.printf("%s: %s", name, joinNonEmpty("; ", duration, joinNonEmpty("; ", strategies...), formatWritePaths(writePaths)))
	}
	if len(ignored) > 0 {
		c.printf("%s: ignored source columns: %s", name, strings.Join(ignored, ", "))
	}
	c.printSkipped(name, filterByStatus(results, run.Skipped))
}

func (c *console) printSkipped(name string, skipped []run.Result) {
	switch {
	case len(skipped) == 0:
	case len(skipped) > 1:
		c.printf("%s: skipped %d deliveries, loaded before", name, len(skipped))
	case skipped[0].Kind == run.Reprocess:
		c.printf("%s: no fact to re-key, and no parked row to load", name)
	default:
		c.printf("%s: skipped %s, loaded before by run %d", name, skipped[0].Source, skipped[0].Run)
	}
}

func appendUnique[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// formatStrategies names the strategy, or that of each lookup if they differ.
func formatStrategies(r run.Result) string {
	var distinct, byLookup []string
	for _, lookup := range slices.Sorted(maps.Keys(r.Strategies)) {
		distinct = appendUnique(distinct, string(r.Strategies[lookup]))
		byLookup = append(byLookup, fmt.Sprintf("%s for %s", r.Strategies[lookup], lookup))
	}
	switch len(distinct) {
	case 0:
		return ""
	case 1:
		return "strategy " + distinct[0]
	}
	return "strategy " + strings.Join(byLookup, ", ")
}

func formatWritePaths(paths []run.WritePath) string {
	if len(paths) == 0 {
		return ""
	}
	return "write path " + joinWritePaths(paths)
}

func joinWritePaths(paths []run.WritePath) string {
	names := make([]string, len(paths))
	for i, writePath := range paths {
		names[i] = string(writePath)
	}
	return strings.Join(names, ", ")
}
