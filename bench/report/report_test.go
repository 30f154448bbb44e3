package main

import (
	"encoding/xml"
	"strings"
	"testing"
)

const output = `goos: linux
BenchmarkFacts-2   1  9 ns/op  1 rows  9 starload.sec
BenchmarkWrongKeys/dates=late-2   1  4000 rows  1234 first-match.wrong  0 starload.wrong
BenchmarkFacts-2   1  2000000000 ns/op  1000000 rows  4.000 a<b.ratio  8.000 a<b.sec  70.2 starload.peak-MB  1.000 starload.ratio  2.000 starload.sec
PASS
`

func TestTablesShowTheLatestFigures(t *testing.T) {
	const expected = `### Facts

| Case | Candidate | Seconds | Ratio | ns a row | Peak MB |
|---|---|--:|--:|--:|--:|
| 1,000,000 rows | starload | 2.00 | 1.00 | 2,000 | 70 |
|  | a<b | 8.00 | 4.00 | 8,000 |  |

### WrongKeys

| Case | Candidate | Wrong keys |
|---|---|--:|
| dates=late, 4,000 rows | first-match | 1,234 |
|  | starload | 0 |

`
	cases, err := parse(output)
	if got := renderMarkdown(cases); err != nil || got != expected {
		t.Errorf("got %v and\n%s\nexpected\n%s", err, got, expected)
	}
}

func TestBarsAreInProportion(t *testing.T) {
	cases, err := parse(output)
	if err != nil {
		t.Fatal(err)
	}
	var chart struct {
		Rectangles []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(renderChart(cases[:1])), &chart); err != nil {
		t.Fatal(err)
	}
	if bars := chart.Rectangles[1:]; len(bars) != 2 || bars[0].Width != "125.0" || bars[1].Width != "500.0" {
		t.Errorf("got bars %v, expected 125 and 500 pixels", bars)
	}
}

func TestAFailedRunIsRefused(t *testing.T) {
	if _, err := parse(strings.Replace(output, "PASS", "--- FAIL: BenchmarkNightly", 1)); err == nil {
		t.Error("got figures from a failed run")
	}
}
