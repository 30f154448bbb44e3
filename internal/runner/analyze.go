package runner

import (
	"context"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
)

// AnalyzeChanged updates the statistics of table if the reported runs of entry have changed much of its initialRowCount rows, and otherwise
// those of newPartitions. It does nothing in a dry run. A failure is only logged, since the rows are committed.
func (r *Runner) AnalyzeChanged(ctx context.Context, entry Entry, table pg.Name, initialRowCount int64, newPartitions ...pg.Name) {
	tables := newPartitions
	if physical.IsLargeChange(initialRowCount, r.Reporter.countChangedRows(entry.Name)) {
		tables = []pg.Name{table}
	}
	if len(tables) == 0 || r.Env.IsDryRun || ctx.Err() != nil {
		return
	}
	if err := r.DB.InTx(ctx, func(tx *pg.Tx) error { return physical.Analyze(ctx, tx, tables...) }); err != nil {
		r.Reporter.Logf("%s was not analyzed (%v); autovacuum does that later", tables[0], err)
	}
}
