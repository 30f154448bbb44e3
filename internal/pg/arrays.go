package pg

import (
	"encoding/binary"
	"strconv"

	"github.com/starload/starload/internal/value"
)

// IntegerArraySQL is a constant array of numbers whose elements have the type typeName.
func IntegerArraySQL(numbers []int64, typeName string) string {
	sql := []byte("'{")
	for i, n := range numbers {
		if i > 0 {
			sql = append(sql, ',')
		}
		sql = strconv.AppendInt(sql, n, 10)
	}
	return string(sql) + "}'::" + typeName + "[]"
}

// Array builds a one-dimensional array parameter.
type Array struct{ wire []byte }

const arrayHeaderSize = 20

// NewArray starts an array of elements of type t.
func NewArray(t value.Type) *Array {
	wire := make([]byte, arrayHeaderSize, 256)
	binary.BigEndian.PutUint32(wire, 1)
	binary.BigEndian.PutUint32(wire[8:], t.OID)
	binary.BigEndian.PutUint32(wire[16:], 1)
	return &Array{wire}
}

// Add appends an element, or NULL for nil.
func (a *Array) Add(wire []byte) {
	a.wire = AppendField(a.wire, wire)
	binary.BigEndian.PutUint32(a.wire[12:], binary.BigEndian.Uint32(a.wire[12:])+1)
}

// Wire returns the array as a parameter.
func (a *Array) Wire() []byte { return a.wire }

// EncodeBigints returns numbers as a bigint[] parameter.
func EncodeBigints(numbers []int64) []byte {
	a := NewArray(value.Int8Type)
	var wire [8]byte
	for _, n := range numbers {
		binary.BigEndian.PutUint64(wire[:], uint64(n))
		a.Add(wire[:])
	}
	return a.Wire()
}
