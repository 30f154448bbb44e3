package dimcache_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/keycache"
)

func findFile(t *testing.T, f *dimtest.Fixture, projection dimension.Projection) *dimcache.File {
	t.Helper()
	file, err := dimcache.FindFile(t.Context(), f.Tx, f.Layout, f.Target, projection)
	dimtest.RequireNoError(t, err)
	return file
}

func buildCache(t *testing.T, f *dimtest.Fixture, projection dimension.Projection, budget int64) *dimcache.Cache {
	t.Helper()
	cache, err := new(dimcache.Builder).Build(t.Context(), f.Tx, findFile(t, f, projection), budget)
	dimtest.RequireNoError(t, err)
	return cache
}

func isFileCurrent(t *testing.T, f *dimtest.Fixture, projection dimension.Projection) bool {
	t.Helper()
	cache, err := findFile(t, f, projection).OpenIfCurrent(t.Context(), f.Tx)
	dimtest.RequireNoError(t, err)
	defer cache.Release()
	return cache != nil
}

// formatMembers lists each member's key, versions and state, in key order.
func formatMembers(cache *dimcache.Cache) string {
	var lines []string
	for m := range cache.Members.Members() {
		lines = append(lines, fmt.Sprintf("%q %v %x", m.Key(), m.AppendVersions(nil), m.State()))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestFileIsCurrentUntilTheTableChanges(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		dimtest.RequireEqual(t, isFileCurrent(t, f, dimension.RangesOnly), false)
		dimtest.RequireNoError(t, buildCache(t, f, dimension.RangesOnly, math.MaxInt64).Publish())
		dimtest.RequireEqual(t, isFileCurrent(t, f, dimension.RangesOnly), true)
		dimtest.RequireEqual(t, isFileCurrent(t, f, dimension.WithDigest), false)
		f.Exec("update dim_person set city = 'York'")
		dimtest.RequireEqual(t, isFileCurrent(t, f, dimension.RangesOnly), false)
	})
}

func TestBuildGivesTheSameCacheInLittleMemory(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Exec(`insert into dim_person (id, city, valid_from, valid_to)
			select n % 200, n, date '2025-01-01' + n / 200, date '2025-01-02' + n / 200 from generate_series(0, 999) n`)
		// The fixture has described the table while it was empty.
		f.Layout.Table.Rows = 1000
		// Unsorted rows take 120 bytes each, so only sorted ones fit this budget.
		const sortedBudget = 100_000
		unsorted := buildCache(t, f, dimension.WithDigest, math.MaxInt64)
		sorted := buildCache(t, f, dimension.WithDigest, sortedBudget)
		dimtest.RequireEqual(t, unsorted.Members.Len(), 200)
		dimtest.RequireEqual(t, formatMembers(sorted), formatMembers(unsorted))
		dimtest.RequireEqual(t, sorted.Fingerprint(), unsorted.Fingerprint())
		dimtest.RequireEqual(t, buildCache(t, f, dimension.WithDigest, 1000), nil)
	})
}

func TestPatchedCacheEqualsRebuiltCache(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		cache := buildCache(t, f, dimension.WithDigest, math.MaxInt64)
		edits := []dimension.Edit{f.NewEdit("a", "York", 5), f.NewEdit("b", "Hull", 5)}
		writer := f.NewWriter()
		dimtest.RequireNoError(t, writer.Write(t.Context(), edits))
		summary, err := writer.Finish(t.Context())
		dimtest.RequireNoError(t, err)
		newPatch := func(maxBytes int64) *dimcache.Patch {
			patch := dimcache.NewPatch(f.Layout, maxBytes)
			patch.Add(edits)
			patch.Finish(summary)
			return patch
		}

		dimtest.RequireEqual(t, cache.Apply(newPatch(1)), false)
		dimtest.RequireEqual(t, cache.Apply(newPatch(math.MaxInt64)), true)
		// The cache is now past the generation at which the patch starts.
		dimtest.RequireEqual(t, cache.Apply(newPatch(math.MaxInt64)), false)
		dimtest.RequireEqual(t, formatMembers(cache), formatMembers(buildCache(t, f, dimension.WithDigest, math.MaxInt64)))
		dimtest.RequireNoError(t, cache.Publish())
		dimtest.RequireEqual(t, isFileCurrent(t, f, dimension.WithDigest), true)
	})
}

func TestStrategiesResolveKeysAsTheWholeCache(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		f.Observe("c", "Hull", 1)
		f.Observe("a", "York", 5)
		var keys keycache.Keys
		for _, id := range []string{"a", "a", "b", "c"} {
			keys.Add(dimtest.Key(id))
		}
		times := []int64{dimtest.Day(4), dimtest.Day(5), dimtest.Day(5), dimtest.Day(5)}
		reader := f.Layout.NewReader(f.Tx)
		scanner, err := reader.OpenScanner(t.Context(), dimension.RangesOnly)
		dimtest.RequireNoError(t, err)
		for _, strategy := range []keycache.Strategy{
			buildCache(t, f, dimension.RangesOnly, math.MaxInt64).Members,
			dimcache.NewPartialStrategy(reader, 1<<20),
			dimcache.NewMergeStrategy(f.Layout, scanner),
		} {
			var surrogates [4]int64
			dimtest.RequireNoError(t, strategy.Resolve(t.Context(), &keys, times, surrogates[:]))
			dimtest.RequireEqual(t, surrogates, [4]int64{1, 3, keycache.Miss, 2})
		}
	})
}
