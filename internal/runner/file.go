package runner

import (
	"bytes"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/source"
)

// File is a part of a delivery, with the hashes that are known of it so far.
type File struct {
	source.File
	// contentDigest stays nil unless the file is compressed.
	digest, contentDigest, unlistedHash []byte
}

// Digest returns the hash of the file's bytes, reading it at most once.
func (f *File) Digest() (digest []byte, err error) {
	if f.digest == nil {
		f.digest, err = f.File.Digest()
	}
	return f.digest, err
}

// hasContentOf reports whether the file has the bytes of a record, apart from compression.
func (f *File) hasContentOf(record *metadata.File) (bool, error) {
	if f.Size != record.Size && !f.IsCompressed() && record.ContentDigest == nil {
		return false, nil
	}
	digest, err := f.Digest()
	if err != nil || bytes.Equal(digest, record.Digest) {
		return err == nil, err
	}
	if f.IsCompressed() && f.contentDigest == nil {
		if f.contentDigest, err = f.ContentDigest(); err != nil {
			return false, err
		}
	}
	return bytes.Equal(firstDigest(f.contentDigest, digest), firstDigest(record.ContentDigest, record.Digest)), nil
}

// firstDigest returns preferred unless it is nil.
func firstDigest(preferred, fallback []byte) []byte {
	if preferred != nil {
		return preferred
	}
	return fallback
}

// newRecord describes the file, whose digest is known, under the run of an earlier record with its content.
func (f *File) newRecord(asOf int64, earlier *metadata.File) metadata.File {
	record := metadata.File{
		Path: f.Name, AsOf: asOf, Size: f.Size, Digest: f.digest, ContentDigest: f.contentDigest, Stamp: f.Stamp,
		Run: earlier.Run, IsCopy: earlier.IsCopy,
	}
	if record.ContentDigest == nil && bytes.Equal(f.digest, earlier.Digest) {
		record.ContentDigest = earlier.ContentDigest
	}
	return record
}
