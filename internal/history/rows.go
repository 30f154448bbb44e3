package history

// assignRows assigns each segment to a stored row or a new one, and clears the ranges of the other observed rows.
func (a *Applier) assignRows() ([]Version, error) {
	before := a.member.Versions
	rows := append(make([]Version, 0, max(len(before), len(a.segments))), before...)
	if a.OneRow && len(a.segments) == 0 {
		return rows, nil
	}
	for row := range rows {
		if rows[row].isObserved() {
			rows[row].clearRange()
		}
	}
	a.reuseRows(func(v *Version, s *segment) bool { return a.Same(v.Values, s.first.values, Type2) }, rows)
	a.reuseRows(func(v *Version, s *segment) bool { return v.From == s.from }, rows)
	for i := range a.segments {
		s := &a.segments[i]
		if s.rowIndex < 0 {
			rows = a.newRow(s, rows, i == 0)
		}
		if s.from < a.Beginning && (s.rowIndex >= len(before) || before[s.rowIndex].From != s.from) {
			return nil, ErrBeforeBeginning
		}
	}
	if len(rows) == 0 {
		return a.appendDeletedMember(rows)
	}
	trimInferredVersions(rows)
	return rows, nil
}

// reuseRows assigns to each unassigned stored row the earliest unassigned segment that overlaps it and for which matches is true.
func (a *Applier) reuseRows(matches func(*Version, *segment) bool, rows []Version) {
	next := 0
	for row := range a.member.Versions {
		v := &a.member.Versions[row]
		if !v.isObserved() || !rows[row].IsEmpty() {
			continue
		}
		for next < len(a.segments) && a.segments[next].to <= v.From && !a.OneRow {
			next++
		}
		for i := next; i < len(a.segments) && a.segments[i].from < v.To; i++ {
			if s := &a.segments[i]; s.rowIndex < 0 && matches(v, s) {
				a.reuseRow(s, row, &rows[row])
				break
			}
		}
	}
}

func (a *Applier) reuseRow(s *segment, row int, v *Version) {
	old := &a.member.Versions[row]
	a.assignRange(s, row, v)
	if s.to == old.To && s.end != nil && s.end.observation == nil {
		v.DeleteKind = old.DeleteKind
	}
	if !a.Same(old.Values, s.first.values, Type2) {
		v.Values = a.mergeValues(old.Values, s.first.values, Type1|Type2)
	}
}

// newRow assigns s to the member's inferred version if first is true and there is one, and otherwise to an appended row.
func (a *Applier) newRow(s *segment, rows []Version, first bool) []Version {
	row := -1
	if first {
		row = a.findInferredVersion()
	}
	if row < 0 {
		row = len(rows)
		rows = append(rows, Version{Order: a.findCauseOrder(s.first)})
	}
	v := &rows[row]
	v.Values = s.last.values
	if s.first != s.last {
		v.Values = a.mergeValues(s.first.values, s.last.values, Type1)
	}
	if len(a.member.Versions) > 0 {
		v.Values = a.mergeValues(v.Values, a.member.Versions[0].Values, KeyPart)
	} else {
		v.Values = a.mergeValues(v.Values, a.firstValues.values, KeyPart)
	}
	a.assignRange(s, row, v)
	return rows
}

// findCauseOrder returns the Order of the observation that created, or split off, the version starting at p.
func (a *Applier) findCauseOrder(p *point) int {
	if p.observation != nil {
		return p.observation.Order
	}
	return a.newPoints[max(findObservationBefore(a.newPoints, p.at), 0)].sourceOrder()
}

func (a *Applier) assignRange(s *segment, row int, v *Version) {
	s.rowIndex = row
	v.From, v.To, v.Inferred, v.Current, v.DeleteKind = s.from, s.to, false, s.to == MaxTime, NotDeleted
	if s.end != nil && s.end.isDeleted {
		v.DeleteKind = a.toStoredDeleteKind(s.end.deleteKind)
	}
}

// appendDeletedMember appends a version with an empty range, which keeps the values of a new member
// that is already deleted and whose first version starts when observed.
func (a *Applier) appendDeletedMember(rows []Version) ([]Version, error) {
	for i := range a.points {
		p := &a.points[i]
		if p.values == nil {
			continue
		}
		if p.at < a.Beginning {
			return nil, ErrBeforeBeginning
		}
		a.changes = append(a.changes, Change{Reason: Insert, At: p.observation.At, Order: p.sourceOrder(), New: p.values})
		return append(rows, Version{From: p.at, To: p.at, Values: p.values, DeleteKind: a.toStoredDeleteKind(ByFlag),
			Order: p.sourceOrder()}), nil
	}
	return rows, nil
}

func (v *Version) clearRange() {
	v.To, v.Current, v.DeleteKind = v.From, false, NotDeleted
}
