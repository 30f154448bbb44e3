package factload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// openFactTable describes the table name and binds f to it, as bindFactTable does.
func openFactTable(
	ctx context.Context, tx *pg.Tx, f *config.Fact, name pg.Name, dimensions []*lookup.Dimension, zone *value.Zone,
) (*factTable, error) {
	described, err := tx.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	return bindFactTable(ctx, tx, f, described, dimensions, zone)
}

// bindFactTable matches f with the columns of described and with dimensions, which are open and in the order of its lookups.
// It returns nil if described is nil.
func bindFactTable(
	ctx context.Context, tx *pg.Tx, f *config.Fact, described *pg.Table, dimensions []*lookup.Dimension, zone *value.Zone,
) (*factTable, error) {
	if described == nil {
		return nil, nil
	}
	t := &factTable{Table: described, config: f, zone: zone, runColumn: described.Column(runColumnName)}
	if err := t.Table.RequireAllRowsVisible(); err != nil {
		return nil, err
	}
	if t.runColumn != nil && (t.runColumn.Generated || !canHoldNumber(t.runColumn.Type)) {
		return nil, t.newMismatchError("its column %s is %s, which cannot hold a run's number; rename it",
			t.runColumn.Name, t.runColumn.Type.Name)
	}
	if err := t.bindStoredColumns(); err != nil {
		return nil, err
	}
	for i := range f.Lookups {
		if err := t.bindLookup(&f.Lookups[i], dimensions[i]); err != nil {
			return nil, err
		}
	}
	if err := t.bindDateKeys(); err != nil {
		return nil, err
	}
	t.timeIndex = t.bindSourceColumn(f.EventTime, t.getTimeType(f.EventTime))
	for i := range t.sourceColumns {
		c := &t.sourceColumns[i]
		// A trigger may fill a NOT NULL column.
		isNotNull := i < len(t.storedColumns) && t.storedColumns[i].NotNull && !t.Table.HasTriggers
		c.Required = c.Name == f.EventTime || slices.Contains(f.Key, c.Name) || isNotNull
	}
	return t, t.bindKey(ctx, tx)
}

func canHoldNumber(t value.Type) bool {
	return t.IsInteger() || t.Kind == value.Numeric || t.Kind == value.Text
}

// listEventTimes names the fact's event time and those of its lookups.
func listEventTimes(f *config.Fact) []string {
	names := []string{f.EventTime}
	for _, l := range f.Lookups {
		if !slices.Contains(names, l.EventTime) {
			names = append(names, l.EventTime)
		}
	}
	return names
}

