package value

import (
	"math"
	"time"
)

const (
	secondsPerDay   = 86400
	microsPerSecond = 1_000_000
	microsPerDay    = secondsPerDay * microsPerSecond

	// Wire counts from 2000-01-01, instants from 1970-01-01.
	wireEpochDays   = 10957
	wireEpochMicros = wireEpochDays * microsPerDay

	infinity      = math.MaxInt64
	minusInfinity = math.MinInt64
)

func isInfinite(t int64) bool { return t == infinity || t == minusInfinity }

func floorDiv(a, b int64) int64 {
	if a < 0 {
		return (a+1)/b - 1
	}
	return a / b
}

var daysBeforeMonth = [...]uint32{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// daysFromCivil returns the days from 1970-01-01 to a date of the years 1 to 9999,
// and whether there is such a date. time.Date is too slow for every row.
func daysFromCivil(year, month, day int64) (int64, bool) {
	if uint64(year-1) >= 9999 || uint64(month-1) >= 12 {
		return 0, false
	}
	y := uint32(year)
	start, end := daysBeforeMonth[month-1], daysBeforeMonth[month]
	if y%4 == 0 && month >= 2 && (y%100 != 0 || y%400 == 0) {
		end++
		if month > 2 {
			start++
		}
	}
	y--
	const daysBefore1970 = 719162
	return int64(y*365+y/4-y/100+y/400+start) + day - 1 - daysBefore1970, uint64(day-1) < uint64(end-start)
}

// civilFromDays is the inverse of daysFromCivil, for any year. The year before 1 is 0.
func civilFromDays(days int64) (year, month, day int64) {
	y, m, d := time.Unix(days*secondsPerDay, 0).UTC().Date()
	return int64(y), int64(m), int64(d)
}

// roundToPrecision rounds wire microseconds as a column with this modifier does:
// half away from zero, which for a timestamp is the year 2000.
func roundToPrecision(micros int64, mod int32) int64 {
	if mod < 0 || mod >= 6 {
		return micros
	}
	unit := int64(powersOfTen[6-mod])
	if micros < 0 {
		return (micros - unit/2) / unit * unit
	}
	return (micros + unit/2) / unit * unit
}
