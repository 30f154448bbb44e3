package value

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

var (
	errPOSIXZone    = errors.New("the sign of this zone's offset can be read in two ways; write the offset alone, such as +08:00")
	errSeveralZones = errors.New("cannot read what follows the date as one time zone; write a time like 18:30:00+01:00")
)

// ambiguousAbbreviations have several meanings in the time zone database or in PostgreSQL's timezonesets files.
var ambiguousAbbreviations = []string{
	"ACT", "AMST", "AMT", "AST", "BDT", "BST", "CCT", "CDT", "CST", "EAST", "GST", "IST", "NFT", "PST", "SST", "WAST", "WST",
}

// abbreviationOffsets holds the common abbreviations that have one meaning, in minutes east of Greenwich.
var abbreviationOffsets = map[string]int64{
	"Z": 0, "ZULU": 0, "UT": 0, "UTC": 0, "UCT": 0, "GMT": 0,
	"WET": 0, "WEST": 60, "CET": 60, "CEST": 120, "MET": 60, "MEST": 120, "MEZ": 60, "MESZ": 120, "EET": 120, "EEST": 180,
	"WAT": 60, "CAT": 120, "SAST": 120, "EAT": 180, "IDT": 180, "PKT": 300, "HKT": 480, "JST": 540, "KST": 540,
	"AWST": 480, "ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780,
	"NST": -210, "NDT": -150, "ADT": -180, "EST": -300, "EDT": -240, "MST": -420, "MDT": -360, "PDT": -420,
	"AKST": -540, "AKDT": -480, "HST": -600, "BRT": -180, "BRST": -120,
}

var (
	weekdayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	// timeKeywords are the other words of a date or time that name no zone.
	timeKeywords = []string{"am", "pm", "ad", "bc", "t", "at", "on", "j", "jd", "julian", "infinity"}
	// namesWithDigits are the zones of the database that have the form of a POSIX rule.
	namesWithDigits = []string{"EST5EDT", "CST6CDT", "MST7MDT", "PST8PDT"}
)

func isWeekday(word []byte) bool {
	return len(word) >= 3 && (isWord(word, "weds") || slices.ContainsFunc(weekdayNames, func(name string) bool {
		return isPrefixOfWord(word, name)
	}))
}

func isAnyWord(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return isWord(text, word) })
}

func isUTCName(word []byte) bool {
	return isWord(word, "utc") || isWord(word, "gmt") || isWord(word, "ut")
}

// zonedText is a date or time split around its offset, abbreviation or zone name, which may be empty.
type zonedText struct{ before, zone, after []byte }

func splitZone(text []byte) (zonedText, error) {
	start, end := findZone(text)
	if second, _ := findZone(text[end:]); second < len(text[end:]) {
		return zonedText{}, errSeveralZones
	}
	if end < len(text) && start > 0 && isDigit(text[start-1]) && isLetter(text[start]) && !bytes.ContainsAny(text[:start], ":T") {
		return zonedText{}, errSeveralZones // the letters are part of the date
	}
	return zonedText{text[:start], text[start:end], text[end:]}, nil
}

func (z zonedText) removeZone() []byte {
	if len(z.zone) == 0 {
		return z.before
	}
	return trimSpace(slices.Concat(trimSpace(z.before), []byte(" "), trimSpace(z.after)))
}

// replaceWithOffset replaces the zone with a numeric offset, which every server version reads alike.
// It returns ErrNeedsServer if the zone is such an offset already, and no word such as PM is attached to it.
func (z zonedText) replaceWithOffset(offset int64) error {
	if _, ok := parseOffset(z.zone); ok && (len(z.before) == 0 || !isLetter(z.before[len(z.before)-1])) {
		return ErrNeedsServer
	}
	text := slices.Concat(trimSpace(z.before), []byte(" "), appendOffsetText(nil, offset), []byte(" "), trimSpace(z.after))
	return NormalizedTextError(trimSpace(text))
}

// findZone returns the bounds of the first zone in text, or len(text) twice.
func findZone(text []byte) (start, end int) {
	for start < len(text) {
		word, rest := cutLetters(text[start:])
		switch {
		case len(word) == 0 && isOffsetAt(text, start):
			return start, len(text) - len(skipOffset(text[start:]))
		case len(word) == 0:
			start++
		case parseMonthName(word) > 0 || isWeekday(word) || isAnyWord(word, timeKeywords):
			start += len(word)
		case isUTCName(word) && startsWithOffset(skipSpace(rest)):
			return start, len(text) - len(skipOffset(skipSpace(rest)))
		default:
			for len(rest) > 0 && (isLetter(rest[0]) || isDigit(rest[0]) || strings.IndexByte("/_+-:.", rest[0]) >= 0) {
				rest = rest[1:]
			}
			return start, len(text) - len(rest)
		}
	}
	return len(text), len(text)
}

