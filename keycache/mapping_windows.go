package keycache

import (
	"errors"
	"os"

	"github.com/edsrzf/mmap-go"
)

// mapFile copies f, which must have the given size, into an anonymous mapping.
// A mapping of the file itself would make every Save to its path fail, in this process or another.
func mapFile(f *os.File, size int64) (mmap.MMap, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != size {
		return nil, errCorrupt
	}
	memory, err := mmap.MapRegion(nil, int(size), mmap.RDWR, mmap.ANON, 0)
	if err != nil {
		return nil, err
	}
	if _, err := f.ReadAt(memory, 0); err != nil {
		return nil, errors.Join(err, memory.Unmap())
	}
	return memory, nil
}
