package value

import (
	"context"
	"errors"
)

// ErrNeedsServer is an [Encoder]'s result for text that only a [Server] can convert.
var ErrNeedsServer = errors.New("only the server can convert this value")

// NormalizedTextError is an [Encoder]'s result for text that a [Server] would misread as written. It holds the text to convert instead.
type NormalizedTextError string

func (r NormalizedTextError) Error() string { return "write it as " + string(r) }

// Style describes the number and date formats of a source.
type Style struct {
	// Zone reads times that carry no offset. A timestamp or date column takes the local time in Zone of those that do.
	Zone *Zone
	// Decimal is ".", "," or unset. DateOrder is "dmy", "mdy", "ymd" or unset.
	Decimal, DateOrder string
	// RefuseAmbiguousPoint refuses, while Decimal is unset, a number whose point
	// may equally separate thousands, such as 1.250.
	RefuseAmbiguousPoint bool
	// Exact marks text printed by PostgreSQL or from a typed value. Decimal,
	// DateOrder and the spellings that PostgreSQL lacks do not apply to it.
	Exact bool
}

// Encoder appends the wire of text to dst, exactly as the column would store
// it. With an error it returns dst as it was; the error is [ErrNeedsServer],
// [NormalizedTextError] or a cause to show after the value. An Encoder is safe for concurrent use.
type Encoder func(dst, text []byte) ([]byte, error)

// Server converts the texts for which an [Encoder] returned [ErrNeedsServer].
type Server interface {
	// Convert returns one result for each text, in order.
	Convert(ctx context.Context, t Type, texts [][]byte) ([]Converted, error)
}

// Converted is a [Server]'s result for one text.
type Converted struct {
	Wire []byte
	// Cause, if not empty, says why the text was refused.
	Cause string
}

// NewEncoder returns the Encoder for a column of type t. A domain's constraints
// are left for the server to check when the row is written.
func NewEncoder(t Type, s Style) Encoder {
	if s.Exact {
		s.Decimal, s.DateOrder, s.RefuseAmbiguousPoint = "", "", false
	}
	switch t.Kind {
	case Bool:
		return encodeBool
	case Int2, Int4, Int8:
		return newIntegerEncoder(t, s).encode
	case Float4, Float8:
		return newFloatEncoder(t, s).encode
	case Numeric:
		return newNumericEncoder(t, s).encode
	case Text, Char, Citext:
		return newTextEncoder(t)
	case Date, Timestamp, Timestamptz:
		return newDateTimeEncoder(t, s)
	case Time:
		return newTimeEncoder(t, s.Zone)
	case UUID:
		return encodeUUID
	case Bytea:
		return encodeBytea
	case JSON:
		return encodeJSON
	case JSONB:
		return encodeJSONB
	default:
		return newServerEncoder(t, s)
	}
}
