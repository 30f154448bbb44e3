package factload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// defineColumns returns the columns that a created table has, with the types that the configuration or else d gives.
func (l *tableLoader) defineColumns(ctx context.Context, d *runner.Delivery) ([]pg.ColumnDefinition, error) {
	f := l.config
	sourceType, err := l.runner.Sources.ReadColumnTypes(ctx, d, listSourceColumns(f))
	if err != nil {
		return nil, err
	}
	var columns []pg.ColumnDefinition
	addColumn := func(name, defaultType string) {
		if !slices.ContainsFunc(columns, func(c pg.ColumnDefinition) bool { return c.Name == name }) {
			columns = append(columns, pg.ColumnDefinition{Name: name, Type: cmp.Or(f.Types[name], defaultType)})
		}
	}
	for _, name := range listEventTimes(f) {
		if typed := sourceType(name); typed == "date" || strings.HasPrefix(typed, "timestamp") {
			addColumn(name, typed)
		}
		addColumn(name, "timestamptz")
	}
	for _, name := range f.Columns {
		addColumn(name, sourceType(name))
	}
	for _, name := range slices.Sorted(maps.Keys(f.DateKeys)) {
		addColumn(name, "integer")
	}
	for i, d := range l.dimensions {
		addColumn(f.Lookups[i].Column, d.Layout.Surrogate.Type.Name)
	}
	for i, d := range l.dimensions {
		key := f.Lookups[i].Key
		policy, err := lookup.FindMissPolicy(d.Layout, &f.Lookups[i])
		if err != nil {
			return nil, err
		}
		// With inferred members, every surrogate key identifies its member, so the business key need not be stored.
		if policy == lookup.Infer && !slices.Contains(key, f.DistributeBy) {
			continue
		}
		for part, name := range key {
			addColumn(name, d.Layout.Keys.Column(part).Type.Name)
		}
	}
	addColumn(runColumnName, "bigint")
	return columns, nil
}

// createTable creates and opens the fact table, still without the settings indexes and foreign_keys.
// It archives the record of any earlier table with its name.
func (l *tableLoader) createTable(ctx context.Context, tx *pg.Tx, d *runner.Delivery) error {
	columns, err := l.defineColumns(ctx, d)
	if err != nil {
		return err
	}
	f := l.config
	if f.Partition == "" {
		err = tx.CreateTable(ctx, l.tableName, columns)
	} else {
		err = tx.CreatePartitionedTable(ctx, l.tableName, columns, f.EventTime)
	}
	if err != nil {
		return err
	}
	// Without a primary key, a table in a publication needs this for re-keying and undo.
	if err := tx.Exec(ctx, "alter table "+l.tableName.SQL()+" replica identity full"); err != nil {
		return err
	}
	if f.DistributeBy != "" {
		if err := l.useSequentialMode(ctx, tx); err != nil {
			return err
		}
		if err := tx.CreateDistributedTable(ctx, l.tableName, f.DistributeBy); err != nil {
			return err
		}
	}
	if len(f.Key) > 0 {
		kind := "unique index"
		if f.DistributeBy != "" && !slices.Contains(f.Key, f.DistributeBy) || f.Partition != "" && !slices.Contains(f.Key, f.EventTime) {
			// An index can keep a key unique only within a shard or a partition. The table's lock does so across them.
			kind = "index"
		}
		statement := fmt.Sprintf("create %s on %s (%s)", kind, l.tableName.SQL(), strings.Join(pg.QuoteAll(f.Key), ", "))
		if err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	if err := metadata.ArchiveTarget(ctx, tx, l.tableName); err != nil {
		return err
	}
	return l.reopenTable(ctx, tx)
}

// addColumns adds the missing columns. It has a transaction of its own, since it keeps readers out until the commit.
func (l *tableLoader) addColumns(ctx context.Context, d *runner.Delivery) error {
	// Reading the source first prevents a mistyped name from becoming a column.
	columns, err := l.defineColumns(ctx, d)
	if err != nil {
		return err
	}
	return l.runner.DB.InLockedTx(ctx, []pg.Lock{runner.ExclusiveLock(run.Fact, l.tableName)}, func(tx *pg.Tx) error {
		if err := l.reopenTable(ctx, tx); err != nil || len(l.table.missingColumns) == 0 {
			return err
		}
		columns = slices.DeleteFunc(columns, func(c pg.ColumnDefinition) bool { return !slices.Contains(l.table.missingColumns, c.Name) })
		target, err := metadata.FindTarget(ctx, tx, l.table.Table)
		if err == nil && target != nil {
			err = target.SetFilledColumns(ctx, tx, listNames(l.table.Table.Columns))
		}
		if err != nil {
			return err
		}
		if err := tx.AddColumns(ctx, l.table.Table, columns); err != nil {
			return fmt.Errorf("add the column %s to %s: %w", l.table.missingColumns[0], l.tableName, err)
		}
		return l.reopenTable(ctx, tx)
	})
}
