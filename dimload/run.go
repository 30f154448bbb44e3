package dimload

import (
	"context"
	"slices"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
)

// deliveryScope is what the runs of one delivery share.
type deliveryScope struct {
	runner      *runner.Runner
	transaction *runner.Transaction
	table       *openTable
	caches      *cacheManager
}

// runInput supplies the rows of one run. [executeRun] calls its methods in this order.
type runInput interface {
	// prefetch starts to read, so that the source is parsed while the server validates the cache.
	prefetch(ctx context.Context, now time.Time) error
	// newDiffer returns the differ for the rows. Bad rows go to r.rejects.
	newDiffer(ctx context.Context, r *dimensionRun, queue *chunkQueue) (differ, error)
	// describeRows sets Read, Ignored and Files of record, after the differ has ended. It may return [runner.ErrSkipped].
	describeRows(ctx context.Context, record *metadata.Run) error
}

// executeRun is the pipeline of one run, whose stated as-of time is asOf or [metadata.NoAsOf]:
//
//	input → differ → chunkQueue → chunkProcessor (memberFetcher → planner → asyncWriter)
//
// It returns the patch for the cache, which is valid once the run's writes commit.
func executeRun(ctx context.Context, scope deliveryScope, asOf int64, input runInput) (*dimcache.Patch, error) {
	r, err := startRun(ctx, scope, asOf)
	if err != nil {
		return nil, err
	}
	if err := r.guards.checkAsOf(r.asOf, r.snapshotLog.Newest); err != nil {
		return nil, err
	}
	if err := input.prefetch(ctx, r.record.Started); err != nil {
		return nil, err
	}
	if err := scope.caches.loadCache(ctx, scope.transaction.Tx, r.layout, scope.transaction.Target); err != nil {
		return nil, err
	}

	r.processor = r.newChunkProcessor()
	// After an error, the write in flight must end before the transaction is rolled back.
	defer r.processor.writer.abandonWrite()
	queue, err := r.newChunkQueue(ctx)
	if err != nil {
		return nil, err
	}
	differ, err := input.newDiffer(ctx, r, queue)
	if err != nil {
		return nil, err
	}
	diffed, err := differ.diff(ctx, queue)
	if err != nil {
		return nil, err
	}
	if err := r.processor.waitForWrite(ctx); err != nil {
		return nil, err
	}
	if err := input.describeRows(ctx, r.record); err != nil {
		return nil, err
	}

	if err := r.writeRemaining(ctx, queue); err != nil {
		return nil, err
	}
	if err := r.checkLimits(ctx, diffed); err != nil {
		return nil, err
	}
	if err := r.fillNewColumns(ctx); err != nil {
		return nil, err
	}
	return r.processor.patch, r.recordResult(ctx, diffed)
}

// dimensionRun is the state of one run, from which [executeRun] builds its stages. No stage refers to it.
type dimensionRun struct {
	scope  deliveryScope
	layout *dimension.Layout
	record *metadata.Run
	// asOf is the stated as-of time, or else the start of the run.
	asOf int64
	// isFirstLoad is true if the table was empty.
	isFirstLoad bool
	snapshotLog *metadata.SnapshotLog
	applier     *history.Applier
	order       changeOrder
	// filter is the zero value for a change feed.
	filter    snapshotFilter
	rejects   *rejectLog
	guards    *guards
	processor *chunkProcessor
}

