package runner

import (
	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/source"
)

// Delivery is the unit of loading: one file, the parts of one snapshot, a query's result or the caller's rows.
type Delivery struct {
	// Name identifies it in messages and in the run log.
	Name string
	// AsOf is the stated as-of time, or [metadata.NoAsOf].
	AsOf  int64
	Files []File

	// HashesUnlisted makes reading the delivery compute [Delivery.UnlistedHash].
	HashesUnlisted bool

	source config.Source
	// isOneShot is true for the caller's rows, which cannot be read again.
	isOneShot bool
	// isForced is set by [Plan.Reload].
	isForced bool
}

// CountParts returns how many inputs make the delivery.
func (d *Delivery) CountParts() int { return max(len(d.Files), 1) }

// Size returns the bytes of all its files.
func (d *Delivery) Size() (size int64) {
	for _, f := range d.Files {
		size += f.Size
	}
	return size
}

// IsReplayable reports whether the delivery can be read more than once.
func (d *Delivery) IsReplayable() bool { return !d.isOneShot }

// IgnoresAsOf reports whether the delivery is a table read as it is now, whatever its as-of time says.
func (d *Delivery) IgnoresAsOf() bool {
	return len(d.Files) == 0 && !d.isOneShot && !source.UsesAsOf(d.source.Query)
}

// FinishPart takes a part's digests from the input that has just read it, so that the record is of the bytes that were loaded.
func (d *Delivery) FinishPart(part int, in *source.Input) {
	if len(d.Files) > 0 {
		f := &d.Files[part]
		f.digest = in.Digest()
		f.contentDigest = in.ContentDigest()
		f.unlistedHash = in.UnlistedHash()
	}
}

// checkUnchanged refuses a delivery with a file that has been written to since it was listed.
func (d *Delivery) checkUnchanged() error {
	for i := range d.Files {
		if err := d.Files[i].CheckUnchanged(); err != nil {
			return err
		}
	}
	return nil
}

// DescribeFiles describes the delivery's files for the run log.
func (d *Delivery) DescribeFiles() []metadata.File {
	files := make([]metadata.File, len(d.Files))
	for i := range d.Files {
		files[i] = d.Files[i].newRecord(d.AsOf, &metadata.File{})
	}
	return files
}

// UnlistedHash is nil unless the delivery is a file, which was read, with unlisted columns.
func (d *Delivery) UnlistedHash() []byte { return d.newContent(nil).UnlistedHash }

// newContent combines listed, the hash of the delivery's listed columns, with the hashes of its first file.
func (d *Delivery) newContent(listed []byte) metadata.Content {
	content := metadata.Content{Listed: listed}
	if len(d.Files) > 0 {
		f := &d.Files[0]
		content.UnlistedHash = f.unlistedHash
		content.FileDigest = firstDigest(f.contentDigest, f.digest)
	}
	return content
}
