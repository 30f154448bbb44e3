package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/run"
)

type labeledCount struct {
	label string
	value int64
}

// listRowCounts returns the counts that always reconcile: the first is the sum of the others.
func listRowCounts(c run.Counts) []labeledCount {
	return []labeledCount{
		{"read", c.Read}, {"loaded", c.Loaded}, {"unchanged", c.Unchanged},
		{"parked", c.Parked}, {"rejected", c.Rejected}, {"filtered", c.Filtered},
	}
}

// listEffectCounts returns the counts of what a delivery did to the tables.
func listEffectCounts(c run.Counts) []labeledCount {
	return []labeledCount{
		{"inserted", c.Inserted}, {"type2", c.Type2}, {"type1", c.Type1}, {"deleted", c.Deleted}, {"returned", c.Returned},
		{"replaced", c.Replaced}, {"superseded", c.Superseded}, {"rekeyed", c.Rekeyed},
		{"misses", c.Misses}, {"placeholders", c.Placeholders},
		{"null keys", c.NullKeys}, {"deletes suspended", c.DeletesSuspended}, {"partitions", c.Partitions},
	}
}

// formatCounts formats the row counts, and then the effect counts that are not zero.
func formatCounts(c run.Counts) string {
	var parts []string
	for _, item := range listRowCounts(c) {
		// Most tables never filter a row.
		if item.value != 0 || item.label != "filtered" {
			parts = append(parts, fmt.Sprintf("%s %d", item.label, item.value))
		}
	}
	return joinNonEmpty("; ", strings.Join(parts, ", "), formatEffects(c))
}

func formatEffects(c run.Counts) string {
	var parts []string
	for _, item := range listEffectCounts(c) {
		if item.value != 0 {
			parts = append(parts, fmt.Sprintf("%s %d", item.label, item.value))
		}
	}
	return strings.Join(parts, ", ")
}

// addCounts appends to each row of g its row counts and effect counts. A zero is blank, so that a column of zeros is omitted.
func (g *grid) addCounts(counts []run.Counts) {
	for _, item := range listRowCounts(run.Counts{}) {
		g.numericColumns = append(g.numericColumns, len(g.header))
		g.header = append(g.header, item.label)
	}
	g.header = append(g.header, "effects")
	for i, c := range counts {
		for index, item := range listRowCounts(c) {
			cell := ""
			if item.value != 0 || index == 0 {
				cell = humanize.Comma(item.value)
			}
			g.rows[i] = append(g.rows[i], cell)
		}
		g.rows[i] = append(g.rows[i], formatEffects(c))
	}
}

func joinNonEmpty(separator string, parts ...string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}
