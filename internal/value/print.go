package value

import (
	"bytes"
	"encoding/hex"
	"strconv"
)

// AppendText appends what `value::text` prints with DateStyle ISO in zone z.
// It is false for NULL, and for the kinds that only the server can print.
func (t Type) AppendText(dst, wire []byte, z *Zone) ([]byte, bool) {
	if wire == nil {
		return dst, false
	}
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, wire[0] != 0), true
	case Int2, Int4, Int8:
		n, _ := t.Int(wire)
		return strconv.AppendInt(dst, n, 10), true
	case Float4, Float8:
		return appendFloatText(dst, wire), true
	case Numeric:
		return numericWire(wire).appendText(dst), true
	case Text, Citext, Enum, JSON:
		return appendNonNull(dst, wire), true
	case Char:
		return appendNonNull(dst, bytes.TrimRight(wire, " ")), true
	case Date:
		return appendDateText(dst, dayAt(wire)), true
	case Timestamp, Timestamptz:
		return t.appendTimestampText(dst, int64At(wire), z), true
	case Time:
		return appendTimeText(dst, int64At(wire)), true
	case UUID:
		return appendUUIDText(dst, wire), true
	case Bytea:
		return hex.AppendEncode(append(dst, `\x`...), wire), true
	default:
		return dst, false
	}
}

// appendPadded appends n, which is not negative, in at least width digits.
func appendPadded(dst []byte, n int64, width int) []byte {
	for ; width > 1 && uint64(n) < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendDateText(dst []byte, day int64) []byte {
	switch day {
	case infinity:
		return append(dst, "infinity"...)
	case minusInfinity:
		return append(dst, "-infinity"...)
	}
	dst, era := appendCivilDate(dst, day)
	return append(dst, era...)
}

func appendCivilDate(dst []byte, days int64) (text []byte, era string) {
	year, month, day := civilFromDays(days)
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, year, 4), '-')
	dst = append(appendPadded(dst, month, 2), '-')
	return appendPadded(dst, day, 2), era
}

func (t Type) appendTimestampText(dst []byte, micros int64, z *Zone) []byte {
	if isInfinite(micros) {
		return appendDateText(dst, micros)
	}
	var offset int64
	if t.Kind == Timestamptz {
		offset = z.offsetAt(floorDiv(micros, microsPerSecond) + wireEpochDays*secondsPerDay)
	}
	micros += offset * microsPerSecond
	day := floorDiv(micros, microsPerDay)
	dst, era := appendCivilDate(dst, day+wireEpochDays)
	dst = appendTimeText(append(dst, ' '), micros-day*microsPerDay)
	if t.Kind == Timestamptz {
		dst = appendOffsetText(dst, offset)
	}
	return append(dst, era...)
}

func appendTimeText(dst []byte, micros int64) []byte {
	seconds, fraction := micros/microsPerSecond, micros%microsPerSecond
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = appendPadded(dst, seconds%60, 2)
	if fraction == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), fraction, 6), "0")
}

func appendOffsetText(dst []byte, seconds int64) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = appendPadded(append(dst, sign), seconds/3600, 2)
	if seconds%3600 != 0 {
		dst = appendPadded(append(dst, ':'), seconds/60%60, 2)
	}
	if seconds%60 != 0 {
		dst = appendPadded(append(dst, ':'), seconds%60, 2)
	}
	return dst
}
