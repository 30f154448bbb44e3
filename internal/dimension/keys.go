package dimension

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/keycache"
)

// Keys encodes business keys as the bytes that the cache compares. Two keys get equal bytes
// exactly if their columns compare equal, and the bytes sort as [Keys.OrderSQL] does.
type Keys struct {
	parts  []keyPart
	isUTF8 bool
}

type keyPart struct {
	column *pg.Column
	form   keyForm
	// folder is nil unless case is ignored.
	folder *caseFolder
	// parameterType is the type in which keys are sent to the server. It is never a domain, whose
	// constraints would fail a query for a key that violates them.
	parameterType value.Type
	// qualifiedEquals is the = operator of an extension's type whose schema is not on the search path, or "".
	// A plain = would compare such a citext as text.
	qualifiedEquals string
}

// keyForm says how a part of a key is encoded.
type keyForm uint8

const (
	asText keyForm = iota
	asInteger
	// asTicks is for a date or a timestamp, which is a number of days or microseconds.
	asTicks
	asNumeric
	asBytes
	// asOpaque sorts by length first, as the server's binary form of a record does.
	asOpaque
)

var keyForms = map[value.Kind]struct {
	form          keyForm
	parameterType value.Type
}{
	value.Text: {asText, value.TextType}, value.Char: {asText, value.Type{OID: 1042, Name: "bpchar"}},
	value.Citext: {form: asText}, value.Enum: {form: asText},
	value.Int2: {asInteger, value.Int8Type}, value.Int4: {asInteger, value.Int8Type}, value.Int8: {asInteger, value.Int8Type},
	value.Numeric: {asNumeric, value.NumericType},
	value.Date:    {asTicks, value.Type{OID: 1082, Name: "date"}}, value.Timestamp: {asTicks, value.Type{OID: 1114, Name: "timestamp"}},
	value.Timestamptz: {asTicks, value.TimestamptzType},
	value.UUID:        {asBytes, value.Type{OID: 2950, Name: "uuid"}}, value.Bytea: {asBytes, value.ByteaType}, value.Bool: {asBytes,
		value.BoolType},
}

// NewKeys returns the encoder for a key of these columns.
func NewKeys(ctx context.Context, tx *pg.Tx, columns []*pg.Column, ignoreCase bool) (*Keys, error) {
	k := &Keys{isUTF8: tx.IsUTF8()}
	for _, c := range columns {
		kind := c.Type.Kind
		if kind == value.Array || kind == value.JSON || kind == value.Composite {
			return nil, fault.Usage(fmt.Errorf("column %s is %s, which cannot be part of a key; choose plain columns", c.Name, c.Type.Name))
		}
		p := keyPart{column: c, form: asOpaque, parameterType: c.Type}
		if known, ok := keyForms[kind]; ok {
			p.form = known.form
			if known.parameterType.OID != 0 {
				p.parameterType = known.parameterType
			}
		}
		if kind == value.Citext || ignoreCase && (kind == value.Text || kind == value.Char) {
			var err error
			if p.folder, err = readCaseFolder(ctx, tx, c); err != nil {
				return nil, err
			}
			if kind != value.Citext {
				p.parameterType = value.TextType
			}
		}
		if (kind == value.Citext || p.form == asOpaque) && c.Type.OID >= firstUserOID {
			if err := tx.QueryRow(ctx, qualifiedEqualsSQL, c.Type.OID).Scan(&p.qualifiedEquals); err != nil {
				return nil, err
			}
		}
		k.parts = append(k.parts, p)
	}
	return k, nil
}

// firstUserOID is the lowest OID of a type that is not built in.
const firstUserOID = 16384

const qualifiedEqualsSQL = `with recursive base as (
		select $1::bigint::oid as oid union all select typbasetype from pg_type join base using (oid) where typtype = 'd'
	) select coalesce(min('operator(' || oprnamespace::regnamespace || '.=)'), '') from base join pg_operator o
		on oprname = '=' and oprleft = base.oid and oprright = base.oid where not pg_operator_is_visible(o.oid)`

