package dimcache

import (
	"context"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// File is a dimension's cache file, which need not exist or be current.
type File struct {
	// Size is the file's size in bytes, or 0 if it is missing or known to be stale.
	Size int64

	layout *dimension.Layout
	target *metadata.Target
	// path is "" if the table can have no cache file.
	path string
	// expected is the token of a current file, except for its fingerprint.
	expected validationToken
}

// FindFile looks for a cache file that has at least this projection. The caller holds the dimension's lock.
func FindFile(
	ctx context.Context, tx *pg.Tx, layout *dimension.Layout, target *metadata.Target, projection dimension.Projection,
) (*File, error) {
	identity, path, err := readIdentity(ctx, tx, layout)
	if err != nil {
		return nil, err
	}
	f := &File{
		layout: layout, target: target, path: path,
		expected: validationToken{Identity: identity, Generation: target.Generation, Projection: projection},
	}
	if path == "" {
		return f, nil
	}
	// An unreadable file is no error, since the cache can be rebuilt.
	if encoded, size, err := keycache.ReadMetadata(path); err == nil {
		if _, ok := f.matchToken(encoded); ok {
			f.Size = size
		}
	}
	return f, nil
}

// matchToken decodes a file's token, and reports whether it is the expected one apart from the fingerprint.
func (f *File) matchToken(encoded []byte) (validationToken, bool) {
	token, ok := decodeToken(encoded)
	expected := &f.expected
	return token, ok && token.Identity == expected.Identity && token.Generation == expected.Generation &&
		token.Projection >= expected.Projection
}

// OpenUnvalidated maps the file without comparing its fingerprint with the table's, or returns nil.
// The cache must not serve lookups. It can be patched and published, since a stale cache stays stale.
func (f *File) OpenUnvalidated() *Cache {
	if f.Size == 0 {
		return nil
	}
	members, encoded, err := keycache.Open(f.path)
	if err != nil {
		return nil
	}
	token, ok := f.matchToken(encoded)
	c := &Cache{Members: members, token: token, path: f.path, isDryRun: f.layout.Env.IsDryRun, mappedBytes: f.Size}
	memory.AddMappedBytes(c.mappedBytes)
	if !ok {
		c.Release()
		return nil
	}
	return c
}

// OpenIfCurrent maps the file if its fingerprint equals the table's, which takes one scan. Otherwise it returns nil.
func (f *File) OpenIfCurrent(ctx context.Context, tx *pg.Tx) (*Cache, error) {
	if f.Size == 0 {
		return nil, nil
	}
	// Checking the file's checksum takes about as long as the scan, so they run concurrently.
	opened := make(chan *Cache)
	go func() { opened <- f.OpenUnvalidated() }()
	actual, err := f.layout.NewReader(tx).ReadFingerprint(ctx)
	c := <-opened
	if err != nil || c == nil || c.token.Fingerprint != actual {
		c.Release()
		return nil, err
	}
	return c, nil
}
