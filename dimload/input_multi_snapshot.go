package dimload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/rowlimit"
	"github.com/starload/starload/internal/runner"
)

// loadMultiSnapshot loads a delivery that holds many snapshots, told apart by the column source.as_of. It reads the source
// once, and loads each new or changed snapshot as a run of its own. If one is refused, those before it are committed.
func loadMultiSnapshot(ctx context.Context, scope deliveryScope) error {
	t := scope.transaction
	if err := scope.table.ensureKeyIndex(ctx, t.Tx); err != nil {
		return err
	}
	staged, err := stageSnapshots(ctx, scope)
	if err != nil {
		return err
	}
	times := slices.Sorted(maps.Keys(staged.snapshots))
	if len(times) == 0 {
		return staged.refuseEmptySource(ctx, scope)
	}
	// Each snapshot needs the cache as the one before left it, so patches cannot wait for the commit.
	t.OnRollback(scope.caches.dropCache)
	for i, asOf := range times {
		err := t.Tx.Savepoint(ctx, func() error { return staged.loadSnapshot(ctx, scope, asOf, i == len(times)-1) })
		if err == nil {
			continue
		}
		err = fmt.Errorf("the snapshot of %s: %w", scope.runner.Env.FormatTime(asOf), err)
		if i == 0 || !errors.Is(err, fault.ErrRefused) {
			return err
		}
		t.FailAfterCommit(err)
		scope.caches.dropCache()
		return nil
	}
	files := t.Delivery.DescribeFiles()
	for i := range files {
		files[i].Run = t.FindLastRun()
	}
	return metadata.RecordFiles(ctx, t.Tx, t.Target.ID, files)
}

// stagedSnapshots is a source with many snapshots, copied to temporary tables.
type stagedSnapshots struct {
	rows            *stagingTable
	badRows         badRowTable
	unlistedColumns []string
	// snapshots is indexed by as-of time.
	snapshots map[int64]*snapshotSummary
	// undatedCount counts the rows whose as-of time is unreadable. They are in badRows under [history.MinTime].
	undatedCount int64
}

// snapshotSummary describes the valid and the bad rows of one as-of time.
type snapshotSummary struct {
	checksum    contentChecksum
	badRowCount int64
}

// stageSnapshots reads the whole delivery.
func stageSnapshots(ctx context.Context, scope deliveryScope) (_ *stagedSnapshots, err error) {
	txs := idleTx{scope.transaction.Tx}
	s := &stagedSnapshots{badRows: badRowTable{txs: txs}, snapshots: map[int64]*snapshotSummary{}}
	if s.rows, err = createStagingTable(ctx, txs); err != nil {
		return nil, err
	}
	const unlimitedRowCount = history.MaxTime >> 8
	maxRejects := rowlimit.MaxRowsExactly(scope.table.layout.Config.MaxRejects, unlimitedRowCount)
	reader := newDeliveryReader(scope)
	for b, err := range reader.readBatches(ctx, time.Now()) {
		if err != nil {
			return nil, err
		}
		if err := s.addBatch(ctx, b, maxRejects); err != nil {
			return nil, err
		}
	}
	s.unlistedColumns = reader.unlistedColumns
	s.undatedCount = s.findOrAddSummary(history.MinTime).badRowCount
	delete(s.snapshots, history.MinTime)
	if err := s.rows.createIndex(ctx); err != nil {
		return nil, err
	}
	return s, s.badRows.createIndex(ctx)
}

func (s *stagedSnapshots) findOrAddSummary(asOf int64) *snapshotSummary {
	if s.snapshots[asOf] == nil {
		s.snapshots[asOf] = &snapshotSummary{}
	}
	return s.snapshots[asOf]
}

// addBatch stages b. maxRejects is the most bad rows that any snapshot may have.
func (s *stagedSnapshots) addBatch(ctx context.Context, b *batch, maxRejects int64) error {
	for i := range b.parsed.rows {
		if b.isValid(i) {
			s.findOrAddSummary(b.readAsOf(i)).checksum.addRow(b.parsed.rows[i].hash)
		}
	}
	for _, row := range b.listBadRows() {
		summary := s.findOrAddSummary(row.asOf)
		summary.checksum.addRow(xxhash.Sum64(row.Raw))
		summary.badRowCount++
		if summary.badRowCount > max(maxRejects+1, fault.MaxListedRows) {
			// The snapshot will be refused, and enough rows are staged to say why.
			continue
		}
		if err := s.badRows.addRow(ctx, row); err != nil {
			return err
		}
	}
	b.keepsRawRows = maxRejects > 0
	return s.rows.addBatch(ctx, b)
}

