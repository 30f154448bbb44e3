package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
)

// The NaNs that PostgreSQL makes. Go's has another payload.
const (
	nan32 = 0x7fc00000
	nan64 = 0x7ff8000000000000
)

type floatEncoder struct {
	bits       int
	style      numberStyle
	outOfRange error
}

func newFloatEncoder(t Type, s Style) *floatEncoder {
	e := &floatEncoder{64, newNumberStyle(s), t.errOutOfRange()}
	if t.Kind == Float4 {
		e.bits = 32
	}
	return e
}

func (e *floatEncoder) encode(dst, text []byte) ([]byte, error) {
	if short, ok := parseShortDecimal(text, e.style.decimalMark); ok && e.bits == 64 && !e.style.isAmbiguous(short) {
		// Both operands are exact, so the quotient is correctly rounded.
		f := float64(short.mantissa) / float64(powersOfTen[short.scale])
		if short.negative {
			f = -f
		}
		return appendFloat(dst, f, e.bits), nil
	}
	f, err := e.parse(text)
	if err != nil {
		return dst, err
	}
	return appendFloat(dst, f, e.bits), nil
}

func (e *floatEncoder) parse(text []byte) (float64, error) {
	var buffer [numberBufferSize]byte
	plain, err := e.style.normalizeNumber(buffer[:0], text)
	if err != nil {
		return 0, err
	}
	if isWord(plain, "nan") {
		return math.NaN(), nil
	}
	l, ok := parseLiteral(plain)
	if !ok || len(plain) > maxNumberLength {
		return 0, validateUnparsedNumber(text, plain, ok)
	}
	f, err := strconv.ParseFloat(string(plain), e.bits)
	if err != nil || f == 0 && (bytes.ContainsAny(l.whole, "123456789") || bytes.ContainsAny(l.fraction, "123456789")) {
		return 0, e.outOfRange
	}
	return f, nil
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case bits == 32 && math.IsNaN(f):
		return binary.BigEndian.AppendUint32(dst, nan32)
	case bits == 32:
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	case math.IsNaN(f):
		return binary.BigEndian.AppendUint64(dst, nan64)
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f))
}

func floatAt(wire []byte) (f float64, bits int) {
	if len(wire) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(wire))), 32
	}
	return math.Float64frombits(binary.BigEndian.Uint64(wire)), 64
}

func appendCanonicalFloat(dst, wire []byte) []byte {
	f, bits := floatAt(wire)
	if f == 0 {
		f = 0 // drops the sign of -0
	}
	return appendFloat(dst, f, bits)
}

func appendFloatText(dst, wire []byte) []byte {
	f, bits := floatAt(wire)
	plainFrom := 1e-4
	plainBelow := 1e15
	sparseFrom := float64(1 << 53)
	if bits == 32 {
		plainFrom = float64(float32(1e-4))
		plainBelow = 1e6
		sparseFrom = 1 << 24
	}
	size := math.Abs(f)
	format := byte('f')
	if size >= plainBelow || size != 0 && size < plainFrom {
		format = 'e'
	}
	if f < 0 {
		dst = append(dst, '-')
		f = size
	}
	switch fraction, _ := math.Frexp(size); {
	case math.IsInf(f, 0):
		return append(dst, "Infinity"...)
	case size >= sparseFrom || fraction == 0.5 && size < 1.0/256:
		return append(dst, formatShortestFloat(size, format, bits)...)
	}
	return strconv.AppendFloat(dst, f, format, -1, bits)
}

// formatShortestFloat covers the two ways in which PostgreSQL's shortest form differs
// from Go's. It is never exactly halfway to the next float, as 1e+23 is. And at
// a power of two, a tie in the last digit goes to the even one.
func formatShortestFloat(f float64, format byte, bits int) string {
	shortest := strconv.FormatFloat(f, format, -1, bits)
	_, fraction, _ := bytes.Cut([]byte(shortest), []byte("."))
	digits, _ := cutDigits(fraction)
	for decimals := len(digits); ; decimals++ {
		for _, text := range []string{strconv.FormatFloat(f, format, decimals, bits), shortest} {
			if roundsOnlyTo(text, f, bits) {
				return text
			}
		}
	}
}

// roundsOnlyTo reports whether a decimal is nearer to f than to any other float.
func roundsOnlyTo(text string, f float64, bits int) bool {
	const enoughBits = 2048
	for _, nudge := range []*big.Float{big.NewFloat(-f), big.NewFloat(f)} {
		nudged, _ := new(big.Float).SetPrec(enoughBits).SetString(text)
		nudged.Add(nudged, nudge.SetMantExp(nudge, -enoughBits/2))
		wide, _ := nudged.Float64()
		narrow, _ := nudged.Float32()
		if bits == 64 && wide != f || bits == 32 && float64(narrow) != f {
			return false
		}
	}
	return true
}
