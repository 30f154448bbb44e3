// Package history holds the rules of a slowly changing dimension as pure
// functions: a member's stored versions and new observations in, its rows out.
//
// A history is the member's observations in time order, with equal neighbours
// merged. The observations themselves are not kept. The stored versions say what
// was true at every time, and [Rules.Snapshots] and [Member.Records] say when the
// member was observed, which is enough: a new observation holds from its time
// until the next recorded one, where the stored state resumes.
//
// Times are microseconds and ranges are half-open, whatever the table's layout.
package history

import (
	"errors"
	"math"
)

// The infinite times. A version that ends at MaxTime is open.
const (
	MinTime = math.MinInt64
	MaxTime = math.MaxInt64
)

// ErrBeforeBeginning refuses a version that would start before [Rules.Beginning].
var ErrBeforeBeginning = errors.New("before the beginning")

// Values holds one value for each of [Rules.Columns], with nil for NULL.
// They are shared freely, so nothing here changes one in place.
type Values [][]byte

// DeleteKind says what ended a version.
type DeleteKind uint8

// A version that is open, or directly followed by the next, is NotDeleted.
const (
	NotDeleted DeleteKind = iota
	// ByAbsence: a snapshot lacked the member.
	ByAbsence
	// ByFlag: a source row said that the member was deleted.
	ByFlag
)

// Version is one dimension row.
type Version struct {
	// Surrogate is 0 in a row that is not stored yet.
	Surrogate int64
	From, To  int64
	// Values is nil in a new inferred version that has no version to copy.
	Values     Values
	DeleteKind DeleteKind
	Current    bool
	Inferred   bool
	Links      Links
	// Order is that of the observation that caused a new row.
	Order int
}

// IsEmpty reports whether the version's range is empty.
func (v *Version) IsEmpty() bool { return v.From >= v.To }

// Contains reports whether the version's range holds t.
func (v *Version) Contains(t int64) bool { return v.From <= t && (t < v.To || v.To == MaxTime) }

func (v *Version) isObserved() bool { return !v.Inferred && !v.IsEmpty() }

// Kind is the kind of an observation.
type Kind uint8

// These numbers are stored in the schema starload.
const (
	Present Kind = 1
	// Absent: a snapshot lacked the member.
	Absent Kind = 2
	// DeleteWithValues: a delete in a row that carries values.
	DeleteWithValues Kind = 3
	// DeleteKeyOnly: a delete in a row that carries none.
	DeleteKeyOnly Kind = 4
	// Unobserved: a snapshot says nothing of the member, as its row was rejected.
	Unobserved Kind = 5
)

// HasValues reports whether an observation of this kind has attribute values.
func (k Kind) HasValues() bool { return k == Present || k == DeleteWithValues }

func (k Kind) toDeleteKind() DeleteKind {
	switch k {
	case Absent:
		return ByAbsence
	case DeleteWithValues, DeleteKeyOnly:
		return ByFlag
	default:
		return NotDeleted
	}
}

// ObservationRecord is the stored part of an observation.
type ObservationRecord struct {
	At int64
	// Sequence orders observations of one time, as bytes.
	Sequence []byte
	Kind     Kind
}

// Observation says that at one time a member had these values, or was deleted.
type Observation struct {
	ObservationRecord
	Values Values
	// Order is the row's index in the source; it breaks ties.
	Order int
}

// Member is what is stored of one business key.
type Member struct {
	// Versions are sorted by From, and the non-empty ones do not overlap.
	Versions []Version
	// Records are sorted by time, one for each time.
	Records []ObservationRecord
	// FirstSeenAt is the time of the first observation with values. It is later than the first
	// version's start if that was extended back to [Rules.Beginning].
	FirstSeenAt int64
}

// FirstObserved returns the earliest version that is neither empty nor inferred, or nil.
func FirstObserved(versions []Version) *Version {
	var first *Version
	for i := range versions {
		if v := &versions[i]; v.isObserved() && (first == nil || v.From < first.From) {
			first = v
		}
	}
	return first
}

// Outcome is a member after new observations.
type Outcome struct {
	// Versions are the stored rows at their original indexes, followed by the new rows.
	Versions    []Version
	FirstSeenAt int64
	// Changes is empty when nothing was observed that changes a row.
	Changes []Change
}

// Reason says why rows changed.
type Reason string

// The reasons of the change log.
const (
	Insert     Reason = "insert"
	Fill       Reason = "fill"
	Changed2   Reason = "type2"
	Changed1   Reason = "type1"
	Changed0   Reason = "type0"
	Delete     Reason = "delete"
	Return     Reason = "return"
	Late       Reason = "late"
	Correction Reason = "correction"
)

// Change is one change that an observation made.
type Change struct {
	Reason Reason
	At     int64
	// Order is the observation's Order, Postponed or NoSourceRow.
	Order int
	// Old is nil for an insert, and New for a delete.
	Old, New Values
}

// NoSourceRow is the Order of a change that only records a further overwritten value.
const NoSourceRow = -1
