package history

// segment is a time interval with one set of type 2 values: a version before it is assigned to a row.
type segment struct {
	from, to int64
	// first and last are its points with values; end, if any, closes it.
	first, last, end *point
	// rowIndex is the index of the assigned row, or -1.
	rowIndex int
}

// buildSegments merges neighbouring points that have equal type 2 values.
func (a *Applier) buildSegments() {
	a.segments, a.firstValues, a.lastValues = a.segments[:0], nil, nil
	var open *segment
	for i := range a.points {
		p := &a.points[i]
		if open != nil && !p.isDeleted && !p.preventsMerge && a.Same(open.first.values, p.values, Type2) {
			open.last = p
			continue
		}
		if open != nil {
			open.to, open.end, open = p.at, p, nil
		}
		s := segment{from: p.at, to: MaxTime, first: p, last: p, rowIndex: -1}
		if len(a.segments) == 0 && p.values != nil {
			s.from = a.computeFirstStart(p)
		}
		switch {
		case !p.isDeleted:
			a.segments = append(a.segments, s)
			open = &a.segments[len(a.segments)-1]
		case s.from < p.at:
			// First seen already deleted: one version, closed then.
			s.to, s.end = p.at, p
			a.segments = append(a.segments, s)
		}
	}
	if len(a.segments) == 0 {
		return
	}
	last := a.segments[len(a.segments)-1]
	a.firstValues, a.lastValues = a.segments[0].first, last.last
	if a.OneRow {
		last.from, last.first = a.segments[0].from, a.firstValues
		a.segments = append(a.segments[:0], last)
	}
}

// computeFirstStart returns the start of the member's first version, given its first point p.
func (a *Applier) computeFirstStart(p *point) int64 {
	if row := a.findInferredVersion(); row >= 0 && a.member.Versions[row].From <= p.at {
		return a.member.Versions[row].From
	}
	if len(a.storedPoints) > 0 {
		first := &a.storedPoints[0]
		start := a.member.Versions[first.rowIndex].From
		// A stored start is kept while its observation is the first, or if it was extended back to before that observation.
		if p.at == first.at || start < first.at && start <= p.at {
			return start
		}
	}
	if a.FromObserved {
		return p.at
	}
	return min(a.Beginning, p.at)
}

// findInferredVersion returns the index of the current inferred version of a member that was never observed, or -1.
func (a *Applier) findInferredVersion() int {
	for row := range a.member.Versions {
		if v := &a.member.Versions[row]; v.Inferred && v.Current && !v.IsEmpty() {
			return row
		}
	}
	return -1
}
