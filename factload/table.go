package factload

import (
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

const runColumnName = "insert_run"

// factTable is a fact's configuration, bound to its table.
type factTable struct {
	Table  *pg.Table
	config *config.Fact
	zone   *value.Zone
	// sourceColumns are read from the source. The first len(storedColumns) of them are written unchanged to storedColumns.
	sourceColumns []source.Column
	storedColumns []*pg.Column
	// timeIndex is the event time's index in sourceColumns.
	timeIndex int

	dateKeys []dateKey
	lookups  []*boundLookup
	// runColumn is nil in a table that does without insert_run.
	runColumn *pg.Column
	// key is nil unless the fact has one.
	key *dimension.Keys
	// keyEncoders encode each part of key. That of a column with a nondeterministic collation ignores case.
	keyEncoders []keyPart
	// missingColumns names the listed columns that the table does not have yet.
	missingColumns []string
}

// dateKey is a column that holds the date of a source column as yyyymmdd.
type dateKey struct {
	column *pg.Column
	// sourceIndex is an index in sourceColumns.
	sourceIndex int
}

// boundLookup is a configured lookup, bound to the fact table and to its dimension.
type boundLookup struct {
	config    *config.Lookup
	dimension *lookup.Dimension
	layout    *dimension.Layout
	policy    lookup.MissPolicy
	// column stores the surrogate key.
	column *pg.Column
	// hasNumericKeys is true if the surrogate keys are numbers.
	hasNumericKeys bool
	// keyIndexes and timeIndex are indexes in sourceColumns.
	keyIndexes []int
	timeIndex  int
	// timeColumn and keyColumns are nil unless the fact table stores them.
	timeColumn *pg.Column
	keyColumns []*pg.Column
}

func (l *boundLookup) newResolver(scope *lookup.Scope) *lookup.Resolver {
	return scope.NewResolver(l.config, l.policy, l.column)
}

func (t *factTable) newResolvers(scope *lookup.Scope) []*lookup.Resolver {
	resolvers := make([]*lookup.Resolver, len(t.lookups))
	for i, l := range t.lookups {
		resolvers[i] = l.newResolver(scope)
	}
	return resolvers
}

// listCellColumns returns the source columns under distinct names, as the cells of a parked row have them.
func (t *factTable) listCellColumns() []source.Column {
	columns := slices.Clone(t.sourceColumns)
	for i, c := range t.sourceColumns {
		if slices.ContainsFunc(t.sourceColumns[:i], func(earlier source.Column) bool { return earlier.Name == c.Name }) {
			columns[i].Name = c.Name + " as " + c.Type.Name
		}
	}
	return columns
}

// listWrittenColumns lists the columns that a load writes, in the order of its rows.
func (t *factTable) listWrittenColumns() []*pg.Column {
	columns := slices.Clone(t.storedColumns)
	for _, d := range t.dateKeys {
		columns = append(columns, d.column)
	}
	for _, l := range t.lookups {
		columns = append(columns, l.column)
	}
	if t.runColumn != nil {
		columns = append(columns, t.runColumn)
	}
	return columns
}

func listNames(columns []*pg.Column) []string {
	all := make([]string, len(columns))
	for i, c := range columns {
		all[i] = c.Name
	}
	return all
}

// requireWritable refuses, before any write, a table that this role or this configuration cannot load.
func (t *factTable) requireWritable() error {
	commands := []string{"INSERT"}
	if t.key != nil {
		commands = append(commands, "UPDATE", "DELETE")
	}
	if err := t.Table.RequirePrivileges(append([]string{"SELECT"}, commands...)...); err != nil {
		return err
	}
	for _, command := range commands {
		if err := t.requireWriteCommand(command); err != nil {
			return err
		}
	}
	return t.Table.RequireWritable(t.listWrittenColumns())
}

// isAppendOnly reports whether deliveries cannot conflict, and so may load concurrently.
func (t *factTable) isAppendOnly() bool {
	return t.key == nil && !t.Table.HasTriggers && !t.hasExclusiveIndex()
}

// hasExclusiveIndex reports whether a unique index or an exclusion constraint can refuse a row because of another.
func (t *factTable) hasExclusiveIndex() bool {
	return slices.ContainsFunc(t.Table.Indexes, func(index pg.Index) bool { return index.Exclusive })
}

// findRefusedColumn returns the index of the source column that refusal is about, or -1.
func (t *factTable) findRefusedColumn(refusal pg.DataError) int {
	name := refusal.Column(t.Table)
	for _, l := range t.lookups {
		if l.column.Name == name {
			return l.keyIndexes[0]
		}
	}
	return slices.IndexFunc(t.storedColumns, func(column *pg.Column) bool { return column.Name == name })
}

// hasFileDate reports whether a file's date is part of its rows.
func hasFileDate(f *config.Fact) bool {
	return slices.ContainsFunc(listSourceColumns(f), func(name string) bool {
		spellings := append([]string{name}, f.Source.Aliases[name]...)
		return slices.ContainsFunc(spellings, func(spelling string) bool { return identifier.NormalizeName(spelling) == config.FileDate })
	})
}

func (t *factTable) newMismatchError(format string, args ...any) error {
	return fault.Usage(fmt.Errorf("table %s does not fit the configuration: %s", t.Table.Name, fmt.Sprintf(format, args...)))
}

// listFilledByLoad names the written columns that only loading a row fills, and not re-keying it.
func (t *factTable) listFilledByLoad() []string {
	return listNames(slices.DeleteFunc(t.listWrittenColumns(), func(c *pg.Column) bool {
		isRekeyed := slices.ContainsFunc(t.lookups, func(l *boundLookup) bool { return l.column == c && l.canRekeyByBusinessKey() })
		return c == t.runColumn || isRekeyed
	}))
}
