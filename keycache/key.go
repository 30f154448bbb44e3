package keycache

import (
	"bytes"
	"encoding/binary"
)

// A key is its parts' encodings, one after another. Each is self-delimiting, so
// ("ab", "c") differs from ("a", "bc"), and byte order is the order of the parts.
// The Cut functions expect what the matching Append function wrote.

const signBit = 1 << 63

var (
	zero        = []byte{0x00}
	escapedZero = []byte{0x00, 0xff}
	endOfBytes  = []byte{0x00, 0x01}
)

// AppendInt appends an integer part to a key.
func AppendInt(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^signBit)
}

// AppendText appends a text part to a key. Like PostgreSQL's text, it must hold no NUL.
func AppendText(key, text []byte) []byte { return append(append(key, text...), 0) }

// AppendBytes appends a part that may hold any bytes to a key.
func AppendBytes(key, b []byte) []byte {
	for {
		before, after, found := bytes.Cut(b, zero)
		key = append(key, before...)
		if !found {
			return append(key, endOfBytes...)
		}
		key = append(key, escapedZero...)
		b = after
	}
}

// CutInt takes an integer part off the front of a key.
func CutInt(key []byte) (n int64, rest []byte) {
	return int64(binary.BigEndian.Uint64(key) ^ signBit), key[8:]
}

// CutText takes a text part off the front of a key. The text shares the key's memory.
func CutText(key []byte) (text, rest []byte) {
	end := bytes.IndexByte(key, 0)
	return key[:end:end], key[end+1:]
}

// CutBytes takes a part written by [AppendBytes] off the front of a key. The part is never nil.
func CutBytes(key []byte) (b, rest []byte) {
	end := bytes.Index(key, endOfBytes)
	b = key[:end:end]
	rest = key[end+len(endOfBytes):]
	if bytes.Contains(b, zero) {
		b = bytes.ReplaceAll(b, escapedZero, zero)
	}
	return b, rest
}

// Keys is a batch of keys in one buffer of under 4 GiB. The zero value is empty.
type Keys struct {
	Data []byte
	// Ends holds the offset in Data at which each key ends.
	Ends []uint32
}

// Len returns the number of keys.
func (k *Keys) Len() int { return len(k.Ends) }

// At returns key i, which shares the batch's memory.
func (k *Keys) At(i int) []byte { return k.Data[k.start(i):k.Ends[i]:k.Ends[i]] }

func (k *Keys) start(i int) uint32 {
	if i == 0 {
		return 0
	}
	return k.Ends[i-1]
}

// Reset empties the batch and keeps its memory.
func (k *Keys) Reset() { k.Data, k.Ends = k.Data[:0], k.Ends[:0] }

// Add appends a copy of a whole key.
func (k *Keys) Add(key []byte) {
	k.Data = append(k.Data, key...)
	k.End()
}

// End closes the key that the caller has been appending to Data.
func (k *Keys) End() { k.Ends = append(k.Ends, uint32(len(k.Data))) }
