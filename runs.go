package starload

import (
	"context"
	"fmt"
	"time"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/run"
)

// ListRuns returns the latest runs of dimensions and facts, newest first, without their changes and rejects.
// It returns at most limit runs, and limit must be positive.
func ListRuns(ctx context.Context, db run.DB, limit int) ([]run.Record, error) {
	if limit < 1 {
		return nil, fault.Usage(fmt.Errorf("limit is %d; it must be at least 1", limit))
	}
	return metadata.ListRuns(ctx, db, limit)
}

// GetRun returns the run with the number id, with its first changes and rejects.
// If there is no such run, the error matches [fault.ErrUsage].
func GetRun(ctx context.Context, db run.DB, id int64) (run.Record, error) {
	return metadata.FindRun(ctx, db, id)
}

// Prune deletes the change log, rejects and undo data of the runs that started before cutoff.
// Those runs can no longer be undone, but they stay listed and their deliveries stay skipped.
// It waits for the deliveries in progress.
func Prune(ctx context.Context, db run.DB, cutoff time.Time) (run.Pruned, error) {
	return metadata.Prune(ctx, db, cutoff)
}
