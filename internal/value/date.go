package value

import "errors"

var (
	errNotDate     = errors.New("not a date")
	errNoSuchDate  = errors.New("no such date")
	errNoSuchTime  = errors.New("no such time of day")
	errNoDateOrder = errors.New(`day, month and year can be read in more than one order; ` +
		`set source.date_order to "dmy", "mdy" or "ymd"`)
	errNotInOrder         = errors.New("no such date in the order that source.date_order gives")
	errNotDayFirst        = errors.New(`no such date as day.month.year; if the month comes first, set source.date_order to "mdy"`)
	errUnknownTimeFormat  = errors.New("cannot read what follows the date; write a time like 18:30:00 or 18:30:00+01:00")
	errUnknownDateFormat  = errors.New("unknown date format")
	errOrderNotApplicable = errors.New("source.date_order does not apply to this spelling; write it like 2024-01-31")
)

// serverDateOrder is the order in which a [Server] reads dates.
const serverDateOrder = "mdy"

// dateStyle is the part of a Style that concerns dates.
type dateStyle struct {
	order   string
	isExact bool
}

// dateFields is a parsed date that is not validated yet.
type dateFields struct {
	year, month, day int64
	// matchesServerOrder is true if a Server would parse the fields in the same order.
	matchesServerOrder bool
	// invalidErr is the error to return if the date does not exist.
	invalidErr error
}

// cutDate reads the date that text starts with. It returns ErrNeedsServer for a shape that it does not know.
func (s dateStyle) cutDate(text []byte) (d dateFields, rest []byte, err error) {
	first, rest := cutDigits(text)
	switch {
	case len(first) == 8 && (len(rest) == 0 || rest[0] == ' ' || rest[0] == 'T'):
		return dateFields{atoi(first[:4]), atoi(first[4:6]), atoi(first[6:]), true, errNoSuchDate}, rest, nil
	case len(first) > 0 && len(rest) > 1 && isDateSeparator(rest[0]) && isDigit(rest[1]):
		separator := rest[0]
		second, rest := cutDigits(rest[1:])
		if startsWith(rest, separator) {
			third, rest := cutDigits(rest[1:])
			d, err = s.parseNumericDate(first, second, third, separator)
			return d, rest, err
		}
		if len(rest) == 0 && !s.isExact {
			d, err = parseYearMonth(first, second, separator)
			return d, nil, err
		}
	case len(first) == 4 && len(rest) == 0 && !s.isExact:
		return dateFields{atoi(first), 1, 1, false, errNoSuchDate}, nil, nil
	case len(first) <= 2:
		return s.cutNamedMonth(first, rest)
	}
	return d, nil, ErrNeedsServer
}

func isDateSeparator(c byte) bool { return c == '-' || c == '/' || c == '.' }

func hasOneOrTwoDigits(digits []byte) bool { return len(digits) == 1 || len(digits) == 2 }

// parseYear maps a year of two digits to the range 1970 to 2069, as PostgreSQL does.
func parseYear(digits []byte) int64 {
	year := atoi(digits)
	switch {
	case len(digits) > 2:
		return year
	case year < 70:
		return year + 2000
	}
	return year + 1900
}

func parseYearMonth(first, second []byte, separator byte) (dateFields, error) {
	switch {
	case len(first) == 4 && hasOneOrTwoDigits(second) && separator != '.':
		return dateFields{atoi(first), atoi(second), 1, false, errNoSuchDate}, nil
	case len(second) == 4 && (len(first) == 2 || len(first) == 1 && separator != '.'):
		return dateFields{atoi(second), atoi(first), 1, false, errNoSuchDate}, nil
	}
	return dateFields{}, ErrNeedsServer
}

