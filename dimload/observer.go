package dimload

import (
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
)

// observer applies the history rules to one member at a time. It translates between
// their [history.Member] and what is stored: the table's rows and the observation records.
type observer struct {
	layout      *dimension.Layout
	applier     *history.Applier
	snapshotLog *metadata.SnapshotLog
	order       changeOrder
	asOf        int64
	// isCorrection is true for a snapshot that replaces one with the same as-of time.
	isCorrection bool
}

// observedMember is the member that an [observer] works on.
type observedMember struct {
	stored *dimension.Member
	state  *metadata.MemberState
	// newRecords receives the observation records to store.
	newRecords *metadata.RecordBatch
	// supersededCount counts the observations that were ignored for their sequence.
	supersededCount int64
}

func (m *observedMember) addRecord(at int64, kind history.Kind) {
	m.newRecords.Add(m.stored.Key, history.ObservationRecord{At: at, Kind: kind})
}

// applyObservations returns the member's rows after observations, or an outcome without versions if no row can have changed.
func (o *observer) applyObservations(m *observedMember, observations []history.Observation) (outcome history.Outcome, err error) {
	configured := o.layout.Config
	isUnobserved := len(observations) == 1 && observations[0].Kind == history.Unobserved
	if isUnobserved && (!o.isCorrection || configured.Effective != "") {
		o.saveObservations(m, observations)
		return history.Outcome{}, nil
	}
	before := o.restoreMember(m)
	observations = o.orderChanges(m, &before, observations)
	if configured.Feed == config.Snapshot && configured.Effective != "" {
		outcome, err = o.applier.ApplyEffective(&before, observations, o.asOf)
	} else {
		outcome, err = o.applier.Apply(&before, observations)
	}
	if err != nil {
		return outcome, err
	}
	if isUnobserved && hasCurrentVersion(before.Versions) && !hasCurrentVersion(outcome.Versions) {
		// A correction withdraws what the replaced snapshot observed, but a rejected row never deletes.
		m.addRecord(o.asOf, history.Present)
		return history.Outcome{}, nil
	}
	o.saveObservations(m, observations)
	o.saveFirstSeen(m, &outcome)
	// The applier returns the slice that it was given if nothing changed.
	if len(outcome.Versions) == 0 || len(before.Versions) > 0 && &outcome.Versions[0] == &before.Versions[0] {
		return history.Outcome{}, nil
	}
	if !o.layout.HasRanges() {
		saveRemovedAt(m, &outcome.Versions[0])
	}
	return outcome, nil
}

func hasCurrentVersion(versions []history.Version) bool {
	return slices.ContainsFunc(versions, func(v history.Version) bool { return v.Current && !v.Inferred })
}

// restoreMember combines the stored rows and the observation records of m.
func (o *observer) restoreMember(m *observedMember) history.Member {
	member := history.Member{Versions: m.stored.Versions, Records: m.state.Records}
	first := history.FirstObserved(member.Versions)
	if first == nil {
		return member
	}
	member.FirstSeenAt = first.From
	if len(m.stored.EarlierRanges) == 0 {
		member.FirstSeenAt = clampFirstSeen(o.snapshotLog.FirstSeenAt(m.state, first), first)
	}
	if !o.layout.HasRanges() {
		// The one row gets the end that the table has no column for.
		only := *first
		only.To = m.state.RemovedAt
		only.Current = only.To == history.MaxTime
		member.Versions = []history.Version{only}
	}
	return member
}

// clampFirstSeen returns seenAt, or the start of first if seenAt is earlier or is [history.MaxTime], which means unknown.
func clampFirstSeen(seenAt int64, first *history.Version) int64 {
	if seenAt == history.MaxTime {
		return first.From
	}
	return max(seenAt, first.From)
}

// saveObservations records the observations that the table and the snapshot times will not imply.
func (o *observer) saveObservations(m *observedMember, observations []history.Observation) {
	for i := range observations {
		observation := &observations[i]
		if o.layout.Config.Feed == config.Changes {
			// The applier has sorted them, so of those with one time the last counts.
			if i+1 == len(observations) || observations[i+1].At != observation.At {
				o.saveChangeRow(m, observation)
			}
			continue
		}
		isNeeded := observation.Kind == history.Unobserved || isFlaggedDelete(observation.Kind) && o.layout.DistinguishesDeleteKinds()
		if isNeeded && o.layout.Config.Effective == "" {
			m.addRecord(observation.At, observation.Kind)
		}
	}
}

func isFlaggedDelete(kind history.Kind) bool {
	return kind == history.DeleteWithValues || kind == history.DeleteKeyOnly
}

// saveFirstSeen records when the member was first seen, unless the next run can derive that.
func (o *observer) saveFirstSeen(m *observedMember, outcome *history.Outcome) {
	first := history.FirstObserved(outcome.Versions)
	if first == nil || len(m.stored.EarlierRanges) > 0 {
		return
	}
	derived := o.snapshotLog.FirstSeenAt(m.state, first)
	if first.Surrogate == 0 && o.layout.Config.Feed == config.Snapshot && !m.state.HasFirstSeenAt() {
		derived = o.asOf
	}
	if clampFirstSeen(derived, first) != clampFirstSeen(outcome.FirstSeenAt, first) {
		m.addRecord(outcome.FirstSeenAt, metadata.FirstSeen)
	}
}

// saveRemovedAt moves the end of v, the one row in a table without ranges, to an observation record.
func saveRemovedAt(m *observedMember, v *history.Version) {
	if v.To != m.state.RemovedAt {
		m.addRecord(v.To, metadata.Removed)
	}
	v.From, v.To = history.MinTime, history.MaxTime
	v.Current = v.DeleteKind == history.NotDeleted
}
