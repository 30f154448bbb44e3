package factload

import (
	"context"

	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/run"
)

// missingDesign is what the settings indexes and foreign_keys ask for, and a table lacks.
type missingDesign struct {
	indexes    [][]string
	references []physical.Reference
}

func (m *missingDesign) isEmpty() bool { return len(m.indexes)+len(m.references) == 0 }

func (t *factTable) findMissingDesign() (missing missingDesign, err error) {
	if t.config.ForeignKeys {
		var references []physical.Reference
		for _, l := range t.lookups {
			reference := physical.Reference{Column: l.column, Referenced: l.layout.Table, ReferencedColumn: l.layout.Surrogate}
			references = append(references, reference)
		}
		missing.references = physical.ListMissingReferences(t.Table, references)
	}
	missing.indexes, err = physical.ListMissingIndexes(t.Table, t.config.Indexes)
	return missing, err
}

// createObjects builds the indexes, and then adds the foreign keys. The caller holds the table's exclusive lock.
func (m *missingDesign) createObjects(ctx context.Context, tx *pg.Tx, table *pg.Table) error {
	if err := physical.CreateIndexes(ctx, tx, table, m.indexes); err != nil || len(m.references) == 0 {
		return err
	}
	// Adding a foreign key locks its dimension, against the other loads' inferred members.
	if err := tx.Lock(ctx, lookup.DimensionWriteLock); err != nil {
		return err
	}
	return physical.AddForeignKeys(ctx, tx, table, m.references)
}

// completeDesign adds the missing indexes and foreign keys to a table that exists, in a transaction of its own.
func (l *tableLoader) completeDesign(ctx context.Context) error {
	if missing, err := l.table.findMissingDesign(); err != nil || missing.isEmpty() {
		return err
	}
	return l.runner.DB.InLockedTx(ctx, l.listExclusiveLocks(), func(tx *pg.Tx) error {
		// Another process may have added them while this one waited for the locks.
		if err := l.reopenTable(ctx, tx); err != nil {
			return err
		}
		missing, err := l.table.findMissingDesign()
		if err != nil {
			return err
		}
		if err := l.useSequentialMode(ctx, tx); err != nil {
			return err
		}
		if err := missing.createObjects(ctx, tx, l.table.Table); err != nil {
			return err
		}
		if !missing.isEmpty() {
			l.runner.Reporter.Logf("%s: added %d indexes and %d foreign keys to %s",
				l.config.Name, len(missing.indexes), len(missing.references), l.tableName)
		}
		return l.reopenTable(ctx, tx)
	})
}

// useSequentialMode lets a transaction on Citus write the table together with the reference tables or partitions that it is tied to.
func (l *tableLoader) useSequentialMode(ctx context.Context, tx *pg.Tx) error {
	isDistributed := l.table == nil && l.config.DistributeBy != "" || l.table != nil && l.table.Table.Distributed
	if isDistributed && (l.config.ForeignKeys || l.config.Partition != "" || l.table != nil && l.table.Table.HasForeignKeys()) {
		return tx.UseSequentialMode(ctx)
	}
	return nil
}

// finishDesign follows the last write of a delivery. It indexes and validates a new table, and reports the new partitions.
func (d *deliveryLoad) finishDesign(ctx context.Context, missing missingDesign) error {
	if d.partitions != nil {
		d.run.Partitions = int64(len(d.partitions.partitioner.ListCreated()))
		if d.partitions.partitioner.UsesDefaultPartition() {
			d.runner.Reporter.Logf("%s: %s has a default partition, so no partition was created, and rows of %s went there",
				d.run.Name, d.table.Table.Name, d.run.Source)
		}
	}
	if missing.isEmpty() {
		return nil
	}
	d.run.WritePaths = append(d.run.WritePaths, run.PathNewTable)
	return missing.createObjects(ctx, d.transaction.Tx, d.table.Table)
}

// indexNewTable builds the indexes of the table that tx has just created, while it is empty.
func (l *tableLoader) indexNewTable(ctx context.Context, tx *pg.Tx) error {
	missing, err := l.table.findMissingDesign()
	if err != nil || len(missing.indexes) == 0 {
		return err
	}
	if err := physical.CreateIndexes(ctx, tx, l.table.Table, missing.indexes); err != nil {
		return err
	}
	return l.reopenTable(ctx, tx)
}

// analyzeTable updates the statistics of the table if this call has changed much of it, and otherwise those of its new partitions.
func (l *tableLoader) analyzeTable(ctx context.Context) {
	l.runner.AnalyzeChanged(ctx, l.entry, l.tableName, l.initialRowCount, l.createdPartitions...)
}
