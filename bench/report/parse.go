package main

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// benchCase is one line of the benchmarks' output.
type benchCase struct {
	// name is such as "Lookup/members=1000".
	name string
	rows float64
	// entries are in order of time.
	entries []entry
}

// entry is one candidate's figures, by unit.
type entry struct {
	candidate string
	metrics   map[string]float64
}

var (
	resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.+)$`)
	failedLine = regexp.MustCompile(`(?m)^(\s*--- )?FAIL`)
)

func parse(output string) ([]benchCase, error) {
	if failedLine.MatchString(output) {
		return nil, errors.New("a benchmark failed, so the figures cannot be trusted")
	}
	var cases []benchCase
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		c, err := parseCase(line[1], strings.Fields(line[2]))
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(cases, func(earlier benchCase) bool { return earlier.name == c.name }); i >= 0 {
			cases[i] = c
		} else {
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// parseCase reads pairs such as "3.3 copy.sec".
func parseCase(name string, fields []string) (benchCase, error) {
	c, entries := benchCase{name: name}, map[string]entry{}
	for i := 0; i+1 < len(fields); i += 2 {
		value, err := strconv.ParseFloat(fields[i], 64)
		if err != nil {
			return c, err
		}
		if candidate, unit, named := strings.Cut(fields[i+1], "."); named {
			if _, seen := entries[candidate]; !seen {
				entries[candidate] = entry{candidate, map[string]float64{}}
			}
			entries[candidate].metrics[unit] = value
		} else if fields[i+1] == "rows" {
			c.rows = value
		}
	}
	c.entries = slices.SortedFunc(maps.Values(entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.metrics["sec"], b.metrics["sec"]), cmp.Compare(a.candidate, b.candidate))
	})
	return c, nil
}
