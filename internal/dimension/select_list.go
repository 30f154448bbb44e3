package dimension

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
)

// Projection says how much of each row is read.
type Projection uint8

// Each projection includes those before it.
const (
	// RangesOnly is enough to look up facts.
	RangesOnly Projection = iota
	// WithDigest is enough to compute each member's [State].
	WithDigest
	// AllColumns is enough to write the row again.
	AllColumns
)

// selectList is an SQL select list for the rows d, with each item's index in a [Row].
type selectList struct {
	sql        string
	rowIndexes []int
	rowWidth   int
}

// newSelectList returns the items of projection, followed by the expression hash unless that is "".
func (l *Layout) newSelectList(projection Projection, hash string) selectList {
	s := selectList{rowWidth: len(l.columns) + 1}
	var items []string
	for index, c := range l.columns {
		if projection < l.getMinProjection(index) {
			continue
		}
		item := c.Of("d")
		if projection == WithDigest && l.isCompared(index) && l.HasRanges() {
			// Most versions are closed, and their values are not part of a [State].
			item = fmt.Sprintf("case when %s then null else %s end", l.isClosedSQL(l.Housekeeping(ValidTo).Of("d")), item)
		}
		items = append(items, item)
		s.rowIndexes = append(s.rowIndexes, index)
	}
	if hash != "" {
		items = append(items, hash)
		s.rowIndexes = append(s.rowIndexes, len(l.columns))
	}
	s.sql = strings.Join(items, ", ")
	return s
}

// getMinProjection returns the first projection that reads the column at index.
func (l *Layout) getMinProjection(index int) Projection {
	switch f := HousekeepingColumn(slices.Index(l.housekeepingIndexes[:], index)); {
	case index < l.Keys.Len(), index == len(l.Values), f == ValidFrom, f == ValidTo, f == Current:
		return RangesOnly
	case l.isCompared(index), f != noIndex && l.housekeeping[f].Kind == config.FlagColumn, f == LookupHash:
		return WithDigest
	default:
		return AllColumns
	}
}

func (l *Layout) isCompared(index int) bool {
	return index >= l.Keys.Len() && index < l.Keys.Len()+l.ComparedCount
}

// newMemberSelectList includes the row's hash only for [AllColumns], with which the member may be written.
func (l *Layout) newMemberSelectList(projection Projection) selectList {
	if projection < AllColumns {
		return l.newSelectList(projection, "")
	}
	return l.newSelectList(projection, l.hashSQL())
}

// copyRow copies the selected cells into a new row in arena.
func (s *selectList) copyRow(arena *pg.Arena, cells [][]byte) Row {
	row := arena.NewRow(s.rowWidth)
	for i, index := range s.rowIndexes {
		row[index] = arena.Clone(cells[i])
	}
	return row
}

// SelectListSQL lists all bound columns of the rows d.
func (l *Layout) SelectListSQL() string { return l.newSelectList(AllColumns, "").sql }
