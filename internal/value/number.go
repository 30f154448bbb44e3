package value

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	errNotNumber          = errors.New("not a number")
	errNoDecimal          = errors.New(`the separator may mark decimals or thousands; set source.decimal to "," or "."`)
	errNoDecimalForAmount = errors.New(`a currency symbol, parentheses or a trailing sign need source.decimal; set it to "," or "."`)
	errNotPointDecimal    = errors.New(`not a number as source.decimal = "." writes it, such as 1,250.75`)
	errNotCommaDecimal    = errors.New(`not a number as source.decimal = "," writes it, such as 1.250,75`)
)

// numberBufferSize is the size of a stack buffer for a number. A longer number allocates.
const numberBufferSize = 64

// numberStyle is the part of a Style that concerns numbers.
type numberStyle struct {
	// decimalMark is the decimal mark.
	decimalMark byte
	// hasExplicitMark is true if source.decimal is set, which allows thousands separators.
	hasExplicitMark bool
	// refuseAmbiguousPoint and isExact are those of the Style.
	refuseAmbiguousPoint, isExact bool
}

func newNumberStyle(s Style) numberStyle {
	if s.Decimal == "" {
		return numberStyle{decimalMark: '.', refuseAmbiguousPoint: s.RefuseAmbiguousPoint, isExact: s.Exact}
	}
	return numberStyle{decimalMark: s.Decimal[0], hasExplicitMark: true}
}

// normalizeNumber returns text in PostgreSQL's notation, using buffer if it must be
// rewritten. It does not check that the result is a number.
func (s numberStyle) normalizeNumber(buffer, text []byte) ([]byte, error) {
	text = trimSpace(text)
	if hasAffix(text) && slices.ContainsFunc(text, isDigit) {
		if number, negative, ok := cutAccounting(text); ok {
			if !s.hasExplicitMark {
				return nil, errNoDecimalForAmount
			}
			text = number
			if negative {
				buffer = append(buffer, '-')
			}
		}
	}
	if !s.hasExplicitMark {
		if bytes.IndexByte(text, ',') >= 0 && isDigitsAndMarks(text) || s.refuseAmbiguousPoint && isPointGrouped(text) {
			return nil, errNoDecimal
		}
		return text, nil
	}
	ungrouped, ok := appendUngrouped(buffer, text, s.decimalMark)
	switch {
	case ok:
		return ungrouped, nil
	case s.decimalMark == ',':
		return nil, errNotCommaDecimal
	default:
		return nil, errNotPointDecimal
	}
}

// isAmbiguous reports whether d may be a number like 1.250 that the style refuses, so that no fast path may accept it.
func (s numberStyle) isAmbiguous(d shortDecimal) bool {
	return s.refuseAmbiguousPoint && d.scale == 3 && d.mantissa >= 1e3 && d.mantissa < 1e6
}

// isDigitsAndMarks reports whether some setting of source.decimal might make text a number.
func isDigitsAndMarks(text []byte) bool {
	return bytes.ContainsAny(text, "0123456789") && len(bytes.TrimLeft(text, "0123456789+-eE"+thousandsSeparators)) == 0
}

// appendUngrouped appends text without its thousands separators and with a point for the
// decimal mark. It returns false if a separator is misplaced.
func appendUngrouped(dst, text []byte, mark byte) ([]byte, bool) {
	unsigned, _ := cutSign(text)
	first, rest := cutDigits(unsigned)
	dst = append(dst, text[:len(text)-len(rest)]...)
	if separator := findLeadingSeparator(rest, mark); separator != nil {
		if len(first) == 0 || len(first) > 3 || first[0] == '0' {
			return dst, false
		}
		for bytes.HasPrefix(rest, separator) {
			var group []byte
			group, rest = cutDigits(rest[len(separator):])
			if len(group) != 3 {
				return dst, false
			}
			dst = append(dst, group...)
		}
	}
	if startsWith(rest, mark) {
		dst = append(dst, '.')
		rest = rest[1:]
	}
	return append(dst, rest...), !bytes.ContainsAny(rest, ".,")
}

const thousandsSeparators = ",. '\u00a0\u202f\u2019"

func findLeadingSeparator(text []byte, mark byte) []byte {
	r, size := utf8.DecodeRune(text)
	if r == rune(mark) || !strings.ContainsRune(thousandsSeparators, r) {
		return nil
	}
	return text[:size]
}

// numberLiteral holds the parts of a number in plain or scientific notation.
type numberLiteral struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

// maxExponentDigits keeps an exponent within an int on every platform.
const maxExponentDigits = 8

func parseLiteral(text []byte) (l numberLiteral, ok bool) {
	text, l.negative = cutSign(text)
	l.whole, text = cutDigits(text)
	if startsWith(text, '.') {
		l.fraction, text = cutDigits(text[1:])
	}
	if len(l.whole)+len(l.fraction) == 0 {
		return l, false
	}
	if len(text) == 0 || text[0]|0x20 != 'e' {
		return l, len(text) == 0
	}
	text, negative := cutSign(text[1:])
	digits, rest := cutDigits(text)
	l.exponent = int(atoi(digits))
	if negative {
		l.exponent = -l.exponent
	}
	return l, len(rest) == 0 && len(digits) > 0 && len(digits) <= maxExponentDigits
}

// validateSpecialNumber returns ErrNeedsServer for the forms that some PostgreSQL versions and C libraries
// accept: 0x1F, 0o17, 0b11, 1_000, inf, nan(1) or "1e 3". It returns cause for other text, and if text differs
// from plain, its normalized form, since the server would receive text.
func validateSpecialNumber(text, plain []byte, cause error) error {
	if !bytes.Equal(trimSpace(text), plain) {
		return cause
	}
	unsigned, _ := cutSign(plain)
	word, _ := cutLetters(unsigned)
	if isWord(word, "nan") || isWord(word, "inf") || isWord(word, "infinity") || hasRadixPrefix(unsigned) {
		return deferToServer(text)
	}
	rest := bytes.TrimLeft(unsigned, "0123456789.")
	if len(rest) > 1 && len(rest) < len(unsigned) && (rest[0] == '_' || rest[0]|0x20 == 'e') {
		return deferToServer(text)
	}
	return cause
}

func hasRadixPrefix(text []byte) bool {
	return len(text) > 2 && text[0] == '0' && (text[1]|0x20 == 'x' || text[1]|0x20 == 'o' || text[1]|0x20 == 'b')
}
