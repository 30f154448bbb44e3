package value

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// maxDateTimeLength is safely below the size of PostgreSQL's buffer for parsing a date.
const maxDateTimeLength = 64

// dateTime is a parsed date and time of day, with an optional offset.
type dateTime struct {
	// day counts from 1970-01-01, or is an infinity.
	day int64
	timeOfDay
}

// toLocalMicros is the time as written, in microseconds, without regard to any offset.
func (m *dateTime) toLocalMicros() int64 {
	if isInfinite(m.day) {
		return m.day
	}
	return m.day*microsPerDay + m.seconds*microsPerSecond + m.micros
}

func (m *dateTime) toInstant(z *Zone) int64 {
	switch {
	case isInfinite(m.day):
		return m.day
	case m.hasOffset:
		return m.toLocalMicros() - m.offset*microsPerSecond
	}
	return m.toLocalMicros() - z.offsetAtLocal(m.day*secondsPerDay+m.seconds)*microsPerSecond
}

var errRepeatedLocalTime = errors.New("its local time in timezone occurs twice, and a timestamp column would mean the later instant; " +
	"use a timestamptz column")

// dateTimeParser reads the texts of a date, timestamp or timestamptz column.
type dateTimeParser struct {
	kind  Kind
	zone  *Zone
	dates dateStyle
}

func newDateTimeEncoder(t Type, s Style) Encoder {
	kind, mod, zone := t.Kind, t.Mod, s.Zone
	parser := &dateTimeParser{kind, zone, dateStyle{order: s.DateOrder, isExact: s.Exact}}
	return func(dst, text []byte) ([]byte, error) {
		var m dateTime
		if !m.parseISO(text) {
			if err := parser.parse(&m, text); err != nil {
				return dst, err
			}
		}
		switch {
		case kind == Date && !m.hasOffset:
			return appendDate(dst, m.day), nil
		case kind == Timestamptz:
			return appendTimestamp(dst, m.toInstant(zone), mod), nil
		case kind == Timestamp && !m.hasOffset:
			return appendTimestamp(dst, m.toLocalMicros(), mod), nil
		case kind == Timestamp:
			at := m.toInstant(zone)
			localTime := zone.toLocal(at)
			if zone.fromLocal(localTime) != at {
				return dst, errRepeatedLocalTime
			}
			return appendTimestamp(dst, localTime, mod), nil
		// Formats without a date type write a date as its midnight, with any offset.
		case m.seconds == 0 && m.micros == 0:
			return appendDate(dst, m.day), nil
		}
		return appendDate(dst, zone.toLocalDay(m.toInstant(zone))), nil
	}
}

// parseISO is the fast path for YYYY-MM-DD, optionally with HH:MM:SS, a fraction and an
// offset. For other text it returns false and leaves m undefined.
func (m *dateTime) parseISO(text []byte) (ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return false
	}
	m.day, ok = daysFromCivil(parseTwoDigits(text)*100+parseTwoDigits(text[2:]), parseTwoDigits(text[5:]), parseTwoDigits(text[8:]))
	if !ok || len(text) == 10 {
		return ok
	}
	if len(text) < 19 || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return false
	}
	hour, minute, second := parseTwoDigits(text[11:]), parseTwoDigits(text[14:]), parseTwoDigits(text[17:])
	if uint64(hour) >= 24 || uint64(minute) >= 60 || uint64(second) >= 60 {
		return false
	}
	m.seconds, text = hour*3600+minute*60+second, text[19:]
	if startsWith(text, '.') {
		m.micros, text, ok = cutFraction(text[1:])
	}
	m.hasOffset = len(text) > 0
	if ok && m.hasOffset && string(text) != "Z" {
		m.offset, ok = parseOffset(text)
	}
	return ok
}

// parse parses into m every format that needs no server.
func (p *dateTimeParser) parse(m *dateTime, text []byte) error {
	err := m.parseKnownFormat(text, p.dates)
	if err != nil && isUnknownFormat(err) {
		return p.parseUnknownFormat(m, text)
	}
	return err
}

// parseKnownFormat reads a date, a time of day and a numeric offset. For another shape it returns errUnknownDateFormat,
// or if only the time is unknown, ErrNeedsServer where the server would read the date alike and otherwise errUnknownTimeFormat.
func (m *dateTime) parseKnownFormat(text []byte, style dateStyle) error {
	*m = dateTime{}
	trimmed := trimSpace(text)
	if word, negative := cutSign(trimmed); isWord(word, "infinity") && trimmed[0] != '+' {
		m.day = infinity
		if negative {
			m.day = minusInfinity
		}
		return nil
	}
	date, rest, err := style.cutDate(trimmed)
	if errors.Is(err, ErrNeedsServer) {
		return errUnknownDateFormat
	}
	if err != nil {
		return err
	}
	if m.timeOfDay, err = parseTimeAfterDate(rest); errors.Is(err, ErrNeedsServer) || len(trimmed) > maxDateTimeLength {
		if date.matchesServerOrder {
			return ErrNeedsServer
		}
		return errUnknownTimeFormat
	}
	if err != nil {
		return errNoSuchTime
	}
	var ok bool
	if m.day, ok = daysFromCivil(date.year, date.month, date.day); !ok {
		return date.invalidErr
	}
	return nil
}

func parseTimeAfterDate(text []byte) (timeOfDay, error) {
	switch {
	case len(text) == 0:
		return timeOfDay{}, nil
	case text[0] == ':', text[0] == '-' && len(text) > 3 && text[3] == '.': // SAS, and Db2's 2022-11-14-23.26.19
		return parseTimeOfDay(text[1:])
	case text[0] == 'T':
		text = text[1:]
	case text[0] == ',':
		text = skipSpace(text[1:])
	case isSpace(text[0]):
		text = skipSpace(text)
	default:
		return timeOfDay{}, ErrNeedsServer
	}
	if len(text) >= len("183000") && isDigit(text[1]) && isDigit(text[2]) {
		return parseBasicTime(text)
	}
	return parseTimeOfDay(text)
}

// parseBasicTime reads ISO 8601's basic format, HHMMSS, and what may follow it.
func parseBasicTime(text []byte) (timeOfDay, error) {
	if digits, _ := cutDigits(text); len(digits) != len("183000") {
		return timeOfDay{}, ErrNeedsServer
	}
	var buffer [maxDateTimeLength]byte
	return parseTimeOfDay(append(append(buffer[:0], text[0], text[1], ':', text[2], text[3], ':'), text[4:]...))
}

func appendDate(dst []byte, day int64) []byte {
	if isInfinite(day) {
		return binary.BigEndian.AppendUint32(dst, uint32(day>>32))
	}
	return binary.BigEndian.AppendUint32(dst, uint32(day-wireEpochDays))
}

func appendTimestamp(dst []byte, micros int64, mod int32) []byte {
	if !isInfinite(micros) {
		micros = roundToPrecision(micros-wireEpochMicros, mod)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(micros))
}

// ParseTime reads the instant in a setting or a flag. A date alone is the start of that day in z.
func ParseTime(text string, z *Zone) (int64, error) {
	var m dateTime
	parser := dateTimeParser{kind: Timestamptz, zone: z}
	if parser.parse(&m, []byte(text)) != nil {
		return 0, fmt.Errorf("cannot read %q as a time; write it like 2024-01-31, 2024-01-31 18:30:00 or 2024-01-31T18:30:00+01:00", text)
	}
	return m.toInstant(z), nil
}
