package history

// EmptyRangeAllocator assigns distinct times before [Rules.Beginning] to a member's empty rows. No other
// version starts or ends there, so a unique constraint on a member's starts or ends holds.
type EmptyRangeAllocator struct {
	rules    *Rules
	earliest int64
}

// NewEmptyRangeAllocator returns an allocator whose times precede all of stored.
func (r *Rules) NewEmptyRangeAllocator(stored []Version) *EmptyRangeAllocator {
	s := &EmptyRangeAllocator{r, r.Beginning}
	for i := range stored {
		if from := stored[i].From; from != MinTime {
			s.earliest = min(s.earliest, from)
		}
	}
	return s
}

// Relocate moves v to the next unused time if its range is empty. It does nothing if s is nil.
func (s *EmptyRangeAllocator) Relocate(v *Version) {
	if s != nil && s.earliest != MinTime && v.IsEmpty() {
		s.earliest = s.rules.Truncate(s.earliest - 1)
		v.From, v.To = s.earliest, s.earliest
	}
}
