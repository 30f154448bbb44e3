package dimload

import (
	"context"

	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/keycache"
)

// cacheManager keeps one dimension's key cache current through the transactions of a load.
type cacheManager struct {
	runner *runner.Runner
	// budget is the most bytes that the cache may take.
	budget  int64
	builder dimcache.Builder
	// cache is nil until loadCache, and if it does not fit budget.
	cache *dimcache.Cache
	// isChecked is set once the table was checked for external changes, and cleared if that transaction rolls back.
	isChecked bool
	// stats replaces a missing cache as the count of members. It is sampled once for all deliveries.
	stats dimension.TableStats
}

// loadCache makes the cache current if it fits the budget, and checks the table for external changes.
// The caller holds the dimension's exclusive lock.
func (m *cacheManager) loadCache(ctx context.Context, tx *pg.Tx, layout *dimension.Layout, target *metadata.Target) (err error) {
	isReopened := m.cache == nil || m.cache.Generation() != target.Generation
	if isReopened {
		m.dropCache()
		if m.cache, err = openOrBuildCache(ctx, tx, layout, target, dimension.WithDigest, &m.builder, m.budget); err != nil {
			return err
		}
	}
	var actual metadata.Fingerprint
	switch {
	case m.cache != nil && (isReopened || !m.isChecked):
		actual = m.cache.Fingerprint()
	case m.isChecked:
		return nil
	default:
		if actual, err = layout.NewReader(tx).ReadFingerprint(ctx); err != nil {
			return err
		}
	}
	m.isChecked = true
	return m.runner.DetectExternalChanges(ctx, tx, layout, target, actual)
}

// openOrBuildCache maps the cache file if it is current, and else builds a cache. It returns nil if neither fits budget.
func openOrBuildCache(
	ctx context.Context, tx *pg.Tx, layout *dimension.Layout, target *metadata.Target,
	projection dimension.Projection, builder *dimcache.Builder, budget int64,
) (*dimcache.Cache, error) {
	file, err := dimcache.FindFile(ctx, tx, layout, target, projection)
	if err != nil {
		return nil, err
	}
	if file.Size <= budget {
		if cache, err := file.OpenIfCurrent(ctx, tx); cache != nil || err != nil {
			return cache, err
		}
	}
	return builder.Build(ctx, tx, file, budget)
}

// getMembers returns the cached members, or nil if there is no cache.
func (m *cacheManager) getMembers() *keycache.Cache {
	if m.cache == nil {
		return nil
	}
	return m.cache.Members
}

// newPatch returns a patch that may take half of the unused budget, since applying it copies its members.
func (m *cacheManager) newPatch(layout *dimension.Layout) *dimcache.Patch {
	if m.cache == nil {
		return dimcache.NewPatch(layout, 0)
	}
	return dimcache.NewPatch(layout, (m.budget-m.cache.Size())/2)
}

// applyPatch updates the cache with a finished run. It drops a cache that cannot be updated or outgrows the budget.
func (m *cacheManager) applyPatch(patch *dimcache.Patch) {
	if m.cache != nil && (!m.cache.Apply(patch) || m.cache.Size() > m.budget) {
		m.dropCache()
	}
}

// estimateHistoryBytes returns the extra memory that fetching one member takes because the average history is long.
func (m *cacheManager) estimateHistoryBytes(
	ctx context.Context, reader dimension.Reader, target *metadata.Target,
) (historyBytes int64, err error) {
	const usualVersionCount = 3
	if m.cache == nil && m.stats.MemberCount == 0 {
		if m.stats, err = reader.EstimateStats(ctx, target); err != nil {
			return 0, err
		}
	}
	stats := m.stats
	if m.cache != nil {
		stats = dimension.TableStats{RowCount: reader.Layout.EstimateRowCount(target), MemberCount: int64(m.cache.Members.Len())}
	}
	if stats.MemberCount == 0 {
		return 0, nil
	}
	return max(stats.RowCount/stats.MemberCount-usualVersionCount, 0) * dimension.FetchedRowBytes, nil
}

// needsRefresh reports whether the load must end with a call of loadCache: no delivery has made one, or the cache was dropped since.
func (m *cacheManager) needsRefresh() bool {
	return !m.isChecked || m.cache == nil && !m.runner.Env.IsDryRun
}

func (m *cacheManager) forgetCheck() { m.isChecked = false }

func (m *cacheManager) dropCache() {
	m.cache.Release()
	m.cache = nil
}

// publishCache saves and releases the cache of the dimension with this name.
func (m *cacheManager) publishCache(name string) {
	m.runner.PublishCache(name, m.cache)
	m.dropCache()
}
