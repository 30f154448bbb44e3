package keycache

import (
	"context"
	"slices"
)

// Fetcher reads members on demand.
type Fetcher interface {
	// Fetch puts the whole history of each of these distinct keys that exists.
	Fetch(ctx context.Context, keys *Keys, into *Cache) error
}

// Partial is the [Strategy] that fetches only the members that are asked for.
// It is not safe for concurrent use.
type Partial struct {
	fetcher Fetcher
	budget  int64
	cache   *Cache
	// lastFetchBytes is what the last fetch added to the cache, and the estimate for the next.
	lastFetchBytes int64
	members        []Member
	missed         Keys
}

// NewPartial returns a strategy that caches members, and keys that do not exist, in about budget
// bytes. The members of one batch are always held, even if they exceed budget.
func NewPartial(f Fetcher, budget int64) *Partial {
	return &Partial{fetcher: f, budget: budget, cache: New(0)}
}

// Resolve implements [Strategy], with at most one call of Fetch.
func (p *Partial) Resolve(ctx context.Context, keys *Keys, at, surrogates []int64) error {
	p.members = slices.Grow(p.members[:0], keys.Len())[:keys.Len()]
	p.cache.FindBatch(keys, p.members)
	if slices.ContainsFunc(p.members, func(m Member) bool { return !m.Found() }) {
		if err := p.fetchMissed(ctx, keys); err != nil {
			// The keys that were not fetched would otherwise be cached as absent.
			p.clearCache()
			return err
		}
		p.cache.FindBatch(keys, p.members)
	}
	for i, m := range p.members {
		surrogates[i], _ = m.At(at[i])
	}
	return nil
}

func (p *Partial) fetchMissed(ctx context.Context, keys *Keys) error {
	// Clearing the whole cache needs no bookkeeping for each lookup, and the following fetch restores the frequently used members.
	if p.cache.Size()+p.lastFetchBytes > p.budget {
		p.clearCache()
	}
	before := p.cache.Size()
	p.missed.Reset()
	for i, m := range p.members {
		if key := keys.At(i); !m.Found() && !p.cache.flushedMembers().findMember(key).Found() {
			// The empty history stays if the member does not exist.
			p.cache.Put(key, nil, nil)
			p.missed.Add(key)
		}
	}
	err := p.fetcher.Fetch(ctx, &p.missed, p.cache)
	p.lastFetchBytes = p.cache.Size() - before
	return err
}

func (p *Partial) clearCache() {
	p.cache = New(0)
	clear(p.members[:cap(p.members)])
}

// Label implements [Strategy].
func (p *Partial) Label(n int64) []byte { return p.cache.Label(n) }
