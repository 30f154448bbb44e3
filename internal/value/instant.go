package value

import "math"

// lastInstantDay is the last day whose instants fit an int64 with any offset. PostgreSQL's
// timestamps extend thirty years further, and its dates millions.
const lastInstantDay = math.MaxInt64/microsPerDay - 2

// Instant reads a timestamptz, a timestamp as a local time in z, or a date or a
// yyyymmdd number as the start of that day in z. It is false for NULL, for any
// other value, and after the year 294246.
func (t Type) Instant(wire []byte, z *Zone) (int64, bool) { return t.Kind.Instant(wire, z) }

// Instant is [Type.Instant] for hot loops, in which copying a Type is slow.
func (k Kind) Instant(wire []byte, z *Zone) (int64, bool) {
	if wire == nil {
		return 0, false
	}
	switch k {
	case Timestamptz, Timestamp:
		micros := int64At(wire)
		switch {
		case isInfinite(micros):
			return micros, true
		case micros > lastInstantDay*microsPerDay-wireEpochMicros:
			return 0, false
		case k == Timestamp:
			return z.fromLocal(micros + wireEpochMicros), true
		}
		return micros + wireEpochMicros, true
	case Date:
		day := dayAt(wire)
		if isInfinite(day) {
			return day, true
		}
		return z.fromLocal(day * microsPerDay), day <= lastInstantDay
	case Int4, Int8, Numeric:
		key, isInt := Type{Kind: k}.Int(wire)
		day, isDate := daysFromCivil(key/10000, key/100%100, key%100)
		return z.fromLocal(day * microsPerDay), isInt && isDate
	default:
		return 0, false
	}
}

// dayAt reads a date as days since 1970-01-01, or an infinity.
func dayAt(wire []byte) int64 {
	switch day := int32At(wire); day {
	case math.MaxInt32:
		return infinity
	case math.MinInt32:
		return minusInfinity
	default:
		return day + wireEpochDays
	}
}

// AppendInstant is the inverse of [Type.Instant]. A date or a number takes the
// day that holds at (see [Zone.DateKey]), and a timestamp is rounded to the
// column's precision. A number too narrow for yyyymmdd appends nothing.
func (t Type) AppendInstant(dst []byte, at int64, z *Zone) []byte {
	switch t.Kind {
	case Timestamptz:
		return appendTimestamp(dst, at, t.Mod)
	case Timestamp:
		if !isInfinite(at) {
			at = z.toLocal(at)
		}
		return appendTimestamp(dst, at, t.Mod)
	case Date:
		if !isInfinite(at) {
			at = z.toLocalDay(at)
		}
		return appendDate(dst, at)
	default:
		dst, _ = t.AppendInt(dst, int64(z.DateKey(at)))
		return dst
	}
}
