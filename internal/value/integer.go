package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
)

var (
	errNotInteger     = errors.New("not an integer")
	errRoundedInteger = errors.New("a floating-point number this large may have lost digits; export it as an integer, or use a numeric column")
)

// safeDigits is how many digits always fit an int64.
const safeDigits = 18

type integerEncoder struct {
	kind       Kind
	style      numberStyle
	outOfRange error
}

func newIntegerEncoder(t Type, s Style) *integerEncoder {
	return &integerEncoder{t.Kind, newNumberStyle(s), t.errOutOfRange()}
}

func (t Type) errOutOfRange() error { return fmt.Errorf("out of range for %s", t.Name) }

func (e *integerEncoder) encode(dst, text []byte) ([]byte, error) {
	n, ok := parseShortInteger(text)
	if !ok {
		var err error
		if n, err = e.parse(text); err != nil {
			return dst, err
		}
	}
	if dst, ok = appendInteger(dst, e.kind, n); !ok {
		return dst, e.outOfRange
	}
	return dst, nil
}

func parseShortInteger(text []byte) (n int64, ok bool) {
	digits, negative := cutSign(text)
	for _, c := range digits {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	if negative {
		n = -n
	}
	return n, len(digits) > 0 && len(digits) <= safeDigits
}

func (e *integerEncoder) parse(text []byte) (int64, error) {
	var buffer [numberBufferSize]byte
	plain, err := e.style.normalizeNumber(buffer[:0], text)
	if err != nil {
		return 0, err
	}
	unsigned, _ := cutSign(plain)
	digits, rest := cutDigits(unsigned)
	switch {
	case len(digits) == 0:
		return 0, errNotInteger
	case len(rest) == 0:
		n, err := strconv.ParseInt(string(plain), 10, 64)
		if err != nil {
			return 0, e.outOfRange
		}
		return n, nil
	case rest[0] == '_' || hasRadixPrefix(unsigned):
		return 0, validateSpecialNumber(text, plain, errNotInteger)
	case !e.style.hasExplicitMark && !e.style.isExact && isPointGrouped(plain):
		return 0, errNoDecimal
	}
	return e.parseWholeNumber(plain)
}

// parseWholeNumber reads a number whose fraction is zero, such as 7.0. Only a typed value may have
// an exponent, since a spreadsheet writes a long identifier as 1.23457E+11.
func (e *integerEncoder) parseWholeNumber(plain []byte) (int64, error) {
	l, ok := parseLiteral(plain)
	if !ok || !e.style.isExact && bytes.ContainsAny(plain, "eE") {
		return 0, errNotInteger
	}
	var buffer [numberBufferSize]byte
	digits := bytes.TrimLeft(append(append(buffer[:0], l.whole...), l.fraction...), "0")
	significant := bytes.TrimRight(digits, "0")
	zeros := len(digits) - len(significant) - len(l.fraction) + l.exponent
	switch {
	case len(significant) == 0:
		return 0, nil
	case zeros < 0:
		return 0, errNotInteger
	case len(significant)+zeros > safeDigits:
		return 0, errRoundedInteger
	}
	n := atoi(significant) * int64(powersOfTen[zeros])
	limit := int64(1 << 53)
	if l.exponent < 15 && bytes.Contains(plain, []byte("e+")) { // a real: a double precision is printed in full up to 1e+15
		limit = 1 << 24
	}
	if n >= limit {
		return 0, errRoundedInteger
	}
	if l.negative {
		n = -n
	}
	return n, nil
}

// isPointGrouped reports whether text, like 1.250, is an integer if points separate thousands.
func isPointGrouped(text []byte) bool {
	var buffer [numberBufferSize]byte
	ungrouped, ok := appendUngrouped(buffer[:0], text, ',')
	_, isInteger := parseShortInteger(ungrouped)
	return ok && isInteger && bytes.IndexByte(text, '.') >= 0
}

func appendInteger(dst []byte, kind Kind, n int64) (wire []byte, fits bool) {
	switch {
	case kind == Int8:
		return binary.BigEndian.AppendUint64(dst, uint64(n)), true
	case kind == Int4 && n >= math.MinInt32 && n <= math.MaxInt32:
		return binary.BigEndian.AppendUint32(dst, uint32(n)), true
	case kind == Int2 && n >= math.MinInt16 && n <= math.MaxInt16:
		return binary.BigEndian.AppendUint16(dst, uint16(n)), true
	}
	return dst, false
}

func int16At(wire []byte) int64 { return int64(int16(binary.BigEndian.Uint16(wire))) }
func int32At(wire []byte) int64 { return int64(int32(binary.BigEndian.Uint32(wire))) }
func int64At(wire []byte) int64 { return int64(binary.BigEndian.Uint64(wire)) }

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.Kind == Int2 || t.Kind == Int4 || t.Kind == Int8 }

// Int reads an integer, a whole numeric, or a text of digits. It is false for
// NULL, for any other value, and beyond the range of an int64.
func (t Type) Int(wire []byte) (int64, bool) {
	if wire == nil {
		return 0, false
	}
	switch t.Kind {
	case Int2:
		return int16At(wire), true
	case Int4:
		return int32At(wire), true
	case Int8:
		return int64At(wire), true
	case Numeric:
		return numericWire(wire).toInt64()
	case Text, Char, Citext:
		n, err := strconv.ParseInt(string(trimSpace(wire)), 10, 64)
		return n, err == nil
	default:
		return 0, false
	}
}

// AppendInt appends the wire of n for an integer, numeric or text column.
func (t Type) AppendInt(dst []byte, n int64) ([]byte, error) {
	var fits bool
	switch t.Kind {
	case Int2, Int4, Int8:
		dst, fits = appendInteger(dst, t.Kind, n)
	case Numeric:
		dst, fits = newPrecision(t.Mod).appendInteger(dst, n)
	case Text, Char, Citext:
		return newTextEncoder(t)(dst, strconv.AppendInt(nil, n, 10))
	default:
		return dst, fmt.Errorf("a column of type %s cannot hold the integer %d", t.Name, n)
	}
	if !fits {
		return dst, fmt.Errorf("%d is %w", n, t.errOutOfRange())
	}
	return dst, nil
}
