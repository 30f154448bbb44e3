package main

import (
	"fmt"
	"html"
	"strings"
)

// Sizes in pixels.
const (
	width      = 720
	margin     = 16
	lineHeight = 24
	barLeft    = 130
	longestBar = 500
)

// renderChart draws each case's times as bars from zero, on a scale of its own.
func renderChart(cases []benchCase) string {
	var body strings.Builder
	y := 0
	for _, c := range cases {
		y += lineHeight + margin/2
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="bold">%s, %s rows (shorter is better)</text>`+"\n",
			margin, y, html.EscapeString(strings.ReplaceAll(c.name, "/", ", ")), formatCount(c.rows, c))
		for _, e := range c.entries {
			y += lineHeight
			body.WriteString(renderBar(c, e, y))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
<title>Seconds taken by Starload and by other ways to do the same work</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+lineHeight, &body)
}

func renderBar(c benchCase, e entry, baseline int) string {
	colour := "#9aa4af"
	if strings.HasPrefix(e.candidate, "starload") {
		colour = "#0969da"
	}
	seconds, slowest := e.metrics["sec"], c.entries[len(c.entries)-1].metrics["sec"]
	length := longestBar * seconds / slowest
	return fmt.Sprintf(`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/><text x="%.1f" y="%[2]d">%[9]s s</text>`+"\n",
		barLeft-8, baseline, html.EscapeString(e.candidate), barLeft, baseline-12, length, colour, barLeft+length+6, formatMeasurement(seconds, c))
}
