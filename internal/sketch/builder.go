package sketch

import (
	"cmp"
	"slices"
)

const (
	// MaxExactRows is the number of rows below which a set holds every hash.
	MaxExactRows = 1 << 18
	// maxCountedHashes is the number of distinct hashes up to which a set of any size is exact.
	maxCountedHashes = 1 << 12
)

// Builder collects hashes in any order. Its zero value is empty.
type Builder struct {
	level  uint8
	hashes []uint64
	// counts has every hash while level > 0 and few are distinct, because a sample of few hashes may be empty.
	counts  map[uint64]int64
	removed []uint64
}

// Add includes one row for each of hashes.
func (b *Builder) Add(hashes []uint64) {
	for _, hash := range hashes {
		if b.counts != nil {
			b.countHash(hash)
		}
		if isSampled(hash, b.level) {
			b.hashes = append(b.hashes, hash)
			if len(b.hashes) == MaxExactRows {
				b.downsample()
			}
		}
	}
}

// Remove excludes one row with hash, which was added before.
func (b *Builder) Remove(hash uint64) { b.removed = append(b.removed, hash) }

func (b *Builder) countHash(hash uint64) {
	b.counts[hash]++
	if len(b.counts) > maxCountedHashes {
		b.counts = nil
	}
}

// downsample raises the level until at most three quarters of [MaxExactRows] hashes remain.
func (b *Builder) downsample() {
	if b.level == 0 {
		b.counts = map[uint64]int64{}
		for i := 0; i < len(b.hashes) && b.counts != nil; i++ {
			b.countHash(b.hashes[i])
		}
	}
	// One hash with very many rows and very many zero bits must not raise the level without end.
	const maxLevel = 40
	for len(b.hashes) > MaxExactRows*3/4 && b.level < maxLevel {
		b.level++
		b.hashes = slices.DeleteFunc(b.hashes, func(hash uint64) bool { return !isSampled(hash, b.level) })
	}
}

// Build returns the set of the rows so far.
func (b *Builder) Build() Set {
	set := Set{Level: b.level}
	if b.counts == nil {
		set.Entries = countSorted(b.hashes)
	} else {
		set.Level = 0
		for hash, count := range b.counts {
			set.Entries = append(set.Entries, Entry{hash, count})
		}
		slices.SortFunc(set.Entries, func(x, y Entry) int { return cmp.Compare(x.Hash, y.Hash) })
	}
	if len(b.removed) > 0 {
		set.Subtract(Set{Entries: countSorted(b.removed)})
		set.Entries = slices.DeleteFunc(set.Entries, func(e Entry) bool { return e.Count == 0 })
	}
	return set
}

// countSorted sorts hashes in place and returns their entries.
func countSorted(hashes []uint64) []Entry {
	slices.Sort(hashes)
	entries := make([]Entry, 0, len(hashes))
	for i, hash := range hashes {
		if i > 0 && hash == hashes[i-1] {
			entries[len(entries)-1].Count++
		} else {
			entries = append(entries, Entry{hash, 1})
		}
	}
	return entries
}
