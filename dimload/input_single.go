package dimload

import (
	"context"
	"iter"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
)

// loadSingleRun loads a delivery that is one snapshot or one change file. mustSort selects the strategy merge for a snapshot.
func loadSingleRun(ctx context.Context, scope deliveryScope, mustSort bool) error {
	input := &streamInput{scope: scope, reader: newDeliveryReader(scope), mustSort: mustSort}
	defer input.close()
	patch, err := executeRun(ctx, scope, scope.transaction.Delivery.AsOf, input)
	if err == nil {
		scope.transaction.OnCommit(func() { scope.caches.applyPatch(patch) })
	}
	return err
}

// streamInput is the [runInput] that reads a whole delivery from its source.
type streamInput struct {
	scope    deliveryScope
	reader   *deliveryReader
	mustSort bool

	// firstBatch is nil if the delivery has no rows. pullBatch returns the others.
	firstBatch *batch
	pullBatch  func() (*batch, error, bool)
	stop       func()

	rowCount int64
	checksum contentChecksum
}

func (in *streamInput) prefetch(ctx context.Context, now time.Time) (err error) {
	in.pullBatch, in.stop = iter.Pull2(in.reader.readBatches(ctx, now))
	in.firstBatch, err, _ = in.pullBatch()
	return err
}

func (in *streamInput) close() {
	if in.stop != nil {
		in.stop()
	}
}

func (in *streamInput) newDiffer(ctx context.Context, r *dimensionRun, queue *chunkQueue) (differ, error) {
	batches := in.screenBatches(ctx, r.rejects, r.processor)
	delivery, caches := in.scope.transaction.Delivery, in.scope.caches
	switch {
	case r.layout.Config.Feed == config.Changes:
		return &changeFeedDiffer{batches: batches, valueCount: len(r.layout.Values), refetches: &r.processor.refetches}, nil
	case in.mustSort || caches.cache == nil:
		return &sortingDiffer{batches: batches, comparer: r.newSnapshotComparer()}, nil
	}
	if r.isFirstLoad || r.layout.HasKeyIndex() {
		queue.maxRows = firstChunkRows
	}
	return &hashDiffer{
		batches: batches, comparer: r.newSnapshotComparer(), cache: caches.getMembers(), reservePatch: r.processor.patch.Reserve,
		isFirstLoad: r.isFirstLoad, isSinglePart: delivery.CountParts() == 1, isReplayable: delivery.IsReplayable(),
		budget: caches.budget, maxReservedBytes: in.scope.runner.Memory.CacheBytes,
	}, nil
}

// screenBatches yields the batches after counting their rows and passing the bad ones to rejects.
func (in *streamInput) screenBatches(ctx context.Context, rejects *rejectLog, txs txProvider) iter.Seq2[*batch, error] {
	return func(yield func(*batch, error) bool) {
		var err error
		for b := in.firstBatch; b != nil; b, err, _ = in.pullBatch() {
			if err = in.screenBatch(ctx, b, rejects, txs); err != nil {
				break
			}
			if !yield(b, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func (in *streamInput) screenBatch(ctx context.Context, b *batch, rejects *rejectLog, txs txProvider) error {
	in.rowCount += b.countAllRows()
	if in.scope.transaction.Delivery.CountParts() == 1 {
		rejects.rows.SetEstimatedRowCount(runner.EstimateRowCount(in.rowCount, b.source))
	}
	for i := range b.parsed.rows {
		in.checksum.addRow(b.parsed.rows[i].hash)
	}
	for _, row := range b.listBadRows() {
		if err := rejects.addBadRow(row); err != nil {
			return err
		}
	}
	b.keepsRawRows = rejects.rows.KeepsRawRows()
	return rejects.flushIfFull(ctx, txs)
}

// describeRows identifies a delivery without files by its checksum, and skips it if its last load had the same.
func (in *streamInput) describeRows(ctx context.Context, record *metadata.Run) error {
	t := in.scope.transaction
	record.Read = in.rowCount
	record.Ignored = in.reader.unlistedColumns
	if len(t.Delivery.Files) > 0 {
		record.Files = t.Delivery.DescribeFiles()
		return nil
	}
	file := metadata.File{Path: t.Delivery.Name, AsOf: t.Delivery.AsOf, Digest: in.checksum.encodeDigest()}
	record.Files = []metadata.File{file}
	earlier, err := t.Target.FindSameAsLast(ctx, t.Tx, file)
	if err != nil || !in.scope.runner.Overrides.ShouldSkip(earlier) {
		return err
	}
	// Without a stated as-of time, the same rows are a new observation of their members.
	if earlier.Undone || file.AsOf != metadata.NoAsOf && !hasUnfilledColumns(in.scope.table.layout, t.Target) {
		t.AddSkipped(file.AsOf, earlier)
		return runner.ErrSkipped
	}
	return nil
}
