package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/starload/starload/run"
)

// printTimeline draws a member's versions from top to bottom, and points at match if there is one.
func (c *console) printTimeline(t run.Timeline, match *run.Version) {
	if len(t.Versions) == 0 {
		return
	}
	header := slices.Concat([]string{"", "", "from", "to", "key", "state", "run", "reason"}, t.Columns)
	g := grid{header: header, numericColumns: []int{4, 6}}
	var previousEnd time.Time // the end of the last version with a non-empty range
	for _, v := range t.Versions {
		if !hasEmptyRange(v) {
			if !previousEnd.IsZero() && previousEnd.Before(v.From) {
				g.rows = append(g.rows, c.formatGapRow(t, previousEnd, v.From))
			}
			previousEnd = v.To
		}
		g.rows = append(g.rows, c.formatVersionRow(t, v, match != nil && match.Surrogate == v.Surrogate))
	}
	if !previousEnd.IsZero() {
		g.rows = append(g.rows, c.formatGapRow(t, previousEnd, time.Time{}))
	}
	c.printBlankLine()
	c.printGrid(g)
}

func hasEmptyRange(v run.Version) bool { return !v.To.IsZero() && !v.From.Before(v.To) }

func (c *console) formatVersionRow(t run.Timeline, v run.Version, isMatch bool) []string {
	mark, state := "●", ""
	switch {
	case hasEmptyRange(v):
		mark, state = "·", "empty"
	case v.Inferred:
		mark, state = "○", "placeholder"
	}
	state = joinNonEmpty(", ", state, labelIf(v.Current, "current"), labelIf(v.Deleted, "deleted"))
	row := []string{
		labelIf(isMatch, "→"), mark, c.formatTime(v.From), c.formatEnd(v.To),
		v.Surrogate, state, formatRun(v.Run), findInsertReason(t, v),
	}
	for _, column := range t.Columns {
		row = append(row, formatValue(v.Values[column]))
	}
	return row
}

func (c *console) formatGapRow(t run.Timeline, from, to time.Time) []string {
	var cause run.LoggedChange
	for _, change := range t.Changes {
		if change.At.Equal(from) && change.Run >= cause.Run {
			cause = change
		}
	}
	return []string{"", "┆", c.formatTime(from), c.formatEnd(to), "", "gap", formatRun(cause.Run), cause.Reason}
}

// findInsertReason returns the reason that v's run logged; if it logged several, the one at v's start. Where the log
// has none, it derives one: a first version starts before it was observed, and neither placeholders nor the inserts of
// a table's first load are logged.
func findInsertReason(t run.Timeline, v run.Version) string {
	reason := ""
	isFirst := v.Surrogate == t.Versions[0].Surrogate
	for _, change := range t.Changes {
		if change.Run == v.Run && (reason == "" && !isFirst || change.At.Equal(v.From)) {
			reason = change.Reason
		}
	}
	switch {
	case reason != "" || v.Run == 0:
		return reason
	case v.Inferred || isFirst && slices.ContainsFunc(t.Changes, func(c run.LoggedChange) bool { return c.Reason == "fill" }):
		return "inferred"
	}
	return labelIf(isFirst, "insert")
}

func (c *console) formatEnd(t time.Time) string { return cmp.Or(c.formatTime(t), "open") }

func labelIf(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

func (c *console) printChangeLog(changes []run.LoggedChange) {
	if len(changes) == 0 {
		return
	}
	g := grid{header: []string{"run", "reason", "effective", "values"}, numericColumns: []int{0}}
	for _, change := range changes {
		g.rows = append(g.rows, []string{formatRun(change.Run), change.Reason, c.formatTime(change.At), formatDifference(change.Change)})
	}
	c.printBlankLine()
	c.printGrid(g)
}
