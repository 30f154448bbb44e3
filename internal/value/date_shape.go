package value

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
)

var (
	errRelativeTime = errors.New("a word such as now, today or epoch is not accepted as a time; " +
		"write the time itself, like 2024-01-31 18:30:00")
	errEpochTime = errors.New("not a date; it may be an epoch time, counted from 1970. " +
		"Export it like 2024-01-31 18:30:00+00, or convert it with to_timestamp in source.query")
	errYearDigits = errors.New("not a date with a year of two or four digits; write it like 2024-01-31")
	errSixDigits  = errors.New(`six digits may be a month, or a date in any order; ` +
		`write it like 2024-01-31, or for yymmdd set source.date_order to "ymd"`)
)

var (
	// dateWords stand for a whole date.
	dateWords = []string{"infinity", "j", "jd", "julian"}
	// relativeWords are PostgreSQL's special inputs. Most would give each load of a row another value.
	relativeWords = []string{"now", "today", "tomorrow", "yesterday", "epoch", "allballs"}
)

// epochDigits is the length of a count of seconds from 1973 on. No date has so many.
const epochDigits = 9

// checkFixedTime refuses relativeWords, and a leading number that may be an epoch time.
func checkFixedTime(text []byte) error {
	unsigned, _ := cutSign(skipSpace(text))
	if digits, _ := cutDigits(unsigned); len(digits) >= epochDigits {
		return errEpochTime
	}
	for len(text) > 0 {
		word, _ := cutLetters(text)
		if len(word) > 0 && isAnyWord(word, relativeWords) {
			return errRelativeTime
		}
		text = text[max(len(word), 1):]
	}
	return nil
}

var (
	timeOfDayPattern = regexp.MustCompile(`\d+:[\d:.]*|\d[Tt]\d[\d.]*|^[Tt]\d[\d.]*| \d{6}(\.\d*)?$`)
	dayOfYearPattern = regexp.MustCompile(`(^|\D)(\d\d|\d{4})[-./ ]\d{3}($|[^-./\d])`)
	numberPattern    = regexp.MustCompile(`\d+`)
)

// checkDigitCounts refuses the numbers that PostgreSQL would take for a year such as 202 or 20244, or for yymmdd.
func (s dateStyle) checkDigitCounts(text []byte) error {
	date := timeOfDayPattern.ReplaceAllFunc(text, func(clock []byte) []byte {
		if len(clock) > 1 && isLetter(clock[1]) { // the first digit is the date's
			return clock[:1]
		}
		return nil
	})
	for _, number := range numberPattern.FindAll(date, -1) {
		switch count := len(number); {
		case count <= 2 || count == 4 || count == 8 || count == 3 && dayOfYearPattern.Match(date):
		case string(number) == "10000": // 9999-12-31 23:59:59 UTC, printed east of Greenwich
		case count != 6 || bytes.ContainsAny(date, "-/"):
			return errYearDigits
		case s.order != "ymd":
			return errSixDigits
		}
	}
	return nil
}

// validateUnknownFormat validates a date in a format that cutDate does not parse. It returns
// ErrNeedsServer only if the server need not guess the order of day and month.
func (s dateStyle) validateUnknownFormat(text []byte) error {
	shape := getDateShape(text)
	switch {
	case shape.hasDateWord:
		return deferToServer(text)
	case shape.numberCount == 0 || shape.numberCount == 1 && shape.maxDigitCount < 6:
		return errNotDate
	}
	if !s.isExact {
		if err := s.checkDigitCounts(text); err != nil {
			return err
		}
	}
	switch {
	case shape.numberCount == 1, shape.isYearFirst, shape.hasMonthName && s.order != "ymd":
		return deferToServer(text)
	case shape.numberCount == 2 && shape.maxDigitCount != 3 && !shape.hasMonthName: // 24-031 is a year and its day
		return errNotDate
	case s.order == serverDateOrder:
		return deferToServer(text)
	case s.order == "":
		return errNoDateOrder
	}
	return errOrderNotApplicable
}

// dateShape summarizes the words and numbers of a text.
type dateShape struct {
	hasDateWord, hasMonthName bool
	// isYearFirst is whether the first number outside a time of day has over two digits.
	isYearFirst bool
	// numberCount counts the sequences of digits, and maxDigitCount is the length of the longest.
	numberCount, maxDigitCount int
}

func getDateShape(text []byte) (shape dateShape) {
	inDate := false
	before := byte(' ')
	for len(text) > 0 {
		word, rest := cutLetters(text)
		digits, after := cutDigits(text)
		switch {
		case len(word) > 0:
			shape.hasMonthName = shape.hasMonthName || parseMonthName(word) > 0
			shape.hasDateWord = shape.hasDateWord || isAnyWord(word, dateWords)
		case len(digits) > 0:
			rest = after
			shape.numberCount++
			shape.maxDigitCount = max(shape.maxDigitCount, len(digits))
			if !inDate && (before != ':' || shape.numberCount == 1) && !startsWith(rest, ':') {
				// After a sign, a point or a T, a long number is an offset, a fraction or a time.
				inDate = true
				shape.isYearFirst = len(digits) > 2 && strings.IndexByte("+-.Tt", before) < 0
			}
		default:
			rest = text[1:]
		}
		before = text[len(text)-len(rest)-1]
		text = rest
	}
	return shape
}
