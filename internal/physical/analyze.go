package physical

import (
	"context"
	"strings"

	"github.com/starload/starload/internal/pg"
)

// IsLargeChange reports whether changing changedCount rows of a table that had rowCount outdates its statistics.
// The threshold is autovacuum's default.
func IsLargeChange(rowCount, changedCount int64) bool { return changedCount > 50+rowCount/10 }

// Analyze updates the statistics of tables and of their partitions. The server skips those that are locked, or that this role does not own.
func Analyze(ctx context.Context, tx *pg.Tx, tables ...pg.Name) error {
	quoted := make([]string, len(tables))
	for i, table := range tables {
		quoted[i] = table.SQL()
	}
	return tx.Exec(ctx, "analyze (skip_locked) "+strings.Join(quoted, ", "))
}
