package dimload

// occurrence is the first row of a key in a snapshot. It serves to detect and report duplicates.
type occurrence struct {
	// packedPosition is a result of [sourcePosition.pack].
	packedPosition int64
	rowHash        uint64
}

// bytesPerOccurrence is about what an occurrenceTable takes for each member.
const bytesPerOccurrence = 27

// occurrenceTable holds the occurrences of a cache's members, by slot. It only appends them until it meets a duplicate,
// which is rare: an array indexed by slot would cost every row a CPU cache miss.
type occurrenceTable struct {
	slotBitmap []uint64
	// occurrences[i] belongs to slots[i].
	occurrences []occurrence
	slots       []uint32
	// indexBySlot is the inverse of slots. It is nil until the first duplicate.
	indexBySlot []uint32
}

func newOccurrenceTable(memberCount, slotCount int) *occurrenceTable {
	return &occurrenceTable{
		slotBitmap:  make([]uint64, slotCount/64+1),
		occurrences: make([]occurrence, 0, memberCount),
		slots:       make([]uint32, 0, memberCount),
	}
}

func (t *occurrenceTable) hasSlot(slot int) bool { return t.slotBitmap[slot/64]&(1<<(slot%64)) != 0 }

// addOccurrence stores current for slot, unless the slot has an occurrence: then it returns that.
func (t *occurrenceTable) addOccurrence(slot int, current occurrence) (first occurrence, isDuplicate bool) {
	if t.hasSlot(slot) {
		return t.findOccurrence(slot), true
	}
	t.slotBitmap[slot/64] |= 1 << (slot % 64)
	if t.indexBySlot != nil {
		t.indexBySlot[slot] = uint32(len(t.occurrences))
	}
	t.occurrences = append(t.occurrences, current)
	t.slots = append(t.slots, uint32(slot))
	return current, false
}

func (t *occurrenceTable) findOccurrence(slot int) occurrence {
	if t.indexBySlot == nil {
		t.indexBySlot = make([]uint32, len(t.slotBitmap)*64)
		for index, slot := range t.slots {
			t.indexBySlot[slot] = uint32(index)
		}
	}
	return t.occurrences[t.indexBySlot[slot]]
}
