package keycache

import (
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	// abandonedAfter is far longer than any Save takes.
	abandonedAfter = time.Hour
	unusedAfter    = 30 * 24 * time.Hour
)

// RemoveStaleFiles removes from dir what killed saves left behind, and the caches that
// nobody has saved or opened for 30 days. It touches no other file, and leaves
// what it cannot remove for the next time.
func RemoveStaleFiles(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		idle := time.Since(info.ModTime())
		temporary, _ := filepath.Match(tempPattern, entry.Name())
		if temporary && idle > abandonedAfter || idle > unusedAfter && hasMagic(path) {
			_ = os.Remove(path)
		}
	}
}

func hasMagic(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var start [len(magic)]byte
	_, err = io.ReadFull(f, start[:])
	return err == nil && string(start[:]) == magic
}
