package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/internal/value"
)

// Parquet counts from 1970, INT96 from Julian day 0, and PostgreSQL's wire from 2000.
const (
	microsPerDay  = 24 * 60 * 60 * 1_000_000
	wireEpochDays = 10_957
	wireEpoch     = wireEpochDays * microsPerDay
	unixJulianDay = 2_440_588

	// PostgreSQL's ranges, as wire: from 4714 BC up to the years 5874898 and 294277.
	firstDay, endDay     = -2_451_545, 2_145_031_949
	firstMicro, endMicro = firstDay * microsPerDay, 9_223_371_331_200_000_000
)

var errTimeRange = errors.New("the date is outside the range that PostgreSQL can store")

// isInTimeRange returns false only if wire is a date or timestamp outside PostgreSQL's range.
func isInTimeRange(kind value.Kind, wire []byte) bool {
	switch kind {
	case value.Date:
		d := int32(binary.BigEndian.Uint32(wire))
		return d >= firstDay && d < endDay || d == math.MinInt32 || d == math.MaxInt32
	case value.Timestamp, value.Timestamptz:
		t := int64(binary.BigEndian.Uint64(wire))
		return t >= firstMicro && t < endMicro || t == math.MinInt64 || t == math.MaxInt64
	default:
		return true
	}
}

// appendDate converts the extreme int32 values to the infinities, as DuckDB writes them.
func appendDate(dst []byte, v *parquet.Value) []byte {
	days := v.Int32()
	switch {
	case days == math.MaxInt32:
	case days <= -math.MaxInt32:
		days = math.MinInt32
	default:
		days = max(days, firstDay) - wireEpochDays
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days))
}

func newTimestampAppender(unit pqformat.TimeUnit) appender {
	tick := unit.Value.Duration()
	return func(dst []byte, v *parquet.Value) []byte {
		switch ticks := v.Int64(); {
		case ticks == math.MaxInt64:
			return binary.BigEndian.AppendUint64(dst, math.MaxInt64)
		case ticks <= -math.MaxInt64:
			return binary.BigEndian.AppendUint64(dst, 1<<63)
		default:
			return appendMicros(dst, toMicros(ticks, tick))
		}
	}
}

// appendInt96 never forms nanoseconds since the epoch, which overflow in 2262.
// Its arithmetic wraps as Spark's does when it writes far-future times.
func appendInt96(dst []byte, v *parquet.Value) []byte {
	parts := v.Int96()
	days := int64(int32(parts[2])) - unixJulianDay
	return appendMicros(dst, days*microsPerDay+toMicros(parts.Int64(), time.Nanosecond))
}

// appendMicros leaves a time that is too early out of range, rather than wrapped around.
func appendMicros(dst []byte, sinceUnixEpoch int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(max(sinceUnixEpoch, firstMicro)-wireEpoch))
}

// toMicros rounds half to even, as PostgreSQL does with longer fractions. What overflows is out of range.
func toMicros(ticks int64, tick time.Duration) int64 {
	const step = 1000
	switch tick {
	case time.Millisecond:
		if ticks != ticks*step/step {
			return math.MinInt64
		}
		return ticks * step
	case time.Nanosecond:
		micros, rest := ticks/step, ticks%step
		if rest < 0 {
			micros, rest = micros-1, rest+step
		}
		if rest+micros&1 > step/2 {
			micros++
		}
		return micros
	default:
		return ticks
	}
}

func newTimeAppender(unit pqformat.TimeUnit) appender {
	tick := unit.Value.Duration()
	return func(dst []byte, v *parquet.Value) []byte {
		return appendTimeOfDay(dst, toMicros(getInteger(v), tick))
	}
}

// appendTimeOfDay prints as PostgreSQL does, where hours may pass 23.
func appendTimeOfDay(dst []byte, micros int64) []byte {
	const hour = microsPerDay / 24
	if micros < 10*hour {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, micros/hour, 10)
	return time.UnixMicro(micros).UTC().AppendFormat(dst, ":04:05.999999")
}

func appendInterval(dst []byte, v *parquet.Value) []byte {
	parts := v.ByteArray()
	months, days, millis := binary.LittleEndian.Uint32(parts), binary.LittleEndian.Uint32(parts[4:]), binary.LittleEndian.Uint32(parts[8:])
	return appendTimeOfDay(fmt.Appendf(dst, "%d mons %d days ", months, days), toMicros(int64(millis), time.Millisecond))
}
