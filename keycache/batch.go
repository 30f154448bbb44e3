package keycache

import (
	"encoding/binary"
	"math/bits"
)

const (
	// groupSize is how many keys are looked up together. What they touch must fit the first-level cache.
	groupSize = 64
	cacheLine = 64
	// cpuCacheSize is the table size up to which prefetching gains nothing.
	cpuCacheSize = 256 << 10
	// shortHistorySteps is the length up to which a history is mostly in the cache lines that prefetchCandidates loads.
	shortHistorySteps = 4
)

// lookupGroup holds the state of up to groupSize lookups. Each phase is a separate loop with few
// branches, so that the processor overlaps the cache misses of many keys.
type lookupGroup struct {
	shortKeys   [groupSize]shortKey
	tags        [groupSize]slot
	slotIndexes [groupSize]int
	addresses   [groupSize]address
}

// LookupBatch sets surrogates[i] to the surrogate key of keys.At(i) at the time
// at[i], or to [Miss]. It does not allocate.
func (c *Cache) LookupBatch(keys *Keys, at, surrogates []int64) {
	c.lookupRange(keys, 0, keys.Len(), at, surrogates)
}

func (c *Cache) lookupRange(keys *Keys, from, to int, at, surrogates []int64) {
	t := c.flushedMembers()
	var g lookupGroup
	var searches searchGroup
	needsPrefetch := t.size() > cpuCacheSize
	for ; from < to; from += groupSize {
		end := min(from+groupSize, to)
		g.prefetchCandidates(t, keys, from, end)
		for rest := g.lookUpFastPath(&t.arena, at[from:end], surrogates[from:end]); rest != 0; rest &= rest - 1 {
			i := bits.TrailingZeros64(rest)
			h := g.resolveMember(t, i, keys.At(from+i)).history()
			if needsPrefetch && h.len() > shortHistorySteps {
				searches.add(h, at[from+i], from+i)
			} else {
				surrogates[from+i] = h.findSurrogate(at[from+i])
			}
		}
		searches.findSurrogates(surrogates)
	}
}

// FindBatch sets members[i] to the member with the key keys.At(i). It does not allocate.
func (c *Cache) FindBatch(keys *Keys, members []Member) {
	t := c.flushedMembers()
	var g lookupGroup
	for from := 0; from < keys.Len(); from += groupSize {
		end := min(from+groupSize, keys.Len())
		g.prefetchCandidates(t, keys, from, end)
		for row := from; row < end; row++ {
			members[row] = g.resolveMember(t, row-from, keys.At(row))
		}
	}
}

// resolveMember returns the member for key, the group's key i. It searches the table if the candidate has only the same tag.
func (g *lookupGroup) resolveMember(t *table, i int, key []byte) Member {
	if g.addresses[i] == 0 {
		return Member{}
	}
	if r := t.arena.record(g.addresses[i]); string(r.key()) == string(key) {
		return Member{r, g.slotIndexes[i]}
	}
	return t.findMember(key)
}

// prefetchCandidates finds the candidates for the keys [from, to) and brings them into the processor's cache.
func (g *lookupGroup) prefetchCandidates(t *table, keys *Keys, from, to int) {
	if t.len == 0 {
		return
	}
	g.hashKeys(t, keys, from, to)
	n := to - from
	slots := t.slots
	needsPrefetch := t.size() > cpuCacheSize
	for i := 0; i < n && needsPrefetch; i++ {
		prefetch(slots.probeBounds(g.tags[i]))
	}
	g.probeSlots(slots, n)
	for i := 0; i < n && needsPrefetch; i++ {
		r := t.arena.record(g.addresses[i])
		prefetch(&r[0], &r[min(cacheLine, len(r))-1])
	}
}

func (g *lookupGroup) hashKeys(t *table, keys *Keys, from, to int) {
	start := keys.start(from)
	for i, end := range keys.Ends[from:to] {
		if rest, size := keys.Data[start:], end-start; size < shortSize && len(rest) >= shortSize {
			short := loadWords((*[shortSize]byte)(rest)).truncateTo(byte(size))
			g.shortKeys[i] = short
			g.tags[i] = t.hashToTag(short.hash(t.seed))
		} else {
			g.shortKeys[i] = notShort
			g.tags[i] = t.computeTag(rest[:size])
		}
		start = end
	}
}

// probeSlots finds, for each of the first n tags, a slot that has it, or else an empty one. It compares the four
// most likely slots without a branch, since the end of a probe loop is unpredictable.
func (g *lookupGroup) probeSlots(s slots, n int) {
	for i, tag := range g.tags[:n] {
		home := s.homeIndex(tag)
		if at := home * slotSize; at+4*slotSize <= len(s) {
			near := (*[4 * slotSize]byte)(s[at : at+4*slotSize])
			// XOR with an equal tag leaves only the slot's address, which is less than any other result.
			left := func(j uint64) uint64 { return (binary.LittleEndian.Uint64(near[j*slotSize:])^uint64(tag))<<2 | j }
			if least := min(left(0), left(1), left(2), left(3)); least>>2-1 < addressMask {
				g.slotIndexes[i] = home + int(least&3)
				g.addresses[i] = address(least >> 2)
				continue
			}
		}
		at, v := s.probe(home, tag)
		g.slotIndexes[i] = at
		g.addresses[i] = v.address()
	}
}

// fastPathReadSize is more than lookUpFastPath reads from a record's start.
const fastPathReadSize = 128

// lookUpFastPath sets surrogates for the records with a short key, up to four steps and 4-byte surrogates. It returns a bit
// mask of the other keys. It always reads four starts, so that no branch depends on the history.
func (g *lookupGroup) lookUpFastPath(records *arena, at, surrogates []int64) (rest uint64) {
	le := binary.LittleEndian
	for i, t := range at {
		if g.addresses[i] == 0 || len(records.record(g.addresses[i])) < fastPathReadSize {
			rest |= 1 << i
			continue
		}
		r := (*[fastPathReadSize]byte)(records.record(g.addresses[i]))
		keySize, stateSize, steps := r[0], r[1], r[2]
		// Only the encoded counts of 1 to 4 narrow steps leave no other bits.
		slowPathBits := stateSize&0x80 | (steps-2)&^6
		if loadWords((*[shortSize]byte)(r[3:])).truncateTo(keySize).difference(g.shortKeys[i])|uint64(slowPathBits) != 0 {
			rest |= 1 << i
			continue
		}
		h := (*[fastPathReadSize - 3 - 32]byte)(r[3+keySize%32:])
		n := int(steps >> 1)
		startedMask := oneIf(int64(le.Uint64(h[:])) <= t) | oneIf(int64(le.Uint64(h[8:])) <= t)<<1 |
			oneIf(int64(le.Uint64(h[16:])) <= t)<<2 | oneIf(int64(le.Uint64(h[24:])) <= t)<<3
		step := bits.TrailingZeros(^uint(startedMask)|1<<(n&7)) - 1
		narrow := int32(le.Uint32(h[(n*startSize+step*4)&63:]))
		surrogates[i] = int64(narrow)
		if step < 0 || narrow == narrowMiss {
			surrogates[i] = Miss
		}
	}
	return rest
}
