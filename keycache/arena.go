package keycache

const (
	addressBits = 36
	windowBits  = 16
	windowSize  = 1 << windowBits
	// maxBlockSize bounds the memory that is allocated ahead of its use.
	maxBlockSize = 16 << 20
)

// address is the position of a record in an arena. No record is at 0.
type address uint64

// arena is append-only memory. It grows by whole blocks, so nothing is ever
// copied, and its first block may be a read-only mapping.
type arena struct {
	// blocks each start at a multiple of windowSize. A record lies within one.
	blocks [][]byte
	// windows holds, for each multiple of windowSize, the rest of the block from there on.
	windows [][]byte
	// free is the unused end of the last block, and end is its address.
	free []byte
	end  address
	// deadBytes counts the bytes of replaced records.
	deadBytes uint64
}

func (a *arena) record(at address) record { return a.windows[at>>windowBits][at%windowSize:] }

// reserve ensures that the last block has size free bytes.
func (a *arena) reserve(size int) {
	if size <= len(a.free) {
		return
	}
	a.end = address(len(a.windows)) << windowBits
	size = max(size+1, int(min(a.end/4, maxBlockSize)))
	a.free = allocateMemory(size + computePadding(size))
	a.addBlock(a.free)
	if a.end == 0 {
		a.free, a.end = a.free[1:], 1
	}
}

func (a *arena) addBlock(block []byte) {
	a.blocks = append(a.blocks, block)
	for start := 0; start < len(block); start += windowSize {
		a.windows = append(a.windows, block[start:])
	}
	if len(a.windows) > 1<<(addressBits-windowBits) {
		panic("keycache: a cache cannot hold more than 64 GiB")
	}
}

// allocateRecord returns the address and the bytes of a new record of size bytes.
func (a *arena) allocateRecord(size int) (address, record) {
	a.reserve(size)
	at, r := a.end, a.free[:size]
	a.free = a.free[size:]
	a.end += address(size)
	return at, r
}

// listChunks returns the arena's blocks and padding. In their concatenation, each record's offset is its address.
func (a *arena) listChunks() (chunks [][]byte) {
	for i, block := range a.blocks {
		if i == len(a.blocks)-1 {
			return append(chunks, block[:len(block)-len(a.free)])
		}
		chunks = append(chunks, block, make([]byte, computePadding(len(block))))
	}
	return chunks
}

// computePadding returns the distance from size up to a whole number of windows.
func computePadding(size int) int { return -size & (windowSize - 1) }
