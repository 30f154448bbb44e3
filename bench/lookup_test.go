package bench

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"sort"
	"testing"

	"github.com/starload/starload/keycache"
)

const (
	// batchRows is about how many facts a block of a file holds.
	batchRows = 4096
	// partialBudget is large enough that a warm partial cache evicts nothing.
	partialBudget = 4 << 30
)

// lookups is an in-memory workload of fact lookups into one dimension.
type lookups struct {
	tb testing.TB
	sales
	batches []batch
	// full replaces the database table for strategies that fetch.
	full *keycache.Cache
	// keys holds the business keys, indexed by member.
	keys     keycache.Keys
	versions int
}

type batch struct {
	keys keycache.Keys
	at   []int64
}

func newLookups(tb testing.TB, s sales) *lookups {
	tb.Helper()
	d := s.dimensions[0]
	l := &lookups{tb: tb, sales: s, full: keycache.New(d.members)}
	var versions []keycache.Version
	for member := range d.members {
		l.keys.Data = d.appendCacheKey(l.keys.Data, member)
		l.keys.End()
		versions = d.appendVersions(versions[:0], member)
		l.full.Put(l.keys.At(member), versions, nil)
		l.versions += len(versions)
	}
	l.batches = make([]batch, (s.rows+batchRows-1)/batchRows)
	for row := range s.rows {
		b := &l.batches[row/batchRows]
		b.keys.Add(l.keys.At(s.memberAt(row, 0)))
		b.at = append(b.at, toMicros(s.soldAt(row)))
	}
	return l
}

// resolver resolves the surrogate keys of one batch.
type resolver func(keys *keycache.Keys, at, surrogates []int64)

// newCandidate returns a candidate that times begin and the resolution of every batch by the resolver that begin returns.
func (l *lookups) newCandidate(name string, measurements metrics, begin func() resolver) candidate {
	surrogateKeys := make([]int64, l.rows)
	return candidate{
		name: name,
		run: func() metrics {
			resolve := begin()
			before := readMemStats().Mallocs
			for i := range l.batches {
				b := &l.batches[i]
				resolve(&b.keys, b.at, surrogateKeys[i*batchRows:][:len(b.at)])
			}
			allocations := readMemStats().Mallocs - before
			own := metrics{"allocs": float64(allocations)}
			maps.Copy(own, measurements)
			return own
		},
		result: func() string {
			if wrongCount := l.countWrongKeys(func(row, _ int) int64 { return surrogateKeys[row] }); wrongCount > 0 {
				l.tb.Errorf("%s gave %d wrong keys", name, wrongCount)
			}
			return "the generator's keys"
		},
	}
}

// countWrongKeys counts the facts for which lookUp returns another key than the generator.
func (s sales) countWrongKeys(lookUp func(row, member int) int64) (count int) {
	for row := range s.rows {
		if member := s.memberAt(row, 0); lookUp(row, member) != s.dimensions[0].surrogateAt(member, s.soldAt(row)) {
			count++
		}
	}
	return count
}

func readMemStats() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func liveHeap() int64 {
	runtime.GC()
	return int64(readMemStats().HeapAlloc)
}

func (l *lookups) bytesPerVersion(size int64) metrics {
	return metrics{"B/version": float64(size-int64(len(l.keys.Data))) / float64(l.versions)}
}

func (l *lookups) warmCandidate(name string, measurements metrics, resolve resolver) candidate {
	return l.newCandidate(name, measurements, func() resolver { return resolve })
}

func (l *lookups) lookUpSingly(keys *keycache.Keys, at, surrogates []int64) {
	for i := range at {
		surrogates[i], _ = l.full.Lookup(keys.At(i), at[i])
	}
}

// mapOfSlices is the obvious cache in Go, searched by bisection.
func (l *lookups) mapOfSlices() candidate {
	before := liveHeap()
	histories := make(map[string][]keycache.Version, l.full.Len())
	for member := range l.keys.Len() {
		d := l.dimensions[0]
		histories[string(l.keys.At(member))] = d.appendVersions(make([]keycache.Version, 0, d.versionsOf(member)), member)
	}
	return l.warmCandidate("map", l.bytesPerVersion(liveHeap()-before), func(keys *keycache.Keys, at, surrogates []int64) {
		for i, t := range at {
			versions := histories[string(keys.At(i))]
			surrogates[i] = keycache.Miss
			if n := sort.Search(len(versions), func(n int) bool { return versions[n].To > t }); n < len(versions) && versions[n].From <= t {
				surrogates[i] = versions[n].Surrogate
			}
		}
	})
}

// mappedCandidate opens and checksums the cache's file in each run.
func (l *lookups) mappedCandidate() candidate {
	path := filepath.Join(l.tb.TempDir(), "cache")
	requireNoError(l.tb, l.full.Save(path, nil))
	var cache *keycache.Cache
	c := l.newCandidate("full-mapped", nil, func() resolver {
		var err error
		cache, _, err = keycache.Open(path)
		requireNoError(l.tb, err)
		return cache.LookupBatch
	})
	run := c.run
	c.run = func() metrics {
		defer func() { requireNoError(l.tb, cache.Close()) }()
		return run()
	}
	return c
}

