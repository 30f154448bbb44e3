package history

import "slices"

// propagateAttributes writes to rows the values that belong to the whole member: types 0, 1, 3 and 6, and pass-through columns.
func (a *Applier) propagateAttributes(rows []Version) {
	if len(a.segments) == 0 {
		return
	}
	a.propagateType0(rows)
	a.propagateType1(rows)
	a.applyPassthrough(rows)
	newest := rows[a.segments[len(a.segments)-1].rowIndex].Values
	for i := range a.Columns {
		switch c := &a.Columns[i]; {
		case c.Role == Type6:
			a.setInAllVersions(rows, i, newest[c.Follows])
		case c.Role == Type3 && a.Columns[c.Follows].Role == Type2:
			a.setPreviousValues(rows, i)
		case c.Role == Type3:
			a.setInAllVersions(rows, i, a.findOverwrittenValue(i))
		}
	}
}

func (a *Applier) propagateType0(rows []Version) {
	earliest, observed := a.firstValues.values, a.firstValues.observation != nil
	if a.lastValues.observation != nil {
		earliest = a.withType0(earliest, a.lastValues)
	}
	for row := range rows {
		if observed || a.Refresh || row >= len(a.member.Versions) {
			rows[row].Values = a.mergeValues(rows[row].Values, earliest, Type0)
		}
	}
}

func (a *Applier) propagateType1(rows []Version) {
	if !a.Type1Current {
		// Old versions that another tool left with other values keep them until the member's value changes.
		first := len(a.member.Versions)
		if newest := a.findNewestStoredValues(); newest == nil || !a.Same(newest, a.lastValues.values, Type1) {
			first = 0
		}
		for row := range rows {
			if row >= first || !a.Same(a.member.Versions[row].Values, rows[row].Values, Type1) {
				rows[row].Values = a.mergeValues(rows[row].Values, a.lastValues.values, Type1)
			}
		}
		return
	}
	// Each version was the newest while the observations after the stored ones came.
	for i := len(a.segments) - 1; i >= 0 && a.segments[i].last.observation != nil; i-- {
		s := &a.segments[i]
		rows[s.rowIndex].Values = a.mergeValues(rows[s.rowIndex].Values, s.last.values, Type1)
		if s.first.observation == nil {
			break
		}
	}
}

// applyPassthrough gives the rows whose values change the pass-through values of the last new observation.
func (a *Applier) applyPassthrough(rows []Version) {
	var from Values
	for i := len(a.points) - 1; i >= 0 && from == nil; i-- {
		if a.points[i].observation != nil {
			from = a.points[i].values
		}
	}
	for row := range a.member.Versions {
		if from != nil && !a.Same(a.member.Versions[row].Values, rows[row].Values, Attributes) {
			rows[row].Values = a.mergeValues(rows[row].Values, from, OnUpdate)
		}
	}
}

func (a *Applier) setInAllVersions(rows []Version, column int, to []byte) {
	for row := range rows {
		if !rows[row].IsEmpty() {
			rows[row].Values = a.replaceValue(rows[row].Values, column, to)
		}
	}
}

// setPreviousValues sets the type 3 column of each version to the last different value of the column that it follows.
func (a *Applier) setPreviousValues(rows []Version, column int) {
	follows := a.Columns[column].Follows
	var previous, last []byte
	for i := range a.segments {
		row := a.segments[i].rowIndex
		value := rows[row].Values[follows]
		switch {
		case i == 0 && len(a.storedPoints) > 0 && row == a.storedPoints[0].rowIndex:
			// A first version may carry a value from before the table's history.
			previous = a.member.Versions[row].Values[column]
		case i > 0 && !a.Columns[follows].Same(last, value):
			previous = last
		}
		rows[row].Values = a.replaceValue(rows[row].Values, column, previous)
		last = value
	}
}

// findOverwrittenValue is the value that a type 1 column had before its last change.
func (a *Applier) findOverwrittenValue(column int) []byte {
	follows := a.Columns[column].Follows
	for _, e := range slices.Backward(a.changes) {
		if e.Reason != Fill && e.Old != nil && e.New != nil && !a.Columns[follows].Same(e.Old[follows], e.New[follows]) {
			return e.Old[follows]
		}
	}
	if newest := a.findNewestStoredValues(); newest != nil {
		return newest[column]
	}
	return nil
}

// findNewestStoredValues returns the values of the last stored, observed version, or nil.
func (a *Applier) findNewestStoredValues() Values {
	for _, p := range slices.Backward(a.storedPoints) {
		if p.values != nil {
			return p.values
		}
	}
	return nil
}