func startsWithOffset(text []byte) bool {
	unsigned, _ := cutSign(text)
	digits, _ := cutDigits(skipSpace(unsigned))
	return len(unsigned) < len(text) && len(digits) > 0
}

func skipOffset(text []byte) []byte { return bytes.TrimLeft(skipSpace(text[1:]), "0123456789:.-") }

// isOffsetAt distinguishes the sign of an offset from a hyphen between the fields of a date.
func isOffsetAt(text []byte, index int) bool {
	if !startsWithOffset(text[index:]) {
		return false
	}
	before := bytes.TrimRight(text[:index], "0123456789:.")
	run := text[len(before):index]
	switch {
	case text[index] == '+' || isSpace(text[index+1]) || bytes.IndexByte(run, ':') >= 0:
		return true
	case len(run) == 0:
		return index == 0 || isSpace(text[index-1]) || text[index-1] == ',' || index >= 2 && isMeridiem(text[index-2:index])
	}
	// The run is a time without colons, as in 20240131 103000-05, if a date precedes it.
	return len(run) >= len("1030") && bytes.ContainsAny(before, "0123456789") && !isDateSeparator(before[len(before)-1])
}

// parseLooseOffset also reads an hour of one digit, and a UTC or GMT prefix. Positive is east of Greenwich.
func parseLooseOffset(text []byte) (seconds int64, ok bool) {
	if word, rest := cutLetters(text); isUTCName(word) {
		text = skipSpace(rest)
	}
	if !startsWithOffset(text) {
		return 0, false
	}
	unsigned := skipSpace(text[1:])
	digits, _ := cutDigits(unsigned)
	return parseOffset(slices.Concat(text[:1], []byte("0")[:len(digits)%2], unsigned))
}

// resolveOffset returns the offset that an offset or abbreviation has at localTime, in seconds.
// An abbreviation that z uses around that time has z's meaning. It returns ErrNeedsServer for the names of zones,
// and for rare abbreviations.
func (z *Zone) resolveOffset(text []byte, localTime int64) (int64, error) {
	if offset, ok := parseLooseOffset(text); ok {
		return offset, nil
	}
	name := strings.ToUpper(string(text))
	if offset, ok := z.findAbbreviation(name, localTime); ok {
		return offset, nil
	}
	if minutes, ok := abbreviationOffsets[name]; ok {
		return minutes * 60, nil
	}
	switch {
	// PostgreSQL 18 would give an obsolete abbreviation of z another meaning than earlier versions do.
	case slices.Contains(ambiguousAbbreviations, name) || z.getOffsets(name) != nil:
		return 0, fmt.Errorf("the abbreviation %s has several meanings, and timezone = %q does not use it at that date; "+
			"write an offset such as +05:30, or set timezone to the zone that it stands for", name, z.Location())
	case isLetter(name[0]) && strings.ContainsAny(name, "0123456789") && !strings.HasPrefix(name, "ETC/") &&
		!slices.Contains(namesWithDigits, name):
		return 0, errPOSIXZone
	}
	return 0, ErrNeedsServer
}

// getOffsets returns every offset for which z has used an upper-case abbreviation.
func (z *Zone) getOffsets(abbreviation string) []int {
	if z == nil {
		return nil
	}
	return z.abbreviations[abbreviation]
}

// findAbbreviation looks for an upper-case abbreviation at localTime, and then in the seasons around it.
func (z *Zone) findAbbreviation(name string, localTime int64) (offset int64, ok bool) {
	if z.getOffsets(name) == nil {
		return 0, false
	}
	at := localTime - z.offsetAtLocal(localTime)
	for _, days := range [...]int64{0, -1, 1, -90, 90, -180, 180} {
		if used, offset := time.Unix(at+days*secondsPerDay, 0).In(z.location).Zone(); strings.EqualFold(used, name) {
			return int64(offset), true
		}
	}
	return 0, false
}

// namedZones caches findNamedZone: it maps a name to its *Zone.
var namedZones sync.Map

// findNamedZone returns the zone for a name such as Europe/Paris, or nil.
func findNamedZone(name string) *Zone {
	if zone, ok := namedZones.Load(name); ok {
		return zone.(*Zone)
	}
	if !strings.Contains(name, "/") && !slices.Contains(namesWithDigits, name) {
		return nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	zone := NewZone(location)
	namedZones.Store(name, zone)
	return zone
}
