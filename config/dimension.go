package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/internal/identifier"
)

// SurrogateName returns the name of the dimension's surrogate key column.
func (d Dimension) SurrogateName() string { return cmp.Or(d.Layout.Surrogate, d.Name+"_sk") }

func (d *Dimension) resolve(scope errorScope) {
	d.cloneCollections()
	d.resolveChoices(scope)
	read := d.listSourceColumns(scope)
	stored := slices.Clone(read)
	d.resolveDerived(scope, "type3", d.Type3, &stored)
	d.resolveDerived(scope, "type6", d.Type6, &stored)
	housekeeping := d.resolveLayout(scope.enterTable("layout"), stored)
	d.resolveControls(scope, &read)
	d.Source.resolve(scope.enterTable("source"), read, d.Key)

	d.Types = resolveTypes(scope, d.Types, d.newKeyCanonicalizer(scope, "types", slices.Concat(stored, read, housekeeping)))
	d.Placeholder = canonicalizeKeys(scope, "placeholder", d.Placeholder, d.newKeyCanonicalizer(scope, "placeholder", stored))
	d.Indexes = resolveIndexes(scope, d.Indexes, slices.Concat(stored, housekeeping))
	if len(d.Indexes) > 0 && !d.Source.IsSet() {
		scope.addProblem("indexes", "needs a source, since Starload only reads the table of a dimension without one")
	}
}

// cloneCollections clones the slices and maps that d shares with the caller's configuration.
func (d *Dimension) cloneCollections() {
	for _, list := range []*[]string{&d.Key, &d.Type0, &d.Type1, &d.Type2, &d.DeletedWhen.Values} {
		*list = slices.Clone(*list)
	}
	d.Type3, d.Type6, d.Passthrough = maps.Clone(d.Type3), maps.Clone(d.Type6), maps.Clone(d.Passthrough)
}

func (d *Dimension) resolveChoices(scope errorScope) {
	d.Table = cmp.Or(d.Table, buildDefaultTableName("dim_", d.Name))
	expandTableName(scope, "table", &d.Table)
	d.Beginning = cmp.Or(d.Beginning, "1900-01-01")
	resolveChoice(scope, "feed", &d.Feed, Snapshot, Changes)
	resolveChoice(scope, "type1_scope", &d.Type1Scope, ScopeAll, ScopeCurrent)
	resolveChoice(scope, "first_version", &d.FirstVersion, FromBeginning, FromObserved)
	resolveChoice(scope, "strategy", &d.Strategy, Auto, Full, Merge)
	scope.resolveLimit("max_rejects", &d.MaxRejects, "0")
	scope.resolveLimit("max_deletes", &d.MaxDeletes, "20%")
	scope.resolveLimit("max_changes", &d.MaxChanges, "50%")
	for _, name := range sortedKeys(d.Passthrough) {
		pass := d.Passthrough[name]
		resolveChoice(scope.enterTable("passthrough"), formatKey(name), &pass, PassAlways, PassInsert, PassUpdate)
		d.Passthrough[name] = pass
	}
}

// listSourceColumns returns the columns that go from the source to the table.
func (d *Dimension) listSourceColumns(scope errorScope) (listed columnSet) {
	if len(d.Key) == 0 {
		scope.addProblem("key", `is missing; list the columns that identify a member, such as key = ["customer_id"]`)
	}
	listed.addUnique(scope, "key", d.Key...)
	listed.addUnique(scope, "type0", d.Type0...)
	listed.addUnique(scope, "type1", d.Type1...)
	listed.addUnique(scope, "type2", d.Type2...)
	listed.addUnique(scope, "passthrough", sortedKeys(d.Passthrough)...)
	return listed
}

// resolveDerived adds the columns of type3 or type6 to stored, and canonicalizes the names of their base columns.
func (d *Dimension) resolveDerived(scope errorScope, setting string, derived map[string]string, stored *columnSet) {
	changing := slices.DeleteFunc(slices.Clone(*stored), func(c listedColumn) bool {
		return c.setting != "type1" && c.setting != "type2"
	})
	for _, name := range sortedKeys(derived) {
		stored.addUnique(scope, setting, name)
		derived[name] = changing.resolveReference(scope.enterTable(setting), formatKey(name), derived[name], "a type2 or type1 column")
	}
}

// resolveControls adds to read the source columns that control the load, and need not be stored.
func (d *Dimension) resolveControls(scope errorScope, read *columnSet) {
	if d.DeletedWhen.Column == "" && len(d.DeletedWhen.Values) > 0 {
		scope.addProblem("deleted_when.column", "is missing; name the source column that holds those values")
	}
	for _, control := range []struct {
		setting string
		name    *string
	}{
		{"effective", &d.Effective},
		{"sequence", &d.Sequence},
		{"deleted_when.column", &d.DeletedWhen.Column},
		{"source.as_of", &d.Source.AsOf},
	} {
		if *control.name != "" {
			*control.name = read.addIfMissing(scope, control.setting, *control.name)
		}
	}
}

// newKeyCanonicalizer returns a function that maps a key of setting to its spelling in known. An unknown key is a
// problem only if the dimension has a source, since one without need not list its table's columns.
func (d *Dimension) newKeyCanonicalizer(scope errorScope, setting string, known columnSet) func(string) string {
	if !d.Source.IsSet() {
		known = slices.Clone(known)
		return func(name string) string { return known.addIfMissing(scope, setting, name) }
	}
	return func(name string) string {
		return known.resolveReference(scope, setting, name, "a column of this dimension")
	}
}

// resolveLayout returns the housekeeping columns, and checks that no two columns share a name.
func (d *Dimension) resolveLayout(scope errorScope, stored columnSet) (housekeeping columnSet) {
	d.Layout.resolveValues(scope)
	for _, c := range d.listHousekeepingColumns() {
		housekeeping.addUnique(scope, c.setting, c.name)
		// A table that is only read may use its business key as its surrogate, as date dimensions do.
		if other, conflicts := stored.findColumn(c.name); conflicts && d.Source.IsSet() {
			scope.addProblem(c.setting,
				"the housekeeping column %q is also listed in %s; remove it there, or set layout.%s to another name",
				c.name, other.setting, c.setting)
		}
	}
	return housekeeping
}

// listHousekeepingColumns returns the surrogate key and the housekeeping columns that have a name.
func (d *Dimension) listHousekeepingColumns() columnSet {
	used := columnSet{{d.SurrogateName(), "surrogate"}}
	for _, c := range d.Layout.HousekeepingColumns() {
		if c.Name() != "" {
			used = append(used, listedColumn{c.Name(), c.Setting})
		}
	}
	return used
}

func (l *Layout) resolveValues(scope errorScope) {
	l.Unknown = cmp.Or(l.Unknown, "-1")
	l.OpenEnd = cmp.Or(l.OpenEnd, "9999-12-31")
	if word := strings.ToLower(l.OpenEnd); word == "null" || word == "infinity" {
		l.OpenEnd = word
	}
	resolveChoice(scope, "end", &l.End, Exclusive, Inclusive)
	if l.Sequence != "" {
		expandTableName(scope, "sequence", &l.Sequence)
		_, _, err := identifier.SplitTable(l.Sequence)
		scope.addIfError("sequence", err)
	}
}
