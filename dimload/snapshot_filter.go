package dimload

import (
	"context"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// snapshotFilter is the [history.Prefilter] of one snapshot, with the load state that completes a member's summary.
type snapshotFilter struct {
	prefilter   history.Prefilter
	asOf        int64
	snapshotLog *metadata.SnapshotLog
	// removedKeys are the members of a table without ranges that an earlier snapshot lacked.
	removedKeys map[string]bool
	// keysObservedLater are the members with observation records after a late snapshot. It is nil if they are unknown.
	keysObservedLater map[string]bool
}

// storedMember is what a differ knows of a member without fetching it.
type storedMember struct {
	state      dimension.State
	lastChange int64
	// surrogate is the key of the open version. Only a late snapshot needs it.
	surrogate int64
}

// registerSnapshot adds the snapshot of runNumber to log, in place of any with the same as-of time, and returns its filter.
func registerSnapshot(log *metadata.SnapshotLog, layout *dimension.Layout, runNumber, asOf int64) snapshotFilter {
	prefilter := history.Prefilter{
		StoredAsOf: layout.Rules.Truncate(asOf), IsLate: asOf < log.Newest,
		HasType0: len(layout.Config.Type0) > 0, DistinguishesDeleteKinds: layout.DistinguishesDeleteKinds(),
	}
	prefilter.IsCorrection = log.RemoveSnapshot(asOf)
	log.AddSnapshot(runNumber, asOf)
	return snapshotFilter{prefilter: prefilter, asOf: asOf, snapshotLog: log}
}

// loadExceptions reads removedKeys or keysObservedLater, where the snapshot needs them. The latter may take up to maxBytes.
func (f *snapshotFilter) loadExceptions(ctx context.Context, tx *pg.Tx, layout *dimension.Layout, maxBytes int64) (err error) {
	switch {
	case layout.HasRanges() && f.prefilter.IsLate:
		const bytesPerKey = 100
		f.keysObservedLater, err = f.snapshotLog.FindObservedAfter(ctx, tx, f.asOf, maxBytes/bytesPerKey)
	case !layout.HasRanges() && f.snapshotLog.HasRecords:
		f.removedKeys = map[string]bool{}
		err = f.snapshotLog.ForEachRemoved(ctx, tx, func(key []byte) { f.removedKeys[string(key)] = true })
	}
	return err
}

// summarizeMember returns the summary of a member, except for HasObservedValues.
func (f *snapshotFilter) summarizeMember(key []byte, stored storedMember) history.MemberSummary {
	summary := history.MemberSummary{Status: stored.state.Status(), LastChange: stored.lastChange}
	if f.removedKeys != nil {
		summary.IsRemoved = f.removedKeys[string(key)]
	}
	if f.keysObservedLater != nil && summary.Status == history.Live && !f.keysObservedLater[string(key)] {
		addedAt, isKnown := f.snapshotLog.AddedAt(stored.surrogate)
		summary.IsSeenEarlier = !isKnown || addedAt <= f.asOf
	}
	return summary
}