func (l *Layout) bindKeys(ctx context.Context, tx *pg.Tx) (err error) {
	columns := l.columns[:len(l.Config.Key)]
	for _, c := range columns {
		if c.LooseCollation != "" && !l.Config.IgnoreCase {
			return l.schemaMismatchError("its key column %s has the collation %s, which finds different texts equal; "+
				"set ignore_case = true if it ignores only case, or else give the column a deterministic "+
				"collation", c.Name, c.LooseCollation)
		}
	}
	l.Keys, err = NewKeys(ctx, tx, columns, l.Config.IgnoreCase)
	return err
}

// Len returns the number of parts in a key.
func (k *Keys) Len() int { return len(k.parts) }

// Column returns the column of one part.
func (k *Keys) Column(part int) *pg.Column { return k.parts[part].column }

// AppendPart appends the encoding of one part to key. wire must not be NULL.
func (k *Keys) AppendPart(key []byte, part int, wire []byte) []byte {
	switch p := &k.parts[part]; p.form {
	case asText:
		if p.column.Type.Kind == value.Char {
			wire = bytes.TrimRight(wire, " ")
		}
		if p.folder != nil {
			return keycache.AppendText(p.folder.appendFolded(key, wire), nil)
		}
		return keycache.AppendText(key, wire)
	case asInteger, asTicks:
		return keycache.AppendInt(key, decodeInteger(wire))
	case asNumeric:
		var scratch [32]byte
		return keycache.AppendBytes(key, value.AppendNumericKey(scratch[:0], wire))
	case asBytes:
		return keycache.AppendBytes(key, wire)
	default:
		wire = p.column.Type.AppendCanonical(nil, wire)
		return keycache.AppendBytes(keycache.AppendInt(key, int64(len(wire))), wire)
	}
}

func decodeInteger(wire []byte) int64 {
	switch len(wire) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(wire)))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(wire)))
	default:
		return pg.DecodeBigint(wire)
	}
}

// Append appends the encoding of the key whose values start row. It returns false if one of them is NULL.
func (k *Keys) Append(key []byte, row [][]byte) ([]byte, bool) {
	start := len(key)
	for part := range k.parts {
		if row[part] == nil {
			return key[:start], false
		}
		key = k.AppendPart(key, part, row[part])
	}
	return key, true
}

// cutValue decodes the first part of key as a value of parameterType. The result may use scratch.
func (p *keyPart) cutValue(scratch, key []byte) (wire, rest []byte) {
	switch p.form {
	case asText:
		wire, rest = keycache.CutText(key)
		return append(scratch, wire...), rest
	case asInteger, asTicks:
		n, rest := keycache.CutInt(key)
		if p.column.Type.Kind == value.Date {
			return binary.BigEndian.AppendUint32(scratch, uint32(n)), rest
		}
		return binary.BigEndian.AppendUint64(scratch, uint64(n)), rest
	case asNumeric:
		wire, rest = keycache.CutBytes(key)
		return value.NumericFromKey(wire), rest
	case asOpaque:
		_, key = keycache.CutInt(key)
	}
	return keycache.CutBytes(key)
}

// buildKeyJoin returns a FROM item k that lists keys with the column ordinal, its join condition with alias, and its parameters.
func (k *Keys) buildKeyJoin(alias string, keys [][]byte) (from, on string, parameters [][]byte) {
	arrays := make([]*pg.Array, len(k.parts))
	var casts, names, conditions []string
	for i := range k.parts {
		p := &k.parts[i]
		arrays[i] = pg.NewArray(p.parameterType)
		casts = append(casts, fmt.Sprintf("$%d::%s[]", i+1, p.parameterType.Name))
		names = append(names, fmt.Sprintf("k%d", i))
		conditions = append(conditions, fmt.Sprintf("%s %s k.k%d", p.indexedSQL(p.column.Of(alias)), cmp.Or(p.qualifiedEquals, "="), i))
	}
	scratch := make([]byte, 0, 128)
	for _, key := range keys {
		for i := range k.parts {
			var wire []byte
			wire, key = k.parts[i].cutValue(scratch, key)
			arrays[i].Add(wire)
		}
	}
	for _, array := range arrays {
		parameters = append(parameters, array.Wire())
	}
	from = fmt.Sprintf("unnest(%s) with ordinality k(%s, ordinal)", strings.Join(casts, ", "), strings.Join(names, ", "))
	return from, strings.Join(conditions, " and "), parameters
}

