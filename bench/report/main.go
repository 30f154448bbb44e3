// Report prints the output of the benchmarks as Markdown tables, and draws a chart.
//
//	go run ./bench/report -chart docs/performance.svg bin/bench.txt
//
// It reads several files as one. Where a case comes twice, the later one counts.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

func main() {
	chart := flag.String("chart", "", "write an SVG chart to this `file`")
	charted := flag.String("charted", "Facts,Nightly,StagedFacts,Reprocess/changes=back-dated",
		"the `cases` in the chart, separated by commas")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: report [-chart FILE] [-charted CASES] OUTPUT_OF_GO_TEST...")
		os.Exit(2)
	}
	if err := writeReport(flag.Args(), *chart, strings.Split(*charted, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func writeReport(paths []string, chart string, charted []string) error {
	var output []byte
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		output = append(append(output, text...), '\n')
	}
	cases, err := parse(string(output))
	if err != nil {
		return err
	}
	fmt.Print(renderMarkdown(cases))
	if chart == "" {
		return nil
	}
	cases = slices.DeleteFunc(cases, func(c benchCase) bool { return !slices.Contains(charted, c.name) })
	if len(cases) == 0 {
		return fmt.Errorf("no chart: the output has none of %s; choose others with -charted", strings.Join(charted, ", "))
	}
	slices.SortFunc(cases, func(a, b benchCase) int { return slices.Index(charted, a.name) - slices.Index(charted, b.name) })
	return os.WriteFile(chart, []byte(renderChart(cases)), 0o644)
}
