package dimcache

import (
	"context"
	"errors"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// Builder reads one dimension's cache from its table. The zero value is ready to use. It is not safe for concurrent use.
type Builder struct {
	// minBudget exceeds every budget that was found too small, so that later deliveries do not try it again.
	minBudget int64
}

// Build reads the cache that file should hold from the table. It returns nil if that takes more than budget bytes.
func (b *Builder) Build(ctx context.Context, tx *pg.Tx, file *File, budget int64) (_ *Cache, err error) {
	reader := file.layout.NewReader(tx)
	rowCount := file.layout.EstimateRowCount(file.target)
	if budget < max(file.Size, rowCount*bytesPerVersion, b.minBudget) {
		return nil, nil
	}
	// Sample the keys' sizes only if the budget is too small for the longest keys that a B-tree accepts.
	const maxKeyBytes = 2700
	stats := dimension.TableStats{RowCount: rowCount, KeyBytes: rowCount * maxKeyBytes}
	if estimateUnsortedBytes(stats) > budget {
		if stats, err = reader.EstimateStats(ctx, file.target); err != nil {
			return nil, err
		}
	}
	c := &Cache{token: file.expected, path: file.path, isDryRun: file.layout.Env.IsDryRun, isDirty: true}
	switch projection := file.expected.Projection; {
	case estimateUnsortedBytes(stats) <= budget:
		c.Members, c.token.Fingerprint, err = buildUnsorted(ctx, reader, projection)
	case estimateCacheBytes(stats, projection) <= budget:
		c.Members, c.token.Fingerprint, err = buildSorted(ctx, reader, projection, stats.MemberCount, budget)
	}
	if err != nil {
		return nil, err
	}
	if c.Members == nil {
		b.minBudget = budget + 1
		return nil, nil
	}
	return c, nil
}

// buildUnsorted reads the table in one unordered scan, and returns its cache and its fingerprint as of that scan.
func buildUnsorted(
	ctx context.Context, reader dimension.Reader, projection dimension.Projection,
) (*keycache.Cache, metadata.Fingerprint, error) {
	grouper := newRowGrouper(keycache.New(0), projection)
	fingerprint, err := reader.SummarizeAllRows(ctx, projection, grouper.addRow)
	if err != nil {
		return nil, fingerprint, err
	}
	if reader.Layout.HasNumericKeys() {
		// No opaque key was interned, so a cache of the right capacity can replace the empty one.
		grouper.cache = keycache.New(grouper.maxMemberCount())
	}
	return grouper.cache, fingerprint, grouper.fillCache(ctx, reader)
}

// buildSorted is buildUnsorted for rows that the server sorts. It is slower, but needs no memory beyond the cache's own.
// It returns no cache if that exceeds budget, or if the server cannot sort the key.
func buildSorted(
	ctx context.Context, reader dimension.Reader, projection dimension.Projection, memberCount, budget int64,
) (*keycache.Cache, metadata.Fingerprint, error) {
	// Compute the fingerprint before the scan, so that a write between the two invalidates the saved cache.
	fingerprint, err := reader.ReadFingerprint(ctx)
	if err != nil {
		return nil, fingerprint, err
	}
	scanner, err := reader.OpenScanner(ctx, projection)
	if err != nil {
		return nil, fingerprint, err
	}
	encoder := NewEncoder(reader.Layout, projection)
	for cache := keycache.New(int(memberCount)); cache.Size() <= budget; {
		page, err := scanner.Next(ctx)
		if errors.Is(err, dimension.ErrUnsortable) {
			break
		}
		if err != nil {
			return nil, fingerprint, err
		}
		if len(page) == 0 {
			return cache, fingerprint, nil
		}
		encoder.putMembers(cache, page)
	}
	return nil, fingerprint, scanner.Close(ctx)
}
