package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/internal/value"
)

// maxPrecision is PostgreSQL's, for a declared numeric.
const maxPrecision = 1000

var errNested = errors.New("a Parquet struct, map, or list of lists or JSON cannot be loaded; flatten the column or write it as JSON text")

// parquetColumn converts the values of one top-level column to fields.
type parquetColumn struct {
	sourceColumn
	// leaf is the column whose chunks have the values.
	leaf *parquet.Column
	// appendWire writes a value that is not null, in the form of the column or of its elements.
	appendWire appender
	list       *parquetList
}

type appender func(dst []byte, v *parquet.Value) []byte

type parquetList struct {
	element sourceColumn
	// elementLevel is the definition level from which a value is an element. One less is an empty list.
	elementLevel int
}

func newParquetColumn(c *parquet.Column) parquetColumn {
	if c.Leaf() && !c.Repeated() {
		return newScalarColumn(c)
	}
	repeated := c
	if children := c.Columns(); !c.Repeated() && len(children) == 1 {
		repeated = children[0]
	}
	leaf := repeated
	if children := repeated.Columns(); repeated != c && len(children) == 1 {
		leaf = children[0]
	}
	if !repeated.Repeated() || !leaf.Leaf() || leaf.MaxRepetitionLevel() != 1 {
		return parquetColumn{bindErr: errNested}
	}
	column := newScalarColumn(leaf)
	if isJSON(column.typ) {
		column.bindErr = errNested
	}
	if column.fieldFormat == rawBytes {
		column.fieldFormat = binaryValue
	}
	column.list = &parquetList{element: column.sourceColumn, elementLevel: repeated.MaxDefinitionLevel()}
	column.fieldFormat, column.typ = jsonValue, value.Type{Name: column.typ.Name + "[]"}
	return column
}

func newScalarColumn(c *parquet.Column) parquetColumn {
	column, annotated := newAnnotatedColumn(c.Type())
	if !annotated {
		column = newPhysicalColumn(c.Type().Kind())
	}
	column.leaf = c
	return column
}

func newTypedColumn(f fieldFormat, kind value.Kind, name string, write appender) parquetColumn {
	return parquetColumn{fieldFormat: f, typ: value.Type{Name: name, Kind: kind, Mod: -1}, appendWire: write}
}

func newPhysicalColumn(kind parquet.Kind) parquetColumn {
	switch kind {
	case parquet.Boolean:
		return newTypedColumn(binaryValue, value.Bool, "boolean", appendBool)
	case parquet.Int32:
		return newTypedColumn(binaryValue, value.Int4, "integer", append32)
	case parquet.Int64:
		return newTypedColumn(binaryValue, value.Int8, "bigint", append64)
	case parquet.Int96:
		return newTypedColumn(binaryValue, value.Timestamptz, value.TimestamptzType.Name, appendInt96)
	case parquet.Float:
		return newTypedColumn(binaryValue, value.Float4, "real", append32)
	case parquet.Double:
		return newTypedColumn(binaryValue, value.Float8, "double precision", append64)
	default:
		return newTypedColumn(rawBytes, value.Bytea, "bytea", appendBytes)
	}
}

// newAnnotatedColumn returns the column for the logical type of t. annotated is false if the physical type is sufficient.
func newAnnotatedColumn(t parquet.Type) (_ parquetColumn, annotated bool) {
	if converted := t.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		return newTypedColumn(canonicalText, value.Interval, "interval", appendInterval), true
	}
	if t.LogicalType() == nil {
		return parquetColumn{}, false
	}
	switch logical := t.LogicalType().Value.(type) {
	case *pqformat.StringType, *pqformat.EnumType, *pqformat.NullType:
		return newTypedColumn(lenientText, value.Text, "text", appendBytes), true
	case *pqformat.JsonType:
		return newTypedColumn(canonicalText, value.JSONB, "jsonb", appendBytes), true
	case *pqformat.UUIDType:
		return newTypedColumn(binaryValue, value.UUID, "uuid", appendBytes), true
	case *pqformat.Float16Type:
		return newTypedColumn(binaryValue, value.Float4, "real", appendFloat16), true
	case *pqformat.DateType:
		return newTypedColumn(binaryValue, value.Date, "date", appendDate), true
	case *pqformat.TimeType:
		return newTypedColumn(canonicalText, value.Other, "time without time zone", newTimeAppender(logical.Unit)), true
	case *pqformat.TimestampType:
		if logical.IsAdjustedToUTC {
			return newTypedColumn(binaryValue, value.Timestamptz, value.TimestamptzType.Name, newTimestampAppender(logical.Unit)), true
		}
		return newTypedColumn(binaryValue, value.Timestamp, "timestamp without time zone", newTimestampAppender(logical.Unit)), true
	case *pqformat.DecimalType:
		return newDecimalColumn(logical), true
	case *pqformat.IntType:
		return newUnsignedColumn(logical.BitWidth), !logical.IsSigned && logical.BitWidth >= 32
	default:
		return parquetColumn{}, false
	}
}

