package value

import (
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must work on a machine that has none installed
)

// Zone converts between instants and local times as PostgreSQL does, and faster
// than a time.Location. It is safe for concurrent use. A nil Zone is UTC.
type Zone struct {
	location *time.Location
	// byInstant and byLocalTime hold the same changes of offset, timed in UTC and on the local clock.
	byInstant, byLocalTime offsetTable
	// abbreviations maps each one that the zone has ever used, in upper case, to its offsets.
	abbreviations map[string][]int
}

// No zone changed its offset before tableStart. From 2100 on, the rules repeat
// with the calendar, so a table that holds one more cycle covers all later times.
const (
	tableStart    = -5364662400 // 1800-01-01
	cycleStart    = 4102444800  // 2100-01-01
	calendarCycle = 146097 * secondsPerDay
	tableEnd      = cycleStart + calendarCycle
	bucketShift   = 22 // 48 days
)

// offsetSpan is a time interval with one offset, in seconds east of Greenwich. It starts at the end of the previous span.
type offsetSpan struct{ end, offset int64 }

type offsetTable struct {
	spans []offsetSpan
	// buckets holds the index of the span in which each bucket starts.
	buckets []uint16
}

// NewZone tabulates the offsets of a location.
func NewZone(location *time.Location) *Zone {
	byInstant, abbreviations := listOffsetSpans(location)
	byLocalTime := append([]offsetSpan(nil), byInstant...)
	// PostgreSQL reads a skipped local time with the old offset and a repeated
	// one with the new. So the new offset starts at its own first local time.
	for i := range len(byLocalTime) - 1 {
		byLocalTime[i].end += byLocalTime[i+1].offset
	}
	return &Zone{location, newOffsetTable(byInstant), newOffsetTable(byLocalTime), abbreviations}
}

func listOffsetSpans(location *time.Location) (spans []offsetSpan, abbreviations map[string][]int) {
	abbreviations = map[string][]int{}
	for at := int64(tableStart); at < tableEnd+secondsPerDay; {
		t := time.Unix(at, 0).In(location)
		name, offset := t.Zone()
		name = strings.ToUpper(name)
		if !slices.Contains(abbreviations[name], offset) {
			abbreviations[name] = append(abbreviations[name], offset)
		}
		if last := len(spans) - 1; last < 0 || spans[last].offset != int64(offset) {
			if last >= 0 {
				spans[last].end = at
			}
			spans = append(spans, offsetSpan{math.MaxInt64, int64(offset)})
		}
		_, end := t.ZoneBounds()
		switch {
		case end.IsZero():
			return spans, abbreviations
		case end.After(t):
			at = end.Unix()
		default: // ZoneBounds ends a leap year one day early.
			at += secondsPerDay
		}
	}
	return spans, abbreviations
}

func newOffsetTable(spans []offsetSpan) offsetTable {
	buckets := make([]uint16, (tableEnd-tableStart)>>bucketShift+1)
	var i uint16
	for b := range buckets {
		for spans[i].end <= tableStart+int64(b)<<bucketShift {
			i++
		}
		buckets[b] = i
	}
	return offsetTable{spans, buckets}
}

func (t *offsetTable) findOffset(seconds int64) int64 {
	if seconds >= tableEnd {
		seconds = cycleStart + (seconds-cycleStart)%calendarCycle
	}
	i := t.buckets[max(seconds-tableStart, 0)>>bucketShift]
	for t.spans[i].end <= seconds {
		i++
	}
	return t.spans[i].offset
}

// Location returns the location that the zone was made from.
func (z *Zone) Location() *time.Location {
	if z == nil {
		return time.UTC
	}
	return z.location
}

// hasDaylightSaving reports whether the offset changes within a year under the latest rules.
func (z *Zone) hasDaylightSaving() bool {
	return z.offsetAt(cycleStart) != z.offsetAt(cycleStart+182*secondsPerDay)
}

// offsetAt returns the offset at a time in UTC. Both are in seconds.
func (z *Zone) offsetAt(seconds int64) int64 {
	if z == nil {
		return 0
	}
	return z.byInstant.findOffset(seconds)
}

// offsetAtLocal returns the offset with which a local time, in seconds, is read.
func (z *Zone) offsetAtLocal(localTime int64) int64 {
	if z == nil {
		return 0
	}
	return z.byLocalTime.findOffset(localTime)
}

func (z *Zone) toLocal(t int64) int64 {
	return t + z.offsetAt(floorDiv(t, microsPerSecond))*microsPerSecond
}

func (z *Zone) fromLocal(localTime int64) int64 {
	return localTime - z.offsetAtLocal(floorDiv(localTime, microsPerSecond))*microsPerSecond
}

// toLocalDay returns the local date of an instant, in days since 1970-01-01.
func (z *Zone) toLocalDay(t int64) int64 { return floorDiv(z.toLocal(t), microsPerDay) }

// StartOfDay is PostgreSQL's t::date::timestamptz. Where clocks go back from
// 01:00 to midnight, that is the second midnight, and so can be later than t.
func (z *Zone) StartOfDay(t int64) int64 {
	if isInfinite(t) {
		return t
	}
	return z.fromLocal(z.toLocalDay(t) * microsPerDay)
}

// DateKey returns the local date of t as yyyymmdd. Times before the year 1 or
// after 9999, infinities included, give the first or the last such date.
func (z *Zone) DateKey(t int64) int32 {
	const firstDay, lastDay = -719162, 2932896
	t = min(max(t, (firstDay-2)*microsPerDay), (lastDay+2)*microsPerDay)
	year, month, day := civilFromDays(min(max(z.toLocalDay(t), firstDay), lastDay))
	return int32(year*10000 + month*100 + day)
}
