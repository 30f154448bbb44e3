package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/starload/starload/run"
)

// maxValueWidth is the width at which a value in a table is truncated. --json prints the whole value.
const maxValueWidth = 60

// formatTime shows t in the configured zone, and as a date if it starts a day.
func (c *console) formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return strings.TrimSuffix(t.In(c.zone).Format("2006-01-02 15:04:05.999999"), " 00:00:00")
}

// formatValue formats nil as NULL, and quotes a value that is empty, is "NULL", or has leading or trailing space.
func formatValue(value *string) string {
	if value == nil {
		return "NULL"
	}
	shown := text.Snip(escapeLine(*value), maxValueWidth, "…")
	if shown == "" || shown == "NULL" || shown != strings.TrimSpace(shown) {
		return `"` + shown + `"`
	}
	return shown
}

// formatDifference lists a change's columns, each as "city: Leeds → York".
func formatDifference(change run.Change) string {
	columns := slices.Concat(slices.Collect(maps.Keys(change.Old)), slices.Collect(maps.Keys(change.New)))
	slices.Sort(columns)
	var parts []string
	for _, column := range slices.Compact(columns) {
		var sides []string
		for _, side := range []map[string]*string{change.Old, change.New} {
			if value, ok := side[column]; ok {
				sides = append(sides, formatValue(value))
			}
		}
		parts = append(parts, column+": "+strings.Join(sides, " → "))
	}
	return strings.Join(parts, ", ")
}

// formatRun is empty where there is no run: in a dry run, or for a row that Starload did not write.
func formatRun(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10)
}

func formatSeconds(seconds float64) string { return fmt.Sprintf("%.2fs", seconds) }

func formatCount(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}
