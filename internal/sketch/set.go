// Package sketch compares the rows of fact deliveries through samples of their hashes. It uses no database.
//
// A [Set] holds every hash of up to [MaxExactRows] rows. For more rows it holds the hashes whose
// lowest bits are zero, so two sets have sampled the same rows and can be compared with each other.
package sketch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
)

// Entry is a hash and the number of rows that have it.
type Entry struct {
	Hash  uint64
	Count int64
}

// Set is a sample of a multiset of hashes.
type Set struct {
	// Level is the number of low bits that are zero in each sampled hash. At level 0 the set is exact.
	Level uint8
	// Entries are sorted by hash.
	Entries []Entry
}

func isSampled(hash uint64, level uint8) bool { return hash&(1<<level-1) == 0 }

// Clone returns a copy that shares no memory with s.
func (s Set) Clone() Set { return Set{s.Level, slices.Clone(s.Entries)} }

// Overlap is the result of matching two sets one for one. Its counts are of the rows sampled at Level.
type Overlap struct {
	Level uint8
	// Shared counts the matched pairs. Left and Right count the rows of the receiver and of the argument.
	Shared, Left, Right int64
	// leftRepeats and rightRepeats count the rows that have an equal row in their own set.
	leftRepeats, rightRepeats int64
}

// Estimate scales a count of sampled rows to all rows.
func (o Overlap) Estimate(count int64) int64 { return count << o.Level }

// ContainsRight reports whether the right set has sampled rows, and all of them are matched.
func (o Overlap) ContainsRight() bool { return o.Right > 0 && o.Shared == o.Right }

// Match counts the rows that s and other share.
func (s Set) Match(other Set) Overlap { return s.match(other, false) }

// Subtract is [Set.Match], and removes the shared rows from s.
func (s Set) Subtract(other Set) Overlap { return s.match(other, true) }

func (s Set) match(other Set, shouldSubtract bool) Overlap {
	o := Overlap{Level: max(s.Level, other.Level)}
	o.Left, o.leftRepeats = s.countRows(o.Level)
	o.Right, o.rightRepeats = other.countRows(o.Level)
	for left, right := s.Entries, other.Entries; len(left) > 0 && len(right) > 0; {
		switch {
		case left[0].Hash < right[0].Hash:
			left = left[1:]
		case left[0].Hash > right[0].Hash:
			right = right[1:]
		default:
			shared := min(left[0].Count, right[0].Count)
			o.Shared += shared
			if shouldSubtract {
				left[0].Count -= shared
			}
			left, right = left[1:], right[1:]
		}
	}
	return o
}

// countRows returns the number of rows sampled at level, and how many of them have an equal row.
func (s Set) countRows(level uint8) (rowCount, repeatCount int64) {
	for _, e := range s.Entries {
		if !isSampled(e.Hash, level) {
			continue
		}
		rowCount += e.Count
		if e.Count > 1 {
			repeatCount += e.Count
		}
	}
	return rowCount, repeatCount
}

// AppendEntries encodes sorted entries, each as a varint of the hash's delta and a flag, then its count unless that is 1.
// Hashes must be below 1<<63.
func AppendEntries(dst []byte, entries []Entry) []byte {
	var previous uint64
	for _, e := range entries {
		delta := (e.Hash - previous) << 1
		previous = e.Hash
		if e.Count == 1 {
			dst = binary.AppendUvarint(dst, delta)
		} else {
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, delta|1), uint64(e.Count))
		}
	}
	return dst
}

var errCorrupt = errors.New("a stored row sketch is corrupt")

// DecodeEntries appends to entries those that [AppendEntries] encoded.
func DecodeEntries(entries []Entry, encoded []byte) ([]Entry, error) {
	var hash uint64
	for len(encoded) > 0 {
		delta, size := binary.Uvarint(encoded)
		if size <= 0 {
			return nil, errCorrupt
		}
		encoded = encoded[size:]
		hash += delta >> 1
		count := uint64(1)
		if delta&1 != 0 {
			if count, size = binary.Uvarint(encoded); size <= 0 {
				return nil, errCorrupt
			}
			encoded = encoded[size:]
		}
		entries = append(entries, Entry{hash, int64(count)})
	}
	return entries, nil
}

// Intersects reports whether s has the hash of one of entries, which are sorted.
func (s Set) Intersects(entries []Entry) bool {
	if len(entries) == 0 {
		return false
	}
	start, _ := slices.BinarySearchFunc(s.Entries, entries[0].Hash, func(e Entry, hash uint64) int { return cmp.Compare(e.Hash, hash) })
	for own := s.Entries[start:]; len(own) > 0 && len(entries) > 0; {
		switch {
		case own[0].Hash < entries[0].Hash:
			own = own[1:]
		case own[0].Hash > entries[0].Hash:
			entries = entries[1:]
		default:
			return true
		}
	}
	return false
}
