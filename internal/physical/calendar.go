package physical

import (
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// bound is an end of a range partition.
type bound struct {
	// ordinal orders the bound among the values of the partition key, as [calendar.decodeOrdinal] does.
	ordinal int64
	sql     string
}

// period is the interval that one partition would cover if it had no neighbours.
type period struct {
	from, to bound
	// suffix ends the partition's name.
	suffix string
}

// calendar divides the values of an event time column into periods.
type calendar struct {
	unit config.PartitionUnit
	kind value.Kind
	// zone is UTC unless the column is a timestamptz, so that other values keep their order across a change of daylight saving time.
	zone *value.Zone
}

func newCalendar(unit config.PartitionUnit, columnType value.Type, zone *value.Zone) calendar {
	if columnType.Kind != value.Timestamptz {
		zone = value.NewZone(time.UTC)
	}
	return calendar{unit: unit, kind: columnType.Kind, zone: zone}
}

// decodeOrdinal returns a value of the column as microseconds since 1970. It returns false for NULL, and for a number that is no date.
func (c calendar) decodeOrdinal(wire []byte) (int64, bool) { return c.kind.Instant(wire, c.zone) }

// decodeBoundOrdinal returns the ordinal of the first valid value that is not less than wire. A bound such as 20250100 need not be a date.
func (c calendar) decodeBoundOrdinal(wire []byte) int64 {
	if ordinal, isValid := c.decodeOrdinal(wire); isValid {
		return ordinal
	}
	const maxDateKey = 9999_99_99
	key, isNumber := value.Type{Kind: c.kind}.Int(wire)
	if !isNumber {
		key = maxDateKey
	}
	key = min(max(key, 0), maxDateKey)
	year, month, day := int(key/10000), int(key/100%100), key%100
	switch {
	case month == 0:
		month = 1
	case month > 12:
		month = 13
	case day > 0:
		month++
	}
	return time.Date(year, time.Month(month), 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

// findPeriod returns the period that contains ordinal. It returns false outside the years 1 to 9998.
func (c calendar) findPeriod(ordinal int64) (period, bool) {
	year, month, day := time.UnixMicro(ordinal).In(c.zone.Location()).Date()
	if year < 1 || year > 9998 {
		return period{}, false
	}
	p := c.newPeriod(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
	// Where clocks go back to or across midnight, an instant may precede the start of its own day, or follow that of the next.
	switch {
	case ordinal < p.from.ordinal:
		p = c.newPeriod(time.Date(year, month, day-1, 0, 0, 0, 0, time.UTC))
	case ordinal >= p.to.ordinal:
		p = c.newPeriod(time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC))
	}
	return p, p.from.ordinal <= ordinal && ordinal < p.to.ordinal
}

// newPeriod returns the period that contains the date of day, which is a midnight in UTC.
func (c calendar) newPeriod(day time.Time) period {
	first := day
	var next time.Time
	suffixLayout := "2006_01_02"
	switch c.unit {
	case config.PartitionDay:
		next = first.AddDate(0, 0, 1)
	case config.PartitionWeek:
		daysSinceMonday := (int(first.Weekday()) + 6) % 7
		first = first.AddDate(0, 0, -daysSinceMonday)
		next = first.AddDate(0, 0, 7)
	case config.PartitionMonth:
		first = first.AddDate(0, 0, 1-first.Day())
		next, suffixLayout = first.AddDate(0, 1, 0), "2006_01"
	case config.PartitionYear:
		first = first.AddDate(0, 0, 1-first.YearDay())
		next, suffixLayout = first.AddDate(1, 0, 0), "2006"
	}
	return period{from: c.newBound(first), to: c.newBound(next), suffix: first.Format(suffixLayout)}
}

// newBound returns the start of the local day with the date of day.
func (c calendar) newBound(day time.Time) bound {
	const noon = 12
	start := c.zone.StartOfDay(time.Date(day.Year(), day.Month(), day.Day(), noon, 0, 0, 0, c.zone.Location()).UnixMicro())
	switch c.kind {
	case value.Timestamptz:
		return bound{start, pg.Literal(time.UnixMicro(start).UTC().Format("2006-01-02 15:04:05+00"))}
	case value.Timestamp, value.Date:
		return bound{start, pg.Literal(day.Format(time.DateOnly))}
	default:
		return bound{start, day.Format("20060102")}
	}
}
