package value

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	errZoneNotConvertible = errors.New("cannot convert this spelling to a local time in timezone; " +
		"write it like 2024-01-31 18:30:00+01:00, or use a timestamptz column")
	errNoOffset = errors.New("a timetz without an offset would get the offset that timezone has on the day of the load; " +
		"write it like 18:30:00+01:00, or use a time column")
)

// isUnknownFormat reports whether parseKnownFormat failed for the format of a text, and not for its values.
func isUnknownFormat(err error) bool {
	return errors.Is(err, errUnknownDateFormat) || errors.Is(err, errUnknownTimeFormat) || errors.Is(err, ErrNeedsServer)
}

// parseUnknownFormat reads a text that parseKnownFormat does not: one with a zone's name or abbreviation, or a weekday.
// For any other shape it decides whether the server would read it in the only possible way.
func (p *dateTimeParser) parseUnknownFormat(m *dateTime, text []byte) error {
	if err := checkFixedTime(text); err != nil {
		return err
	}
	if !slices.ContainsFunc(text, isDigit) {
		return p.dates.validateUnknownFormat(text)
	}
	if err := CheckText(text); err != nil {
		return err
	}
	split, err := splitZone(trimSpace(text))
	if err != nil {
		return err
	}
	// A year or month alone is a date only without a zone or weekday: 1735 EST is no year.
	local := split.removeZone()
	fullDates := dateStyle{order: p.dates.order, isExact: true}
	if err = m.parseKnownFormat(normalizeDate(local), fullDates); err == nil {
		return p.applyZone(m, split.zone)
	}
	if !isUnknownFormat(err) {
		return err
	}
	if err = m.parseKnownFormat(local, fullDates); errors.Is(err, errUnknownDateFormat) {
		err = p.dates.validateUnknownFormat(local)
	}
	switch {
	case err != nil && !errors.Is(err, ErrNeedsServer):
		return err
	case len(split.zone) == 0 || p.dates.isExact: // a typed value is printed in the zone already
		return ErrNeedsServer
	case p.kind != Timestamptz:
		return errZoneNotConvertible
	case len(p.zone.getOffsets(strings.ToUpper(string(split.zone)))) > 1: // its meaning depends on the date
		return errUnknownTimeFormat
	}
	return p.zone.normalizeZone(split)
}

// applyZone sets the offset of m, which holds a local time, from the zone that its text named.
func (p *dateTimeParser) applyZone(m *dateTime, zone []byte) error {
	if len(zone) == 0 {
		return nil
	}
	if m.hasOffset {
		return errSeveralZones
	}
	localTime := m.day*secondsPerDay + m.seconds
	offset, err := p.zone.resolveOffset(zone, localTime)
	m.offset, m.hasOffset = offset, true
	if !errors.Is(err, ErrNeedsServer) {
		return err
	}
	if named := findNamedZone(string(zone)); named != nil {
		m.offset = named.offsetAtLocal(localTime)
		return nil
	}
	if p.kind != Timestamptz {
		return errZoneNotConvertible
	}
	local := Type{Kind: Timestamp}.appendTimestampText(nil, m.toLocalMicros()-wireEpochMicros, nil)
	return NormalizedTextError(string(local) + " " + string(zone))
}

// normalizeZone resolves the zone of a text whose date is unknown, by the latest rules of z.
func (z *Zone) normalizeZone(split zonedText) error {
	offset, err := z.resolveOffset(split.zone, cycleStart)
	if err != nil {
		return err
	}
	return split.replaceWithOffset(offset)
}

// yearAfterTimePattern matches what date(1) and Java print, after the weekday: Jan 31 18:30:00 2024.
var yearAfterTimePattern = regexp.MustCompile(`^([A-Za-z]+ +\d\d?) (\d\d:\d\d:\d\d(?:\.\d+)?) (\d{4})$`)

// normalizeDate drops a leading weekday, and moves a year that follows the time of day before it.
func normalizeDate(text []byte) []byte {
	if word, rest := cutLetters(text); isWeekday(word) {
		text = skipSpace(bytes.TrimPrefix(rest, []byte(",")))
	}
	if len(text) == 0 || !isLetter(text[0]) {
		return text
	}
	return yearAfterTimePattern.ReplaceAll(text, []byte("$1 $3 $2"))
}

// validateTimeText returns ErrNeedsServer, a NormalizedTextError or a cause for a time or timetz that is not parsed here.
func validateTimeText(text []byte, kind Kind, z *Zone) error {
	if err := checkFixedTime(text); err != nil {
		return err
	}
	if err := CheckText(text); err != nil {
		return err
	}
	split, err := splitZone(trimSpace(text))
	if err != nil {
		return err
	}
	if offset, ok := parseLooseOffset(split.zone); ok {
		return split.replaceWithOffset(offset)
	}
	switch {
	case startsWithOffset(split.zone):
		return errSeveralZones
	case kind == Time:
		return ErrNeedsServer
	case len(split.zone) > 0:
		return z.normalizeZone(split)
	case z.hasDaylightSaving() && !bytes.ContainsAny(text, "-/"): // a date would determine the offset
		return errNoOffset
	}
	return ErrNeedsServer
}
