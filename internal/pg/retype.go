package pg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/internal/value"
)

// typeAliases maps the SQL aliases that the catalogue never prints to pg_type.typname.
var typeAliases = map[string]string{"int": "int4", "decimal": "numeric", "char": "bpchar"}

// isSpelledAs reports whether typeName is a usual spelling of c's type. False means that only the server can tell.
func (c *Column) isSpelledAs(typeName string) bool {
	normalized := strings.ReplaceAll(strings.ToLower(typeName), " ", "")
	if normalized == strings.ReplaceAll(c.Type.Name, " ", "") {
		return true
	}
	base, modifier, _ := strings.Cut(strings.TrimSuffix(normalized, ")"), "(")
	_, actualModifier, _ := strings.Cut(c.Type.Name, "(")
	actualModifier, _, _ = strings.Cut(actualModifier, ")")
	return modifier == actualModifier && (base == c.Declared.ShortName || typeAliases[base] == c.Declared.ShortName)
}

// ReportTypeMismatches logs an ALTER TABLE statement for each column of t whose type differs from the one in types,
// the setting of that name. It queries the server only for a type that is not spelled as the column's.
func (tx *Tx) ReportTypeMismatches(ctx context.Context, t *Table, types map[string]string) error {
	var columns []*Column
	var typeNames []string
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if c := t.Column(name); c != nil && !c.isSpelledAs(types[name]) {
			columns, typeNames = append(columns, c), append(typeNames, types[name])
		}
	}
	if len(columns) == 0 || tx.Log == nil {
		return nil
	}
	configured, err := TypeByName(ctx, tx, typeNames)
	if err != nil {
		return err
	}
	for i, c := range columns {
		if configured[i].Name != c.Type.Name {
			tx.Log(fmt.Sprintf("types gives %s the type %s, but in %s it is %s, and the table's type applies. Correct types, or run this, "+
				"which converts the stored values and rounds them if the new type is less precise: %s",
				c.Name, configured[i].Name, t.Name, c.Type.Name, t.alterTypeSQL(c, configured[i])))
		}
	}
	return nil
}

func (t *Table) alterTypeSQL(c *Column, target value.Type) string {
	statement := fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", t.SQL(), c.SQL(), target.Name)
	if target.Kind == value.Text || target.Kind == value.Char {
		// An explicit cast would truncate a value that is too long, where the implicit one fails.
		return statement
	}
	return fmt.Sprintf("%s USING %s::%s", statement, c.SQL(), target.Name)
}

// WideningAdvice says how to make column c accept longer or larger values. It is "" if c's type has no wider one.
func (t *Table) WideningAdvice(c *Column) string {
	var wider value.Type
	switch kind := c.Type.Kind; {
	case (kind == value.Text || kind == value.Char) && c.Type.Mod >= 0:
		wider = value.Type{Name: "text", Kind: value.Text}
	case kind == value.Int2 || kind == value.Int4:
		wider = value.Type{Name: "bigint"}
	case kind == value.Int8 || kind == value.Numeric && c.Type.Mod >= 0:
		wider = value.Type{Name: "numeric"}
	default:
		return ""
	}
	return fmt.Sprintf("The column %s of %s is %s. If the value is right, the table is too narrow; widen it: %s",
		c.Name, t.Name, c.Type.Name, t.alterTypeSQL(c, wider))
}
