package history

import "slices"

// loggedValues finds overwritten values among the old values of a member's changes.
type loggedValues struct {
	columns []Column
	// index holds the values that the first indexedCount changes overwrite. It is built only for more than maxScannedChanges changes.
	index        map[columnValue]bool
	indexedCount int
}

type columnValue struct {
	column int
	isNull bool
	wire   string
}

const maxScannedChanges = 32

// containsAll reports whether each value of old that differs from now is the old value of some change.
// Between calls, changes may only grow.
func (l *loggedValues) containsAll(changes []Change, old, now Values) bool {
	for i := range l.columns {
		if c := &l.columns[i]; c.Role&Attributes != 0 && !c.Same(old[i], now[i]) && !l.containsValue(changes, i, old[i]) {
			return false
		}
	}
	return true
}

func (l *loggedValues) containsValue(changes []Change, column int, wire []byte) bool {
	if len(changes) <= maxScannedChanges {
		return slices.ContainsFunc(changes, func(e Change) bool {
			return l.isOverwritten(&e, column) && l.columns[column].Same(e.Old[column], wire)
		})
	}
	if l.index == nil {
		l.index = map[columnValue]bool{}
	}
	for ; l.indexedCount < len(changes); l.indexedCount++ {
		for i := range l.columns {
			if e := &changes[l.indexedCount]; l.isOverwritten(e, i) {
				l.index[columnValue{i, e.Old[i] == nil, string(e.Old[i])}] = true
			}
		}
	}
	// An equal value with other bytes, such as 4.50 for 4.5, is not found. It is then logged once more.
	return l.index[columnValue{column, wire == nil, string(wire)}]
}

func (l *loggedValues) isOverwritten(e *Change, column int) bool {
	return e.Old != nil && e.New != nil && !l.columns[column].Same(e.Old[column], e.New[column])
}
