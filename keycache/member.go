package keycache

// Member is one business key's entry, as it was when it was found. It and the
// bytes that it returns are read-only, and valid until the cache is closed.
// A member that was not found has no key, state or versions.
type Member struct {
	record record
	slot   int
}

// Found reports whether the cache has the member.
func (m Member) Found() bool { return m.record != nil }

// Slot returns a found member's unique index below [Cache.Slots], valid until the next Put. It lets a caller mark members in an array.
func (m Member) Slot() int { return m.slot }

// Key returns the member's business key.
func (m Member) Key() []byte {
	if !m.Found() {
		return nil
	}
	return m.record.key()
}

// State returns the bytes that were put with the member.
func (m Member) State() []byte {
	if !m.Found() {
		return nil
	}
	return m.record.state()
}

// At returns the surrogate key of the version that contains the time t, or [Miss] and false.
func (m Member) At(t int64) (int64, bool) {
	surrogate := m.history().findSurrogate(t)
	return surrogate, surrogate != Miss
}

// AppendVersions appends the member's versions, in time order.
func (m Member) AppendVersions(versions []Version) []Version {
	h := m.history()
	for i := range h.len() {
		v := Version{h.start(i), Forever, h.surrogate(i)}
		if i+1 < h.len() {
			v.To = h.start(i + 1)
		}
		if v.Surrogate != Miss {
			versions = append(versions, v)
		}
	}
	return versions
}

// LastChange returns when the member's last version started or, if that one is
// closed, ended. It is [Beginning] for a member without versions.
func (m Member) LastChange() int64 {
	h := m.history()
	if h.len() == 0 {
		return Beginning
	}
	return h.start(h.len() - 1)
}

func (m Member) history() history {
	if !m.Found() {
		return history{}
	}
	return m.record.history()
}
