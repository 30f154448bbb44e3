package keycache

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// Open maps a file written by [Cache.Save], so that all its readers share one
// copy, and returns the metadata saved with it. A damaged or truncated file is an
// error. While the cache is open, its file may be replaced or removed, but not edited in place.
// On Windows, which cannot replace a mapped file, each reader has its own copy.
func Open(path string) (c *Cache, metadata []byte, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	h, metadata, err := readHeader(f)
	if err == nil {
		c, err = mapBody(f, h)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	// RemoveStaleFiles uses this time. If it cannot be set, the file is at worst rebuilt once a month.
	_ = os.Chtimes(path, time.Time{}, time.Now())
	return c, metadata, nil
}

func mapBody(f *os.File, h fileHeader) (*Cache, error) {
	file, err := mapFile(f, h.fileSize())
	if err != nil {
		return nil, err
	}
	populateMapping(file)
	if int64(len(file)) != h.fileSize() || !hasValidChecksum(file[h.bodyStart():]) {
		return nil, errors.Join(errCorrupt, file.Unmap())
	}
	body := file[h.bodyStart():]
	return &Cache{members: h.Members.mapTable(body), labels: h.Labels.mapTable(body[h.Members.size():]), file: file}, nil
}

// ReadMetadata returns a file's metadata and size without reading the cache itself, which may yet fail to open.
func ReadMetadata(path string) (metadata []byte, size int64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	h, metadata, err := readHeader(f)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	return metadata, h.fileSize(), nil
}

// Close empties the cache and unmaps its file, if it has one. Members, keys,
// states and labels taken from it must not be used afterwards.
func (c *Cache) Close() error {
	file := c.file
	var err error
	if c.keyEncoder != nil {
		err = c.keyEncoder.Close()
	}
	*c = Cache{}
	if file == nil {
		return nil
	}
	return errors.Join(err, file.Unmap())
}
