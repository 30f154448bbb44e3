package keycache

import "context"

// Strategy turns business keys and times into surrogate keys. [Cache], [Partial]
// and [Merge] give the same answers, and differ in what they hold in memory.
type Strategy interface {
	// Resolve sets surrogates[i] to the surrogate key of keys.At(i) at the time at[i], or to [Miss].
	Resolve(ctx context.Context, keys *Keys, at, surrogates []int64) error
	// Label returns the interned surrogate key behind a number from the latest
	// Resolve. Both are valid until the next one.
	Label(n int64) []byte
}

// Resolve is [Cache.LookupBatch] as a [Strategy]. It never fails.
func (c *Cache) Resolve(_ context.Context, keys *Keys, at, surrogates []int64) error {
	c.LookupBatch(keys, at, surrogates)
	return nil
}
