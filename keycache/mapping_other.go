//go:build !windows

package keycache

import (
	"os"

	"github.com/edsrzf/mmap-go"
)

// mapFile maps the whole of f, whatever size its header states.
func mapFile(f *os.File, _ int64) (mmap.MMap, error) { return mmap.Map(f, mmap.RDONLY, 0) }
