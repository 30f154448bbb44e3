package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"
)

const (
	// maxShortDigits fit a float64 exactly, and a uint64 when padded to whole groups.
	maxShortDigits = 15
	// maxNumberLength bounds the digits and the exponent of a number read here,
	// well inside the limits of every PostgreSQL version.
	maxNumberLength = 500
)

var errLongNumber = errors.New("too many digits to read with source.decimal")

// shortDecimal is mantissa / 10^scale.
type shortDecimal struct {
	mantissa uint64
	scale    int
	negative bool
}

func parseShortDecimal(text []byte, mark byte) (d shortDecimal, ok bool) {
	text, d.negative = cutSign(text)
	digits := len(text)
	for i, c := range text {
		switch {
		case isDigit(c):
			d.mantissa = d.mantissa*10 + uint64(c-'0')
		case c == mark && digits == len(text):
			digits--
			d.scale = digits - i
		default:
			return d, false
		}
	}
	return d, digits > 0 && digits <= maxShortDigits
}

// precision is the (digits, scale) of a numeric column. Without one, digits is 0.
type precision struct{ digits, scale int }

func newPrecision(mod int32) precision {
	if mod < modHeader {
		return precision{}
	}
	mod -= modHeader
	return precision{digits: int(mod >> 16), scale: int((mod&0x7ff)^0x400) - 0x400} // 11 bits, signed
}

type numericEncoder struct {
	precision  precision
	style      numberStyle
	outOfRange error
}

func newNumericEncoder(t Type, s Style) *numericEncoder {
	return &numericEncoder{newPrecision(t.Mod), newNumberStyle(s), t.errOutOfRange()}
}

func (e *numericEncoder) encode(dst, text []byte) ([]byte, error) {
	if short, ok := parseShortDecimal(text, e.style.decimalMark); ok && !e.style.isAmbiguous(short) {
		if wire, ok := e.precision.appendShort(dst, short); ok {
			return wire, nil
		}
	}
	return e.encodeLiteral(dst, text)
}

func (e *numericEncoder) encodeLiteral(dst, text []byte) ([]byte, error) {
	var buffer [numberBufferSize]byte
	plain, err := e.style.normalizeNumber(buffer[:0], text)
	if err != nil {
		return dst, err
	}
	if isWord(plain, "nan") {
		return appendNumericHeader(dst, 0, 0, signNaN, 0), nil
	}
	l, ok := parseLiteral(plain)
	if !ok || len(plain) > maxNumberLength || max(l.exponent, -l.exponent) > maxNumberLength {
		return dst, validateUnparsedNumber(text, plain, ok)
	}
	if dst, ok = e.precision.appendLiteral(dst, l); !ok {
		return dst, e.outOfRange
	}
	return dst, nil
}

// validateUnparsedNumber returns the error for a float or numeric that exceeds maxNumberLength, or is not a literal.
func validateUnparsedNumber(text, plain []byte, isLiteral bool) error {
	switch {
	case !isLiteral:
		return validateSpecialNumber(text, plain, errNotNumber)
	case bytes.Equal(trimSpace(text), plain):
		return ErrNeedsServer
	}
	return errLongNumber
}

// appendShort is the fast path of appendLiteral. It returns false if d does not fit, or if p.scale is negative or exceeds p.digits.
func (p precision) appendShort(dst []byte, d shortDecimal) ([]byte, bool) {
	displayScale := d.scale
	if p.digits > 0 {
		if p.scale < 0 || p.scale > p.digits {
			return dst, false
		}
		displayScale = p.scale
		if d.scale > displayScale {
			unit := powersOfTen[d.scale-displayScale]
			d.mantissa = (d.mantissa + unit/2) / unit
			d.scale = displayScale
		}
		if maxDigits := p.digits - p.scale + d.scale; maxDigits <= maxShortDigits && d.mantissa >= powersOfTen[maxDigits] {
			return dst, false
		}
	}
	if d.mantissa == 0 {
		return appendNumericHeader(dst, 0, 0, signPositive, displayScale), true
	}
	rest, weight := d.mantissa*powersOfTen[-d.scale&3], -d.scale>>2
	for ; rest%groupBase == 0; rest /= groupBase {
		weight++
	}
	var groups [5]uint16
	count := 0
	for ; rest > 0; rest /= groupBase {
		groups[count] = uint16(rest % groupBase)
		count++
	}
	dst = appendNumericHeader(dst, count, weight+count-1, signOf(d.negative), displayScale)
	for count--; count >= 0; count-- {
		dst = binary.BigEndian.AppendUint16(dst, groups[count])
	}
	return dst, true
}

func (p precision) appendInteger(dst []byte, n int64) (wire []byte, fits bool) {
	size := uint64(max(n, -n))
	if size < powersOfTen[maxShortDigits] {
		if wire, ok := p.appendShort(dst, shortDecimal{mantissa: size, negative: n < 0}); ok {
			return wire, true
		}
	}
	var buffer [numberBufferSize]byte
	return p.appendLiteral(dst, numberLiteral{negative: n < 0, whole: strconv.AppendUint(buffer[:0], size, 10)})
}

func (p precision) appendLiteral(dst []byte, l numberLiteral) (wire []byte, fits bool) {
	var buffer [numberBufferSize]byte
	// The leading zero takes the carry of rounding.
	digits := append(append(append(buffer[:0], '0'), l.whole...), l.fraction...)
	scale := len(l.fraction) - l.exponent
	displayScale := scale
	if p.digits > 0 {
		displayScale = p.scale
		if scale > displayScale {
			digits = roundDigits(digits, scale-displayScale)
			scale = displayScale
		}
	}
	digits = bytes.TrimLeft(digits, "0")
	if p.digits > 0 && len(digits) > 0 && len(digits)-scale > p.digits-p.scale {
		return dst, false
	}
	return appendDigits(dst, digits, scale, signOf(l.negative), max(displayScale, 0)), true
}

// roundDigits drops the last n digits, rounding half away from zero.
func roundDigits(digits []byte, n int) []byte {
	keep := len(digits) - n
	if keep <= 0 {
		return nil
	}
	if digits[keep] >= '5' {
		i := keep - 1
		for ; digits[i] == '9'; i-- {
			digits[i] = '0'
		}
		digits[i]++
	}
	return digits[:keep]
}

// appendDigits appends the wire of digits / 10^scale. The first digit is not zero.
func appendDigits(dst, digits []byte, scale int, sign uint16, displayScale int) []byte {
	if len(digits) == 0 {
		return appendNumericHeader(dst, 0, 0, signPositive, displayScale)
	}
	first := len(digits) - 1 - scale // the power of ten of the first digit
	digits = bytes.TrimRight(digits, "0")
	last := first - len(digits) + 1
	dst = appendNumericHeader(dst, first>>2-last>>2+1, first>>2, sign, displayScale)
	var group uint64
	for i, c := range digits {
		digitIndex := (first - i) & 3
		group += uint64(c-'0') * powersOfTen[digitIndex]
		if digitIndex == 0 || i == len(digits)-1 {
			dst = binary.BigEndian.AppendUint16(dst, uint16(group))
			group = 0
		}
	}
	return dst
}