// listSourceColumns names what a fact reads from its source.
func listSourceColumns(f *config.Fact) []string {
	names := slices.Concat(listEventTimes(f), f.Columns, slices.Sorted(maps.Values(f.DateKeys)))
	for _, l := range f.Lookups {
		names = append(names, l.Key...)
	}
	var distinct []string
	for _, name := range names {
		if !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}

// bindStoredColumns stores the listed columns, and the event times and business keys that the table has a column for.
func (t *factTable) bindStoredColumns() error {
	for _, name := range listSourceColumns(t.config) {
		c, listed := t.Table.Column(name), slices.Contains(t.config.Columns, name)
		switch {
		case c == nil && listed:
			t.missingColumns = append(t.missingColumns, name)
		case c == nil, c.Generated && !listed:
		case slices.Contains(listEventTimes(t.config), name) && !pg.HoldsTime(c.Type):
			return t.newMismatchError("its column %s is %s, which cannot hold an event time; use a timestamp, "+
				"a date or a yyyymmdd integer", c.Name, c.Type.Name)
		default:
			t.sourceColumns = append(t.sourceColumns, source.Column{Name: name, Type: c.Type})
			t.storedColumns = append(t.storedColumns, c)
		}
	}
	return nil
}

// bindSourceColumn returns the index of the source column name read as columnType, which it adds if necessary.
func (t *factTable) bindSourceColumn(name string, columnType value.Type) int {
	index := slices.IndexFunc(t.sourceColumns, func(c source.Column) bool {
		return c.Name == name && c.Type.OID == columnType.OID && c.Type.Mod == columnType.Mod
	})
	if index >= 0 {
		return index
	}
	t.sourceColumns = append(t.sourceColumns, source.Column{Name: name, Type: columnType})
	return len(t.sourceColumns) - 1
}

// findStoredColumn returns the table's column that stores the source column name, or nil.
func (t *factTable) findStoredColumn(name string) *pg.Column {
	index := slices.IndexFunc(t.sourceColumns[:len(t.storedColumns)], func(c source.Column) bool { return c.Name == name })
	if index < 0 {
		return nil
	}
	return t.storedColumns[index]
}

// getTimeType reads a time as it is stored, so that re-keying sees the same time as loading did.
func (t *factTable) getTimeType(name string) value.Type {
	if c := t.findStoredColumn(name); c != nil && pg.HoldsTime(c.Type) {
		return c.Type
	}
	return value.TimestamptzType
}

// bindLookup adds configured to lookups, or its column to missingColumns.
func (t *factTable) bindLookup(configured *config.Lookup, d *lookup.Dimension) (err error) {
	l := &boundLookup{
		config: configured, dimension: d, layout: d.Layout,
		column: t.Table.Column(configured.Column), timeColumn: t.findStoredColumn(configured.EventTime),
	}
	if l.policy, err = lookup.FindMissPolicy(d.Layout, configured); err != nil {
		return err
	}
	surrogate := d.Layout.Surrogate
	l.hasNumericKeys = d.Layout.HasNumericKeys()
	switch {
	case l.timeColumn == nil && *l.config.Rekey && !slices.Contains(t.missingColumns, l.config.EventTime):
		return t.newMismatchError("it does not store the event time %s, so its facts could not be re-keyed after a late change to %s. "+
			"List %[1]s in columns to add it, or set rekey = false on the lookup", l.config.EventTime, l.config.Dimension)
	case l.column == nil:
		t.missingColumns = append(t.missingColumns, configured.Column)
		return nil
	case l.hasNumericKeys && !canHoldNumber(l.column.Type), !l.hasNumericKeys && l.column.Type.Kind != surrogate.Type.Kind:
		return t.newMismatchError("its column %s is %s, but the surrogate key %s of %s is %s",
			l.column.Name, l.column.Type.Name, surrogate.Name, d.Layout.Table.Name, surrogate.Type.Name)
	}
	l.timeIndex = t.bindSourceColumn(l.config.EventTime, t.getTimeType(l.config.EventTime))
	for part, name := range l.config.Key {
		l.keyIndexes = append(l.keyIndexes, t.bindSourceColumn(name, d.Layout.Keys.Column(part).Type))
		l.keyColumns = append(l.keyColumns, t.findStoredColumn(name))
	}
	if slices.Contains(l.keyColumns, nil) {
		l.keyColumns = nil
	}
	t.lookups = append(t.lookups, l)
	return nil
}

func (t *factTable) bindDateKeys() error {
	for _, name := range slices.Sorted(maps.Keys(t.config.DateKeys)) {
		c, from := t.Table.Column(name), t.config.DateKeys[name]
		switch {
		case c == nil:
			t.missingColumns = append(t.missingColumns, name)
		case !canHoldNumber(c.Type) || c.Type.Kind == value.Int2:
			return t.newMismatchError("its column %s is %s, which cannot hold a yyyymmdd date key", c.Name, c.Type.Name)
		default:
			t.dateKeys = append(t.dateKeys, dateKey{c, t.bindSourceColumn(from, t.getTimeType(from))})
		}
	}
	return nil
}

func (t *factTable) bindKey(ctx context.Context, tx *pg.Tx) (err error) {
	if len(t.config.Key) == 0 || len(t.missingColumns) > 0 {
		return nil
	}
	columns := make([]*pg.Column, len(t.config.Key))
	for i, name := range t.config.Key {
		columns[i] = t.Table.Column(name)
		if !slices.Contains(t.listWrittenColumns(), columns[i]) {
			return t.Table.MissingColumnError("key", name)
		}
	}
	if err := t.requireComputedKey(columns); err != nil {
		return err
	}
	if t.key, err = dimension.NewKeys(ctx, tx, columns, false); err != nil {
		return err
	}
	for part, c := range columns {
		encoder := keyPart{t.key, part}
		if c.LooseCollation != "" {
			encoder.index = 0
			if encoder.keys, err = dimension.NewKeys(ctx, tx, columns[part:part+1], true); err != nil {
				return err
			}
		}
		t.keyEncoders = append(t.keyEncoders, encoder)
	}
	return nil
}

// requireComputedKey makes sure that the date keys and surrogate keys among the key's columns tell facts apart as the source does.
func (t *factTable) requireComputedKey(columns []*pg.Column) error {
	for _, d := range t.dateKeys {
		if slices.Contains(columns, d.column) {
			t.sourceColumns[d.sourceIndex].Required = true
		}
	}
	for _, l := range t.lookups {
		if !slices.Contains(columns, l.column) {
			continue
		}
		if l.policy == lookup.AssignUnknown || l.policy == lookup.AssignNull || !*l.config.Rekey {
			return fault.Usage(fmt.Errorf(`key has the lookup column %s, which cannot identify a fact under on_miss = "unknown" or `+
				`"null", or rekey = false; `+
				"list its business key (%s) in key instead", l.column.Name, strings.Join(l.config.Key, ", ")))
		}
		// Such a dimension may lack the unknown member, and a NULL in the key would match no stored row.
		for _, i := range append(slices.Clone(l.keyIndexes), l.timeIndex) {
			t.sourceColumns[i].Required = t.sourceColumns[i].Required || !l.dimension.Config.Source.IsSet()
		}
	}
	return nil
}
