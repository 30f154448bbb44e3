package config

import (
	"maps"
	"slices"

	"github.com/starload/starload/internal/identifier"
)

// columnSet is an ordered set of column names, compared by [identifier.NormalizeName]. Each keeps the spelling in
// which it was first added.
type columnSet []listedColumn

type listedColumn struct {
	name string
	// setting is the setting that lists the column.
	setting string
}

func (cs columnSet) findColumn(name string) (listedColumn, bool) {
	normalized := identifier.NormalizeName(name)
	i := slices.IndexFunc(cs, func(c listedColumn) bool { return identifier.NormalizeName(c.name) == normalized })
	if i < 0 {
		return listedColumn{}, false
	}
	return cs[i], true
}

func (cs columnSet) listNames() (names []string) {
	for _, c := range cs {
		if !slices.Contains(names, c.name) {
			names = append(names, c.name)
		}
	}
	return names
}

// addUnique adds names, and reports a problem for each that is invalid or already in the set.
func (cs *columnSet) addUnique(scope errorScope, setting string, names ...string) {
	for _, name := range names {
		scope.addIfError(setting, identifier.CheckName(name))
		switch other, listed := cs.findColumn(name); {
		case !listed:
			*cs = append(*cs, listedColumn{name, setting})
		case other.setting == setting:
			scope.addProblem(setting, "%q is listed twice; remove one", name)
		default:
			scope.addProblem(setting, "%q is also named by %s; a column can have only one role", name, other.setting)
		}
	}
}

// addIfMissing adds name unless it is in the set, and returns its spelling in the set.
func (cs *columnSet) addIfMissing(scope errorScope, setting, name string) string {
	if listed, ok := cs.findColumn(name); ok {
		return listed.name
	}
	cs.addUnique(scope, setting, name)
	return name
}

// resolveReference returns the set's spelling of name. If name is not in the set, it reports that name "is not" role.
func (cs columnSet) resolveReference(scope errorScope, setting, name, role string) string {
	listed, ok := cs.findColumn(name)
	if !ok {
		scope.addProblem(setting, "%q is not %s; %s", name, role, formatSuggestion(name, cs.listNames()))
		return name
	}
	return listed.name
}

// canonicalizeKeys returns a copy of m with canonicalize applied to each key, and reports keys that become duplicates.
func canonicalizeKeys[V any](scope errorScope, setting string, m map[string]V, canonicalize func(string) string) map[string]V {
	if m == nil {
		return nil
	}
	canonical := make(map[string]V, len(m))
	for _, key := range sortedKeys(m) {
		name := canonicalize(key)
		if _, isDuplicate := canonical[name]; isDuplicate {
			scope.addProblem(setting, "%q is listed twice; remove one", name)
		}
		canonical[name] = m[key]
	}
	return canonical
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// resolveTypes canonicalizes the keys of a types setting. Only the server can tell whether a type exists.
func resolveTypes(scope errorScope, types map[string]string, canonicalize func(string) string) map[string]string {
	for _, name := range sortedKeys(types) {
		if types[name] == "" {
			scope.addProblem("types", `%q has an empty type; write a PostgreSQL type, such as "bigint"`, name)
		}
	}
	return canonicalizeKeys(scope, "types", types, canonicalize)
}
