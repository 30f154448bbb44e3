package history

import (
	"bytes"
	"cmp"
	"slices"
)

// Role is how a column behaves.
type Role uint8

// The column behaviours.
const (
	// KeyPart keeps the exact bytes with which the member was first stored.
	KeyPart Role = 1 << iota
	Type0
	Type1
	Type2
	Type3
	Type6
	// OnInsert and OnUpdate are written along with other changes, and may be combined.
	OnInsert
	OnUpdate

	// Attributes are the columns whose change causes a write.
	Attributes = Type0 | Type1 | Type2
)

// Column is one of a version's values.
type Column struct {
	Role Role
	// Follows is the column that a type 3 or type 6 column derives from.
	Follows int
	// Equal compares two values that differ in bytes. Nil means that they then differ.
	Equal func(a, b []byte) bool
	// IsNewlyListed is true if the column was just added to the configuration, so that no stored value was observed.
	IsNewlyListed bool
}

// Same reports whether two values of the column are equal. NULL equals only NULL.
func (c *Column) Same(a, b []byte) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return bytes.Equal(a, b) || c.Equal != nil && c.Equal(a, b)
}

// Rules are a dimension's history settings and snapshot times.
type Rules struct {
	Columns   []Column
	Beginning int64
	// FromObserved starts a first version when it is observed, not at Beginning.
	FromObserved bool
	// Type1Current writes type 1 values to the newest version only.
	Type1Current bool
	// OneRow is for a table without ranges. The end of its one version only records when the
	// member was deleted, so that the latest values win in any load order.
	OneRow bool
	// Floor rounds a time down to what the range columns can store. Nil keeps it.
	Floor func(int64) int64
	// Stores maps a delete kind to the one that the table's flags can represent. Nil keeps it.
	Stores func(DeleteKind) DeleteKind
	// Snapshots are the sorted times at which every member was observed.
	Snapshots []int64
}

// Truncate returns the time that the range columns store for t.
func (r *Rules) Truncate(t int64) int64 {
	if r.Floor == nil {
		return t
	}
	return r.Floor(t)
}

func (r *Rules) toStoredDeleteKind(e DeleteKind) DeleteKind {
	if r.Stores == nil {
		return e
	}
	return r.Stores(e)
}

// Same reports whether a and b agree in the columns that have one of the roles.
func (r *Rules) Same(a, b Values, roles Role) bool {
	for i := range r.Columns {
		if c := &r.Columns[i]; c.Role&roles != 0 && !c.Same(a[i], b[i]) {
			return false
		}
	}
	return true
}

// mergeValues returns values with the columns that have one of roles taken from from. It copies values before changing it.
func (r *Rules) mergeValues(values, from Values, roles Role) Values {
	shared := true
	for i := range r.Columns {
		if c := &r.Columns[i]; c.Role&roles != 0 && !c.Same(values[i], from[i]) {
			if shared {
				values = slices.Clone(values)
				shared = false
			}
			values[i] = from[i]
		}
	}
	return values
}

// replaceValue returns values with column set to to. It copies values before changing it.
func (r *Rules) replaceValue(values Values, column int, to []byte) Values {
	if r.Columns[column].Same(values[column], to) {
		return values
	}
	values = slices.Clone(values)
	values[column] = to
	return values
}

// findNextObservation returns the first record of m or snapshot after t at which the member was observed.
func (r *Rules) findNextObservation(m *Member, t int64) (ObservationRecord, bool) {
	records := m.Records[searchRecords(m.Records, t+1):]
	first, _ := slices.BinarySearch(r.Snapshots, t+1)
	snapshots := r.Snapshots[first:]
	for _, record := range records {
		if len(snapshots) > 0 && snapshots[0] < record.At {
			break
		}
		if record.Kind != Unobserved {
			return record, true
		}
		if len(snapshots) > 0 && snapshots[0] == record.At {
			snapshots = snapshots[1:]
		}
	}
	if len(snapshots) == 0 {
		return ObservationRecord{}, false
	}
	// The kind counts only where the member was deleted at that time.
	return ObservationRecord{At: snapshots[0], Kind: Absent}, true
}

// RecordAt returns the record whose time is t.
func (m *Member) RecordAt(t int64) (ObservationRecord, bool) {
	if i := searchRecords(m.Records, t); i < len(m.Records) && m.Records[i].At == t {
		return m.Records[i], true
	}
	return ObservationRecord{}, false
}

func searchRecords(records []ObservationRecord, t int64) int {
	i, _ := slices.BinarySearchFunc(records, t, func(m ObservationRecord, t int64) int { return cmp.Compare(m.At, t) })
	return i
}
