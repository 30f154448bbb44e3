package source

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/zeebo/xxh3"
)

// timestampResolution is the coarsest tick of a file system's clock. Within it, a second write may leave the times unchanged.
const timestampResolution = 2 * time.Second

var errFileChanged = errors.New("the file changed during the load, so nothing of it was loaded; load again when its writer has finished, " +
	"and have the writer rename complete files into source.path")

// A fileVersion is the metadata that a write changes. Its times are Unix nanoseconds, and the zero value means unknown.
type fileVersion struct{ size, modifiedAt, changedAt int64 }

func getVersion(info fs.FileInfo) fileVersion {
	return fileVersion{info.Size(), info.ModTime().UnixNano(), getChangeTime(info)}
}

// isRecent reports whether another write could still leave the version unchanged.
func (v fileVersion) isRecent() bool {
	// A file system that stores fractions of a second takes them from a clock that ticks at least this often.
	const fractionalResolution = 50 * time.Millisecond
	modifiedAt := time.Unix(0, v.modifiedAt)
	resolution := timestampResolution
	if modifiedAt.Nanosecond() != 0 {
		resolution = fractionalResolution
	}
	return time.Since(modifiedAt).Abs() < resolution
}

// CheckUnchanged refuses a file that was written to or replaced since it was listed. [Input.Stream] checks
// that when it reaches the end of the file; this method extends the check to the time of the commit.
func (f File) CheckUnchanged() error {
	if f.spooled != nil || f.version == (fileVersion{}) {
		return nil
	}
	info, err := os.Stat(f.Path)
	switch {
	case isAbsent(err):
		// A file that was archived after it was read has still been read whole.
		return nil
	case err != nil:
		return err
	case getVersion(info) != f.version:
		return newRefusal(f.Name, errFileChanged)
	}
	return nil
}

// checkVersion refuses an open file whose metadata is no longer that of d.version.
func (d *hashingReader) checkVersion() error {
	if d.file == nil {
		return nil
	}
	info, err := d.file.Stat()
	if err == nil && getVersion(info) != d.version {
		return newRefusal(d.name, errFileChanged)
	}
	return err
}

// checkContent is checkVersion for a file that has been read and has that digest.
// If the timestamps could miss a write, it reads the file again.
func (d *hashingReader) checkContent(digest []byte) error {
	if d.wasRecent {
		hash := xxh3.New()
		if _, err := io.Copy(hash, io.NewSectionReader(d.file, 0, d.Size())); err != nil {
			return err
		}
		if sum := hash.Sum128().Bytes(); !bytes.Equal(sum[:], digest) {
			return newRefusal(d.name, errFileChanged)
		}
	}
	return d.checkVersion()
}

// explainFailure replaces err if the file has changed, since a partial write looks like a corrupt file.
func (in *Input) explainFailure(err error) error {
	if in.file != nil {
		if changed := in.file.checkVersion(); errors.Is(changed, errFileChanged) {
			return changed
		}
	}
	return err
}
