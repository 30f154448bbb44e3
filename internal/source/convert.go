package source

import (
	"errors"
	"slices"
	"strings"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

var errRequired = errors.New("it is NULL, and this column needs a value")

// fieldFormat is the encoding of a source column's fields.
type fieldFormat uint8

const (
	// lenientText is text that a person may have typed: the extra spellings apply, and ambiguity is refused.
	lenientText fieldFormat = iota
	// canonicalText is text that means what PostgreSQL reads it as.
	canonicalText
	// jsonValue is one valid JSON value.
	jsonValue
	// binaryValue is wire of the source column's type.
	binaryValue
	// rawBytes is wire for a bytea column, and written text for any other.
	rawBytes
)

// A converter turns one binding's fields into binary COPY fields, on one goroutine.
type converter struct {
	binding *binding
	source  sourceColumn
	zone    *value.Zone
	// constant replaces the field of every row, unless it is nil.
	constant []byte
	// isPassthrough is true if the fields are already the column's wire.
	isPassthrough bool
	isText        bool
	// nulls is source.null if the column is not text, so that it applies to quoted fields too.
	nulls          []string
	lenient, exact value.Encoder
	cache          conversionCache
	scratch        []byte
}

func (in *Input) newConverter(b *binding) converter {
	o := &in.options
	style := value.Style{Zone: o.Zone, Decimal: o.Source.Decimal, DateOrder: o.Source.DateOrder, RefuseAmbiguousPoint: in.mayGroupWithPoints}
	c := converter{
		binding: b,
		zone:    o.Zone,
		isText:  isText(b.Type),
		lenient: value.NewEncoder(b.Type, style),
		exact:   value.NewEncoder(b.Type, value.Style{Zone: o.Zone, Exact: true}),
	}
	if !c.isText {
		c.nulls = in.nulls
	}
	switch {
	case b.isFileDate:
		c.source, c.constant = o.encodeFileDate(b.Type)
	case len(b.sourceIndexes) > 0:
		c.source = in.columns[b.sourceIndexes[0]]
	}
	if c.source.fieldFormat == rawBytes {
		c.source.fieldFormat = lenientText
		if b.Type.Kind == value.Bytea {
			c.source.fieldFormat = binaryValue
		}
	}
	c.isPassthrough = c.source.fieldFormat == binaryValue && c.source.typ.Kind == b.Type.Kind &&
		(b.Type.Mod < 0 || b.Type.Mod == c.source.typ.Mod)
	return c
}

func isText(t value.Type) bool {
	return t.Kind == value.Text || t.Kind == value.Char || t.Kind == value.Citext
}

// encodeFileDate returns file_date as a field for a column of type t, with the source column that describes that field.
func (o *Options) encodeFileDate(t value.Type) (sourceColumn, []byte) {
	switch t.Kind {
	case value.Timestamptz, value.Timestamp, value.Date, value.Int4, value.Int8, value.Numeric:
		t.Mod = -1
		return sourceColumn{fieldFormat: binaryValue, typ: t}, t.AppendInstant(nil, o.FileDate, o.Zone)
	default:
		return sourceColumn{fieldFormat: canonicalText}, o.formatFileDate()
	}
}

func (o *Options) formatFileDate() []byte {
	t := value.TimestamptzType
	if o.Zone.StartOfDay(o.FileDate) == o.FileDate {
		t = value.Type{Kind: value.Date, Mod: -1}
	}
	text, _ := t.AppendText(nil, t.AppendInstant(nil, o.FileDate, o.Zone), o.Zone)
	return text
}

// appendField adds field to dst as a binary COPY field.
func (c *converter) appendField(dst, field []byte) (_ []byte, err error) {
	if c.constant != nil {
		field = c.constant
	}
	encode := c.lenient
	switch {
	case field == nil:
	case c.source.fieldFormat == lenientText:
		field = c.applyNullRules(field)
	case c.source.fieldFormat == canonicalText:
		encode = c.exact
	case c.source.fieldFormat == jsonValue:
		field, encode, err = c.decodeJSONValue(field)
	case !isInTimeRange(c.source.typ.Kind, field):
		err = errTimeRange
	case c.isPassthrough:
		return pg.AppendField(dst, field), nil
	default:
		c.scratch, _ = c.source.typ.AppendText(c.scratch[:0], field, c.zone)
		field, encode = c.scratch, c.exact
	}
	switch {
	case err != nil:
		return nil, err
	case field == nil && c.binding.Required:
		return nil, errRequired
	case field == nil:
		return pg.AppendField(dst, nil), nil
	}
	opened := pg.StartField(dst)
	wire, err := encode(opened, field)
	if err != nil {
		wire, err = c.cache.appendFallback(opened, field, err)
	}
	if err != nil {
		return nil, err
	}
	return pg.EndField(wire, len(dst)), nil
}

// applyNullRules returns nil for text that is empty or listed in source.null, unless the column is text, which can hold those.
func (c *converter) applyNullRules(text []byte) []byte {
	if !c.isText && isNullSpelling(text, c.nulls) {
		return nil
	}
	return text
}

// encodeUnlessNull is the lenient encoder, but fails for a spelling of NULL, which [converter.appendField] then handles.
func (c *converter) encodeUnlessNull(dst, text []byte) ([]byte, error) {
	if isNullSpelling(text, c.nulls) {
		return nil, errRequired
	}
	return c.lenient(dst, text)
}

func isNullSpelling(text []byte, nulls []string) bool {
	return len(text) == 0 || slices.ContainsFunc(nulls, func(null string) bool { return string(text) == null })
}

// formatValue returns the value of b in r as text for a message.
func (in *Input) formatValue(b *binding, r *row) string {
	if b.isFileDate {
		return string(in.options.formatFileDate())
	}
	field := b.getField(r)
	if field == nil {
		return ""
	}
	// A reject is stored as text, which can hold neither NUL nor broken UTF-8.
	text := string(in.columns[b.sourceIndexes[0]].formatField(field, in.options.Zone))
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// formatField returns field as readable text, with timestamps in zone z.
func (c *sourceColumn) formatField(field []byte, z *value.Zone) []byte {
	switch {
	case c.fieldFormat == binaryValue:
		field, _ = c.typ.AppendText(nil, field, z)
	case c.fieldFormat == jsonValue && field[0] == '"':
		if text, err := unquoteJSON(field, new([]byte)); err == nil {
			return text
		}
	}
	return field
}
