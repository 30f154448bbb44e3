package source

import (
	"regexp"
	"slices"
)

// localeSampleRows is how many rows are searched for signs of a locale with a decimal comma.
const localeSampleRows = 20

// decimalCommaLocale matches a date such as 31.01.2025 and a number such as 1.250,50.
var decimalCommaLocale = regexp.MustCompile(`^(?:\d\d?\.\d\d?\.\d{4}(?: .*)?|-?\d+(?:\.\d{3})*,\d\d?)$`)

// mayGroupWithPoints reports whether the file gives reason to think that 1.250 means 1250: it has the
// semicolons of a locale with a decimal comma, or tabs or pipes and such a locale's values in any column.
func (h fileHead) mayGroupWithPoints(found headerCandidate, d dialect) bool {
	if d.delimiter == ';' || d.delimiter == ',' {
		return d.delimiter == ';'
	}
	rowCount := 0
	for row := range h.scanFirstRows(found.end, d.delimiter) {
		if slices.ContainsFunc(row.names, decimalCommaLocale.MatchString) {
			return true
		}
		rowCount++
		if rowCount == localeSampleRows {
			break
		}
	}
	return false
}
