package keycache

import "encoding/binary"

// slot is a tag in the top bits and an address in the rest, or 0 when empty.
type slot uint64

const (
	slotSize    = 8
	tagBits     = 64 - addressBits
	addressMask = 1<<addressBits - 1
	// likelyProbes is a number of slots that few searches exceed.
	likelyProbes = 6
)

func (s slot) address() address { return address(s & addressMask) }
func (s slot) tag() slot        { return s &^ addressMask }

// slots is an array of slots in the byte order of the file.
type slots []byte

func (s slots) len() int          { return len(s) / slotSize }
func (s slots) get(i int) slot    { return slot(binary.LittleEndian.Uint64(s[i*slotSize:])) }
func (s slots) set(i int, v slot) { binary.LittleEndian.PutUint64(s[i*slotSize:], uint64(v)) }

// homeIndex returns the index at which the search for tag starts.
func (s slots) homeIndex(tag slot) int {
	return int(uint64(tag>>addressBits) * uint64(s.len()) >> tagBits)
}

func (s slots) nextIndex(i int) int {
	i++
	if i == s.len() {
		return 0
	}
	return i
}

// probe returns the first slot from i on that is empty or has the tag.
func (s slots) probe(i int, tag slot) (int, slot) {
	for {
		if v := s.get(i); v.tag() == tag || v == 0 {
			return i, v
		}
		i = s.nextIndex(i)
	}
}

// copyResized returns a copy with n slots. Home indexes keep their order, so both arrays are accessed sequentially.
func (s slots) copyResized(n int) slots {
	resized := slots(allocateMemory(n * slotSize))
	for i := range s.len() {
		if v := s.get(i); v != 0 {
			at := resized.homeIndex(v)
			for resized.get(at) != 0 {
				at = resized.nextIndex(at)
			}
			resized.set(at, v)
		}
	}
	return resized
}

// computeSlotCount returns the number of slots that gives records a load factor of 60%.
func computeSlotCount(records int) int { return records*5/3 + 8 }

// probeBounds returns the first and the last byte that a search for the tag is likely to read.
func (s slots) probeBounds(tag slot) (first, last *byte) {
	at := s.homeIndex(tag) * slotSize
	return &s[at], &s[min(at+likelyProbes*slotSize, len(s))-1]
}
