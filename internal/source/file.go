package source

import (
	"fmt"
	"io"
	"os"

	"github.com/zeebo/xxh3"
)

// File is one source file.
type File struct {
	Path string
	// Name is the name in messages and the run log: with slashes, and relative to the configuration's directory if the file is below it.
	Name string
	// Date is the time in the file's name, if Dated.
	Date  int64
	Dated bool
	Size  int64
	// Stamp changes whenever the content does. It is empty if the file system cannot guarantee that.
	Stamp string

	// spooled holds the content of a file that has no path.
	spooled *os.File
	// version is the file's metadata when it was listed.
	version fileVersion
}

// Spool copies r to a private temporary file. The returned function deletes the file, as does the end of the process.
func Spool(r io.Reader) (File, func(), error) {
	temp, err := createUnlinkedTemp()
	if err != nil {
		return File{}, nil, fmt.Errorf("making a temporary file for the input: %w", err)
	}
	remove := func() { _ = temp.Close() }
	size, err := io.Copy(temp, r)
	if err != nil {
		remove()
		return File{}, nil, fmt.Errorf("copying the input to a temporary file: %w", err)
	}
	return File{Path: "-", Name: "-", Size: size, spooled: temp}, remove, nil
}

// Digest is the 128-bit XXH3 of the bytes on disk.
func (f File) Digest() ([]byte, error) {
	d, err := f.open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = d.Close() }()
	digest, err := d.computeDigest()
	if err != nil {
		return nil, err
	}
	return digest, d.checkVersion()
}

// hashingReader reads an open file. Read adds the bytes to hash and bytesRead; ReadAt does not.
type hashingReader struct {
	*io.SectionReader
	io.Closer
	hash      *xxh3.Hasher
	bytesRead int64

	// file is nil for spooled content, which cannot change.
	file    *os.File
	name    string
	version fileVersion
	// wasRecent is version.isRecent at the time of opening.
	wasRecent bool
}

func (f File) open() (*hashingReader, error) {
	if f.spooled != nil {
		return newHashingReader(f.spooled, f.Size, io.NopCloser(nil)), nil
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	d := newHashingReader(file, info.Size(), file)
	d.file = file
	d.name = f.Name
	d.version = getVersion(info)
	d.wasRecent = d.version.isRecent()
	if f.version != (fileVersion{}) && f.version != d.version {
		_ = file.Close()
		return nil, newRefusal(f.Name, errFileChanged)
	}
	return d, nil
}

func newHashingReader(file *os.File, size int64, closer io.Closer) *hashingReader {
	return &hashingReader{SectionReader: io.NewSectionReader(file, 0, size), Closer: closer, hash: xxh3.New()}
}

func (d *hashingReader) Read(p []byte) (int, error) {
	n, err := d.SectionReader.Read(p)
	_, _ = d.hash.Write(p[:n])
	d.bytesRead += int64(n)
	return n, err
}

// computeDigest reads the rest of the file and returns the hash of all its bytes.
func (d *hashingReader) computeDigest() ([]byte, error) {
	if _, err := io.Copy(io.Discard, d); err != nil {
		return nil, err
	}
	sum := d.hash.Sum128().Bytes()
	return sum[:], nil
}
