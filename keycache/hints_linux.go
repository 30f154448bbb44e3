package keycache

import (
	"os"

	"golang.org/x/sys/unix"
)

const hugePageSize = 2 << 20

// allocateMemory requests huge pages, which avoid most page faults and TLB misses of a large cache. A failed request only costs that time.
func allocateMemory(size int) []byte {
	memory := make([]byte, size)
	if size >= hugePageSize {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	}
	return memory
}

// populateMapping maps all of a file's pages in one call instead of a fault at a time, huge where the file system has them.
func populateMapping(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE)
	_ = unix.Madvise(mapping, unix.MADV_POPULATE_READ)
}

// preallocateFile halves the time of a save on ext4, which otherwise reserves blocks
// write by write, and flushes them when the file is renamed over another.
func preallocateFile(f *os.File, size int64) { _ = unix.Fallocate(int(f.Fd()), 0, 0, size) }