func (s dateStyle) parseNumericDate(first, second, third []byte, separator byte) (dateFields, error) {
	switch {
	case len(first) == 4 && hasOneOrTwoDigits(second) && hasOneOrTwoDigits(third):
		return dateFields{atoi(first), atoi(second), atoi(third), true, errNoSuchDate}, nil
	case !hasOneOrTwoDigits(first) || !hasOneOrTwoDigits(second) || len(third) != 4 && !hasOneOrTwoDigits(third):
		return dateFields{}, ErrNeedsServer
	}
	a := atoi(first)
	b := atoi(second)
	year := parseYear(third)
	switch {
	case s.order == "dmy":
		return dateFields{year, b, a, a == b, errNotInOrder}, nil
	case s.order == "mdy":
		return dateFields{year, a, b, true, errNotInOrder}, nil
	case s.order == "ymd" && hasOneOrTwoDigits(third):
		return dateFields{parseYear(first), b, atoi(third), false, errNotInOrder}, nil
	case s.order == "ymd":
		return dateFields{}, errNotInOrder
	case hasOneOrTwoDigits(third):
		return dateFields{}, errNoDateOrder
	case separator == '.':
		// 01.31.2024 is refused: it would show that the file's 01.02.2024 is misread.
		return dateFields{year, b, a, a == b, errNotDayFirst}, nil
	case a > 12 || a == b:
		return dateFields{year, b, a, a == b, errNoSuchDate}, nil
	case b > 12 || a == 0 || b == 0:
		return dateFields{year, a, b, true, errNoSuchDate}, nil
	}
	return dateFields{}, errNoDateOrder
}

// cutNamedMonth reads 31 Jan 2024, 31-Jan-24, January 31, 2024 or Jan 2024,
// given the digits that it starts with, if any, and the text after them.
func (s dateStyle) cutNamedMonth(day, text []byte) (d dateFields, rest []byte, err error) {
	joined := len(day) > 0 && len(text) > 0 && isLetter(text[0]) // as in 31JAN2024
	if len(day) > 0 {
		text = skipDateSeparator(text)
	}
	name, text := cutLetters(text)
	month := parseMonthName(name)
	if month == 0 || len(text) == 0 || isDigit(text[0]) && !joined {
		return d, nil, ErrNeedsServer
	}
	year, rest := cutDigits(skipDateSeparator(text))
	if len(day) == 0 {
		if len(year) == 4 && len(rest) == 0 && !s.isExact {
			return dateFields{atoi(year), month, 1, false, errNoSuchDate}, nil, nil
		}
		day = year
		year, rest = cutDigits(skipDateSeparator(rest))
	}
	// A colon precedes the time in 14NOV22:23:26:19, but follows the hour in 14 Nov 23:26:19.
	yearEnds := len(rest) == 0 || rest[0] == ' ' || rest[0] == ',' || rest[0] == ':' && (joined || len(year) == 4)
	switch {
	case !hasOneOrTwoDigits(day) || len(year) != 4 && len(year) != 2 || !yearEnds:
		return d, nil, ErrNeedsServer
	case len(year) == 2 && s.order == "ymd":
		return dateFields{parseYear(day), month, atoi(year), false, errNotInOrder}, rest, nil
	}
	return dateFields{parseYear(year), month, atoi(day), true, errNoSuchDate}, rest, nil
}

// skipDateSeparator skips the punctuation and spaces between the fields of a date with a month name.
func skipDateSeparator(text []byte) []byte {
	if len(text) > 0 && (isDateSeparator(text[0]) || text[0] == ',') {
		text = text[1:]
	}
	return skipSpace(text)
}

var monthNames = [...]string{
	"january", "february", "march", "april", "may", "june",
	"july", "august", "september", "october", "november", "december",
}

// parseMonthName returns the month from 1 to 12, or 0 if PostgreSQL does not accept word as a month.
func parseMonthName(word []byte) int64 {
	for i, name := range monthNames {
		if isPrefixOfWord(word, name) && (len(word) == 3 || len(word) == len(name) || isWord(word, "sept")) {
			return int64(i + 1)
		}
	}
	return 0
}
