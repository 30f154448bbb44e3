package factload

import (
	"fmt"
	"strings"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// lookupJoin builds the SQL that joins a lookup's facts f with their versions, which have the given alias.
type lookupJoin struct {
	lookup *boundLookup
	zone   *value.Zone
	alias  string
}

func (j lookupJoin) surrogateSQL() string { return j.lookup.layout.Surrogate.Of(j.alias) }

// joinSQL follows JOIN, and matches a fact with the version that has its surrogate key.
func (j lookupJoin) joinSQL() string {
	return fmt.Sprintf("%s %s on %s", j.lookup.layout.Table.SQL(), j.alias, j.conditionSQL())
}

func (j lookupJoin) conditionSQL() string {
	if j.lookup.hasNumericKeys && j.lookup.column.Type.Kind == value.Text {
		return j.surrogateSQL() + "::text = " + j.lookup.column.Of("f")
	}
	return j.surrogateSQL() + " = " + j.lookup.column.Of("f")
}

func (j lookupJoin) eventTimeSQL() string {
	return pg.InstantSQL(j.lookup.timeColumn.Of("f"), j.lookup.timeColumn.Type, "", j.zone)
}

// outOfRangeSQL is true where a member's version does not contain its fact.
func (j lookupJoin) outOfRangeSQL() string {
	return fmt.Sprintf("(not %s and %s)", j.lookup.layout.ContainsSQL(j.alias, j.eventTimeSQL()), j.lookup.layout.IsMemberSQL(j.alias))
}

// orphanedSQL is true where a fact's surrogate key matches no row of the dimension.
func (j lookupJoin) orphanedSQL() string {
	return fmt.Sprintf("(%s is null and %s is not null)", j.surrogateSQL(), j.lookup.column.Of("f"))
}

// mismatchPrefilterSQL is true wherever outOfRangeSQL or orphanedSQL is. It is cheaper, and needs no business key in the join.
func (j lookupJoin) mismatchPrefilterSQL() string {
	return fmt.Sprintf("not coalesce(%s, %s is null or %s is null and %s is not null)",
		j.lookup.layout.FastContainsSQL(j.alias, j.eventTimeSQL()), j.lookup.column.Of("f"), j.lookup.timeColumn.Of("f"), j.surrogateSQL())
}

// wrongMemberSQL is true where a fact's stored business key is not its version's.
func (j lookupJoin) wrongMemberSQL() string {
	stored := make([]string, len(j.lookup.keyColumns))
	dimensionKey := make([]string, len(j.lookup.keyColumns))
	for i, c := range j.lookup.keyColumns {
		key := j.lookup.layout.Keys.Column(i)
		stored[i] = c.Of("f")
		dimensionKey[i] = key.Of(j.alias)
		switch {
		case c.Type.OID == key.Type.OID, c.Type.IsInteger() && key.Type.IsInteger():
		case key.Type.IsInteger():
			// The text 042 matches the member 42.
			stored[i] = fmt.Sprintf(`regexp_replace(%s::text, '^\s*\+?0*(?=\d)|\s+$', '', 'g')`, stored[i])
			dimensionKey[i] += "::text"
		default:
			stored[i] = fmt.Sprintf("%s::text::%s", stored[i], key.Type.Name)
		}
	}
	return fmt.Sprintf("((%s) <> (%s) and %s)", strings.Join(j.lookup.layout.Keys.ComparedSQL("", stored...), ", "),
		strings.Join(j.lookup.layout.Keys.ComparedSQL("", dimensionKey...), ", "), j.lookup.layout.IsMemberSQL(j.alias))
}

// unresolvedSQL is true where a fact has the unknown member or NULL, and a stored business key that can be looked up again.
func (j lookupJoin) unresolvedSQL() string {
	isUnknown := j.lookup.column.Of("f") + " is null"
	if j.lookup.layout.UnknownKey() != nil {
		isUnknown += " or " + j.lookup.column.Of("f") + " = " + pg.Literal(j.lookup.dimension.Config.Layout.Unknown)
	}
	keys := make([]string, len(j.lookup.keyColumns))
	for i, c := range j.lookup.keyColumns {
		keys[i] = c.Of("f")
	}
	return fmt.Sprintf("((%s) and row(%s) is not null)", isUnknown, strings.Join(keys, ", "))
}
