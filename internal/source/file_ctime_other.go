//go:build !linux && !darwin

package source

import "io/fs"

// getChangeTime returns 0, so that only the size and the modification time reveal a write.
func getChangeTime(fs.FileInfo) int64 { return 0 }
