// Package rowlimit evaluates the settings max_rejects, max_deletes, max_changes and max_misses.
// A limit is a row count, such as "5", or a percentage, such as "20%".
// The functions are generic so that they take a config.Limit, and config can import this package.
package rowlimit

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// minAllowedRows is the row count that a percentage always allows: in a small table, any change is a large fraction.
const minAllowedRows = 10

var limitPattern = regexp.MustCompile(`^(\d{1,18}|(\d{1,2}(\.\d+)?|100(\.0+)?) ?%)$`)

// IsValid reports whether limit is a row count, or a percentage from 0 to 100.
func IsValid[L ~string](limit L) bool { return limitPattern.MatchString(string(limit)) }

// IsPercent reports whether limit is a percentage.
func IsPercent[L ~string](limit L) bool { return strings.HasSuffix(string(limit), "%") }

// MaxRowsExactly returns how many rows out of total are within limit. An invalid limit allows none.
func MaxRowsExactly[L ~string](limit L, total int64) int64 {
	if !IsValid(limit) {
		return 0
	}
	if !IsPercent(limit) {
		count, _ := strconv.ParseInt(string(limit), 10, 64)
		return count
	}
	// Exact arithmetic: in floating point, 0.57% of 10,000 is just under 57.
	rows, _ := new(big.Rat).SetString(strings.TrimRight(string(limit), " %"))
	rows.Mul(rows, big.NewRat(total, 100))
	return new(big.Int).Quo(rows.Num(), rows.Denom()).Int64()
}

// MaxRows is like [MaxRowsExactly], but a percentage allows at least 10 rows.
func MaxRows[L ~string](limit L, total int64) int64 {
	if IsPercent(limit) {
		return max(MaxRowsExactly(limit, total), minAllowedRows)
	}
	return MaxRowsExactly(limit, total)
}
