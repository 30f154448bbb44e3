package history

// MemberStatus classifies a member by its stored versions.
type MemberStatus uint8

const (
	// NeverObserved is a member with no versions, or only inferred or empty ones.
	NeverObserved MemberStatus = iota
	// Live is a member with a version for which [Version.IsLive] is true.
	Live
	// Ended is a member that was observed, and is not live.
	Ended
)

// IsLive reports whether v is open, and neither inferred nor deleted.
func (v *Version) IsLive() bool { return v.To == MaxTime && !v.Inferred && v.DeleteKind == NotDeleted }

// MemberSummary is what a [Prefilter] needs to know of a stored member.
type MemberSummary struct {
	// LastChange is the start of the open version, else the end of the last one, else MinTime.
	LastChange int64
	Status     MemberStatus
	// HasObservedValues is true if the member is live with the type 1 and type 2 values of the observation.
	HasObservedValues bool
	// IsRemoved is true if the table has no ranges, and an earlier snapshot lacked the member.
	IsRemoved bool
	// IsSeenEarlier is true if the member was certainly observed before the snapshot. It matters only for a late one.
	IsSeenEarlier bool
}

// Prefilter decides from a [MemberSummary] what a snapshot's observation can change, so that most members need not be fetched.
// It is conservative: [Applier.Apply] may still find that nothing changes.
type Prefilter struct {
	// StoredAsOf is the snapshot's as-of time after [Rules.Truncate].
	StoredAsOf int64
	// IsLate is true if a newer snapshot was loaded, and IsCorrection if one with the same as-of time was.
	IsLate, IsCorrection bool
	// Refresh is [Applier.Refresh].
	Refresh bool
	// HasType0 is true if a column keeps its first value, which an earlier observation can replace.
	HasType0 bool
	// DistinguishesDeleteKinds is true if the table stores a flagged delete differently from an absence.
	DistinguishesDeleteKinds bool
}

// CanChange reports whether an observation of this kind can change m's rows or its observation records.
func (f *Prefilter) CanChange(m *MemberSummary, kind Kind) bool {
	switch kind {
	case Present:
		if f.Refresh || f.precedesLastChange(m) || f.revisesPast() && f.HasType0 {
			return true
		}
		return !m.HasObservedValues || m.IsRemoved || f.IsLate && !m.IsSeenEarlier
	case Absent:
		return m.Status != NeverObserved && (f.revisesPast() || f.precedesLastChange(m) || m.Status == Live && !m.IsRemoved)
	case Unobserved:
		// A correction withdraws what the replaced snapshot observed.
		return m.Status != NeverObserved && f.IsCorrection
	default:
		return f.Refresh || f.precedesLastChange(m) || f.revisesPast() || m.Status != Ended || f.DistinguishesDeleteKinds
	}
}

// OnlyAppends reports whether the snapshot can change no range of m but that of its open version.
// [Rules.ChangesOlderVersions] answers the same for values.
func (f *Prefilter) OnlyAppends(m *MemberSummary) bool {
	return !f.revisesPast() && !f.Refresh && m.Status == Live && !f.precedesLastChange(m)
}

func (f *Prefilter) revisesPast() bool { return f.IsLate || f.IsCorrection }

// precedesLastChange is also true for equal times, since the snapshot then replaces that change.
func (f *Prefilter) precedesLastChange(m *MemberSummary) bool { return f.StoredAsOf <= m.LastChange }

// ChangesOlderVersions reports whether o changes a value that the versions before latest store too.
func (r *Rules) ChangesOlderVersions(latest *Version, o *Observation) bool {
	if o.Kind != Present {
		return false
	}
	for i := range r.Columns {
		switch c := &r.Columns[i]; {
		case c.Role == Type1 && !r.Type1Current && !c.Same(latest.Values[i], o.Values[i]):
			return true
		case c.Role == Type6 && !c.Same(latest.Values[i], o.Values[c.Follows]):
			return true
		case c.Role == Type3 && r.Columns[c.Follows].Role == Type1 && !c.Same(latest.Values[c.Follows], o.Values[c.Follows]):
			return true
		}
	}
	return false
}
