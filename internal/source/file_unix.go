//go:build unix

package source

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// computeStamp includes the ctime and inode, which change even when a copy preserves the modification time.
func computeStamp(path string) string {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil || time.Since(time.Unix(s.Ctim.Unix())) < timestampResolution {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d:%d", s.Size, s.Mtim.Nano(), s.Ctim.Nano(), s.Ino)
}

func createUnlinkedTemp() (*os.File, error) {
	f, err := os.CreateTemp("", "starload-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}
