package value

import (
	"encoding/binary"
	"math"
	"strconv"
)

// numericWire is four 16-bit fields (count, weight, sign, scale) and then count
// groups of four digits, of which the first is worth groupBase^weight. Neither
// the first nor the last group is zero, so equal values differ only in scale.
type numericWire []byte

const (
	groupBase     = 10000
	numericHeader = 8

	signPositive      = 0x0000
	signNegative      = 0x4000
	signNaN           = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000
)

func signOf(negative bool) uint16 {
	if negative {
		return signNegative
	}
	return signPositive
}

func appendNumericHeader(dst []byte, count, weight int, sign uint16, scale int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(count)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

func (w numericWire) count() int   { return (len(w) - numericHeader) / 2 }
func (w numericWire) weight() int  { return int(int16At(w[2:])) }
func (w numericWire) sign() uint16 { return binary.BigEndian.Uint16(w[4:]) }
func (w numericWire) scale() int   { return int(int16At(w[6:])) }

// group returns the i-th group, which is zero outside the stored ones.
func (w numericWire) group(i int) int64 {
	if i < 0 || i >= w.count() {
		return 0
	}
	return int16At(w[numericHeader+2*i:])
}

// findMinScale is the fewest decimals that show the whole value.
func (w numericWire) findMinScale() int {
	if w.count() == 0 {
		return 0
	}
	scale := 4 * (w.count() - 1 - w.weight())
	for last := w.group(w.count() - 1); scale > 0 && last%10 == 0; last /= 10 {
		scale--
	}
	return max(scale, 0)
}

func (w numericWire) appendCanonical(dst []byte) []byte {
	return append(appendNumericHeader(dst, w.count(), w.weight(), w.sign(), w.findMinScale()), w[numericHeader:]...)
}

func (w numericWire) toInt64() (int64, bool) {
	if w.sign() > signNegative || w.count() > w.weight()+1 {
		return 0, false
	}
	var n int64 // counted downwards, where int64 reaches one further
	for i := range w.weight() + 1 {
		if n < (math.MinInt64+w.group(i))/groupBase {
			return 0, false
		}
		n = n*groupBase - w.group(i)
	}
	if w.sign() == signNegative {
		return n, true
	}
	return -n, n != math.MinInt64
}

func (w numericWire) appendText(dst []byte) []byte {
	switch w.sign() {
	case signNaN:
		return append(dst, "NaN"...)
	case signInfinity:
		return append(dst, "Infinity"...)
	case signMinusInfinity:
		return append(dst, "-Infinity"...)
	case signNegative:
		dst = append(dst, '-')
	}
	dst = strconv.AppendInt(dst, w.group(min(w.weight(), 0)), 10)
	for i := 1; i <= w.weight(); i++ {
		dst = appendPadded(dst, w.group(i), 4)
	}
	if w.scale() == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + w.scale()
	for i := w.weight() + 1; len(dst) < end; i++ {
		dst = appendPadded(dst, w.group(i), 4)
	}
	return dst[:end]
}

// The first byte of a numeric key, in PostgreSQL's order.
const (
	keyMinusInfinity byte = iota + 1
	keyNegative
	keyZero
	keyPositive
	keyInfinity
	keyNaN
)

// A key's weight is biased to sort unsigned. Its groups are raised by one, so
// that a closing zero sorts below them. A negative number has every bit flipped.
const (
	weightBias = 0x8000
	flipAll    = 0xffff
)

// AppendNumericKey appends a form of a numeric that ignores scale, and whose
// order as bytes is the order of the numbers.
func AppendNumericKey(dst, wire []byte) []byte {
	w := numericWire(wire)
	class := keyPositive
	flip := uint16(0)
	switch {
	case w.sign() == signNaN:
		return append(dst, keyNaN)
	case w.sign() == signInfinity:
		return append(dst, keyInfinity)
	case w.sign() == signMinusInfinity:
		return append(dst, keyMinusInfinity)
	case w.count() == 0:
		return append(dst, keyZero)
	case w.sign() == signNegative:
		class, flip = keyNegative, flipAll
	}
	dst = binary.BigEndian.AppendUint16(append(dst, class), uint16(w.weight())^weightBias^flip)
	for i := range w.count() {
		dst = binary.BigEndian.AppendUint16(dst, uint16(w.group(i)+1)^flip)
	}
	return binary.BigEndian.AppendUint16(dst, flip)
}

// NumericFromKey returns the canonical wire of a key made by [AppendNumericKey].
func NumericFromKey(key []byte) []byte {
	flip := uint16(0)
	switch key[0] {
	case keyNaN:
		return appendNumericHeader(nil, 0, 0, signNaN, 0)
	case keyInfinity:
		return appendNumericHeader(nil, 0, 0, signInfinity, 0)
	case keyMinusInfinity:
		return appendNumericHeader(nil, 0, 0, signMinusInfinity, 0)
	case keyZero:
		return appendNumericHeader(nil, 0, 0, signPositive, 0)
	case keyNegative:
		flip = flipAll
	}
	weight := int16(binary.BigEndian.Uint16(key[1:]) ^ flip ^ weightBias)
	wire := appendNumericHeader(make([]byte, 0, numericHeader+len(key)), 0, int(weight), signOf(flip != 0), 0)
	for groups := key[3:]; binary.BigEndian.Uint16(groups) != flip; groups = groups[2:] {
		wire = binary.BigEndian.AppendUint16(wire, (binary.BigEndian.Uint16(groups)^flip)-1)
	}
	return numericWire(wire).appendCanonical(wire[:0])
}