// startRun allocates a run number, and reads what earlier runs have recorded.
func startRun(ctx context.Context, scope deliveryScope, statedAsOf int64) (_ *dimensionRun, err error) {
	t, layout := scope.transaction, scope.table.layout
	r := &dimensionRun{scope: scope, layout: layout, asOf: statedAsOf, order: newChangeOrder(layout, statedAsOf)}
	if r.record, err = t.StartRun(ctx); err != nil {
		return nil, err
	}
	if statedAsOf == metadata.NoAsOf {
		r.asOf = r.record.Started.UnixMicro()
	}
	r.record.AsOf = layout.Env.Time(r.asOf)
	r.record.ColumnsBefore = t.Target.Columns
	r.rejects = newRejectLog(layout, r.record)
	if r.isFirstLoad, err = t.Tx.IsEmpty(ctx, layout.Table); err != nil {
		return nil, err
	}
	if r.snapshotLog, err = t.Target.ReadSnapshotLog(ctx, t.Tx); err != nil {
		return nil, err
	}
	r.snapshotLog.NeedsOrigins = r.order.mode == orderByDelivery
	r.snapshotLog.IsDryRun = layout.Env.IsDryRun
	r.applier = newApplier(layout, filterUnfilled(t.Target, layout.ObservedColumns()))
	if layout.Config.Feed == config.Snapshot {
		r.filter = registerSnapshot(r.snapshotLog, layout, r.record.Run, r.asOf)
		r.filter.prefilter.Refresh = r.applier.Refresh
		if err := r.filter.loadExceptions(ctx, t.Tx, layout, scope.runner.Memory.ChunkBytes); err != nil {
			return nil, err
		}
	}
	r.applier.Snapshots = r.snapshotLog.Times
	r.guards = &guards{
		layout: layout, delivery: t.Delivery, overrides: scope.runner.Overrides, isLate: r.filter.prefilter.IsLate,
		forceScope: describeForceScope(layout.Config, t.Delivery, &scope.runner.Options),
	}
	return r, nil
}

func (r *dimensionRun) newChunkProcessor() *chunkProcessor {
	t := r.scope.transaction
	tableWriter := r.layout.NewWriter(t.Tx, t.Target, r.record)
	tableWriter.KeepsBeforeImages = true
	patch := r.scope.caches.newPatch(r.layout)
	return &chunkProcessor{
		fetcher: &memberFetcher{
			table: r.scope.table, snapshotLog: r.snapshotLog, cache: r.scope.caches.getMembers(), prefilter: r.filter.prefilter,
			isFirstLoad:    r.isFirstLoad,
			mayHaveWritten: func(key []byte) bool { return tableWriter.HasWritten() && patch.MayContain(key) },
		},
		planner: &planner{
			layout: r.layout, tableWriter: tableWriter, runNumber: r.record.Run, delivery: t.Delivery,
			isFirstLoad: r.isFirstLoad, isLate: r.filter.prefilter.IsLate,
			observer: &observer{
				layout: r.layout, applier: r.applier, snapshotLog: r.snapshotLog, order: r.order,
				asOf: r.asOf, isCorrection: r.filter.prefilter.IsCorrection,
			},
		},
		writer:      newAsyncWriter(t.Tx, tableWriter),
		tableWriter: tableWriter, layout: r.layout, delivery: t.Delivery, rejects: r.rejects, patch: patch,
	}
}

func (r *dimensionRun) newChunkQueue(ctx context.Context) (*chunkQueue, error) {
	t := r.scope.transaction
	historyBytes, err := r.scope.caches.estimateHistoryBytes(ctx, r.layout.NewReader(t.Tx), t.Target)
	queue := &chunkQueue{
		sink: r.processor, asOf: r.asOf, maxRows: runner.ChunkRows,
		maxBytes: r.scope.runner.Memory.ChunkBytes / 2, historyBytes: historyBytes,
	}
	switch {
	case r.layout.Config.Feed == config.Snapshot:
		queue.boundary = betweenKeys
	case r.order.mode == orderByDelivery:
		queue.boundary = betweenTimes
	default:
		queue.boundary = betweenRows
	}
	return queue, err
}

// newSnapshotComparer returns the part that both snapshot differs share.
func (r *dimensionRun) newSnapshotComparer() *snapshotComparer {
	return &snapshotComparer{
		layout: r.layout, delivery: r.scope.transaction.Delivery, filter: r.filter, rejects: r.rejects,
		presence: r.snapshotLog.NewRecordBatch(r.record.Run),
	}
}

