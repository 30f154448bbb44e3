package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// Resolver finds the surrogate keys of one lookup in one transaction. Only [Resolver.LookUpInCache] is safe for concurrent use.
type Resolver struct {
	scope     *Scope
	config    *config.Lookup
	dimension *Dimension
	layout    *dimension.Layout
	policy    MissPolicy
	column    *pg.Column

	isSelected bool
	// fullCache is set if the strategy full is selected.
	fullCache atomic.Pointer[keycache.Cache]
	// fetcher resolves what fullCache does not. It is nil if fullCache has every member.
	fetcher keycache.Strategy
	// scanner is set for the strategy merge.
	scanner *dimension.Scanner

	// fetchKeys, fetchTimes and fetchSurrogates are the buffers of fetchMissing.
	fetchKeys                   keycache.Keys
	fetchTimes, fetchSurrogates []int64
}

// UnsortedError is returned under the strategy merge for a row whose key is less than that of the row before.
type UnsortedError struct {
	Lookup *config.Lookup
	Row    RowRef
}

func (*UnsortedError) Error() string { return "the keys are not sorted" }

// SelectStrategy selects the strategy for about rowCount rows. The strategy merge applies only if mayBeSorted.
// Only the first call has an effect.
func (r *Resolver) SelectStrategy(ctx context.Context, rowCount int64, mayBeSorted bool) (err error) {
	if r.isSelected {
		return nil
	}
	r.isSelected = true
	scope, registry := r.scope, r.scope.registry
	target := scope.States[r.dimension].Target
	strategy := cmp.Or(registry.runner.Options.Strategy, r.config.Strategy)
	var cache *dimcache.Cache
	switch {
	case strategy == config.Merge && mayBeSorted:
		if r.scanner, err = r.layout.NewReader(scope.tx).OpenScanner(ctx, dimension.RangesOnly); err != nil {
			return err
		}
		r.fetcher = dimcache.NewMergeStrategy(r.layout, r.scanner)
		scope.strategies[r.column.Name] = config.Merge
		return nil
	case strategy != config.Partial && scope.Inferred.writers[r.dimension] == nil:
		// A cache that other transactions share must not be built from this one's uncommitted rows.
		if cache, err = registry.selectFullCache(ctx, scope.tx, r.dimension, target, strategy, rowCount); err != nil {
			return err
		}
	}
	scope.strategies[r.column.Name] = config.Partial
	if cache != nil {
		r.fullCache.Store(cache.Members)
		scope.strategies[r.column.Name] = config.Full
	}
	// Members that others have added since the cache was validated must be fetched. Inferring fetches them anyway.
	if cache == nil || cache.Generation() != target.Generation && r.policy != Infer {
		availableBytes := max(registry.countAvailableBytes(), registry.runner.Memory.ChunkBytes)
		resolverCount := int64(registry.runner.JobCount() * scope.lookupCount)
		r.fetcher = dimcache.NewPartialStrategy(r.layout.NewReader(scope.tx), availableBytes/resolverCount)
	}
	return nil
}

// LookUpInCache fills b.Surrogates from the full cache, if that is selected and has not done so yet.
func (r *Resolver) LookUpInCache(b *Batch) {
	if cache := r.fullCache.Load(); cache != nil && !b.isLookedUp {
		cache.LookupBatch(&b.Keys, b.Times, b.Surrogates)
		b.isLookedUp = true
		b.isComplete = !slices.Contains(b.Surrogates, keycache.Miss)
	}
}

// findVersions fills the surrogate keys of batches. It returns the rows whose key or time is NULL, and those that no version contains.
func (r *Resolver) findVersions(ctx context.Context, batches []*Batch) (nullKeys, misses []RowRef, err error) {
	for i, b := range batches {
		r.LookUpInCache(b)
		for row := 0; row < len(b.Times) && !b.isComplete; row++ {
			switch {
			case b.isLookedUp && b.Surrogates[row] != keycache.Miss:
			case len(b.Keys.At(row)) == 0:
				nullKeys = append(nullKeys, RowRef{int32(i), int32(row)})
			default:
				misses = append(misses, RowRef{int32(i), int32(row)})
			}
		}
	}
	if r.fetcher != nil && len(misses) > 0 {
		misses, err = r.fetchMissing(ctx, batches, misses)
	}
	return nullKeys, misses, err
}

// fetchMissing resolves rows through the fetcher, and returns those that no version contains.
func (r *Resolver) fetchMissing(ctx context.Context, batches []*Batch, rows []RowRef) (misses []RowRef, err error) {
	r.fetchKeys.Reset()
	r.fetchTimes = r.fetchTimes[:0]
	r.fetchSurrogates = slices.Grow(r.fetchSurrogates[:0], len(rows))[:len(rows)]
	for _, ref := range rows {
		key, eventTime := ref.GetInput(batches)
		r.fetchKeys.Add(key)
		r.fetchTimes = append(r.fetchTimes, eventTime)
	}
	if err := r.fetcher.Resolve(ctx, &r.fetchKeys, r.fetchTimes, r.fetchSurrogates); err != nil {
		if unsorted, isUnsorted := errors.AsType[*keycache.UnsortedError](err); isUnsorted {
			return nil, &UnsortedError{Lookup: r.config, Row: rows[unsorted.Index]}
		}
		return nil, err
	}
	own := r.scope.Inferred.writers[r.dimension]
	for i, ref := range rows {
		// This transaction's own inferred members count as misses, as they do under the strategy full.
		surrogate := r.fetchSurrogates[i]
		if surrogate == keycache.Miss || own != nil && own.hasAllocated(surrogate) {
			misses = append(misses, ref)
		} else {
			batches[ref.Batch].Surrogates[ref.Row] = surrogate
		}
	}
	return misses, nil
}

// AppendSurrogate appends a value of [Batch.Surrogates] to dst as a COPY field of the lookup's column.
// If the column's type cannot hold the key, it returns that key and false.
func (r *Resolver) AppendSurrogate(dst []byte, surrogate int64) (_ []byte, key int64, fits bool) {
	isNumeric := r.layout.HasNumericKeys()
	switch {
	case surrogate == NullKey:
		return pg.AppendField(dst, nil), 0, true
	case surrogate == UnknownMember && !isNumeric:
		return pg.AppendField(dst, r.layout.UnknownKey()), 0, true
	case surrogate == UnknownMember:
		surrogate, _ = r.layout.Surrogate.Type.Int(r.layout.UnknownKey())
	case !isNumeric:
		return pg.AppendField(dst, r.getOpaqueKey(surrogate)), 0, true
	}
	field, err := r.column.Type.AppendInt(pg.StartField(dst), surrogate)
	return pg.EndField(field, len(dst)), surrogate, err == nil
}

// getOpaqueKey returns the surrogate key, which is not a number, that id stands for.
func (r *Resolver) getOpaqueKey(id int64) []byte {
	if cache := r.fullCache.Load(); cache != nil {
		return cache.Label(id)
	}
	return r.fetcher.Label(id)
}

// Close ends the scan of the strategy merge.
func (r *Resolver) Close(ctx context.Context) error {
	if r.scanner == nil {
		return nil
	}
	return r.scanner.Close(ctx)
}
