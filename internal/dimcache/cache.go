package dimcache

import (
	"path/filepath"

	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/keycache"
)

// Cache is the key cache of a whole dimension, with the token of the table state that it reflects.
type Cache struct {
	// Members maps each business key to its versions.
	Members *keycache.Cache

	token validationToken
	// path is "" if the table can have no cache file.
	path     string
	isDryRun bool
	// isDirty is set while the cache is newer than its file.
	isDirty     bool
	mappedBytes int64
}

// Fingerprint returns the fingerprint of the rows that the cache reflects.
func (c *Cache) Fingerprint() metadata.Fingerprint { return c.token.Fingerprint }

// Generation returns the [metadata.Target.Generation] that the cache reflects.
func (c *Cache) Generation() int64 { return c.token.Generation }

// Size returns the cache's size in bytes.
func (c *Cache) Size() int64 { return c.Members.Size() }

// Apply brings the cache up to date with a finished patch. It returns false, and leaves the cache unchanged,
// if the patch is incomplete or starts at another generation.
func (c *Cache) Apply(p *Patch) bool {
	if p.summary.GenerationBefore == p.summary.GenerationAfter {
		return true
	}
	if p.members == nil || p.summary.GenerationBefore != c.token.Generation {
		return false
	}
	if c.Members.Len() == 0 {
		c.Release()
		c.Members = p.members
	} else {
		var versions []keycache.Version
		for m := range p.members.Members() {
			versions = m.AppendVersions(versions[:0])
			c.Members.Put(m.Key(), versions, m.State())
		}
	}
	c.token.Generation = p.summary.GenerationAfter
	// If another program wrote meanwhile, the sum differs from the table's fingerprint, which invalidates the cache.
	c.token.Fingerprint = c.token.Fingerprint.Plus(p.summary.FingerprintDelta)
	c.isDirty = true
	return true
}

// Publish saves the cache for other processes if it is newer than its file, except in a dry run. c may be nil.
func (c *Cache) Publish() error {
	if c == nil || !c.isDirty || c.path == "" || c.isDryRun {
		return nil
	}
	keycache.RemoveStaleFiles(filepath.Dir(c.path))
	c.isDirty = false
	return c.Members.Save(c.path, c.token.encode())
}

// Release unmaps the cache, which must not be used afterwards. c may be nil.
func (c *Cache) Release() {
	if c != nil {
		_ = c.Members.Close() // A failed munmap leaves nothing to do.
		memory.AddMappedBytes(-c.mappedBytes)
		c.mappedBytes = 0
	}
}