// writeRemaining writes what is queued. For a snapshot it then records the members whose
// rows were rejected as unobserved, so that loading an older snapshot does not take them for deleted.
func (r *dimensionRun) writeRemaining(ctx context.Context, queue *chunkQueue) error {
	if err := queue.flush(ctx); err != nil {
		return err
	}
	if err := r.processor.waitForWrite(ctx); err != nil {
		return err
	}
	for _, key := range r.rejects.listUnobservedKeys() {
		if err := queue.addRecord(ctx, newKeyOnlyRecord([]byte(key), r.asOf, history.Unobserved)); err != nil {
			return err
		}
	}
	if err := queue.flush(ctx); err != nil {
		return err
	}
	return r.processor.waitForWrite(ctx)
}

// checkLimits refuses a run that exceeds max_rejects, max_deletes or max_changes.
func (r *dimensionRun) checkLimits(ctx context.Context, diffed diffCounts) error {
	if err := r.rejects.rows.Finish(ctx, r.scope.transaction.Tx); err != nil {
		return err
	}
	return r.guards.checkCounts(r.record.Read, diffed.population, &r.processor.counts.guarded)
}

// fillNewColumns computes the derived columns that were newly listed, and records all columns as filled.
// A late snapshot does not fill the current versions, so it leaves that to the next run.
func (r *dimensionRun) fillNewColumns(ctx context.Context) error {
	t, tracked := r.scope.transaction, listTrackedColumns(r.layout)
	if slices.Equal(t.Target.Columns, tracked) || r.filter.prefilter.IsLate && t.Target.Columns != nil {
		return nil
	}
	if len(filterUnfilled(t.Target, r.layout.DerivedColumns())) > 0 {
		r.applier.Refresh = true
		if err := r.processor.rewriteAllMembers(ctx); err != nil {
			return err
		}
	}
	return t.Target.SetColumns(ctx, t.Tx, tracked)
}

// recordResult finishes the writer and the patch, and writes the stages' counts to the run log.
func (r *dimensionRun) recordResult(ctx context.Context, diffed diffCounts) error {
	t, record, tableWriter, written := r.scope.transaction, r.record, r.processor.tableWriter, &r.processor.counts
	summary, err := tableWriter.Finish(ctx)
	if err != nil {
		return err
	}
	r.processor.patch.Finish(summary)
	written.copyTo(&record.Result)
	record.Filtered = tableWriter.FilteredCount
	record.Keys = tableWriter.AllocatedKeys
	record.DeletesSuspended = diffed.suspendedDeleteCount
	if r.layout.Config.Feed == config.Snapshot {
		record.Strategies = map[string]config.Strategy{record.Name: diffed.strategy}
		record.Coverage = metadata.Complete
		if r.rejects.hasUnreadableKey() {
			record.Coverage = metadata.Partial
		}
	}
	if err := t.RecordRun(ctx, record); err != nil {
		return err
	}
	if err := r.scope.runner.UpdateKeyMap(ctx, t.Tx, r.layout, t.Target.ID); err != nil {
		return err
	}
	r.logWarnings()
	return nil
}

// logWarnings explains suspended deletes, and change rows that were ignored for their sequence.
func (r *dimensionRun) logWarnings() {
	reporter, record := r.scope.runner.Reporter, r.record
	if record.DeletesSuspended > 0 {
		reporter.Logf("%s: deletes are suspended, because %s was rejected and has no readable key; "+
			"%d current member(s) that the snapshot lacks stay current. Correct that row, or set source.footer_rows if it is a trailer; "+
			"the next snapshot without such a row deletes the members that it lacks",
			record.Name, r.rejects.firstUnreadableRow, record.DeletesSuspended)
	}
	if count := r.processor.counts.supersededCount; count > 0 {
		reporter.Logf("%s: %s has %d row(s) with a lower %s than a loaded row of the same member; they count as unchanged. "+
			"If the sequence was reset, load them with the current time as "+
			"--as-of", record.Name, record.Source, count, r.layout.Config.Sequence)
	}
}
