package config

import (
	"slices"

	"github.com/starload/starload/internal/identifier"
)

// resolveIndexes validates indexes and returns a copy in which the columns of known have their spelling in known. Another
// column is not a problem, since an existing table may have columns that the configuration does not list.
func resolveIndexes(scope errorScope, indexes []Index, known columnSet) []Index {
	known = slices.Clone(known)
	var resolved []Index
	for _, index := range indexes {
		if len(index) == 0 {
			scope.addProblem("indexes", `an index has no column; write a name or a list of names, such as ["a", ["b", "c"]]`)
			continue
		}
		new(columnSet).addUnique(scope, "indexes", index...)
		columns := slices.Clone(index)
		for i, name := range columns {
			if identifier.CheckName(name) == nil {
				columns[i] = known.addIfMissing(scope, "indexes", name)
			}
		}
		if slices.ContainsFunc(resolved, func(other Index) bool { return slices.Equal(other, columns) }) {
			scope.addProblem("indexes", "the index on %s is listed twice; remove one", quoteAll(columns))
		}
		resolved = append(resolved, columns)
	}
	return resolved
}
