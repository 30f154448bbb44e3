package factload

import (
	"iter"
	"maps"
	"slices"

	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/source"
)

// batch is the rows that one goroutine has parsed at a time.
type batch = source.Prepared[batchState]

// batchState is what the pipeline adds to a batch.
type batchState struct {
	// lookups has one entry for each lookup of the table.
	lookups []lookup.Batch
	hashes  rowHashes
	// excluded has the rows that are parked or rejected, by index. It is nil if there are none.
	excluded map[int]exclusion
}

// exclusion says why a row is parked or rejected.
type exclusion struct {
	isParked bool
	// columnIndex is the source column at fault, or -1.
	columnIndex int
	cause       string
}

// excludeRow parks or rejects a row. The first cause is kept, except that rejecting overrides parking.
func (s *batchState) excludeRow(row int, e exclusion) {
	if s.excluded == nil {
		s.excluded = map[int]exclusion{}
	}
	if earlier, isExcluded := s.excluded[row]; !isExcluded || earlier.isParked && !e.isParked {
		s.excluded[row] = e
	}
}

func (s *batchState) isExcluded(row int) bool {
	_, isExcluded := s.excluded[row]
	return isExcluded
}

// iterateExcluded yields the excluded rows in order.
func (s *batchState) iterateExcluded() iter.Seq2[int, exclusion] {
	return func(yield func(int, exclusion) bool) {
		for _, row := range slices.Sorted(maps.Keys(s.excluded)) {
			if !yield(row, s.excluded[row]) {
				return
			}
		}
	}
}

// chunk is the batches that are resolved and written together.
type chunk []*batch

func (c chunk) countRows() (count int) {
	for _, b := range c {
		count += b.Len()
	}
	return count
}

// iterateRows yields the chunk's rows [from, to), each as its batch and its index in that.
func (c chunk) iterateRows(from, to int) iter.Seq2[*batch, int] {
	return func(yield func(*batch, int) bool) {
		for _, b := range c {
			for row := max(from, 0); row < min(to, b.Len()); row++ {
				if !yield(b, row) {
					return
				}
			}
			from, to = from-b.Len(), to-b.Len()
		}
	}
}

// countIncluded counts the rows [from, to) that are not excluded.
func (c chunk) countIncluded(from, to int) (count int64) {
	for b, row := range c.iterateRows(from, to) {
		if !b.State.isExcluded(row) {
			count++
		}
	}
	return count
}

// countRejected counts the rows that are excluded and not parked.
func (c chunk) countRejected() (count int64) {
	for _, b := range c {
		for _, e := range b.State.excluded {
			if !e.isParked {
				count++
			}
		}
	}
	return count
}

func (c chunk) releaseBatches() {
	for _, b := range c {
		b.Release()
	}
}

// chunkRows implements [lookup.Rows] for a chunk.
type chunkRows struct {
	chunk   chunk
	lookups []*boundLookup
}

func (r chunkRows) ListBatches(lookupIndex int) []*lookup.Batch {
	batches := make([]*lookup.Batch, len(r.chunk))
	for i, b := range r.chunk {
		batches[i] = &b.State.lookups[lookupIndex]
	}
	return batches
}

func (r chunkRows) Exclude(lookupIndex int, rows []lookup.RowRef, e lookup.Exclusion) {
	for _, ref := range rows {
		r.chunk[ref.Batch].State.excludeRow(int(ref.Row), exclusion{e.IsParked, r.lookups[lookupIndex].keyIndexes[0], e.Cause})
	}
}

func (r chunkRows) DropExcluded(rows []lookup.RowRef) []lookup.RowRef {
	return slices.DeleteFunc(rows, func(ref lookup.RowRef) bool { return r.chunk[ref.Batch].State.isExcluded(int(ref.Row)) })
}

// resizeSlice returns s with length n, reusing its memory. The elements keep whatever they held.
func resizeSlice[T lookup.Batch | int64 | uint64](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
