package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"
)

// IsCompressed reports whether the file's name ends in the extension of a compression.
func (f File) IsCompressed() bool { return StripCompression(f.Name) != f.Name }

// ContentDigest is the 128-bit XXH3 of the decompressed bytes. It equals [File.Digest] of the same file before compression.
func (f File) ContentDigest() ([]byte, error) {
	d, err := f.open()
	if err != nil {
		return nil, err
	}
	in := newInput(f.Name, Options{})
	in.file, in.closers = d, []io.Closer{d}
	defer func() { _ = in.Close() }()
	content, err := in.openContent(bufio.NewReaderSize(d, readBufferSize))
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return nil, err
	}
	if in.digest, err = d.computeDigest(); err != nil || in.contentHash == nil {
		return in.digest, err
	}
	return in.ContentDigest(), nil
}

// ContentDigest equals [File.ContentDigest] once a compressed file has been streamed to its end, and is otherwise nil.
func (in *Input) ContentDigest() []byte {
	if in.contentHash == nil || in.digest == nil {
		return nil
	}
	sum := in.contentHash.Sum128().Bytes()
	return sum[:]
}

// UnlistedHash identifies the values of a file's unlisted columns, in any order and format, once it
// has been streamed to its end with [Options.HashesUnlisted]. It is nil if there are no such values.
func (in *Input) UnlistedHash() []byte {
	_, isCSV := in.reader.(*csvReader)
	_, isJSON := in.reader.(*jsonReader)
	switch sum := in.unlistedSum.Load(); {
	case sum != 0:
		return binary.BigEndian.AppendUint64(nil, sum)
	case !isCSV && !isJSON && in.hasUnlistedColumns:
		// Parquet's unlisted columns are never decoded, so only equal files have equal ones.
		return in.digest
	default:
		return nil
	}
}

// hashUnlistedValue returns the term that field adds to [row.unlistedSum].
func hashUnlistedValue(field []byte) uint64 {
	if len(field) == 0 {
		return 0
	}
	return xxh3.Hash(field)
}

// hashUnlistedJSON is hashUnlistedValue for the text of a JSON value.
func hashUnlistedJSON(text []byte) uint64 {
	if string(text) == "null" {
		return 0
	}
	return hashUnlistedValue(bytes.TrimSuffix(bytes.TrimPrefix(text, []byte(`"`)), []byte(`"`)))
}
