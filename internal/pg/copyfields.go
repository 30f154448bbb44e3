package pg

import (
	"encoding/binary"
	"math"
)

const nullLength = math.MaxUint32

// AppendRow starts a row of binary COPY.
func AppendRow(dst []byte, fields int) []byte {
	return binary.BigEndian.AppendUint16(dst, uint16(fields))
}

// AppendField appends wire, or NULL for nil, as a length-prefixed field of a COPY row or an array.
func AppendField(dst, wire []byte) []byte {
	if wire == nil {
		return binary.BigEndian.AppendUint32(dst, nullLength)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(wire))), wire...)
}

// StartField reserves the length prefix of a field whose value is appended next.
func StartField(dst []byte) []byte { return append(dst, 0, 0, 0, 0) }

// EndField writes the length prefix of the field at offset start, which extends to the end of dst.
func EndField(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// AppendBigint appends a bigint field.
func AppendBigint(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, 8), uint64(n))
}

// AppendText appends a text field.
func AppendText(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// CutField returns the first field of data, and the rest.
func CutField(data []byte) (wire, rest []byte) {
	size := binary.BigEndian.Uint32(data)
	if size == nullLength {
		return nil, data[4:]
	}
	return data[4 : 4+size : 4+size], data[4+size:]
}

// DecodeBigint reads a bigint's wire form.
func DecodeBigint(wire []byte) int64 { return int64(binary.BigEndian.Uint64(wire)) }
