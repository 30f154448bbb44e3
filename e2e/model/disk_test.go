package model

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// disk is a small file system in memory.
type disk struct{ dir string }

// mountDisk returns nil, and says so, where the test may not mount one.
func mountDisk(t *testing.T) *disk {
	// The server's account cannot enter a test's own directory.
	dir, err := os.MkdirTemp("", "starload-disk-")
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, os.Remove(dir)) })
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=256m,mode=1777", "tmpfs", dir).CombinedOutput(); err != nil {
		t.Logf("skipping the full disk, as no tmpfs can be mounted: %v: %s", err, output)
		return nil
	}
	t.Cleanup(func() { requireNoError(t, exec.Command("umount", dir).Run()) })
	return &disk{dir}
}

// createDatabase returns the statements that put a database on the disk. The server makes the directory, which it must own.
func (d *disk) createDatabase(name string) []string {
	directory := filepath.Join(d.dir, name)
	return []string{
		fmt.Sprintf("copy (select where false) to program 'mkdir %q'", directory),
		fmt.Sprintf("create tablespace %s location '%s'", name, directory),
		fmt.Sprintf("create database %s tablespace %[1]s", name),
	}
}

// fillFreeSpace uses all free space on the disk until free is called.
func (d *disk) fillFreeSpace(t *testing.T) (free func()) {
	filler, err := os.Create(filepath.Join(d.dir, "ballast"))
	requireNoError(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	requireNoError(t, filler.Close())
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() { requireNoError(t, os.Remove(filler.Name())) }
}
