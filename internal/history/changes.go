package history

import "slices"

// findChanges sets a.changes to the change, if any, that each new observation causes.
func (a *Applier) findChanges() {
	a.changes = a.changes[:0]
	if len(a.segments) == 0 && len(a.storedPoints) == 0 {
		return
	}
	// Only observations after the last stored one with values decide type 1.
	lastStored, lastStoredValues := -1, -1
	for i := range a.points {
		if p := &a.points[i]; p.observation == nil {
			lastStored = i
			if !p.isDeleted {
				lastStoredValues = i
			}
		}
	}
	state := point{isDeleted: true}
	for i := range a.points {
		p := &a.points[i]
		if p.observation != nil {
			if e, changed := a.computeChange(p, &state, i < lastStored, i > lastStoredValues); changed {
				e.At = p.observation.At
				e.Order = p.sourceOrder()
				a.changes = append(a.changes, e)
			}
		}
		state.isDeleted, state.deleteKind = p.isDeleted, p.deleteKind
		if !p.isDeleted || p == a.firstValues {
			state.values = p.values
		}
	}
}

// computeChange compares p with the state that it replaces or follows, and returns false if nothing changes.
// late is true if a stored point follows p, and latest if none with values does.
func (a *Applier) computeChange(p, state *point, late, latest bool) (Change, bool) {
	was, old := state, state.values
	if p.replaced != nil {
		was = p.replaced
		if was.values != nil {
			old = was.values
		}
	}
	if p.isDeleted && p != a.firstValues {
		return Change{Reason: Delete, Old: old}, !was.isDeleted && a.isDeleteVisible(p.deleteKind) && (!a.OneRow || !late)
	}
	if old == nil && len(a.storedPoints) == 0 {
		if row := a.findInferredVersion(); row >= 0 {
			return Change{Reason: Fill, Old: a.member.Versions[row].Values, New: p.values}, true
		}
		return Change{Reason: Insert, New: p.values}, true
	}
	if old == nil {
		old = a.storedPoints[0].values
	}
	e := Change{Old: old, New: a.mergeValues(old, p.values, Type2)}
	if latest {
		e.New = a.mergeValues(e.New, p.values, Type1)
	}
	e.New = a.withType0(e.New, p)
	e.Reason = a.classifyChange(&e, p, was.isDeleted && state.values != nil && a.isDeleteVisible(was.deleteKind), late)
	return e, e.Reason != ""
}

// isDeleteVisible reports whether the table can represent a delete of kind e. Without range columns, only a flag can.
func (a *Applier) isDeleteVisible(e DeleteKind) bool {
	return !a.OneRow || a.toStoredDeleteKind(e) != NotDeleted
}

// classifyChange returns the reason for e, or "" if no attribute differs. afterGap is true if the member was deleted before p.
func (a *Applier) classifyChange(e *Change, p *point, afterGap, late bool) Reason {
	switch type2 := !a.Same(e.Old, e.New, Type2); {
	case afterGap:
		return Return
	case type2 && p.replaced != nil:
		return Correction
	case type2 && late:
		return Late
	case type2:
		return Changed2
	case !a.Same(e.Old, e.New, Type1):
		return Changed1
	case !a.Same(e.Old, e.New, Type0):
		return Changed0
	default:
		return ""
	}
}

// withType0 returns values with the type 0 values that p is the first to observe.
func (a *Applier) withType0(values Values, p *point) Values {
	if p == a.firstValues {
		return a.mergeValues(values, p.values, Type0)
	}
	for i := range a.Columns {
		if c := &a.Columns[i]; c.Role == Type0 && c.IsNewlyListed && values[i] == nil {
			values = a.replaceValue(values, i, p.values[i])
		}
	}
	return values
}

// completeChangeLog appends to a.changes, so that a changed range and every overwritten value in rows has an entry.
func (a *Applier) completeChangeLog(rows []Version) {
	before := a.member.Versions
	if len(a.changes) == 0 && len(a.newPoints) > 0 && !a.OneRow && !haveSameRanges(before, rows) {
		p := &a.newPoints[findObservationBefore(a.newPoints, MaxTime)]
		reason := Late
		if p.observation.Kind == Unobserved || slices.ContainsFunc(a.storedPoints, func(s point) bool { return s.at == p.at }) {
			reason = Correction
		}
		a.changes = append(a.changes, Change{Reason: reason, At: p.observation.At, Order: p.sourceOrder()})
	}
	if len(a.segments) == 0 {
		return
	}
	at := a.lastValues.at
	if len(a.changes) > 0 {
		at = a.changes[0].At
	}
	logged := loggedValues{columns: a.Columns}
	for row := range before {
		old, now := before[row].Values, rows[row].Values
		if !a.Same(old, now, Attributes) && !logged.containsAll(a.changes, old, now) {
			reason := Changed1
			if !a.Same(old, now, Type2) {
				reason = Correction
			}
			a.changes = append(a.changes, Change{Reason: reason, At: at, Order: NoSourceRow, Old: old, New: now})
		}
	}
}
