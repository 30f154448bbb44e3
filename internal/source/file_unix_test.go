//go:build unix

package source

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestStampDetectsRewriteWithSameSizeAndTime(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "f.csv", "").Path
	settledStamp := func(content string) string {
		requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
		requireNoError(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		time.Sleep(timestampResolution)
		return computeStamp(path)
	}
	if before, after := settledStamp("a"), settledStamp("b"); before == "" || after == "" || before == after {
		t.Errorf("the stamps are %q and %q", before, after)
	}
}

func TestPipeCanBeDigestedAndRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	requireNoError(t, syscall.Mkfifo(path, 0o600))
	written := make(chan error)
	go func() { written <- os.WriteFile(path, []byte("id\n7\n"), 0o600) }()
	files, err := ListNamed(path, "", "", nil)
	requireNoError(t, err)
	requireNoError(t, <-written)
	_, err = files[0].Digest()
	requireNoError(t, err)
	r, err := readFile(t.Context(), files[0], Options{}, textColumns("id"))
	requireNoError(t, err)
	r.check(t, "2: 7")
}
