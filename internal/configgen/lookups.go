package configgen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/identifier"
)

// lookup is one use of a dimension by a fact.
type lookup struct {
	dimension config.Dimension
	key       []*column
	// role is the prefix of the key's column names, such as ship_to in ship_to_customer_id.
	role   string
	column string
}

// findLookups returns a lookup for each role in which the columns hold all of the dimension's key.
func findLookups(columns []*column, d config.Dimension) (lookups []lookup) {
	for _, c := range columns {
		role, ok := findRole(c, d, d.Key[0])
		if !ok || slices.ContainsFunc(lookups, func(l lookup) bool { return l.role == role }) {
			continue
		}
		l := lookup{dimension: d, role: role}
		for _, part := range d.Key {
			l.key = append(l.key, findKeyColumn(excludeColumns(columns, l.key...), d, part, role))
		}
		if !slices.Contains(l.key, nil) {
			lookups = append(lookups, l)
		}
	}
	return lookups
}

// findKeyColumn returns the column that holds one part of a key, under the likeliest of its names, or nil.
func findKeyColumn(columns []*column, d config.Dimension, part, role string) *column {
	for _, name := range listKeyNames(d, part) {
		requested := sanitizeName(role + "_" + name)
		if c := findFirst(columns, func(c *column) bool { return removeUnderscores(c.words) == removeUnderscores(requested) }); c != nil {
			return c
		}
	}
	return nil
}

// findRole reports whether c holds the key column named part of d, and returns the prefix of its name.
func findRole(c *column, d config.Dimension, part string) (role string, ok bool) {
	for _, name := range listKeyNames(d, part) {
		if removeUnderscores(c.words) == removeUnderscores(name) {
			return "", true
		}
	}
	for _, name := range listKeyNames(d, part) {
		// A role requires the dimension's name in the key name: home_team matches the dimension team, but due_date matches no
		// key named date.
		role, ok := strings.CutSuffix(c.words, "_"+name)
		if ok && strings.Contains(name, toSnakeCase(d.Name)) && !c.isMeasure() && !c.isTime() {
			return role, true
		}
	}
	return "", false
}

// listKeyNames lists the names under which a fact might hold one part of a dimension's key, the likeliest first.
func listKeyNames(d config.Dimension, part string) (names []string) {
	entity := toSnakeCase(d.Name)
	for _, name := range slices.Concat([]string{part}, d.Source.Aliases[part]) {
		// A fact's own id is not the dimension's.
		if name = toSnakeCase(name); !slices.Contains([]string{"id", "key", "name", "number", "no", ""}, name) {
			names = append(names, name)
		}
	}
	names = append(names, entity+"_"+toSnakeCase(part))
	if len(d.Key) == 1 {
		names = append(names, entity)
	}
	return names
}

func removeUnderscores(words string) string { return strings.ReplaceAll(words, "_", "") }

// nameColumn sets l.column, the fact's surrogate key column, to a name that is not in taken.
func (l *lookup) nameColumn(taken []string) {
	isTaken := func(name string) bool {
		normalized := identifier.NormalizeName(name)
		return slices.ContainsFunc(taken, func(other string) bool { return identifier.NormalizeName(other) == normalized })
	}
	// A surrogate key with a generic name, such as id, is ambiguous in a fact table.
	entity := cmp.Or(sanitizeName(l.dimension.Name), "member")
	l.column = l.dimension.SurrogateName()
	namesEntity := strings.Contains(removeUnderscores(sanitizeName(l.column)), removeUnderscores(entity))
	if l.role != "" || isTaken(l.column) || !namesEntity {
		l.column = makeUniqueName(sanitizeName(l.role+"_"+entity+"_sk"), isTaken)
	}
}

func (l *lookup) writeEntry(b *block) {
	b.writeBlankLine()
	b.writeHeader("[[fact.lookup]]")
	b.writeSetting("dimension", quoteString(l.dimension.Name), "")
	b.writeColumnList("key", l.key, "")
	b.writeSetting("column", quoteString(l.column), "takes the surrogate key")
}
