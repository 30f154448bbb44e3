package pg

import (
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/value"
)

// Unnest returns a query that yields rows, as columns c0, c1 and so on, and its
// parameters. Unlike a temporary table, this works on Citus and tells the planner how many rows there are.
func (c *Converter) Unnest(ctx context.Context, types []value.Type, rows int, cell func(row, column int) []byte) (Statement, error) {
	var s Statement
	selected := make([]string, len(types))
	for column, t := range types {
		sentType := t
		valueAt := func(row int) []byte { return cell(row, column) }
		selected[column] = fmt.Sprintf("unnest($%d::%s[]) as c%d", column+1, t.Name, column)
		if t.Kind == value.Array {
			// PostgreSQL has no arrays of arrays, so these values are sent as text.
			texts, err := c.FormatValues(ctx, t, nil, rows, valueAt)
			if err != nil {
				return s, err
			}
			sentType = value.TextType
			valueAt = func(row int) []byte { return texts[row] }
			selected[column] = fmt.Sprintf("unnest($%d::text[])::%s as c%d", column+1, t.Name, column)
		}
		array := NewArray(sentType)
		for row := range rows {
			array.Add(valueAt(row))
		}
		s.Parameters = append(s.Parameters, array.Wire())
	}
	s.SQL = "select " + strings.Join(selected, ", ")
	return s, nil
}

// FormatValues formats n values as PostgreSQL would, with nil for NULL. Values that Go cannot format take one round trip.
func (c *Converter) FormatValues(ctx context.Context, t value.Type, zone *value.Zone, n int, wire func(int) []byte) ([][]byte, error) {
	texts := make([][]byte, n)
	var arena Arena
	var serverIndexes []int
	var wires [][]byte
	scratch := make([]byte, 0, 64)
	for i := range texts {
		w := wire(i)
		if w == nil {
			continue
		}
		if text, printed := t.AppendText(scratch[:0], w, zone); printed {
			texts[i] = arena.Clone(text)
			scratch = text
		} else {
			serverIndexes, wires = append(serverIndexes, i), append(wires, w)
		}
	}
	if len(serverIndexes) == 0 {
		return texts, nil
	}
	rendered, err := c.Render(ctx, t, wires)
	for i, text := range rendered {
		texts[serverIndexes[i]] = []byte(text)
	}
	return texts, err
}
