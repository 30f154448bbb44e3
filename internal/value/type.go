package value

import "slices"

// Kind is a family of types that share one binary form.
type Kind uint8

// The kinds that this package tells apart. Every other type is Other.
const (
	Other Kind = iota
	Bool
	Int2
	Int4
	Int8
	Float4
	Float8
	Numeric
	Text // text and varchar
	Char
	Citext
	Date
	Timestamp
	Timestamptz
	UUID
	Bytea
	JSON
	JSONB
	Interval
	Array
	Time
	Money
	Enum
	Range
	Multirange
	Composite
	Timetz
)

// Type is the type of a column.
type Type struct {
	OID uint32
	// Name is what format_type prints, with the modifier. It is safe in SQL.
	Name string
	// Kind and Mod describe the base type, through any domains.
	Kind Kind
	Mod  int32
	// Elem is the element of an Array, the bound of a Range, or the range of a Multirange.
	Elem *Type
	// Fields are the attributes of a Composite.
	Fields []Type
}

// Types that need no look-up in the catalogue.
var (
	TextType        = Type{OID: 25, Name: "text", Kind: Text, Mod: -1}
	BoolType        = Type{OID: 16, Name: "boolean", Kind: Bool, Mod: -1}
	ByteaType       = Type{OID: 17, Name: "bytea", Kind: Bytea, Mod: -1}
	Int4Type        = Type{OID: 23, Name: "integer", Kind: Int4, Mod: -1}
	Int8Type        = Type{OID: 20, Name: "bigint", Kind: Int8, Mod: -1}
	NumericType     = Type{OID: 1700, Name: "numeric", Kind: Numeric, Mod: -1}
	TimestamptzType = Type{OID: 1184, Name: "timestamp with time zone", Kind: Timestamptz, Mod: -1}
)

// modHeader is what PostgreSQL adds to the modifier of varchar, char and numeric.
const modHeader = 4

var builtinKinds = map[uint32]Kind{
	16: Bool, 17: Bytea, 20: Int8, 21: Int2, 23: Int4, 25: Text, 114: JSON,
	700: Float4, 701: Float8, 790: Money, 1042: Char, 1043: Text, 1082: Date,
	1083: Time, 1114: Timestamp, 1184: Timestamptz, 1186: Interval,
	1266: Timetz, 1700: Numeric, 2950: UUID, 3802: JSONB,
}

// KindOf returns the kind of a scalar base type, given its OID and its name in
// pg_type. Only the catalogue can tell enums and types that hold other types.
func KindOf(baseOID uint32, baseName string) Kind {
	if baseName == "citext" {
		return Citext
	}
	return builtinKinds[baseOID]
}

// containsKind reports whether t is, or contains at any depth, one of kinds.
func (t Type) containsKind(kinds ...Kind) bool {
	return slices.Contains(kinds, t.Kind) ||
		t.Elem != nil && t.Elem.containsKind(kinds...) ||
		slices.ContainsFunc(t.Fields, func(field Type) bool { return field.containsKind(kinds...) })
}
