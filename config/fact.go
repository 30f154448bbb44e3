package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/internal/identifier"
)

// factColumns groups a fact's columns by the origin of their values.
type factColumns struct {
	// read come from the source.
	read columnSet
	// computed are the surrogate keys, the date keys and the run.
	computed columnSet
}

// LooksUp reports whether the fact has a lookup of the named dimension, ignoring case.
func (f Fact) LooksUp(dimension string) bool {
	return slices.ContainsFunc(f.Lookups, func(l Lookup) bool { return strings.EqualFold(l.Dimension, dimension) })
}

func (f *Fact) resolve(scope errorScope, c *Config) {
	f.Columns, f.Key, f.Lookups = slices.Clone(f.Columns), slices.Clone(f.Key), slices.Clone(f.Lookups)
	f.DateKeys = maps.Clone(f.DateKeys)
	f.Table = cmp.Or(f.Table, buildDefaultTableName("fact_", f.Name))
	expandTableName(scope, "table", &f.Table)
	scope.resolveLimit("max_rejects", &f.MaxRejects, "0")
	resolveChoice(scope, "on_repeat", &f.OnRepeat, RepeatFail, RepeatReplace, RepeatAppend)
	if f.OnRepeat == RepeatAppend && len(f.Key) > 0 {
		scope.addProblem("on_repeat",
			`"append" has no effect with key, since a row always replaces the one with its key; remove one of them`)
	}

	cols := factColumns{computed: columnSet{{insertRunColumn, "Starload, for the run that added the row"}}}
	cols.read.addUnique(scope, "columns", f.Columns...)
	if f.EventTime == "" {
		scope.addProblem("event_time", `is missing; name the source column that says when each fact happened, or "file_date"`)
	} else {
		f.EventTime = cols.read.addIfMissing(scope, "event_time", f.EventTime)
	}
	for i := range f.Lookups {
		f.Lookups[i].resolve(scope.enterEntry("lookup", "", i), i, c, f.EventTime, &cols)
	}
	for _, name := range sortedKeys(f.DateKeys) {
		cols.computed.addUnique(scope, "date_keys", name)
		f.DateKeys[name] = cols.read.addIfMissing(scope, "date_keys", f.DateKeys[name])
	}
	f.resolveKey(scope, &cols)
	cols.checkDisjoint(scope)
	f.resolveSource(scope, cols.read)

	all := slices.Concat(cols.read, cols.computed)
	const role = "a column of this fact"
	f.Types = resolveTypes(scope, f.Types, func(name string) string { return all.resolveReference(scope, "types", name, role) })
	if f.DistributeBy != "" {
		f.DistributeBy = all.resolveReference(scope, "distribute_by", f.DistributeBy, role)
	}
	resolveOptionalChoice(scope, "partition", &f.Partition, PartitionDay, PartitionWeek, PartitionMonth, PartitionYear)
	f.Indexes = resolveIndexes(scope, f.Indexes, all)
}

// resolveKey canonicalizes f.Key, and adds to f.Columns each key column that the table would not store otherwise.
func (f *Fact) resolveKey(scope errorScope, cols *factColumns) {
	new(columnSet).addUnique(scope, "key", f.Key...)
	for i, name := range f.Key {
		if computed, ok := cols.computed.findColumn(name); ok {
			f.Key[i] = computed.name
			continue
		}
		if identifier.CheckName(name) == nil {
			f.Key[i] = cols.read.addIfMissing(scope, "key", name)
		}
		if !f.storesColumn(f.Key[i]) {
			f.Columns = append(f.Columns, f.Key[i])
		}
	}
}

func (f *Fact) storesColumn(name string) bool {
	return name == f.EventTime || slices.Contains(f.Columns, name) ||
		slices.ContainsFunc(f.Lookups, func(l Lookup) bool { return l.EventTime == name })
}

// checkDisjoint reports each column that is both read and computed.
func (cols *factColumns) checkDisjoint(scope errorScope) {
	for _, c := range cols.read {
		if computed, conflicts := cols.computed.findColumn(c.name); conflicts {
			scope.addProblem(c.setting,
				"%q is read from the source, but is also written by %s; "+
					"rename one of them (source.aliases renames a source column)",
				c.name, computed.setting)
		}
	}
}

func (f *Fact) resolveSource(scope errorScope, read columnSet) {
	if !f.Source.IsSet() {
		scope.addProblem("source", "is missing; add source.path, source.table or source.query")
		return
	}
	if f.Source.AsOf != "" {
		scope.addProblem("source.as_of", "is only for dimensions; a fact's time is its event_time")
	}
	f.Source.resolve(scope.enterTable("source"), read, append([]string{f.EventTime}, f.Key...))
}

func (l *Lookup) resolve(scope errorScope, index int, c *Config, eventTime string, cols *factColumns) {
	resolveOptionalChoice(scope, "on_miss", &l.OnMiss, Infer, Park, Unknown, Null, Fail)
	resolveChoice(scope, "strategy", &l.Strategy, Auto, Full, Partial, Merge)
	scope.resolveLimit("max_misses", &l.MaxMisses, "20%")
	l.Rekey = copyOrDefaultTrue(l.Rekey)
	l.applyDimensionDefaults(scope, c)

	l.Key = slices.Clone(l.Key)
	for i, name := range l.Key {
		l.Key[i] = cols.read.addIfMissing(scope, "key", name)
	}
	l.EventTime = cmp.Or(l.EventTime, eventTime)
	if l.EventTime != "" {
		l.EventTime = cols.read.addIfMissing(scope, "event_time", l.EventTime)
	}
	if l.Column == "" {
		return
	}
	scope.addIfError("column", identifier.CheckName(l.Column))
	if other, isTaken := cols.computed.findColumn(l.Column); isTaken {
		scope.addProblem("column", `%q is also written by %s; give this lookup its own, with column = "..."`, l.Column, other.setting)
		return
	}
	cols.computed = append(cols.computed, listedColumn{l.Column, fmt.Sprintf("lookup %d", index+1)})
}

// applyDimensionDefaults defaults l.Column and l.Key from the lookup's dimension, and checks the length of l.Key.
func (l *Lookup) applyDimensionDefaults(scope errorScope, c *Config) {
	if l.Dimension == "" {
		scope.addProblem("dimension", "is missing; name the [[dimension]] to look up")
		return
	}
	d, err := c.Dimension(l.Dimension)
	if err != nil {
		scope.addIfError("dimension", err)
		return
	}
	l.Dimension = d.Name
	l.Column = cmp.Or(l.Column, d.SurrogateName())
	if len(l.Key) == 0 {
		l.Key = d.Key
	}
	if len(d.Key) > 0 && len(l.Key) != len(d.Key) {
		scope.addProblem("key", "lists %s, but the key of dimension %q is %s; list one source column for each, in that order",
			quoteAll(l.Key), d.Name, quoteAll(d.Key))
	}
}
