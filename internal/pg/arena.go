package pg

// Arena keeps copies of many small values in few allocations.
type Arena struct {
	bytes []byte
	cells [][]byte
}

const maxSlabSize = 1 << 16

// Clone returns a copy of wire. Nil stays nil, and empty stays empty.
func (a *Arena) Clone(wire []byte) []byte {
	if wire == nil {
		return nil
	}
	if a.bytes == nil || len(wire) > cap(a.bytes)-len(a.bytes) {
		a.bytes = make([]byte, 0, max(len(wire), min(2*cap(a.bytes)+256, maxSlabSize)))
	}
	start := len(a.bytes)
	a.bytes = append(a.bytes, wire...)
	return a.bytes[start:len(a.bytes):len(a.bytes)]
}

// Reset invalidates every value and row that the arena has returned, and reuses their memory.
func (a *Arena) Reset() {
	clear(a.cells)
	a.bytes, a.cells = a.bytes[:0], a.cells[:0]
}

// NewRow returns n NULLs.
func (a *Arena) NewRow(n int) [][]byte {
	if n > cap(a.cells)-len(a.cells) {
		a.cells = make([][]byte, 0, max(n, min(2*cap(a.cells)+16, maxSlabSize/16)))
	}
	start := len(a.cells)
	a.cells = a.cells[:start+n]
	return a.cells[start : start+n : start+n]
}

// CloneRow returns a copy of row.
func (a *Arena) CloneRow(row [][]byte) [][]byte {
	cloned := a.NewRow(len(row))
	for i, wire := range row {
		cloned[i] = a.Clone(wire)
	}
	return cloned
}
