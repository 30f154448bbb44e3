package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type column struct {
	title, unit string
	format      func(value float64, c benchCase) string
}

var columns = []column{
	{"Seconds", "sec", formatMeasurement},
	{"Ratio", "ratio", formatMeasurement},
	{"ns a row", "sec", func(seconds float64, c benchCase) string { return formatMeasurement(seconds*1e9/c.rows, c) }},
	{"Peak MB", "peak-MB", formatCount},
	{"Round trips", "trips", formatCount},
	{"Rows read", "read", formatCount},
	{"Rows written", "written", formatCount},
	{"Allocations", "allocs", formatCount},
	{"Bytes per version", "B/version", formatMeasurement},
	{"Wrong keys", "wrong", formatCount},
	{"Confused keys", "confused", formatCount},
}

func formatCount(value float64, _ benchCase) string { return humanize.Comma(int64(math.Round(value))) }

// formatMeasurement keeps three significant digits, and every digit before the point.
func formatMeasurement(value float64, c benchCase) string {
	if value >= 100 || value <= 0 {
		return formatCount(value, c)
	}
	return strconv.FormatFloat(value, 'f', 2-int(math.Floor(math.Log10(value))), 64)
}

func (c benchCase) benchmarkName() string {
	name, _, _ := strings.Cut(c.name, "/")
	return name
}

func (c benchCase) hasUnit(unit string) bool {
	return slices.ContainsFunc(c.entries, func(e entry) bool {
		_, ok := e.metrics[unit]
		return ok
	})
}

// renderMarkdown makes a table for each benchmark.
func renderMarkdown(cases []benchCase) string {
	var order []string
	groups := map[string][]benchCase{}
	for _, c := range cases {
		if groups[c.benchmarkName()] == nil {
			order = append(order, c.benchmarkName())
		}
		groups[c.benchmarkName()] = append(groups[c.benchmarkName()], c)
	}
	var out strings.Builder
	for _, name := range order {
		fmt.Fprintf(&out, "### %s\n\n%s\n", name, renderTable(groups[name]))
	}
	return out.String()
}

func renderTable(cases []benchCase) string {
	used := slices.DeleteFunc(slices.Clone(columns), func(col column) bool {
		return !slices.ContainsFunc(cases, func(c benchCase) bool { return c.hasUnit(col.unit) })
	})
	header := []string{"Case", "Candidate"}
	for _, col := range used {
		header = append(header, col.title)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "| %s |\n|---|---|%s\n", strings.Join(header, " | "), strings.Repeat("--:|", len(used)))
	for _, c := range cases {
		label := strings.Join(append(strings.Split(c.name, "/")[1:], formatCount(c.rows, c)+" rows"), ", ")
		for _, e := range c.entries {
			fmt.Fprintf(&out, "| %s | %s | %s |\n", label, e.candidate, strings.Join(formatCells(c, e, used), " | "))
			label = ""
		}
	}
	return out.String()
}

func formatCells(c benchCase, e entry, used []column) []string {
	row := make([]string, len(used))
	for i, col := range used {
		if value, ok := e.metrics[col.unit]; ok {
			row[i] = col.format(value, c)
		}
	}
	return row
}
