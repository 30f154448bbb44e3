package dimension

import (
	"cmp"
	"context"
	"slices"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// Edit is a member and the versions that it is to have.
type Edit struct {
	Member *Member
	// After holds the stored versions at their indexes in Member, then the new ones, to which Write assigns surrogate keys.
	After []history.Version
	// restoredRows replace the stored rows as the base of the update, by surrogate key. Only undo sets them.
	restoredRows map[int64]Row
}

// Writer writes one run's edits to a dimension, and records the range changes and the new fingerprint.
// The caller holds the lock that allows it to write.
type Writer struct {
	layout *Layout
	tx     *pg.Tx
	target *metadata.Target
	run    *metadata.Run
	// KeepsBeforeImages saves overwritten values for undo.
	KeepsBeforeImages bool
	// FillsNulls also fills housekeeping columns that are NULL in the edited members.
	FillsNulls bool
	// AllocatedKeys are the surrogate keys assigned so far.
	AllocatedKeys metadata.KeyRange
	// FilteredCount is the number of calls to [Writer.CountFiltered].
	FilteredCount int64

	// droppedVersions are the new rows that caused the last [pg.ErrFiltered].
	droppedVersions []*history.Version
	// allocator is nil until the first new row.
	allocator *KeyAllocator
	// delta is the change of the fingerprint so far, without the rows in AllocatedKeys.
	delta      metadata.Fingerprint
	hasWritten bool
}

// NewWriter returns a writer for one run in tx.
func (l *Layout) NewWriter(tx *pg.Tx, target *metadata.Target, run *metadata.Run) *Writer {
	return &Writer{layout: l, tx: tx, target: target, run: run}
}

func (w *Writer) newReader() Reader { return w.layout.NewReader(w.tx) }

// HasWritten reports whether the writer has changed any row.
func (w *Writer) HasWritten() bool { return w.hasWritten }

// WriteSummary is how a [Writer] changed the table's generation and fingerprint. The generations are equal if it wrote nothing.
type WriteSummary struct {
	GenerationBefore, GenerationAfter int64
	FingerprintDelta                  metadata.Fingerprint
}

// PreparedWrite is the result of [Writer.Prepare].
type PreparedWrite struct {
	edits []Edit
	// added are the new rows, in source order.
	added []*history.Version
	// updates is nil while it depends on the keys of the new rows.
	updates *updatePlan
}

// Prepare does the part of a write that needs no transaction, so it may run concurrently with another write.
func (w *Writer) Prepare(ctx context.Context, edits []Edit) (prepared PreparedWrite, err error) {
	prepared = PreparedWrite{edits: edits, added: listNewVersions(edits)}
	if !w.layout.HasLinks() {
		prepared.updates, err = w.planUpdates(ctx, edits)
	}
	return prepared, err
}

// Write applies edits. If it fails, the writer's state is unchanged, so the caller may roll back to a savepoint and write others.
func (w *Writer) Write(ctx context.Context, edits []Edit) error {
	return w.WritePrepared(ctx, PreparedWrite{edits: edits, added: listNewVersions(edits)})
}

// WritePrepared is [Writer.Write] for the result of [Writer.Prepare].
func (w *Writer) WritePrepared(ctx context.Context, prepared PreparedWrite) error {
	added := prepared.added
	plan := prepared.updates
	err := w.assignKeys(ctx, prepared)
	if err == nil && plan == nil {
		plan, err = w.planUpdates(ctx, prepared.edits)
	}
	if err != nil {
		return err
	}
	delta, err := w.writeRows(ctx, prepared, plan)
	if err != nil {
		return w.layout.explainEmptyRange(err, prepared, plan)
	}
	if err := w.target.AddRangeChanges(ctx, w.tx, plan.rangeChanges); err != nil {
		return err
	}
	if len(added) > 0 {
		w.allocator.consumeKeys(len(added))
		w.AllocatedKeys = metadata.KeyRange{First: cmp.Or(w.AllocatedKeys.First, added[0].Surrogate), Last: added[len(added)-1].Surrogate}
	}
	w.delta = w.delta.Plus(delta)
	w.hasWritten = w.hasWritten || len(added) > 0 || len(plan.final) > 0
	return nil
}

// writeRows runs the updates and inserts of prepared, and returns how the updates changed the fingerprint.
func (w *Writer) writeRows(ctx context.Context, prepared PreparedWrite, plan *updatePlan) (delta metadata.Fingerprint, err error) {
	if slices.ContainsFunc(w.layout.Table.Referencing, func(key pg.ForeignKey) bool { return key.Period }) {
		// Between the updates and the insert, no version covers the referencing rows' period.
		if err := w.tx.Exec(ctx, "set constraints all deferred"); err != nil {
			return delta, err
		}
	}
	if err := plan.executeSteps(ctx, plan.steps, &delta); err != nil {
		return delta, err
	}
	insertedCount, err := w.insertVersions(ctx, prepared.added)
	if err != nil {
		return delta, err
	}
	if err := plan.executeSteps(ctx, plan.linkSteps, &delta); err != nil {
		return delta, err
	}
	if w.layout.Table.HasTriggers && len(prepared.added)+len(plan.final) > 0 {
		if err := w.checkWritten(ctx, prepared, plan, insertedCount); err != nil {
			return delta, err
		}
	}
	if err := w.tx.CheckDeferred(ctx, w.layout.Table); err != nil {
		return delta, err
	}
	err = plan.finishUpdates(ctx, &delta)
	return delta, err
}

// listNewVersions returns the rows that edits add, in source order.
func listNewVersions(edits []Edit) []*history.Version {
	added := make([]*history.Version, 0, len(edits))
	for _, e := range edits {
		for i := len(e.Member.Versions); i < len(e.After); i++ {
			added = append(added, &e.After[i])
		}
	}
	byOrder := func(a, b *history.Version) int { return cmp.Compare(a.Order, b.Order) }
	if !slices.IsSortedFunc(added, byOrder) {
		slices.SortStableFunc(added, byOrder)
	}
	return added
}

// assignKeys gives the new versions their surrogate keys, and all versions their links.
func (w *Writer) assignKeys(ctx context.Context, prepared PreparedWrite) (err error) {
	if len(prepared.added) > 0 {
		if w.allocator == nil {
			// Inside a savepoint that is rolled back the sequence's lock is lost, but syncSequence takes it again.
			if w.allocator, err = w.layout.newKeyAllocator(ctx, w.tx, w.target); err != nil {
				return err
			}
		}
		keys, err := w.allocator.peekKeys(ctx, w.tx, len(prepared.added))
		if err != nil {
			return err
		}
		for i, v := range prepared.added {
			v.Surrogate = keys[i]
		}
	}
	for i := 0; i < len(prepared.edits) && w.layout.HasLinks(); i++ {
		if prepared.edits[i].restoredRows == nil {
			history.SetLinks(prepared.edits[i].After)
		}
	}
	return nil
}

// UsedNextval reports whether a rollback would leave a gap in the surrogate keys.
func (w *Writer) UsedNextval() bool { return w.allocator != nil && w.allocator.mode == sequenceNextval }

func (w *Writer) newRowEncoder() *rowEncoder {
	return &rowEncoder{layout: w.layout, runNumber: w.run.Run, writtenAt: w.run.Started.UnixMicro()}
}

// Finish advances the sequence and records the writes in the schema starload. It must be the last call.
func (w *Writer) Finish(ctx context.Context) (WriteSummary, error) {
	summary := WriteSummary{GenerationBefore: w.target.Generation, GenerationAfter: w.target.Generation}
	if w.allocator != nil {
		if err := w.allocator.syncSequence(ctx, w.tx); err != nil {
			return summary, err
		}
	}
	if !w.hasWritten {
		return summary, nil
	}
	summary.FingerprintDelta = w.delta
	if w.AllocatedKeys.First > 0 {
		// COPY returns no rows, so the new ones are fingerprinted here, in their final state.
		inserted, err := w.newReader().readFingerprintOfKeys(ctx, w.AllocatedKeys)
		if err != nil {
			return summary, err
		}
		summary.FingerprintDelta = w.delta.Plus(inserted)
	}
	err := w.target.RecordWrite(ctx, w.tx, summary.FingerprintDelta)
	summary.GenerationAfter = w.target.Generation
	return summary, err
}
