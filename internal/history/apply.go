package history

import "slices"

// Applier applies observations to one member after another, reusing its memory.
type Applier struct {
	Rules
	// Refresh recomputes type 3 and type 6 values even if nothing else changes.
	Refresh bool

	member *Member
	// storedPoints come from the stored versions and newPoints from the observations. points is their merge.
	storedPoints, newPoints, points []point
	segments                        []segment
	changes                         []Change
	// firstValues and lastValues are the earliest and latest points that give a version values.
	firstValues, lastValues *point
}

// Apply returns the rows of m after observations, which it sorts in place. The outcome's Changes are valid until the next call.
func (a *Applier) Apply(m *Member, observations []Observation) (Outcome, error) {
	sortObservations(observations)
	a.member = m
	a.buildStoredPoints()
	a.buildNewPoints(observations, true)
	return a.computeOutcome()
}

// ApplyEffective is Apply for the rows of a snapshot that has effective times.
// Such a snapshot must be the newest, and its state always ends up current.
func (a *Applier) ApplyEffective(m *Member, observations []Observation, asOf int64) (Outcome, error) {
	sortObservations(observations)
	a.member = m
	a.buildStoredPoints()
	a.buildNewPoints(a.adjustEffectiveTimes(observations, asOf), false)
	return a.computeOutcome()
}

// adjustEffectiveTimes drops the observations that equal the newest state, and moves
// to asOf those whose effective time would erase that state.
func (a *Applier) adjustEffectiveTimes(observations []Observation, asOf int64) []Observation {
	state := point{at: MinTime, isDeleted: true}
	if len(a.storedPoints) > 0 {
		state = a.storedPoints[len(a.storedPoints)-1]
	}
	kept := make([]Observation, 0, len(observations))
	earliest := int64(MinTime)
	for _, o := range observations {
		p := newObservedPoint(&o, o.At)
		if o.Kind == Unobserved || a.repeatsState(&state, &p) {
			continue
		}
		if a.Truncate(o.At) <= state.at {
			o.At = max(asOf, state.at)
		}
		o.At = max(o.At, earliest)
		kept = append(kept, o)
		earliest = o.At
		if p.isDeleted || state.isDeleted || !a.Same(state.values, p.values, Type2) {
			state.at = a.Truncate(o.At)
		}
		state.isDeleted, state.values = p.isDeleted, p.values
	}
	return kept
}

// repeatsState reports whether p would leave state unchanged.
func (a *Applier) repeatsState(state, p *point) bool {
	if p.isDeleted {
		return state.isDeleted && (state.at != MinTime || p.values == nil)
	}
	return !state.isDeleted && !a.Refresh && a.Same(state.values, p.values, Type1|Type2)
}

// computeOutcome merges storedPoints and newPoints into segments, and assigns those to rows.
func (a *Applier) computeOutcome() (Outcome, error) {
	a.mergePoints()
	a.buildSegments()
	a.findChanges()
	rows, err := a.assignRows()
	if err != nil {
		return Outcome{}, err
	}
	if len(a.changes) == 0 && !a.Refresh && haveSameRanges(a.member.Versions, rows) {
		return Outcome{Versions: a.member.Versions, FirstSeenAt: a.computeFirstSeenAt()}, nil
	}
	a.propagateAttributes(rows)
	a.completeChangeLog(rows)
	return Outcome{Versions: rows, FirstSeenAt: a.computeFirstSeenAt(), Changes: a.changes}, nil
}

func (a *Applier) computeFirstSeenAt() int64 {
	if a.firstValues == nil || a.firstValues.observation == nil && a.firstValues.at == a.storedPoints[0].at {
		return a.member.FirstSeenAt
	}
	if o := a.firstValues.observation; o != nil {
		return o.At
	}
	return a.firstValues.at
}

func haveSameRanges(before, after []Version) bool {
	return slices.EqualFunc(before, after, func(x, y Version) bool {
		return x.From == y.From && x.To == y.To && x.DeleteKind == y.DeleteKind && x.Current == y.Current && x.Inferred == y.Inferred
	})
}
