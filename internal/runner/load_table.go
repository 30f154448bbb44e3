package runner

import (
	"context"
	"sync"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Entry describes a configured dimension or fact to the runner.
type Entry struct {
	Kind     run.Kind
	Name     string
	Source   config.Source
	Grouping Grouping
	// SkipsCopies makes a file with the bytes of a loaded one a duplicate under any name. Without it,
	// only the latest load of the file's own identity counts, so that a correction can be reverted.
	SkipsCopies bool
	// HasFileDate is true if a file's date becomes part of its rows, so that a copy under another date is no duplicate.
	HasFileDate bool
}

// TableLoader is what differs between loading a dimension and loading a fact table.
// [Runner.LoadTable] calls its methods in this order, the last three for each pending delivery.
type TableLoader interface {
	// OpenTable returns the table's name, and its description or nil if it does not exist. tx holds no lock.
	OpenTable(ctx context.Context, tx *pg.Tx) (pg.Name, *pg.Table, error)
	// ReviewPlan is called in the same transaction. It may call [Plan.Reload].
	ReviewPlan(ctx context.Context, tx *pg.Tx, plan *Plan) error
	// Prepare is called outside any transaction, even if no delivery is pending or the source could not be listed.
	Prepare(ctx context.Context, plan *Plan) error

	// ListLocks returns the locks of the delivery's transaction, in the order that [DB.InLockedTx] states.
	// If isConcurrent is true, the next delivery starts as soon as this one has started its run.
	ListLocks(delivery *Delivery) (locks []pg.Lock, isConcurrent bool)
	// EnsureTable returns the table, which it creates if necessary. The locks are held; t.Target is not set yet.
	EnsureTable(ctx context.Context, t *Transaction) (*pg.Table, error)
	// LoadDelivery writes t.Delivery as one or more runs.
	LoadDelivery(ctx context.Context, t *Transaction) error
}

// LoadTable loads the pending deliveries of entry, each in a transaction of its own, and reports a result for every delivery.
// They commit in source order, and the first failure stops the later ones.
func (r *Runner) LoadTable(ctx context.Context, entry Entry, loader TableLoader) error {
	// A source that is missing or too old must not prevent Prepare, in which stored facts are re-keyed.
	deliveries, release, listErr := r.Sources.ListDeliveries(entry.Source, entry.Grouping)
	if listErr == nil {
		defer release()
	}
	var plan *Plan
	err := r.DB.InTx(ctx, func(tx *pg.Tx) (err error) {
		plan, err = r.planLoad(ctx, tx, entry, loader, deliveries)
		return err
	})
	if err != nil {
		return err
	}
	if err := loader.Prepare(ctx, plan); err != nil {
		return err
	}
	for _, skipped := range plan.Skipped {
		r.reportResult(r.newSkippedResult(entry, plan.TableName, skipped))
	}
	if listErr != nil {
		return listErr
	}
	return r.loadPending(ctx, entry, loader, plan)
}

// loadPending runs the transactions of plan.Pending, concurrently where the loader allows it.
func (r *Runner) loadPending(ctx context.Context, entry Entry, loader TableLoader, plan *Plan) error {
	var running sync.WaitGroup
	defer running.Wait()
	sequencer := newCommitSequencer()
	for _, delivery := range plan.Pending {
		if err := sequencer.waitUntilStarted(ctx); err != nil {
			return err
		}
		select {
		case r.jobSlots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		ticket := sequencer.issueTicket()
		locks, isConcurrent := loader.ListLocks(delivery)
		blank := Transaction{Delivery: delivery, runner: r, entry: entry, ticket: ticket, firstOwnRun: plan.NextRun}
		running.Go(func() {
			err := r.transact(ctx, blank, locks, func(t *Transaction) error { return t.loadDelivery(ctx, loader) })
			ticket.finish(ctx, err)
			<-r.jobSlots
		})
		if !isConcurrent {
			if err := sequencer.waitUntilFinished(ctx); err != nil {
				return err
			}
		}
	}
	return sequencer.waitUntilFinished(ctx)
}

// MaintainTable runs work in a transaction that has no delivery, such as the one that re-keys stored facts.
func (r *Runner) MaintainTable(ctx context.Context, entry Entry, table *pg.Table, locks []pg.Lock, work func(*Transaction) error) error {
	blank := Transaction{runner: r, entry: entry, ticket: newCommitSequencer().issueTicket()}
	return r.transact(ctx, blank, locks, func(t *Transaction) error {
		if err := t.ensureTarget(ctx, table); err != nil {
			return err
		}
		return work(t)
	})
}
