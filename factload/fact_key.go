package factload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/keycache"
)

// A fact's key has three forms, which must agree: bytes for duplicates and parked rows ([rowKeyEncoder]),
// a join condition for stored rows (sameKeySQL), and a text for the record of unchanged rows (keyTextSQL).

// rowKeyEncoder encodes the key of a resolved row as bytes that are equal for equal keys.
type rowKeyEncoder struct {
	table *factTable
	// fieldIndexes has the index of each key column among the written columns.
	fieldIndexes []int
	fields       [][]byte
}

func newRowKeyEncoder(table *factTable) *rowKeyEncoder {
	written := table.listWrittenColumns()
	e := &rowKeyEncoder{table: table, fields: make([][]byte, len(written))}
	for _, column := range table.listKeyColumns() {
		e.fieldIndexes = append(e.fieldIndexes, slices.Index(written, column))
	}
	return e
}

// appendKey appends the key of a row of b. encodedFields is the output of [rowEncoder.appendFields] for that row.
func (e *rowKeyEncoder) appendKey(dst, encodedFields []byte, b *batch, row int) []byte {
	for i := range e.fields {
		e.fields[i], encodedFields = pg.CutField(encodedFields)
	}
	for part, fieldIndex := range e.fieldIndexes {
		if wire := e.fields[fieldIndex]; wire != nil {
			encoder := e.table.keyEncoders[part]
			dst = encoder.keys.AppendPart(append(dst, 1), encoder.index, wire)
			continue
		}
		// The surrogate key of a parked row is not known yet, so the lookup's input identifies it.
		dst = append(dst, 0)
		if i := fieldIndex - len(e.table.storedColumns) - len(e.table.dateKeys); i >= 0 && i < len(b.State.lookups) {
			input := &b.State.lookups[i]
			dst = keycache.AppendInt(append(dst, input.Keys.At(row)...), input.Times[row])
		}
	}
	return dst
}

func (t *factTable) listKeyColumns() []*pg.Column {
	columns := make([]*pg.Column, t.key.Len())
	for i := range columns {
		columns[i] = t.key.Column(i)
	}
	return columns
}

// keyNamesSQL lists the quoted names of the key columns.
func (t *factTable) keyNamesSQL() string {
	return strings.Join(pg.QuoteAll(listNames(t.listKeyColumns())), ", ")
}

// keyListSQL lists the expressions whose equality makes two rows of alias the same fact.
func (t *factTable) keyListSQL(alias string) string {
	return strings.Join(t.key.ComparedSQL(alias), ", ")
}

// sameKeySQL joins the stored rows f with the incoming rows s.
func (t *factTable) sameKeySQL() string { return t.key.EqualSQL("f", "s") }

// hasKeyInSQL is true for the stored rows f whose key is in the temporary table name.
// Citus joins a distributed table with a local one only through a subquery, which OFFSET keeps from being flattened.
func (t *factTable) hasKeyInSQL(name string) string {
	return fmt.Sprintf("exists (select from (select %s from %s offset 0) s where %s)", t.keyNamesSQL(), name, t.sameKeySQL())
}

// isKeyStoredSQL is true for the rows s of a temporary table whose key a stored row f that meets condition has.
func (t *factTable) isKeyStoredSQL(condition string) string {
	return fmt.Sprintf("exists (select from (select %s from %s f where %s offset 0) f where %s)",
		t.keyNamesSQL(), t.Table.SQL(), condition, t.sameKeySQL())
}

// keyTextSQL is the key of the rows of alias as one text, which is equal for equal keys.
func (t *factTable) keyTextSQL(alias string) string {
	parts := t.key.ComparedSQL(alias)
	for i, c := range t.listKeyColumns() {
		switch {
		case c.Type.Kind == value.Numeric:
			parts[i] = "trim_scale(" + parts[i] + ")"
		case ignoresCase(c):
			parts[i] = `lower(` + parts[i] + `::text collate "default")`
		}
	}
	return `(row(` + strings.Join(parts, ", ") + `)::text collate "default")`
}

// describeKey is stored with the texts of keyTextSQL. Texts are comparable only if their descriptions are equal.
func (t *factTable) describeKey() string {
	return t.keyNamesSQL() + " in " + t.zone.Location().String()
}

func ignoresCase(c *pg.Column) bool { return c.Type.Kind == value.Citext || c.LooseCollation != "" }

// canUpdateInPlace is false if an update could change the distribution column, since Citus cannot move a row to another shard.
func (t *factTable) canUpdateInPlace() bool {
	return t.Table.DistributedBy == "" || slices.Contains(listNames(t.listKeyColumns()), t.Table.DistributedBy)
}

// assignmentsSQL sets the columns of a stored row to those of the row s with its key. It is empty if none can differ.
func (t *factTable) assignmentsSQL(columns []*pg.Column) string {
	var assignments []string
	for _, c := range columns {
		// A key column that ignores case must be assigned, since equal keys may differ in case.
		isFixed := slices.Contains(t.listKeyColumns(), c) && !ignoresCase(c)
		if !isFixed && c.Name != t.Table.DistributedBy && (c.Default != "identity" || slices.Contains(t.listWrittenColumns(), c)) {
			assignments = append(assignments, c.SQL()+" = "+c.Of("s"))
		}
	}
	return strings.Join(assignments, ", ")
}

// differsSQL is true where the stored row f differs from the incoming row s in a written column other than the run's.
func (t *factTable) differsSQL() string {
	var conditions []string
	for _, c := range t.listWrittenColumns() {
		if c == t.runColumn {
			continue
		}
		// Not every type has =, and some ignore a change that the column stores.
		cast := ""
		switch kind := c.Type.Kind; {
		case kind == value.JSON:
			cast = "::jsonb"
		case kind == value.Other, kind == value.Composite, kind == value.Array, ignoresCase(c):
			cast = `::text collate "C"`
		}
		conditions = append(conditions, fmt.Sprintf("%s%s is distinct from %s%[2]s", c.Of("f"), cast, c.Of("s")))
	}
	return strings.Join(conditions, " or ")
}

// newKeyJoinStatement returns sql as a statement that joins about rowCount incoming rows with the table by key.
// Its time is never quadratic, whatever the statistics say.
func (t *factTable) newKeyJoinStatement(rowCount int64, sql string) pg.Statement {
	const minRowsPerProbe = 8
	prefersIndex := t.Table.Rows > rowCount*minRowsPerProbe
	if t.Table.Distributed && prefersIndex {
		return pg.Statement{SQL: sql}
	}
	return pg.Statement{SQL: sql, ByIndex: prefersIndex && slices.ContainsFunc(t.listKeyColumns(), t.Table.IsIndexed), NoNestedLoop: true}
}