func newUnsignedColumn(width int8) parquetColumn {
	if width == 32 {
		return newTypedColumn(binaryValue, value.Int8, "bigint", func(dst []byte, v *parquet.Value) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(v.Uint32()))
		})
	}
	return newTypedColumn(canonicalText, value.Numeric, "numeric(20,0)", func(dst []byte, v *parquet.Value) []byte {
		return strconv.AppendUint(dst, v.Uint64(), 10)
	})
}

func newDecimalColumn(t *pqformat.DecimalType) parquetColumn {
	name := fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	scale := int(t.Scale)
	column := newTypedColumn(canonicalText, value.Numeric, name, func(dst []byte, v *parquet.Value) []byte {
		return insertDecimalPoint(appendUnscaled(dst, v), len(dst), scale)
	})
	if t.Scale < 0 || t.Scale > t.Precision || t.Precision > maxPrecision {
		column.bindErr = fmt.Errorf("its type, %s, is not a valid Parquet decimal; write the file again", name)
	}
	return column
}

// appendUnscaled prints a decimal's integer, which in bytes is big-endian two's complement.
func appendUnscaled(dst []byte, v *parquet.Value) []byte {
	if kind := v.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
		return strconv.AppendInt(dst, getInteger(v), 10)
	}
	digits := v.ByteArray()
	var n int64
	if len(digits) > 0 && int8(digits[0]) < 0 {
		n = -1
	}
	for _, b := range digits {
		if n != n<<8>>8 {
			return parseBigInteger(digits).Append(dst, 10)
		}
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(dst, n, 10)
}

func parseBigInteger(digits []byte) *big.Int {
	n := new(big.Int).SetBytes(digits)
	if int8(digits[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return n
}

// insertDecimalPoint divides the integer printed from start on by ten to the scale.
func insertDecimalPoint(dst []byte, start, scale int) []byte {
	if scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	for len(dst)-start <= scale {
		dst = insertByte(dst, start, '0')
	}
	return insertByte(dst, len(dst)-scale, '.')
}

func insertByte(dst []byte, i int, c byte) []byte {
	dst = append(dst, 0)
	copy(dst[i+1:], dst[i:])
	dst[i] = c
	return dst
}

func getInteger(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendBytes(dst []byte, v *parquet.Value) []byte { return append(dst, v.ByteArray()...) }

func append32(dst []byte, v *parquet.Value) []byte {
	return binary.BigEndian.AppendUint32(dst, v.Uint32())
}

func append64(dst []byte, v *parquet.Value) []byte {
	return binary.BigEndian.AppendUint64(dst, v.Uint64())
}

func appendBool(dst []byte, v *parquet.Value) []byte {
	if v.Boolean() {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendFloat16 widens an IEEE half: 1 bit of sign, 5 of exponent, 10 of fraction.
func appendFloat16(dst []byte, v *parquet.Value) []byte {
	half := uint32(binary.LittleEndian.Uint16(v.ByteArray()))
	wide := (half & 0x7fff) << 13
	if half&0x7c00 == 0x7c00 {
		wide |= 0x7f800000
	} else {
		wide = math.Float32bits(math.Float32frombits(wide) * 0x1p112)
	}
	return binary.BigEndian.AppendUint32(dst, wide|half>>15<<31)
}
