package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// firstUserOID is PostgreSQL's FirstNormalObjectId. From it on, a type's OID changes when a dump is restored.
const firstUserOID = 16384

// IsCanonical reports whether equal values of t always have equal wire, in any database.
func (t Type) IsCanonical() bool {
	return !t.containsKind(Float4, Float8, Numeric, Char, JSON, JSONB, Interval) && !t.embedsUserOID()
}

// embedsUserOID reports whether t is or contains an array or composite of a user-defined type.
func (t Type) embedsUserOID() bool {
	return t.Elem != nil && (t.Kind == Array && t.Elem.OID >= firstUserOID || t.Elem.embedsUserOID()) ||
		slices.ContainsFunc(t.Fields, func(field Type) bool { return field.OID >= firstUserOID || field.embedsUserOID() })
}

// appendCanonicalOID appends the OID that wire starts with, or 0 for that of a user-defined type.
func appendCanonicalOID(dst, wire []byte) []byte {
	oid := binary.BigEndian.Uint32(wire)
	if oid >= firstUserOID {
		oid = 0
	}
	return binary.BigEndian.AppendUint32(dst, oid)
}

// AppendCanonical appends the canonical form of wire, so that two results are equal exactly when the values
// are. It compares json as jsonb, and citext with regard to case. NULL appends nothing.
func (t Type) AppendCanonical(dst, wire []byte) []byte {
	if wire == nil {
		return dst
	}
	switch t.Kind {
	case Float4, Float8:
		return appendCanonicalFloat(dst, wire)
	case Numeric:
		return numericWire(wire).appendCanonical(dst)
	case Char:
		return appendNonNull(dst, bytes.TrimRight(wire, " "))
	case JSON:
		return appendCanonicalJSON(dst, wire)
	case JSONB:
		return appendCanonicalJSON(append(dst, jsonbVersion), wire[1:])
	case Interval:
		return appendCanonicalInterval(dst, wire)
	case Array: // dimensions, flags and element type, then a length and a lower bound for each dimension
		dst = appendCanonicalOID(append(dst, wire[:8]...), wire[8:])
		return t.appendCanonicalElems(dst, wire[12:], 8*int32At(wire))
	case Range: // flags
		return t.appendCanonicalElems(dst, wire, 1)
	case Multirange: // a count
		return t.appendCanonicalElems(dst, wire, 4)
	case Composite:
		return t.appendCanonicalFields(dst, wire)
	default:
		return appendNonNull(dst, wire)
	}
}

// appendCanonicalElems copies a header and rewrites the elements that follow it.
func (t Type) appendCanonicalElems(dst, wire []byte, header int64) []byte {
	if t.Elem.IsCanonical() {
		return append(dst, wire...)
	}
	dst = append(dst, wire[:header]...)
	wire = wire[header:]
	for len(wire) > 0 {
		dst, wire = t.Elem.appendCanonicalField(dst, wire)
	}
	return dst
}

// appendCanonicalFields rewrites a count of fields and then, for each, its type's OID and its value.
func (t Type) appendCanonicalFields(dst, wire []byte) []byte {
	if int32At(wire) != int64(len(t.Fields)) { // the type was altered after it was looked up
		return append(dst, wire...)
	}
	dst = append(dst, wire[:4]...)
	wire = wire[4:]
	for _, field := range t.Fields {
		dst, wire = field.appendCanonicalField(appendCanonicalOID(dst, wire), wire[4:])
	}
	return dst
}

// appendCanonicalField appends to dst the canonical form of the length-prefixed field that wire starts with, and returns the rest of wire.
func (t Type) appendCanonicalField(dst, wire []byte) (out, rest []byte) {
	size := int32At(wire)
	dst = append(dst, wire[:4]...)
	wire = wire[4:]
	if size < 0 {
		return dst, wire
	}
	start := len(dst)
	dst = t.AppendCanonical(dst, wire[:size])
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, wire[size:]
}

// appendCanonicalInterval uses the largest units, with the 30-day month by which PostgreSQL compares.
func appendCanonicalInterval(dst, wire []byte) []byte {
	micros := int64At(wire)
	carried := floorDiv(micros, microsPerDay)
	total := int32At(wire[12:])*30 + int32At(wire[8:]) + carried
	months := min(max(total/30, math.MinInt32), math.MaxInt32)
	days := min(max(total-months*30, math.MinInt32), math.MaxInt32)
	micros += (total - months*30 - days - carried) * microsPerDay
	dst = binary.BigEndian.AppendUint64(dst, uint64(micros))
	dst = binary.BigEndian.AppendUint32(dst, uint32(days))
	return binary.BigEndian.AppendUint32(dst, uint32(months))
}
