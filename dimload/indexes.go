package dimload

import (
	"context"

	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/internal/runner"
)

// ensureIndexes builds those of the setting indexes that the table lacks. It follows the writes of t, which holds the table's lock.
func (l *tableLoader) ensureIndexes(ctx context.Context, t *runner.Transaction) error {
	if l.hasIndexes || len(l.config.Indexes) == 0 {
		return nil
	}
	table, err := t.Tx.Describe(ctx, l.tableName)
	if err != nil {
		return err
	}
	missing, err := physical.ListMissingIndexes(table, l.config.Indexes)
	if err != nil {
		return err
	}
	t.OnCommit(func() { l.hasIndexes = true })
	return physical.CreateIndexes(ctx, t.Tx, table, missing)
}

// completeIndexes calls ensureIndexes in a transaction of its own, if no delivery has done so and an index seems to be missing.
func (l *tableLoader) completeIndexes(ctx context.Context, entry runner.Entry) error {
	if l.hasIndexes || l.layout == nil || len(l.layout.MissingColumns) > 0 {
		return nil
	}
	if missing, err := physical.ListMissingIndexes(l.layout.Table, l.config.Indexes); err != nil || len(missing) == 0 {
		return err
	}
	return l.runner.MaintainTable(ctx, entry, l.layout.Table, l.listTableLocks(), func(t *runner.Transaction) error {
		return l.ensureIndexes(ctx, t)
	})
}
