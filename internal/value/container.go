package value

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

var errAmbiguousItem = errors.New(`source.decimal = "," and PostgreSQL's notation give it different values; ` +
	`write it without the point, or with a decimal comma in quotes`)

// affectsType reports whether s affects how any item inside a value of type t is parsed.
func (s Style) affectsType(t Type) bool {
	if s.Exact {
		return t.containsKind(Date, Timestamp)
	}
	return t.containsKind(Date, Timestamp, Timestamptz, Timetz, Time, Money) ||
		s.Decimal != "" && t.containsKind(Int2, Int4, Int8, Float4, Float8, Numeric)
}

// containerParser parses the items of an array, range, multirange or composite in the
// source's style. The server validates the punctuation between them.
type containerParser struct {
	kind Kind
	// punctuation ends an item.
	punctuation string
	// normalizers has one entry for each field of a composite, and otherwise one for all.
	normalizers []itemNormalizer
}

// itemNormalizer returns item in a format that the server parses correctly.
type itemNormalizer func(item string) (string, error)

func newContainerParser(t Type, s Style) *containerParser {
	switch t.Kind {
	case Array:
		return &containerParser{t.Kind, "{},", []itemNormalizer{newItemNormalizer(*t.Elem, s)}}
	case Range:
		return &containerParser{t.Kind, "[](),", []itemNormalizer{newItemNormalizer(*t.Elem, s)}}
	case Multirange:
		return &containerParser{t.Kind, "{}[](),", []itemNormalizer{newItemNormalizer(*t.Elem.Elem, s)}}
	}
	c := &containerParser{kind: t.Kind, punctuation: "(),"}
	for _, field := range t.Fields {
		c.normalizers = append(c.normalizers, newItemNormalizer(field, s))
	}
	return c
}

func newItemNormalizer(t Type, s Style) itemNormalizer {
	if !s.affectsType(t) && !t.containsKind(Int2, Int4, Int8) {
		return func(item string) (string, error) { return item, nil }
	}
	styled, exact := NewEncoder(t, s), NewEncoder(t, Style{Zone: s.Zone, Exact: true})
	isNumber := t.IsInteger() || t.Kind == Float4 || t.Kind == Float8 || t.Kind == Numeric
	return func(item string) (string, error) {
		wire, err := styled(nil, []byte(item))
		if normalized, ok := errors.AsType[NormalizedTextError](err); ok {
			return string(normalized), nil
		}
		var iso dateTime
		if errors.Is(err, ErrNeedsServer) || iso.parseISO([]byte(item)) && (!iso.hasOffset || t.Kind == Timestamptz) {
			return item, nil
		}
		// Arrays are mostly printed by PostgreSQL, with points, whatever the rest of the file has. It prints no integer so.
		if plain, refused := exact(nil, []byte(item)); isNumber && refused == nil && (!t.IsInteger() || !strings.ContainsAny(item, ".eE")) {
			if err == nil && !bytes.Equal(plain, wire) {
				return "", errAmbiguousItem
			}
			return item, nil
		}
		text, _ := t.AppendText(nil, wire, s.Zone)
		return string(text), err
	}
}

// validateText returns ErrNeedsServer, a NormalizedTextError with the items normalized, or the cause of an invalid item.
func (c *containerParser) validateText(text []byte) error {
	if err := CheckText(text); err != nil {
		return err
	}
	// The text before the first bracket is an array's bounds, and never an item.
	first := bytes.IndexAny(text, c.punctuation)
	if first < 0 {
		return ErrNeedsServer
	}
	var out strings.Builder
	out.Write(text[:first])
	for rest, field := text[first:], 0; len(rest) > 0; {
		if strings.IndexByte(c.punctuation, rest[0]) >= 0 {
			if c.kind == Composite && rest[0] == ',' {
				field++
			}
			out.WriteByte(rest[0])
			rest = rest[1:]
			continue
		}
		item, size := c.cutItem(rest)
		written, err := c.normalizeItem(field, item, rest[:size])
		if err != nil {
			return fmt.Errorf("%.80q in it: %w", item, err)
		}
		out.WriteString(written)
		rest = rest[size:]
	}
	if out.String() == string(text) {
		return ErrNeedsServer
	}
	return NormalizedTextError(out.String())
}

// cutItem returns the unquoted item that text starts with, and its size in text.
func (c *containerParser) cutItem(text []byte) (item string, size int) {
	var content []byte
	for quoted := false; size < len(text); size++ {
		switch b := text[size]; {
		case b == '\\' && size+1 < len(text), b == '"' && quoted && c.kind != Array && startsWith(text[size+1:], '"'):
			size++
			content = append(content, text[size])
		case b == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(c.punctuation, b) >= 0:
			return string(content), size
		default:
			content = append(content, b)
		}
	}
	return string(content), size
}

var itemEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c *containerParser) normalizeItem(field int, item string, written []byte) (string, error) {
	bare := trimSpace(written)
	if len(bare) == 0 || field >= len(c.normalizers) || c.kind == Array && isWord(bare, "null") ||
		c.kind == Multirange && isWord(bare, "empty") {
		return string(written), nil
	}
	normalized, err := c.normalizers[field](item)
	if err != nil || normalized == item {
		return string(written), err
	}
	return `"` + itemEscaper.Replace(normalized) + `"`, nil
}
