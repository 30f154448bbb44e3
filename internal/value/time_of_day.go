package value

import (
	"encoding/binary"
	"errors"
	"math"
)

var errNotTime = errors.New("not a time of day")

// timeOfDay is a time of day. A fraction that rounds up to a whole second stays in
// micros, because PostgreSQL finds the zone's offset from seconds alone.
type timeOfDay struct {
	seconds, micros int64
	// offset is in seconds east of Greenwich, if zoned.
	offset    int64
	hasOffset bool
}

// parseTimeOfDay reads H:MM[:SS[.F]] or H.MM.SS[.F], then [AM|PM] [offset]. It returns ErrNeedsServer for
// another shape, and errNotTime for this shape with a field out of range.
func parseTimeOfDay(text []byte) (c timeOfDay, err error) {
	digits, text := cutDigits(text)
	separator := byte(':')
	if startsWith(text, '.') {
		separator = '.'
	}
	minute, text, ok := cutMinuteOrSecond(text, separator)
	if !ok || len(digits) == 0 || len(digits) > 2 {
		return c, ErrNeedsServer
	}
	hour := atoi(digits)
	second, text, ok := cutMinuteOrSecond(text, separator)
	if !ok && separator == '.' {
		return c, ErrNeedsServer
	}
	if ok && (startsWith(text, '.') || separator == '.' && startsWith(text, ',')) {
		if c.micros, text, ok = cutFraction(text[1:]); !ok {
			return c, ErrNeedsServer
		}
	}
	valid := minute < 60 && second <= 60 && (hour*3600+minute*60+second)*microsPerSecond+c.micros <= microsPerDay
	if word, rest := cutLetters(skipSpace(text)); isMeridiem(word) && (len(rest) == 0 || rest[0] == ' ' || startsWithOffset(rest)) {
		valid, text = valid && hour <= 12, rest
		hour %= 12
		if word[0]|0x20 == 'p' {
			hour += 12
		}
	}
	c.seconds = hour*3600 + minute*60 + second
	c.hasOffset = len(text) > 0
	if c.hasOffset {
		if c.offset, ok = parseOffset(skipSpace(text)); !ok {
			return c, ErrNeedsServer
		}
	}
	if !valid {
		return c, errNotTime
	}
	return c, nil
}

func isMeridiem(word []byte) bool { return isWord(word, "am") || isWord(word, "pm") }

// parseTwoDigits returns the number in the first two bytes of text, or a negative number if they are not digits.
func parseTwoDigits(text []byte) int64 {
	tens, units := text[0]-'0', text[1]-'0'
	if tens > 9 || units > 9 {
		return math.MinInt32
	}
	return int64(tens)*10 + int64(units)
}

// cutMinuteOrSecond cuts a separator and two digits.
func cutMinuteOrSecond(text []byte, separator byte) (n int64, rest []byte, ok bool) {
	if len(text) < 3 || text[0] != separator {
		return 0, text, false
	}
	n = parseTwoDigits(text[1:])
	if n < 0 {
		return 0, text, false
	}
	return n, text[3:], true
}

// cutFraction reads the decimals of a second.
func cutFraction(text []byte) (micros int64, rest []byte, ok bool) {
	digits, rest := cutDigits(text)
	switch n := len(digits); {
	case n == 0 || n > maxShortDigits:
		return 0, text, false
	case n <= 6:
		return atoi(digits) * int64(powersOfTen[6-n]), rest, true
	default:
		// PostgreSQL rounds in floating point, so a decimal tie can fall either way.
		fraction := float64(atoi(digits)) / float64(powersOfTen[n])
		return int64(math.RoundToEven(fraction * microsPerSecond)), rest, true
	}
}

// parseOffset reads Z, UTC, GMT, or a sign and HH, HHMM, HH:MM or HH:MM:SS.
func parseOffset(text []byte) (seconds int64, ok bool) {
	const greatestHour = 15
	unsigned, negative := cutSign(text)
	if len(unsigned) == len(text) || len(unsigned) < 2 {
		return 0, isWord(text, "z") || isWord(text, "utc") || isWord(text, "gmt")
	}
	hour := parseTwoDigits(unsigned)
	rest := unsigned[2:]
	var minute, second int64
	if len(rest) == 2 {
		minute = parseTwoDigits(rest)
		rest = nil
	} else if minute, rest, ok = cutMinuteOrSecond(rest, ':'); ok {
		second, rest, _ = cutMinuteOrSecond(rest, ':')
	}
	seconds = hour*3600 + minute*60 + second
	if negative {
		seconds = -seconds
	}
	return seconds, len(rest) == 0 && hour >= 0 && hour <= greatestHour && minute >= 0 && minute < 60 && second < 60
}

func newTimeEncoder(t Type, z *Zone) Encoder {
	return func(dst, text []byte) ([]byte, error) {
		c, err := parseTimeOfDay(trimSpace(text))
		micros := c.seconds*microsPerSecond + c.micros
		switch {
		case errors.Is(err, ErrNeedsServer):
			return dst, validateTimeText(text, Time, z)
		case err != nil || micros > microsPerDay:
			return dst, errNotTime
		}
		return binary.BigEndian.AppendUint64(dst, uint64(roundToPrecision(micros, t.Mod))), nil
	}
}
