package runner

import (
	"context"
	"slices"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Plan is what a load has to do. It is computed without a lock, so that loads with nothing to do
// do not wait for each other. Each pending delivery is checked again under its locks.
type Plan struct {
	TableName pg.Name
	// Target is nil if nothing was loaded into the table.
	Target *metadata.Target
	// NextRun is greater than the number of every run that has loaded the table. It is 1 if there is none.
	NextRun int64
	// Deliveries are all those that the source has, in source order. Each is in either Pending or Skipped.
	Deliveries []*Delivery
	// Pending is in loading order.
	Pending []*Delivery
	Skipped []SkippedDelivery
}

// SkippedDelivery is a delivery, and the earlier load that makes it a duplicate.
type SkippedDelivery struct {
	Delivery *Delivery
	Earlier  *metadata.File
}

// Reload moves delivery from Skipped to the end of Pending. Its transaction does not skip it either, and has the earlier load in Reread.
func (p *Plan) Reload(delivery *Delivery) {
	delivery.isForced = true
	p.Skipped = slices.DeleteFunc(p.Skipped, func(s SkippedDelivery) bool { return s.Delivery == delivery })
	p.Pending = append(p.Pending, delivery)
}

func (r *Runner) planLoad(ctx context.Context, tx *pg.Tx, entry Entry, loader TableLoader, deliveries []*Delivery) (*Plan, error) {
	name, table, err := loader.OpenTable(ctx, tx)
	if err != nil {
		return nil, err
	}
	plan := &Plan{TableName: name, NextRun: 1, Deliveries: deliveries}
	if table != nil {
		if plan.Target, err = metadata.FindTarget(ctx, tx, table); err != nil {
			return nil, err
		}
	}
	if plan.Target != nil && len(deliveries) > 0 {
		if plan.Target, err = r.resetIfTruncated(ctx, tx, entry.Kind, table, plan.Target); err != nil {
			return nil, err
		}
	}
	if plan.Target == nil {
		plan.Pending = deliveries
	} else if err := r.findPending(ctx, tx, entry, plan); err != nil {
		return nil, err
	}
	return plan, loader.ReviewPlan(ctx, tx, plan)
}

// findPending divides plan.Deliveries into Pending and Skipped, and sets NextRun.
func (r *Runner) findPending(ctx context.Context, tx *pg.Tx, entry Entry, plan *Plan) error {
	records, err := plan.Target.ListFiles(ctx, tx)
	if err != nil {
		return err
	}
	index := newFileIndex(tx, plan.Target.ID, r.Config.Dir, records)
	plan.NextRun = index.findLastRun() + 1
	var reread, unloaded []*Delivery
	for _, delivery := range plan.Deliveries {
		earlier, err := index.findEarlierLoad(delivery, entry)
		switch {
		case err != nil:
			return err
		case r.Overrides.ShouldSkip(earlier):
			plan.Skipped = append(plan.Skipped, SkippedDelivery{delivery, earlier})
		case earlier != nil && earlier.IsStanding():
			reread = append(reread, delivery)
		default:
			unloaded = append(unloaded, delivery)
		}
	}
	// New deliveries may depend on the columns that reading the others again fills.
	plan.Pending = slices.Concat(reread, unloaded)
	return index.saveRecognized(ctx)
}

// resetIfTruncated handles a table that was loaded and has since been emptied. Its deliveries stay
// skipped, unless --reload is given: then it archives target, and returns nil.
func (r *Runner) resetIfTruncated(
	ctx context.Context, tx *pg.Tx, kind run.Kind, table *pg.Table, target *metadata.Target,
) (*metadata.Target, error) {
	isTruncated, err := target.IsTruncated(ctx, tx, table)
	if err != nil || !isTruncated || r.Overrides.IsRereading() {
		return target, err
	}
	if !r.Overrides.IsReloading() {
		r.Reporter.Logf("%s was emptied outside Starload, and what was loaded into it stays skipped; pass --reload to load all of it again",
			table.Name)
		return target, nil
	}
	if err := tx.Lock(ctx, r.DB.withGlobalLock([]pg.Lock{ExclusiveLock(kind, table.Name)})...); err != nil {
		return nil, err
	}
	// Another process may have loaded the table while this one waited for the lock.
	isTruncated, err = target.IsTruncated(ctx, tx, table)
	if err != nil || !isTruncated {
		return target, err
	}
	r.Reporter.ReportFlagUsed(run.FlagReload)
	return nil, metadata.ArchiveTarget(ctx, tx, table.Name)
}

// pendingResult is a result that waits to be reported.
type pendingResult struct {
	result run.Result
	// isUndone is true for a delivery that is skipped because its run was undone.
	isUndone bool
}

func (r *Runner) newSkippedResult(entry Entry, table pg.Name, skipped SkippedDelivery) pendingResult {
	return pendingResult{
		result: run.Result{
			Run: skipped.Earlier.Run, Kind: entry.Kind, Status: run.Skipped, Name: entry.Name, Table: table.String(),
			Source: skipped.Delivery.Name, AsOf: r.Env.Time(skipped.Delivery.AsOf),
		},
		isUndone: skipped.Earlier.Undone,
	}
}

func (r *Runner) reportResult(pending pendingResult) {
	result := pending.result
	if pending.isUndone {
		r.Reporter.Logf("%s: %s stays skipped, since run %d was undone; correct it, or pass --reload (without --replace) to load it again",
			result.Name, result.Source, result.Run)
	}
	r.Reporter.reportResult(result)
}
