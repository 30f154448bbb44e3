package keycache

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// Beginning is earlier than every time.
	Beginning = math.MinInt64
	// Forever is the end of an open version.
	Forever = math.MaxInt64
	// Miss is returned instead of a surrogate key when no version contains the time.
	Miss = math.MinInt64
)

// Version says that a member had a surrogate key during [From, To).
type Version struct{ From, To, Surrogate int64 }

const (
	startSize = 8
	// recentSteps have their starts within about one cache line.
	recentSteps = cacheLine / startSize
	// narrowMiss is Miss in a record whose surrogates take 4 bytes.
	narrowMiss = math.MinInt32
)

// record is the arena from the start of one member's record on.
type record []byte

// recordLayout gives the sizes of a record's parts.
type recordLayout struct {
	keySize, stateSize int
	// encodedSteps is twice the number of steps, plus one if surrogates take 8 bytes instead of 4.
	encodedSteps int
}

func computeLayout(key []byte, versions []Version, state []byte) recordLayout {
	steps := len(versions)
	wide := 0
	for i, v := range versions {
		if endsInGap(versions, i) {
			steps++
		}
		if v.Surrogate <= narrowMiss || v.Surrogate > math.MaxInt32 {
			wide = 1
		}
	}
	return recordLayout{len(key), len(state), steps<<1 | wide}
}

func endsInGap(versions []Version, i int) bool {
	if i+1 < len(versions) {
		return versions[i].To != versions[i+1].From
	}
	return versions[i].To != Forever
}

func (s recordLayout) historySize() int {
	return (s.encodedSteps >> 1) * (startSize + 4<<(s.encodedSteps&1))
}

func (s recordLayout) size() int {
	return varintSize(s.keySize) + varintSize(s.stateSize) + varintSize(s.encodedSteps) + s.keySize + s.historySize() + s.stateSize
}

func varintSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// write fills r, which must have s.size() bytes.
func (r record) write(s recordLayout, key []byte, versions []Version, state []byte) {
	n := binary.PutUvarint(r, uint64(s.keySize))
	n += binary.PutUvarint(r[n:], uint64(s.stateSize))
	n += binary.PutUvarint(r[n:], uint64(s.encodedSteps))
	n += copy(r[n:], key)
	h, step := history{r[n:], s.encodedSteps}, 0
	for i, v := range versions {
		h.setStep(step, v.From, v.Surrogate)
		step++
		if endsInGap(versions, i) {
			h.setStep(step, v.To, Miss)
			step++
		}
	}
	copy(r[n+s.historySize():], state)
}

// decodeLayout returns the record's layout, and its bytes from the key on.
func (r record) decodeLayout() (recordLayout, []byte) {
	if r[2]|r[1]|r[0] < 0x80 {
		return recordLayout{int(r[0]), int(r[1]), int(r[2])}, r[3:]
	}
	key, a := binary.Uvarint(r)
	state, b := binary.Uvarint(r[a:])
	steps, c := binary.Uvarint(r[a+b:])
	return recordLayout{int(key), int(state), int(steps)}, r[a+b+c:]
}

func (r record) size() int {
	s, _ := r.decodeLayout()
	return s.size()
}

func (r record) key() []byte {
	s, body := r.decodeLayout()
	return body[:s.keySize:s.keySize]
}

func (r record) history() history {
	s, body := r.decodeLayout()
	return history{body[s.keySize:], s.encodedSteps}
}

func (r record) state() []byte {
	s, body := r.decodeLayout()
	return body[s.keySize+s.historySize():][:s.stateSize:s.stateSize]
}

// history is a record's steps: all the starts, then all the surrogates.
type history struct {
	data []byte
	// encodedSteps is as in recordLayout.
	encodedSteps int
}

func (h history) len() int     { return h.encodedSteps >> 1 }
func (h history) isWide() bool { return h.encodedSteps&1 == 1 }

func (h history) start(i int) int64 {
	return int64(binary.LittleEndian.Uint64(h.data[i*startSize:]))
}

func (h history) surrogate(i int) int64 {
	surrogates := h.data[h.len()*startSize:]
	if h.isWide() {
		return int64(binary.LittleEndian.Uint64(surrogates[i*8:]))
	}
	if narrow := int32(binary.LittleEndian.Uint32(surrogates[i*4:])); narrow != narrowMiss {
		return int64(narrow)
	}
	return Miss
}

func (h history) setStep(i int, start, surrogate int64) {
	binary.LittleEndian.PutUint64(h.data[i*startSize:], uint64(start))
	surrogates := h.data[h.len()*startSize:]
	if h.isWide() {
		binary.LittleEndian.PutUint64(surrogates[i*8:], uint64(surrogate))
	} else {
		binary.LittleEndian.PutUint32(surrogates[i*4:], uint32(max(surrogate, narrowMiss)))
	}
}

// oneIf compiles to no branch, which in a search would be mispredicted half the time.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
