package configgen

import (
	"slices"
	"strings"
)

// maxKeyColumns limits an inferred key, because more columns are likely to be unique by chance.
const maxKeyColumns = 4

// rowIndexes is a subset of a sample's retained rows.
type rowIndexes []int

func (s *sample) selectRows(keep func(row int) bool) (chosen rowIndexes) {
	for row := range s.retainedCount {
		if keep(row) {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

// selectDistinctRows omits exact duplicates, which a dimension load ignores.
func (s *sample) selectDistinctRows() rowIndexes {
	seen := make(map[string]bool, s.retainedCount)
	return s.selectRows(func(row int) bool {
		joined := joinValues(s.columns, row)
		isDuplicate := seen[joined]
		seen[joined] = true
		return !isDuplicate
	})
}

// joinValues returns a string that is equal for two rows only if all their values in columns are equal.
func joinValues(columns []*column, row int) string {
	if len(columns) == 1 {
		return columns[0].values[row]
	}
	var joined strings.Builder
	for _, c := range columns {
		joined.WriteString(c.values[row])
		joined.WriteByte(0xff) // UTF-8 never has this byte.
	}
	return joined.String()
}

// isUniqueBy reports whether no two of the rows agree in all the columns.
func (rs rowIndexes) isUniqueBy(columns ...*column) bool {
	seen := map[string]bool{}
	for _, row := range rs {
		key := joinValues(columns, row)
		if seen[key] {
			return false
		}
		seen[key] = true
	}
	return true
}

// hasNoNulls reports whether none of the rows has a NULL in the column.
func (rs rowIndexes) hasNoNulls(c *column) bool {
	return !slices.ContainsFunc(rs, func(row int) bool { return c.values[row] == nullValue })
}

// findKey returns the shortest prefix of candidates for which identifies is true, without its redundant columns, or
// nil. It tries prefixes because key columns usually come first.
func findKey(candidates []*column, identifies func(...*column) bool) []*column {
	for n := 1; n <= min(len(candidates), maxKeyColumns); n++ {
		key := candidates[:n]
		if !identifies(key...) {
			continue
		}
		for _, c := range slices.Backward(candidates[:n-1]) {
			if shorter := excludeColumns(key, c); identifies(shorter...) {
				key = shorter
			}
		}
		return key
	}
	return nil
}

// findEntityIdentifier returns the column that is named as the identifier of the entity itself, or nil.
func findEntityIdentifier(columns []*column, entity string) *column {
	return findFirst(filterColumns(columns, newNameMatcher(identifierWords)),
		func(c *column) bool { return identifierWords().ReplaceAllString(c.words, "") == entity },
		func(c *column) bool { return c.words == "id" })
}
