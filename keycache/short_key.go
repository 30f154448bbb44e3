package keycache

import (
	"encoding/binary"
	"math/bits"
)

const (
	shortSize = 24
	sizeShift = 56
)

// shortKey is a key of under 24 bytes, padded with zeros, with its size in the last byte.
// Most keys are that short, and in this form they are hashed and compared without a loop or a call.
type shortKey struct{ a, b, c uint64 }

// notShort equals no short key.
var notShort = shortKey{c: 1}

// shortMasks select, for each key size, the bytes of the key.
var shortMasks = func() (masks [256]shortKey) {
	var ones [shortSize]byte
	for size := range shortSize {
		masks[size] = loadWords(&ones)
		ones[size] = 0xff
	}
	return masks
}()

func loadWords(data *[shortSize]byte) shortKey {
	le := binary.LittleEndian
	return shortKey{le.Uint64(data[:]), le.Uint64(data[8:]), le.Uint64(data[16:])}
}

// truncateTo returns the short key that consists of the first size bytes of k.
func (k shortKey) truncateTo(size byte) shortKey {
	mask := &shortMasks[size]
	return shortKey{k.a & mask.a, k.b & mask.b, k.c&mask.c | uint64(size)<<sizeShift}
}

func newShortKey(key []byte) shortKey {
	var padded [shortSize]byte
	copy(padded[:], key)
	return loadWords(&padded).truncateTo(byte(len(key)))
}

// difference is 0 for equal keys.
func (k shortKey) difference(other shortKey) uint64 {
	return k.a ^ other.a | (k.b ^ other.b) | (k.c ^ other.c)
}

// hash takes a third of xxHash's time. The seed keeps anyone from choosing keys that zero a factor.
func (k shortKey) hash(seed uint64) uint64 {
	const scatter = 0x9e3779b97f4a7c15
	return multiplyAndFold(multiplyAndFold(k.a^seed, k.b^seed*scatter)^k.c, scatter)
}

func multiplyAndFold(x, y uint64) uint64 {
	high, low := bits.Mul64(x, y)
	return high ^ low
}
