package keycache

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/cespare/xxhash/v2"
)

const tempPattern = ".keycache-*.tmp"

// tempFile is a cache file under a temporary name. The body is written from the offset start up to end.
type tempFile struct {
	file       *os.File
	path       string
	start, end int64
	checksum   *xxhash.Digest
}

func createTempFile(path string, metadataSize int) (*tempFile, error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, tempPattern)
	if err != nil {
		return nil, err
	}
	start := fileHeader{MetadataSize: uint32(metadataSize)}.bodyStart()
	return &tempFile{file, path, start, start, xxhash.New()}, nil
}

// write appends chunks to the body, and computes their checksum concurrently.
func (f *tempFile) write(chunks ...[]byte) error {
	out := io.NewOffsetWriter(f.file, f.end)
	for _, chunk := range chunks {
		f.end += int64(len(chunk))
	}
	preallocateFile(f.file, f.end+checksumSize)
	// Wait even after an error, or the caller might unmap what is still being read.
	var hashing sync.WaitGroup
	defer hashing.Wait()
	hashing.Go(func() {
		for _, chunk := range chunks {
			_, _ = f.checksum.Write(chunk) // A digest never fails.
		}
	})
	for _, chunk := range chunks {
		if _, err := out.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// publish writes head and the checksum, and renames the file to its final path.
func (f *tempFile) publish(head []byte) error {
	_, errHead := f.file.WriteAt(head, 0)
	_, errSum := f.file.WriteAt(binary.LittleEndian.AppendUint64(nil, f.checksum.Sum64()), f.end)
	err := errors.Join(errHead, errSum, f.file.Close())
	if err == nil {
		err = os.Rename(f.file.Name(), f.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.file.Name()))
	}
	return nil
}

// discard closes and removes the file.
func (f *tempFile) discard() error {
	return errors.Join(f.file.Close(), os.Remove(f.file.Name()))
}
