package lookup

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// The costs of the strategies, in nanoseconds, as BenchmarkStrategies measures them. Only their ratios matter.
const (
	// probeCost is for fetching one fact's member through an index.
	probeCost = 20_000
	// The others are for each row of the dimension. sortedBuildCost is for a build in little memory.
	validateCost, buildCost, sortedBuildCost = 160, 1200, 2400
)

// UnknownRowCount is the row count to pass when it is only known to be large.
const UnknownRowCount = 1 << 40

// sharedCache is a dimension's full cache, which concurrent transactions share.
type sharedCache struct {
	mutex sync.Mutex
	// full is nil until it is selected. It is never written while facts load: inferred members only add ranges, so its hits stay valid.
	full    *dimcache.Cache
	builder dimcache.Builder
	// changeSeq is the target's when full was validated.
	changeSeq int64
	// file is the cache file that patches belong to if full is nil.
	file *dimcache.File
	// uncachedRowCount counts the rows that were looked up without full.
	uncachedRowCount int64
	// patches hold the inferred members that were committed.
	patches []*dimcache.Patch
}

// selectFullCache returns the full cache of d if strategy demands it, or if it is cheaper for rowCount more rows
// than fetching their members. Otherwise it returns nil.
func (r *Registry) selectFullCache(
	ctx context.Context, tx *pg.Tx, d *Dimension, target *metadata.Target, strategy config.Strategy, rowCount int64,
) (*dimcache.Cache, error) {
	cache := &d.cache
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	if cache.full != nil && cache.changeSeq != target.ChangeSeq {
		// dimload has held the dimension's exclusive lock since, so no transaction can still be using the cache.
		r.cachedBytes.Add(-cache.full.Size())
		cache.full.Release()
		cache.full, cache.patches, cache.file = nil, nil, nil
	}
	if cache.full != nil {
		return cache.full, nil
	}
	// Many small deliveries add up to a count for which the full cache is cheaper.
	cache.uncachedRowCount += rowCount
	availableBytes := r.countAvailableBytes()
	if strategy == config.Full {
		availableBytes = math.MaxInt64
	}
	isCheaper := func(costPerRow int64) bool {
		return strategy == config.Full || !d.Layout.HasKeyIndex() ||
			d.Layout.EstimateRowCount(target)*costPerRow <= cache.uncachedRowCount*probeCost
	}
	if !isCheaper(validateCost) {
		return nil, nil
	}
	file, err := dimcache.FindFile(ctx, tx, d.Layout, target, dimension.RangesOnly)
	if err == nil && file.Size <= availableBytes {
		cache.full, err = file.OpenIfCurrent(ctx, tx)
	}
	shouldBuild := isCheaper(sortedBuildCost) || isCheaper(buildCost) && dimcache.EstimateBuildBytes(d.Layout, target) <= availableBytes
	if err == nil && cache.full == nil && shouldBuild {
		cache.full, err = cache.builder.Build(ctx, tx, file, availableBytes)
	}
	if cache.full != nil {
		cache.changeSeq = target.ChangeSeq
		cache.patches = nil
		r.cachedBytes.Add(cache.full.Size())
	}
	return cache.full, err
}

// countAvailableBytes returns the part of the cache budget that full caches do not use.
func (r *Registry) countAvailableBytes() int64 {
	return r.runner.Memory.CacheBytes - r.cachedBytes.Load()
}

// findCacheFile locates the file that inferred members must be added to. Call it before the first is written.
func (d *Dimension) findCacheFile(ctx context.Context, tx *pg.Tx, target *metadata.Target) (err error) {
	d.cache.mutex.Lock()
	defer d.cache.mutex.Unlock()
	if d.cache.file == nil {
		d.cache.file, err = dimcache.FindFile(ctx, tx, d.Layout, target, dimension.RangesOnly)
	}
	return err
}

// addPatch keeps a committed patch for [Registry.PublishCaches], if there is a cache to apply it to.
func (c *sharedCache) addPatch(patch *dimcache.Patch) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.full != nil || c.file != nil && c.file.Size > 0 {
		c.patches = append(c.patches, patch)
	}
}

// PublishCaches saves the caches that were built or patched, and releases all. The registry must not be used afterwards.
func (r *Registry) PublishCaches() {
	for _, d := range r.byName {
		cache := &d.cache
		if cache.full == nil && len(cache.patches) > 0 && cache.file.Size <= r.runner.Memory.CacheBytes {
			cache.full = cache.file.OpenUnvalidated()
		}
		// Concurrent deliveries may have added their patches out of order.
		for countBefore := 0; cache.full != nil && len(cache.patches) != countBefore; {
			countBefore = len(cache.patches)
			cache.patches = slices.DeleteFunc(cache.patches, cache.full.Apply)
		}
		if len(cache.patches) == 0 {
			r.runner.PublishCache(d.Config.Name, cache.full)
		}
		cache.full.Release()
	}
}
