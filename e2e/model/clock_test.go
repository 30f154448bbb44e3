package model

import "time"

// clock generates times six hours apart in local time, across a change to daylight saving time.
type clock struct{ zone *time.Location }

func newClock(d random) (clock, error) {
	zone, err := time.LoadLocation(pickOne(d, "UTC", "Europe/London", "Asia/Kolkata", "America/Los_Angeles"))
	return clock{zone}, err
}

func (c clock) tickTime(n int) int64 { return time.Date(2024, 3, 28, 6*n, 0, 0, 0, c.zone).UnixMicro() }

func (c clock) beginningTime() int64 { return time.Date(1900, 1, 1, 0, 0, 0, 0, c.zone).UnixMicro() }

func (c clock) startOfDay(at int64) int64 {
	year, month, day := time.UnixMicro(at).In(c.zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, c.zone).UnixMicro()
}

func (c clock) formatTime(at int64, layout string) string {
	return time.UnixMicro(at).In(c.zone).Format(layout)
}

func (c clock) formatLocal(at int64) string { return c.formatTime(at, "2006-01-02 15:04:05.999999") }

// microsSQL is the SQL for a wall-clock timestamp as microseconds.
func (c clock) microsSQL(timestamp string) string {
	return "(extract(epoch from (" + timestamp + ") at time zone '" + c.zone.String() + "') * 1000000)::bigint"
}

// localTimestampSQL is the SQL for a column of any type that holds a time, as a wall-clock timestamp.
func (c clock) localTimestampSQL(column, columnType string) string {
	switch columnType {
	case "timestamptz":
		return "(" + column + " at time zone '" + c.zone.String() + "')"
	case "integer":
		return column + "::text::date::timestamp"
	default:
		return column + "::timestamp"
	}
}