// indexedSQL returns the expression that an index on the key holds. Its type's own = compares members.
func (p *keyPart) indexedSQL(column string) string {
	if p.folder == nil || p.column.Type.Kind == value.Citext {
		return column
	}
	return p.folder.foldSQL(column)
}

// comparedSQL is the expression whose plain = says that two keys name one member.
func (p *keyPart) comparedSQL(column string) string {
	switch {
	case p.qualifiedEquals == "":
		return p.indexedSQL(column)
	case p.folder != nil:
		return p.folder.foldSQL(column)
	default:
		return "(" + column + "::text)"
	}
}

// EqualSQL is true where the rows of two aliases have the same key. Unlike = on [Keys.ComparedSQL], it can use
// an index on an extension's type wherever the extension is installed.
func (k *Keys) EqualSQL(leftAlias, rightAlias string) string {
	conditions := make([]string, len(k.parts))
	for i := range k.parts {
		p := &k.parts[i]
		conditions[i] = p.indexedSQL(p.column.Of(leftAlias)) + " " + cmp.Or(p.qualifiedEquals, "=") + " " +
			p.indexedSQL(p.column.Of(rightAlias))
	}
	return strings.Join(conditions, " and ")
}

// IndexColumnsSQL lists the key's columns or expressions for CREATE INDEX.
func (k *Keys) IndexColumnsSQL() string {
	expressions := make([]string, len(k.parts))
	for i := range k.parts {
		expressions[i] = k.parts[i].indexedSQL(k.parts[i].column.SQL())
	}
	return strings.Join(expressions, ", ")
}

// ComparedSQL gives, for each part, the expression that tells members apart.
// The values come from alias, or from columns if given.
func (k *Keys) ComparedSQL(alias string, columns ...string) []string {
	expressions := make([]string, len(k.parts))
	for i := range k.parts {
		column := k.parts[i].column.Of(alias)
		if len(columns) > 0 {
			column = columns[i]
		}
		expressions[i] = k.parts[i].comparedSQL(column)
	}
	return expressions
}

// OrderSQL sorts the rows of alias as the bytes of their keys sort, whatever the collation.
func (k *Keys) OrderSQL(alias string) string {
	terms := make([]string, len(k.parts))
	for i := range k.parts {
		p := &k.parts[i]
		term := p.column.Of(alias)
		if p.folder != nil {
			term = p.folder.foldSQL(term)
		}
		switch {
		case p.form == asText && k.isUTF8:
			term += `::text collate "C"`
		case p.form == asText:
			term = "convert_to(" + term + "::text, 'UTF8')"
		case p.form == asOpaque:
			term = "record_send(row(" + term + "))"
		}
		terms[i] = term
	}
	return strings.Join(terms, ", ")
}

// HasKeyIndex reports whether the server can find a member's rows without scanning the table.
func (l *Layout) HasKeyIndex() bool {
	return slices.ContainsFunc(l.Keys.parts, func(p keyPart) bool {
		if p.indexedSQL(p.column.Name) == p.column.Name {
			return l.Table.IsIndexed(p.column)
		}
		return slices.ContainsFunc(l.Table.LookupIndexes(), func(index pg.Index) bool { return p.folder.isIndexedBy(index, p.column) })
	})
}
