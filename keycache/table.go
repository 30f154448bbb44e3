package keycache

import (
	"bytes"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
)

// table finds records by key. The zero value is empty.
type table struct {
	slots slots
	arena arena
	len   int
	// pending holds the slots of new records. Inserting them a group at a time overlaps their cache misses.
	pending []slot
	// seed randomizes the hash. Without it, copying one table into another in slot order would put every key in one probe sequence.
	seed uint64
	// isMapped is true if slots is part of a read-only mapping.
	isMapped bool
}

// newSeed is a variable so that tests can make every hash equal, with a seed of 0.
var newSeed = func() uint64 { return rand.Uint64() | 1 }

func (t *table) computeTag(key []byte) slot {
	if len(key) < shortSize {
		return t.hashToTag(newShortKey(key).hash(t.seed))
	}
	return t.hashToTag(xxhash.Sum64(key))
}

func (t *table) hashToTag(hash uint64) slot { return slot(hash * t.seed).tag() }

func (t *table) resize(records int) {
	if t.slots == nil {
		t.seed = newSeed()
	}
	t.slots = t.slots.copyResized(computeSlotCount(records))
	t.isMapped = false
}

// findSlot returns the key's slot and record, or the empty slot where it belongs and nil.
func (t *table) findSlot(key []byte, tag slot) (int, record) {
	for i := t.slots.homeIndex(tag); ; i = t.slots.nextIndex(i) {
		var v slot
		i, v = t.slots.probe(i, tag)
		if v == 0 {
			return i, nil
		}
		if r := t.arena.record(v.address()); bytes.Equal(r.key(), key) {
			return i, r
		}
	}
}

func (t *table) findMember(key []byte) Member {
	if t.len == 0 {
		return Member{}
	}
	i, r := t.findSlot(key, t.computeTag(key))
	return Member{r, i}
}

// appendRecord appends a record, which cannot be found until flushPending is called.
func (t *table) appendRecord(key []byte, versions []Version, state []byte) address {
	if t.slots == nil {
		t.resize(0)
	}
	s := computeLayout(key, versions, state)
	at, r := t.arena.allocateRecord(s.size())
	r.write(s, key, versions, state)
	tag := t.computeTag(key)
	prefetch(t.slots.probeBounds(tag))
	t.pending = append(t.pending, tag|slot(at))
	return at
}

// flushPending inserts the pending records into slots.
func (t *table) flushPending() {
	t.ensureCapacity(t.len + len(t.pending))
	for _, v := range t.pending {
		i, replaced := t.findSlot(t.arena.record(v.address()).key(), v.tag())
		if replaced == nil {
			t.len++
		} else {
			t.arena.deadBytes += uint64(replaced.size())
		}
		t.slots.set(i, v)
	}
	t.pending = t.pending[:0]
}

// ensureCapacity makes slots writable, and large enough for records at a load factor of at most 80%.
func (t *table) ensureCapacity(records int) {
	switch {
	case records*5 > t.slots.len()*4:
		t.resize(records * 9 / 8)
	case t.isMapped:
		private := allocateMemory(len(t.slots))
		copy(private, t.slots)
		t.slots, t.isMapped = private, false
	}
}

func (t *table) size() int64 { return int64(len(t.slots)) + int64(t.arena.end) }

// compactCopy returns the table to save, without modifying t. At most a quarter of its
// arena is dead, and its load factor is from about 53% to 75%.
func (t *table) compactCopy() table {
	result := *t
	if t.len == 0 {
		return table{}
	}
	compact := t.arena.deadBytes > uint64(t.arena.end)/4
	if compact || t.len*4 > t.slots.len()*3 || t.slots.len() > computeSlotCount(t.len*9/8) {
		result.slots = t.slots.copyResized(computeSlotCount(t.len))
	}
	if compact {
		result.arena = arena{}
		result.arena.reserve(int(uint64(t.arena.end) - t.arena.deadBytes))
		result.copyRecords(&t.arena)
	}
	return result
}

// copyRecords copies the records that t.slots refers to from the arena from into t.arena, and updates the slots.
func (t *table) copyRecords(from *arena) {
	for i := range t.slots.len() {
		if v := t.slots.get(i); v != 0 {
			old := from.record(v.address())
			at, r := t.arena.allocateRecord(old.size())
			copy(r, old)
			t.slots.set(i, v.tag()|slot(at))
		}
	}
}
