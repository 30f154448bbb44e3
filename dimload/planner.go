package dimload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
)

// writePlan is everything that one chunk writes.
type writePlan struct {
	records []record
	edits   []dimension.Edit
	log     changeLog
	// supersededCount counts the records that were ignored for their sequence.
	supersededCount int64

	// rows, encodedLog and observations are what the [asyncWriter] sends.
	rows         dimension.PreparedWrite
	encodedLog   *metadata.ChangeLog
	observations *metadata.RecordBatch
}

// planner computes the writes of a chunk. It does not use the transaction, so it may run while a write is in flight.
type planner struct {
	layout      *dimension.Layout
	observer    *observer
	tableWriter *dimension.Writer
	delivery    *runner.Delivery
	runNumber   int64
	// isFirstLoad is true if the table was empty. Its rows then say all that logged inserts would.
	isFirstLoad bool
	// isLate is true for a snapshot that is older than the newest one.
	isLate bool
}

// newApplier returns the history rules of a run in which unfilledColumns get their first values.
func newApplier(layout *dimension.Layout, unfilledColumns []string) *history.Applier {
	applier := &history.Applier{Rules: layout.Rules, Refresh: len(unfilledColumns) > 0}
	applier.Columns = slices.Clone(applier.Columns)
	for i, v := range layout.Values {
		applier.Columns[i].IsNewlyListed = slices.Contains(unfilledColumns, v.Column.Name)
	}
	return applier
}

// planChunk applies the history rules to each member of chunk. sampleCount is the number of sample changes that the run already has.
func (p *planner) planChunk(ctx context.Context, chunk *fetchedChunk, sampleCount int) (_ *writePlan, err error) {
	plan := &writePlan{
		records: chunk.records,
		edits:   make([]dimension.Edit, 0, len(chunk.members)),
		log: changeLog{columns: p.observer.applier.Columns, omitsInserts: p.isFirstLoad,
			neededSampleCount: maxSamples - sampleCount},
		observations: p.observer.snapshotLog.NewRecordBatch(p.runNumber),
	}
	for i := range chunk.members {
		member := observedMember{stored: &chunk.members[i], state: &chunk.states[i], newRecords: plan.observations}
		outcome, err := p.observer.applyObservations(&member, chunk.observations[i])
		if errors.Is(err, history.ErrBeforeBeginning) {
			return nil, p.beforeBeginningError(&chunk.records[chunk.observations[i][0].Order])
		}
		plan.supersededCount += member.supersededCount
		if outcome.Versions != nil {
			plan.edits = append(plan.edits, dimension.Edit{Member: member.stored, After: outcome.Versions})
			plan.log.addOutcome(outcome, p.isInPopulation(member.stored.Versions))
		}
	}
	if err := plan.log.formatEntries(ctx, p.layout); err != nil {
		return nil, err
	}
	plan.encodedLog = plan.log.encodeEntries(p.runNumber)
	if plan.rows, err = p.tableWriter.Prepare(ctx, plan.edits); err != nil {
		return nil, err
	}
	return plan, nil
}

// isInPopulation reports whether the guards count the changes of a member with these stored versions.
func (p *planner) isInPopulation(versions []history.Version) bool {
	switch {
	case p.layout.Config.Feed == config.Changes:
		return false
	case p.isLate:
		return history.FirstObserved(versions) != nil
	default:
		return slices.ContainsFunc(versions, func(v history.Version) bool { return v.IsLive() })
	}
}

func (p *planner) beforeBeginningError(r *record) error {
	return fault.Refused(fmt.Errorf("%s: a version would start on %s, before the setting beginning (%s); "+
		"nothing of this delivery was written. Correct the time, or set an earlier beginning",
		r.position.formatLine(p.delivery), p.layout.Env.FormatTime(r.At), p.layout.Config.Beginning))
}
