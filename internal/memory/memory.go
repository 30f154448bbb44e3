// Package memory sets the garbage collector's memory limit from the memory setting. Without a limit, the heap grows to
// twice its live size.
package memory

import (
	"os"
	"runtime/debug"
	"sync"
)

const (
	// ExecutableBytes is the approximate resident size of the executable.
	ExecutableBytes = 18 << 20
	// MinHeapBytes is the lowest limit that is set. Below it, the collector would run continuously during a load.
	MinHeapBytes = 40 << 20
)

var process struct {
	sync.Mutex
	// budget is 0 if no limit is to be set. mapped is the size of the memory-mapped files.
	budget, mapped int64
}

// SetBudget limits the process to budget bytes, unless GOMEMLIMIT is set. Only the commands call it.
func SetBudget(budget int64) {
	process.Lock()
	defer process.Unlock()
	process.budget = budget
	if os.Getenv("GOMEMLIMIT") != "" {
		process.budget = 0
	}
	applyLimit()
}

// AddMappedBytes subtracts the size of a memory-mapped file, which the collector does not count, from the limit. Call it with
// -size after unmapping the file.
func AddMappedBytes(size int64) {
	process.Lock()
	defer process.Unlock()
	process.mapped += size
	applyLimit()
}

func applyLimit() {
	if process.budget > 0 {
		debug.SetMemoryLimit(max(process.budget-ExecutableBytes-process.mapped, MinHeapBytes))
	}
}
