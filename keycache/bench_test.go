package keycache

import (
	"math/rand/v2"
	"path/filepath"
	"sort"
	"testing"
)

const (
	benchMembers = 1_000_000
	benchBatch   = 4096
)

// workload is a million members with one to four versions, and as many lookups in random order.
type workload struct {
	keys      Keys
	histories [][]Version
	batches   []Keys
	at        [][]int64
}

func newWorkload() *workload {
	random, w := rand.New(rand.NewPCG(1, 2)), new(workload)
	for i := range benchMembers {
		versions := make([]Version, 1+random.IntN(4))
		for j := range versions {
			versions[j] = Version{int64(j) * 100, int64(j+1) * 100, int64(i*4 + j)}
		}
		versions[len(versions)-1].To = Forever
		w.keys.Add(newCustomerKey(i))
		w.histories = append(w.histories, versions)
	}
	for range benchMembers / benchBatch {
		var keys Keys
		at := make([]int64, benchBatch)
		for i := range at {
			keys.Add(w.keys.At(random.IntN(benchMembers)))
			at[i] = random.Int64N(400)
		}
		w.batches, w.at = append(w.batches, keys), append(w.at, at)
	}
	return w
}

func (w *workload) cache(capacity int) *Cache {
	c, state := New(capacity), make([]byte, 17)
	for i, versions := range w.histories {
		c.Put(w.keys.At(i), versions, state)
	}
	return c
}

func (w *workload) timeLookups(b *testing.B, lookup func(keys *Keys, at, surrogates []int64)) {
	surrogates, i := make([]int64, benchBatch), 0
	b.ReportAllocs()
	for ; b.Loop(); i++ {
		lookup(&w.batches[i%len(w.batches)], w.at[i%len(w.batches)], surrogates)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(i*benchBatch), "ns/lookup")
}

func BenchmarkLookup(b *testing.B) {
	w := newWorkload()
	b.Run("in=map", func(b *testing.B) {
		plain := make(map[string][]Version, benchMembers)
		for i, versions := range w.histories {
			plain[string(w.keys.At(i))] = versions
		}
		w.timeLookups(b, func(keys *Keys, at, surrogates []int64) {
			for i, t := range at {
				versions := plain[string(keys.At(i))]
				surrogates[i] = versions[sort.Search(len(versions), func(j int) bool { return versions[j].To > t })].Surrogate
			}
		})
	})
	b.Run("in=memory", func(b *testing.B) { w.timeLookups(b, w.cache(benchMembers).LookupBatch) })
	b.Run("in=file", func(b *testing.B) {
		c := reopen(b, w.cache(benchMembers), filepath.Join(b.TempDir(), "cache"))
		defer c.Close()
		w.timeLookups(b, c.LookupBatch)
	})
}

func BenchmarkPut(b *testing.B) {
	w := newWorkload()
	for name, capacity := range map[string]int{"room=known": benchMembers, "room=unknown": 0} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w.cache(capacity)
			}
		})
	}
}

func BenchmarkFile(b *testing.B) {
	c, path := newWorkload().cache(benchMembers), filepath.Join(b.TempDir(), "cache")
	requireNoError(b, c.Save(path, nil))
	b.Run("do=save", func(b *testing.B) {
		b.SetBytes(c.Size())
		for b.Loop() {
			requireNoError(b, c.Save(path, nil))
		}
	})
	b.Run("do=open", func(b *testing.B) {
		b.SetBytes(c.Size())
		for b.Loop() {
			opened, _, err := Open(path)
			requireNoError(b, err)
			requireNoError(b, opened.Close())
		}
	})
}
