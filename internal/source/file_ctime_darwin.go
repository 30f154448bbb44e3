package source

import (
	"io/fs"
	"syscall"
)

// getChangeTime returns the ctime in Unix nanoseconds. It reveals a write that restored the modification time.
func getChangeTime(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ctimespec.Nano()
	}
	return 0
}