// table is a [keycache.Fetcher] and a [keycache.Stream] that costs no more than copying.
type table struct {
	source *lookups
	// streamed is how many members Next has put.
	streamed int
	scratch  []keycache.Version
	// measurements counts the calls, each of which would be a round trip.
	measurements metrics
}

func (t *table) putMember(key []byte, into *keycache.Cache) {
	member, _ := t.source.full.Find(key)
	t.scratch = member.AppendVersions(t.scratch[:0])
	into.Put(key, t.scratch, nil)
}

func (t *table) Fetch(_ context.Context, keys *keycache.Keys, into *keycache.Cache) error {
	t.measurements["trips"]++
	for i := range keys.Len() {
		t.putMember(keys.At(i), into)
	}
	return nil
}

func (t *table) Next(_ context.Context, into *keycache.Cache) (last []byte, err error) {
	t.measurements["trips"]++
	for end := min(t.streamed+batchRows, t.source.keys.Len()); t.streamed < end; t.streamed++ {
		last = t.source.keys.At(t.streamed)
		t.putMember(last, into)
	}
	return last, nil
}

// fetchingCandidate returns a candidate for a strategy that reads from a table. If cold is true, each run creates a new strategy.
func (l *lookups) fetchingCandidate(name string, cold bool, strategy func(*table) keycache.Strategy) candidate {
	t := &table{source: l, measurements: metrics{}}
	var s keycache.Strategy
	c := l.newCandidate(name, t.measurements, func() resolver {
		t.streamed = 0
		t.measurements["trips"] = 0
		if cold || s == nil {
			s = strategy(t)
		}
		return func(keys *keycache.Keys, at, surrogates []int64) {
			requireNoError(l.tb, s.Resolve(l.tb.Context(), keys, at, surrogates))
		}
	})
	if !cold {
		c.run()
	}
	return c
}

func buildFull(t *table) keycache.Strategy {
	cache := keycache.New(t.source.keys.Len())
	t.measurements["trips"]++
	for member := range t.source.keys.Len() {
		t.putMember(t.source.keys.At(member), cache)
	}
	return cache
}

func (l *lookups) compareAll() comparison {
	partial := func(t *table) keycache.Strategy { return keycache.NewPartial(t, partialBudget) }
	c := comparison{rows: l.rows, quiesce: runtime.GC, candidates: []candidate{
		l.warmCandidate("batch", l.bytesPerVersion(l.full.Size()), l.full.LookupBatch),
		l.warmCandidate("single", nil, l.lookUpSingly),
		l.mapOfSlices(),
		l.mappedCandidate(),
		l.fetchingCandidate("full-cold", true, buildFull),
		l.fetchingCandidate("partial-warm", false, partial),
		l.fetchingCandidate("partial-cold", true, partial),
	}}
	if l.order == sorted {
		c.candidates = append(c.candidates, l.fetchingCandidate("merge", true,
			func(t *table) keycache.Strategy { return keycache.NewMerge(t) }))
	}
	return c
}

// lookupShapes begin with the usual one, and vary one thing at a time.
func lookupShapes() []sales {
	shape := func(members int, versions float64, key keyKind, o order, d dates) sales {
		return sales{rows: 1_000_000, dimensions: []dimension{{name: "customer", members: members, versions: versions, key: key}},
			order: o, dates: d}
	}
	var shapes []sales
	for _, members := range appendIfHuge([]int{1_000_000, 1000, 100_000}, 10_000_000) {
		shapes = append(shapes, shape(members, 2.5, textKey, uniform, late))
	}
	for _, versions := range []int{1, 10, 100, 1000} {
		shapes = append(shapes, shape(min(1_000_000, 10_000_000/versions), float64(versions), textKey, uniform, late))
	}
	for _, key := range []keyKind{intKey, uuidKey, compoundKey} {
		shapes = append(shapes, shape(1_000_000, 2.5, key, uniform, late))
	}
	return append(shapes,
		shape(1_000_000, 2.5, textKey, skewed, late), shape(1_000_000, 2.5, textKey, sorted, late),
		shape(1_000_000, 2.5, textKey, uniform, nightly), shape(10_000, 1000, textKey, uniform, nightly))
}

// BenchmarkLookup resolves 1 million lookups in memory.
func BenchmarkLookup(b *testing.B) {
	for _, s := range lookupShapes() {
		d := s.dimensions[0]
		b.Run(fmt.Sprintf("members=%d/versions=%g/key=%s/order=%s/dates=%s", d.members, d.versions, d.key, s.order, s.dates),
			func(b *testing.B) {
				d.members = applyScale(d.members)
				s.rows, s.dimensions = applyScale(s.rows), []dimension{d}
				runComparison(b, newLookups(b, s).compareAll())
			})
	}
}
