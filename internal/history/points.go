package history

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
)

// point is a time from which a member has one state.
type point struct {
	at int64
	// isDeleted is true if the member is deleted from this time. Such a point has values only if it may create the member's first version.
	isDeleted  bool
	deleteKind DeleteKind
	values     Values
	// rowIndex is the index of the stored version that the state comes from, or -1.
	rowIndex int
	// observation is nil in a point that comes from stored versions.
	observation *Observation
	// replaced is the stored point that had this time.
	replaced *point
	// preventsMerge keeps two adjacent stored versions separate although their values are
	// equal: they may differ in columns that are not configured.
	preventsMerge bool
}

// buildStoredPoints sets a.storedPoints from the member's non-empty, non-inferred versions.
func (a *Applier) buildStoredPoints() {
	a.storedPoints = a.storedPoints[:0]
	var previous *Version
	for row := range a.member.Versions {
		v := &a.member.Versions[row]
		if !v.isObserved() {
			continue
		}
		p := point{at: v.From, values: v.Values, rowIndex: row}
		switch {
		case previous == nil:
			p.at = min(max(v.From, a.Truncate(a.member.FirstSeenAt)), v.To)
			p.isDeleted, p.deleteKind = p.at == v.To, v.DeleteKind
		case previous.To == v.From:
			p.preventsMerge = a.Same(previous.Values, v.Values, Type2)
		default:
			a.appendEndPoint(previous)
		}
		a.storedPoints = append(a.storedPoints, p)
		previous = v
	}
	if previous != nil && previous.To != MaxTime {
		a.appendEndPoint(previous)
	}
}

func (a *Applier) appendEndPoint(v *Version) {
	if a.storedPoints[len(a.storedPoints)-1].at != v.To {
		a.storedPoints = append(a.storedPoints, point{at: v.To, isDeleted: true, deleteKind: v.DeleteKind, rowIndex: -1})
	}
}

// buildNewPoints sets a.newPoints from the observations that are not superseded. If resume is true,
// each is followed by the stored state at the next recorded observation.
func (a *Applier) buildNewPoints(observations []Observation, resume bool) {
	a.newPoints = a.newPoints[:0]
	for i := range observations {
		o := &observations[i]
		at := a.Truncate(o.At)
		following := int64(MaxTime)
		if i+1 < len(observations) {
			following = a.Truncate(observations[i+1].At)
		}
		if following == at {
			continue
		}
		var next ObservationRecord
		var bounded bool
		if resume {
			next, bounded = a.findNextTruncated(o.At)
		}
		if bounded && next.At == at || a.isSuperseded(o) || a.isRejectAfterObservation(o) {
			continue
		}
		if last := len(a.newPoints) - 1; last >= 0 && a.newPoints[last].at == at {
			a.newPoints = a.newPoints[:last]
		}
		a.newPoints = append(a.newPoints, newObservedPoint(o, at))
		if bounded && next.At <= following {
			a.newPoints = append(a.newPoints, a.newResumedPoint(next))
		}
	}
}

// findNextTruncated returns the first recorded observation after t, with its time truncated by
// [Rules.Truncate]. Of several with the same truncated time, it returns the last.
func (a *Applier) findNextTruncated(t int64) (ObservationRecord, bool) {
	next, found := a.findNextObservation(a.member, t)
	truncatedAt := a.Truncate(next.At)
	for found && a.Floor != nil {
		later, more := a.findNextObservation(a.member, next.At)
		if !more || a.Truncate(later.At) != truncatedAt {
			break
		}
		next = later
	}
	next.At = truncatedAt
	return next, found
}

// isSuperseded reports whether a record with the time of o has a higher sequence.
func (a *Applier) isSuperseded(o *Observation) bool {
	record, found := a.member.RecordAt(o.At)
	return found && bytes.Compare(record.Sequence, o.Sequence) > 0
}

// isRejectAfterObservation reports whether o is a rejected row that follows an
// observation with the same truncated time, whose state must stay.
func (a *Applier) isRejectAfterObservation(o *Observation) bool {
	if o.Kind != Unobserved {
		return false
	}
	first, found := a.findNextObservation(a.member, a.Truncate(o.At)-1)
	return found && first.At < o.At
}

func newObservedPoint(o *Observation, at int64) point {
	p := point{at: at, isDeleted: o.Kind != Present, deleteKind: o.Kind.toDeleteKind(), rowIndex: -1, observation: o}
	if o.Kind.HasValues() {
		p.values = o.Values
	}
	return p
}

// newResumedPoint returns the stored state at the time of next.
func (a *Applier) newResumedPoint(next ObservationRecord) point {
	after := sort.Search(len(a.storedPoints), func(i int) bool { return a.storedPoints[i].at > next.At })
	if after > 0 && !a.storedPoints[after-1].isDeleted {
		return point{at: next.At, values: a.storedPoints[after-1].values, rowIndex: a.storedPoints[after-1].rowIndex}
	}
	return point{at: next.At, isDeleted: true, deleteKind: max(next.Kind.toDeleteKind(), ByAbsence), rowIndex: -1}
}

// mergePoints merges storedPoints and newPoints into a.points. At equal times, an observation
// takes precedence over a stored point, and that over a resumed one.
func (a *Applier) mergePoints() {
	a.points = a.points[:0]
	next := 0
	for _, p := range a.newPoints {
		for ; next < len(a.storedPoints) && a.storedPoints[next].at < p.at; next++ {
			a.points = append(a.points, a.storedPoints[next])
		}
		if next < len(a.storedPoints) && a.storedPoints[next].at == p.at {
			if p.observation == nil {
				continue
			}
			p.replaced, p.preventsMerge = &a.storedPoints[next], a.storedPoints[next].preventsMerge
			next++
		}
		if p.observation == nil || p.observation.Kind != Unobserved {
			a.points = append(a.points, p)
		}
	}
	a.points = append(a.points, a.storedPoints[next:]...)
}

func sortObservations(observations []Observation) {
	slices.SortFunc(observations, func(x, y Observation) int {
		return cmp.Or(cmp.Compare(x.At, y.At), bytes.Compare(x.Sequence, y.Sequence), cmp.Compare(x.Order, y.Order))
	})
}

func (p *point) sourceOrder() int { return p.observation.Order }

// findObservationBefore returns the index of the last of points before t that has an observation.
func findObservationBefore(points []point, t int64) int {
	i := sort.Search(len(points), func(i int) bool { return points[i].at >= t }) - 1
	for i > 0 && points[i].observation == nil {
		i--
	}
	return i
}
