package sketch

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// buildSet returns the set of the rows with these numbers.
func buildSet(numbers ...int64) Set {
	var b Builder
	for _, n := range numbers {
		b.Add([]uint64{RowHash(rand.NewPCG(uint64(n), 1).Uint64(), 0)})
	}
	return b.Build()
}

func listNumbers(from, to int64) (numbers []int64) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestSmallSetsMatchLikeMultisets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOf(rapid.Int64Range(0, 12))
		left, right := rows.Draw(t, "left"), rows.Draw(t, "right")
		remaining := slices.Clone(left)
		for _, n := range right {
			if i := slices.Index(remaining, n); i >= 0 {
				remaining = slices.Delete(remaining, i, i+1)
			}
		}
		set := buildSet(left...)
		o := set.Subtract(buildSet(right...))
		if int(o.Shared) != len(left)-len(remaining) || int(o.Left) != len(left) || int(o.Right) != len(right) {
			t.Fatalf("overlap %+v, with %v remaining", o, remaining)
		}
		if rest := set.Match(buildSet(remaining...)); rest.Shared != rest.Left || rest.Shared != rest.Right {
			t.Fatalf("Subtract left %v, expected the rows %v", set, remaining)
		}
	})
}

func TestSetIsExactUpToTheDocumentedSize(t *testing.T) {
	o := buildSet(listNumbers(0, 260_000)...).Match(buildSet(listNumbers(259_998, 519_998)...))
	if o.Level != 0 || o.Shared != 2 || o.SharedByChance() != 0 {
		t.Errorf("overlap %+v, expected exactly 2 shared rows", o)
	}
}

func TestLargeSetsShowAnOverlapOfOnePercent(t *testing.T) {
	o := buildSet(listNumbers(0, 2_000_000)...).Match(buildSet(listNumbers(1_997_000, 2_297_000)...))
	if estimate := o.Estimate(o.Shared); o.Level == 0 || estimate < 2000 || estimate > 4000 {
		t.Errorf("overlap %+v, expected an estimate near 3000", o)
	}
}

func TestFewDistinctRowsStayExact(t *testing.T) {
	rows := slices.Repeat([]int64{1, 2, 3}, 400_000)
	if o := buildSet(rows...).Match(buildSet(rows[:900_000]...)); o.Level != 0 || o.Shared != 900_000 {
		t.Errorf("overlap %+v, expected 900000 shared rows", o)
	}
}

func TestChanceExplainsOnlyUnrelatedDeliveries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	drawRows := func(count int, domain int64) (rows []int64) {
		for range count {
			rows = append(rows, random.Int64N(domain))
		}
		return rows
	}
	for _, domain := range []int64{10, 1000, 5000, 20_000} {
		for range 50 {
			if o := buildSet(drawRows(1000, domain)...).Match(buildSet(drawRows(1000, domain)...)); o.Shared > o.SharedByChance()+1 {
				t.Fatalf("domain %d: chance explains %d of overlap %+v", domain, o.SharedByChance(), o)
			}
		}
	}
	earlier := drawRows(1000, 20_000)
	if o := buildSet(append(drawRows(700, 20_000), earlier[:300]...)...).Match(buildSet(earlier...)); o.Shared < o.SharedByChance()+2 {
		t.Errorf("chance explains overlap %+v, in which 300 rows are repeated", o)
	}
}

func TestExcludedRowsStayInTheContent(t *testing.T) {
	batch := &Batch{Whole: []uint64{5, 6}, Rows: []uint64{5, 6}, Shapes: []uint64{7, 7}}
	all, fewer := NewCollector(), NewCollector()
	all.Add(batch)
	fewer.Add(batch)
	fewer.Exclude(batch, 0)
	s := fewer.Build()
	if !slices.Equal(s.Content, all.Build().Content) || s.RowCount != 1 ||
		!slices.Equal(s.Rows.Entries, []Entry{{6, 1}}) || !slices.Equal(s.Shapes.Entries, []Entry{{7, 1}}) {
		t.Errorf("sketch %+v", s)
	}
}

func FuzzDecodeEntries(f *testing.F) {
	f.Add(AppendEntries(nil, []Entry{{0, 1}, {9, 300}, {1<<63 - 1, 1}}))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		entries, err := DecodeEntries(nil, encoded)
		if err != nil {
			return
		}
		if again, err := DecodeEntries(nil, AppendEntries(nil, entries)); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%v decodes as %v (%v)", entries, again, err)
		}
	})
}
