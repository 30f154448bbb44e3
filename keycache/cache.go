package keycache

import (
	"iter"
	"sync"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"
)

// Cache holds the histories of a dimension's members. Any number of goroutines
// may read or save it at once, while none calls Put, Intern or Close.
type Cache struct {
	members table
	// labels holds each label as a key. A label's number is its address, so this table is never compacted.
	labels table
	file   mmap.MMap
	// keyEncoder is nil unless SetKeyEncoder was called.
	keyEncoder KeyEncoder
	// hasPending is true if members has pending records. The first reader inserts them while it holds flushMutex.
	hasPending atomic.Bool
	flushMutex sync.Mutex
}

// typicalRecordSize is a low estimate for a record: a short key and one version.
const typicalRecordSize = 24

// New returns an empty cache with capacity for the given number of members. It grows as needed.
func New(members int) *Cache {
	c := new(Cache)
	if members > 0 {
		c.members.resize(members)
		c.members.arena.reserve(members * typicalRecordSize)
	}
	return c
}

// Put adds a member or replaces it, copying all that it is given. The versions
// must be sorted, not empty and not overlapping; there may be none. State is any
// bytes that the caller wants to keep with the member. On a cache from [Open],
// Put changes only this process's view, never the file.
func (c *Cache) Put(key []byte, versions []Version, state []byte) {
	c.members.appendRecord(key, versions, state)
	if len(c.members.pending) > groupSize {
		c.members.flushPending()
	} else if !c.hasPending.Load() {
		c.hasPending.Store(true)
	}
}

// flushedMembers returns the member table after inserting its pending records.
func (c *Cache) flushedMembers() *table {
	if c.hasPending.Load() {
		c.flushPending()
	}
	return &c.members
}

func (c *Cache) flushPending() {
	c.flushMutex.Lock()
	defer c.flushMutex.Unlock()
	if c.hasPending.Load() {
		c.members.flushPending()
		c.hasPending.Store(false)
	}
}

// Lookup returns the surrogate key of the member's version that contains the time at, or [Miss] and false.
func (c *Cache) Lookup(key []byte, at int64) (int64, bool) {
	return c.flushedMembers().findMember(key).At(at)
}

// Find returns the member with this key.
func (c *Cache) Find(key []byte) (Member, bool) {
	m := c.flushedMembers().findMember(key)
	return m, m.Found()
}

// Members yields every member in slot order, which differs from cache to cache.
// It reads a member's record only if the loop does. The loop must not call Put.
func (c *Cache) Members() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		t := c.flushedMembers()
		for i := range t.slots.len() {
			if v := t.slots.get(i); v != 0 && !yield(Member{t.arena.record(v.address()), i}) {
				return
			}
		}
	}
}

// Len returns the number of members.
func (c *Cache) Len() int { return c.flushedMembers().len }

// Size returns the bytes in use, whether mapped or allocated.
func (c *Cache) Size() int64 { return c.flushedMembers().size() + c.labels.size() }

// Slots returns the exclusive upper bound of [Member.Slot].
func (c *Cache) Slots() int { return c.flushedMembers().slots.len() }

// Intern returns the positive number that represents label, a surrogate key that is not an integer,
// such as a uuid. Equal labels get equal numbers, also after Save and Open.
func (c *Cache) Intern(label []byte) int64 {
	if known := c.labels.findMember(label); known.Found() {
		return int64(c.labels.slots.get(known.slot).address())
	}
	n := c.labels.appendRecord(label, nil, nil)
	c.labels.flushPending()
	return int64(n)
}

// Label returns the label for which [Cache.Intern] returned n, or nil for [Miss]. The caller must not modify it.
func (c *Cache) Label(n int64) []byte {
	if n <= 0 || address(n) >= c.labels.arena.end {
		return nil
	}
	return c.labels.arena.record(address(n)).key()
}
