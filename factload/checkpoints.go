package factload

import (
	"context"

	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// checkpoints say up to which change of its dimension each lookup of a table has re-keyed the stored facts.
type checkpoints struct {
	target *metadata.Target
	states map[*lookup.Dimension]lookup.State
	// recorded has the stored checkpoints, by lookup column.
	recorded map[string]*metadata.Lookup
}

func readCheckpoints(
	ctx context.Context, tx *pg.Tx, target *metadata.Target, states map[*lookup.Dimension]lookup.State,
) (*checkpoints, error) {
	recorded, err := target.ReadLookups(ctx, tx)
	return &checkpoints{target: target, states: states, recorded: recorded}, err
}

// getCheckpoint returns the checkpoint of l. If none is recorded for its dimension, or it is not re-keyed, its facts are unchecked.
func (c *checkpoints) getCheckpoint(l *boundLookup) *metadata.Lookup {
	checkpoint := c.recorded[l.column.Name]
	if checkpoint == nil || checkpoint.Dimension != l.dimension.Target {
		checkpoint = &metadata.Lookup{
			Fact: c.target.ID, Column: l.column.Name, Dimension: l.dimension.Target, Generation: c.states[l.dimension].KeyMap.Generation,
			ChangeSeq: metadata.UncheckedSeq, Bounds: metadata.EmptyBounds(),
		}
	}
	if !*l.config.Rekey {
		checkpoint.ChangeSeq = metadata.UncheckedSeq
	}
	return checkpoint
}

// isOutdated reports whether the dimension of l has changed since its checkpoint.
func (c *checkpoints) isOutdated(l *boundLookup) bool {
	state := c.states[l.dimension]
	return state.KeyMap.MayBeReplaced || state.KeyMap.IsBehind || !holdsCurrentKeys(c.recorded[l.column.Name], l, state.KeyMap) ||
		*l.config.Rekey && c.getCheckpoint(l).ChangeSeq != state.Target.ChangeSeq
}

// extendBounds adds bounds, those of newly loaded rows for each of lookups, to the checkpoints, and saves them.
// If isTableNew, those rows are all that the table has, so they are checked up to the dimension's latest change.
func (c *checkpoints) extendBounds(
	ctx context.Context, tx *pg.Tx, lookups []*boundLookup, bounds []metadata.EventTimeBounds, isTableNew bool,
) error {
	var extended []*metadata.Lookup
	for i, l := range lookups {
		state := c.states[l.dimension]
		if !holdsCurrentKeys(c.recorded[l.column.Name], l, state.KeyMap) {
			// The record must go on showing that older facts may be stale. Adopting the generation rechecks these too.
			continue
		}
		checkpoint := c.getCheckpoint(l)
		if isTableNew && *l.config.Rekey {
			checkpoint.ChangeSeq = state.Target.ChangeSeq
		}
		checkpoint.Bounds.Merge(bounds[i])
		extended = append(extended, checkpoint)
	}
	return c.target.SaveLookups(ctx, tx, extended...)
}

// recordUnresolved saves the interval of event times for each member of rows, which are stored without a version.
// Rows for which findGap returns different values get separate intervals, since a version lies between them.
func recordUnresolved(
	ctx context.Context, tx *pg.Tx, target *metadata.Target, l *boundLookup, batches []*lookup.Batch, rows []lookup.RowRef,
	findGap func(key []byte, eventTime int64) int64,
) error {
	if len(rows) == 0 || !l.canRekeyByBusinessKey() {
		return nil
	}
	type group struct {
		key string
		gap int64
	}
	indexByGroup := map[group]int{}
	var intervals []metadata.Unresolved
	for _, ref := range rows {
		key, eventTime := ref.GetInput(batches)
		g := group{string(key), findGap(key, eventTime)}
		index, isSeen := indexByGroup[g]
		if !isSeen {
			index = len(intervals)
			indexByGroup[g] = index
			intervals = append(intervals, metadata.Unresolved{Member: key, Earliest: eventTime, Latest: eventTime})
		}
		intervals[index].Earliest = min(intervals[index].Earliest, eventTime)
		intervals[index].Latest = max(intervals[index].Latest, eventTime)
	}
	checkpoint := &metadata.Lookup{Fact: target.ID, Column: l.column.Name}
	return checkpoint.AddUnresolved(ctx, tx, intervals)
}