// refuseEmptySource returns the error for a source in which no row has a readable as-of time.
func (s *stagedSnapshots) refuseEmptySource(ctx context.Context, scope deliveryScope) error {
	configured, delivery := scope.table.layout.Config, scope.transaction.Delivery
	switch {
	case s.undatedCount > 0:
		return s.badRows.forEachRow(ctx, history.MinTime, func(row badRow) error {
			return fault.Refused(fmt.Errorf("none of the %d row(s) has a readable time in %s, so the source holds no snapshot; "+
				"nothing was written. The first is\n  %s\nCorrect them, or check "+
				"source.as_of", s.undatedCount, configured.Source.AsOf, row.BadRow))
		})
	case scope.runner.Overrides.PassesGuard():
		scope.runner.Reporter.Logf("%s: %s is empty, so it holds no snapshot; nothing was loaded or deleted",
			configured.Name, delivery.Name)
		return runner.ErrSkipped
	default:
		return fault.Refused(fmt.Errorf("%s is empty, so it holds no snapshot; nothing was written. Check the extract, or pass --force "+
			"to ignore it, which deletes no member; %s", delivery.Name, describeForceScope(configured, delivery, &scope.runner.Options)))
	}
}

// loadSnapshot loads the snapshot of asOf, unless its last load had the same rows.
func (s *stagedSnapshots) loadSnapshot(ctx context.Context, scope deliveryScope, asOf int64, isNewest bool) error {
	t, layout := scope.transaction, scope.table.layout
	file := metadata.File{Path: "snapshots by " + layout.Config.Source.AsOf, AsOf: asOf, Digest: s.snapshots[asOf].checksum.encodeDigest()}
	earlier, err := t.Target.FindSameAsLast(ctx, t.Tx, file)
	if err != nil {
		return err
	}
	if scope.runner.Overrides.ShouldSkip(earlier) && (!isNewest || earlier.Undone || !hasUnfilledColumns(layout, t.Target)) {
		t.AddSkipped(asOf, earlier)
		return nil
	}
	patch, err := executeRun(ctx, scope, asOf, &stagedInput{staged: s, summary: s.snapshots[asOf], file: file})
	if err == nil {
		scope.caches.applyPatch(patch)
	}
	return err
}

// stagedInput is the [runInput] for one of [stagedSnapshots].
type stagedInput struct {
	staged  *stagedSnapshots
	summary *snapshotSummary
	file    metadata.File
}

func (*stagedInput) prefetch(context.Context, time.Time) error { return nil }

// newDiffer first rejects the snapshot's bad rows. A row without a readable time could belong to any snapshot, so each rejects it.
func (in *stagedInput) newDiffer(ctx context.Context, r *dimensionRun, _ *chunkQueue) (differ, error) {
	r.record.Read = int64(in.summary.checksum.rowCount) + in.staged.undatedCount
	if in.summary.badRowCount > 0 {
		if err := in.rejectBadRows(ctx, r, in.file.AsOf); err != nil {
			return nil, err
		}
	}
	if in.staged.undatedCount > 0 {
		if err := in.rejectBadRows(ctx, r, history.MinTime); err != nil {
			return nil, err
		}
	}
	return &mergeDiffer{incoming: in.staged.rows, stagedAsOf: in.file.AsOf, comparer: r.newSnapshotComparer()}, nil
}

// rejectBadRows rejects the bad rows that are staged under asOf.
func (in *stagedInput) rejectBadRows(ctx context.Context, r *dimensionRun, asOf int64) error {
	maxRejects := rowlimit.MaxRowsExactly(r.layout.Config.MaxRejects, r.record.Read)
	return in.staged.badRows.forEachRow(ctx, asOf, func(row badRow) error {
		if err := r.rejects.addBadRow(row); err != nil {
			return err
		}
		// The snapshot's row count is known, so a percentage limit applies at once.
		if r.record.Rejected >= fault.MaxListedRows && r.record.Rejected > maxRejects {
			r.record.Rejected = in.summary.badRowCount + in.staged.undatedCount
			return r.rejects.rows.Finish(ctx, r.scope.transaction.Tx)
		}
		return r.rejects.flushIfFull(ctx, r.processor)
	})
}

func (in *stagedInput) describeRows(_ context.Context, record *metadata.Run) error {
	record.Files = []metadata.File{in.file}
	record.Ignored = in.staged.unlistedColumns
	return nil
}
