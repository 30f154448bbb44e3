package keycache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
)

// savedSample returns the path and bytes of a small cache of five numbered members and a label.
func saveSampleCache(tb testing.TB) (string, []byte) {
	c, path := newNumberedCache(0, 5, 1), filepath.Join(tb.TempDir(), "directory", "cache")
	c.Intern([]byte("label"))
	requireNoError(tb, c.Save(path, []byte("proof")))
	data, err := os.ReadFile(path)
	requireNoError(tb, err)
	return path, data
}

func listFileNames(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	requireNoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	path, _ := saveSampleCache(t)
	for name, expected := range map[string]fs.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		if requireNoError(t, err); info.Mode().Perm() != expected {
			t.Errorf("%s has mode %v, expected %v", name, info.Mode().Perm(), expected)
		}
	}
}

func TestReadMetadata(t *testing.T) {
	path, data := saveSampleCache(t)
	if metadata, size, err := ReadMetadata(path); string(metadata) != "proof" || size != int64(len(data)) || err != nil {
		t.Errorf("got %q, %d, %v", metadata, size, err)
	}
	if _, _, err := ReadMetadata(path + "2"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestEveryDamagedByteIsDetected(t *testing.T) {
	path, data := saveSampleCache(t)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	requireNoError(t, err)
	defer f.Close()
	for i, b := range data {
		_, err := f.WriteAt([]byte{b ^ 1<<(i%8)}, int64(i))
		requireNoError(t, err)
		if _, _, err := Open(path); !errors.Is(err, errCorrupt) && !errors.Is(err, errUnknownFormat) {
			t.Fatalf("with byte %d of %d damaged, Open gives %v", i, len(data), err)
		}
		_, err = f.WriteAt([]byte{b}, int64(i))
		requireNoError(t, err)
	}
}

func TestEveryOtherLengthIsDetected(t *testing.T) {
	path, data := saveSampleCache(t)
	for size := len(data) + 1; size >= 0; size-- {
		if requireNoError(t, os.Truncate(path, int64(size))); size == len(data) {
			continue
		}
		_, _, opening := Open(path)
		_, _, reading := ReadMetadata(path)
		if !errors.Is(opening, errCorrupt) || !errors.Is(reading, errCorrupt) {
			t.Fatalf("at %d of %d bytes, Open gives %v and ReadMetadata %v", size, len(data), opening, reading)
		}
	}
}

func TestFailedSaveLeavesNothingBehind(t *testing.T) {
	path, data := saveSampleCache(t)
	dir, c := filepath.Dir(path), newNumberedCache(0, 3, 100)
	requireNoError(t, os.MkdirAll(filepath.Join(dir, "taken", "inside"), 0o700))
	for name, err := range map[string]error{
		"below a file":     c.Save(filepath.Join(path, "cache"), nil),
		"over a directory": c.Save(filepath.Join(dir, "taken"), nil),
		"huge proof":       c.Save(path, make([]byte, maxMetadataSize+1)),
	} {
		if err == nil {
			t.Errorf("%s: saved", name)
		}
	}
	after, err := os.ReadFile(path)
	if requireNoError(t, err); !bytes.Equal(after, data) || !slices.Equal(listFileNames(t, dir), []string{"cache", "taken"}) {
		t.Errorf("the directory changed: %v", listFileNames(t, dir))
	}
	checkNumbered(t, c, 3, 100)
}

func TestPutOnOpenedCacheNeitherRehashesNorWritesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache")
	// One of these sizes is about to grow, whatever the steps of growth are.
	for members := 60_000; members < 100_000; members += 5000 {
		c := reopen(t, newNumberedCache(0, members, 1), path)
		slots := c.Slots()
		for i := range 3000 {
			c.Put(newCustomerKey(i), nil, nil)
			c.Put(newCustomerKey(members+i), nil, nil)
		}
		if c.Slots() != slots || c.Len() != members+3000 {
			t.Errorf("%d members in %d slots became %d in %d", members, slots, c.Len(), c.Slots())
		}
		other, _, err := Open(path)
		requireNoError(t, err)
		checkNumbered(t, other, members, 1)
		requireNoError(t, errors.Join(c.Close(), other.Close()))
	}
}

func TestFileDoesNotGrowAcrossIncrementalSaves(t *testing.T) {
	const members = 20_000
	path := filepath.Join(t.TempDir(), "cache")
	c := reopen(t, newNumberedCache(members*10, members, 1), path)
	first := c.Size()
	for night := range 40 {
		for i := night; i < members; i += 20 {
			c.Put(newCustomerKey(i), []Version{{0, Forever, int64(i) + 1}}, make([]byte, 17))
		}
		c = reopen(t, c, path)
		if c.Size() > first*3/2 {
			t.Fatalf("the file grew from %d to %d bytes in %d nights", first, c.Size(), night+1)
		}
	}
	checkNumbered(t, c, members, 1)
	requireNoError(t, c.Close())
	if _, hit := c.Lookup(newCustomerKey(1), 0); hit || c.Close() != nil {
		t.Error("a closed cache is not simply empty")
	}
}

func TestReadersSeeWholeFilesWhileWritersReplaceThem(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not replace a file that is mapped")
	}
	const members = 2000
	path := filepath.Join(t.TempDir(), "cache")
	requireNoError(t, newNumberedCache(0, members, 0).Save(path, []byte{0}))
	var writers sync.WaitGroup
	defer writers.Wait()
	for offset := range byte(3) {
		c := newNumberedCache(0, members, int64(offset))
		writers.Go(func() {
			for range 30 {
				if err := c.Save(path, []byte{offset}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 100 {
		c, metadata, err := Open(path)
		requireNoError(t, err)
		checkNumbered(t, c, members, int64(metadata[0]))
		requireNoError(t, c.Close())
	}
}

func TestRemoveStaleFiles(t *testing.T) {
	path, data := saveSampleCache(t)
	dir := filepath.Dir(path)
	plant := func(name string, content []byte, idle time.Duration) {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		requireNoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-idle)))
	}
	plant("unused", data, unusedAfter+time.Hour)
	plant("recent", data, unusedAfter-time.Hour)
	plant("opened", data, unusedAfter+time.Hour)
	plant("letter.txt", []byte("somebody else's old file, in the same directory"), 10*unusedAfter)
	plant(".keycache-1.tmp", nil, 2*abandonedAfter)
	plant(".keycache-2.tmp", nil, time.Second)
	c, _, err := Open(filepath.Join(dir, "opened"))
	requireNoError(t, err)
	requireNoError(t, c.Close())

	RemoveStaleFiles(dir)
	if got, expected := listFileNames(t, dir), []string{".keycache-2.tmp", "cache", "letter.txt", "opened",
		"recent"}; !slices.Equal(got, expected) {
		t.Errorf("left %v, expected %v", got, expected)
	}
}

// FuzzOpen requires that a file either fails to open or holds what was saved.
// It also recomputes the header's checksum, so that the sizes in it get past that check.
func FuzzOpen(f *testing.F) {
	path, data := saveSampleCache(f)
	f.Add(data)
	f.Add(data[:len(data)/2])
	f.Add([]byte(magic))
	headEnd := fileHeader{MetadataSize: uint32(len("proof"))}.bodyStart() - checksumSize
	f.Fuzz(func(t *testing.T, data []byte) {
		requireNoError(t, os.WriteFile(path, data, 0o600))
		if c, _, err := Open(path); err == nil {
			checkNumbered(t, c, 5, 1)
			requireNoError(t, c.Close())
		}
		if int64(len(data)) < headEnd+checksumSize {
			return
		}
		mended := slices.Clone(data)
		binary.LittleEndian.PutUint64(mended[headEnd:], xxhash.Sum64(mended[:headEnd]))
		requireNoError(t, os.WriteFile(path, mended, 0o600))
		if c, _, err := Open(path); err == nil {
			if c.Size() > int64(len(data)) {
				t.Errorf("a file of %d bytes opened as %d", len(data), c.Size())
			}
			requireNoError(t, c.Close())
		}
	})
}
