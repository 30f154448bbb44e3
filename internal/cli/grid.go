package cli

import (
	"slices"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// minWrapWidth is the narrowest width to which a column is wrapped.
const minWrapWidth = 12

// grid is a table of text.
type grid struct {
	header []string
	rows   [][]string
	// numericColumns are the indexes of the right-aligned columns.
	numericColumns []int
}

// printGrid wraps the last column if that makes the table fit the terminal.
func (c *console) printGrid(g grid) {
	rendered := g.render(c.isTerminal, 0)
	if columns, _ := getTerminalWidth(c.out.writer); columns > 0 {
		excess := text.LongestLineLen(rendered) - columns
		if availableWidth := g.lastColumnWidth() - excess; excess > 0 && availableWidth >= minWrapWidth {
			rendered = g.render(c.isTerminal, availableWidth)
		}
	}
	c.writeLine(rendered)
}

func (g grid) lastColumnWidth() int {
	width := 0
	last := len(g.header) - 1
	for _, row := range g.rows {
		if last < len(row) {
			width = max(width, text.StringWidth(escapeLine(row[last])))
		}
	}
	return width
}

// render leaves out the columns that are empty in every row. A wrapAt of 0 wraps nothing.
func (g grid) render(bold bool, wrapAt int) string {
	t := table.NewWriter()
	t.AppendHeader(escapeRow(g.header))
	for _, row := range g.rows {
		t.AppendRow(escapeRow(row))
	}
	columns := make([]table.ColumnConfig, len(g.header))
	for i := range columns {
		columns[i].Number = i + 1
		if slices.Contains(g.numericColumns, i) {
			columns[i].Align, columns[i].AlignHeader = text.AlignRight, text.AlignRight
		}
		if i == len(columns)-1 {
			columns[i].WidthMax, columns[i].WidthMaxEnforcer = wrapAt, text.WrapSoft
		}
	}
	t.SetColumnConfigs(columns)
	style := table.Style{Box: table.BoxStyle{MiddleVertical: "  "}, Options: table.Options{SeparateColumns: true}}
	if bold {
		style.Color.Header = text.Colors{text.Bold} // the library honours NO_COLOR
	}
	t.SetStyle(style)
	t.SuppressEmptyColumns()
	t.SuppressTrailingSpaces()
	return t.Render()
}

func escapeRow(cells []string) table.Row {
	row := make(table.Row, len(cells))
	for i, cell := range cells {
		row[i] = escapeLine(cell)
	}
	return row
}
