package dimload

import (
	"context"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/internal/pg"
)

// changeFeedDiffer queues every valid row of a change delivery, in source order. If chunks then fetch the same
// long histories repeatedly, which would take quadratic time, it has the server sort the remaining rows by key.
type changeFeedDiffer struct {
	batches iter.Seq2[*batch, error]
	// valueCount is the length of [dimension.Layout.Values].
	valueCount int
	// refetches is updated by the queue's sink.
	refetches *refetchCounter

	// remaining is nil while rows go to the queue directly.
	remaining *stagingTable
	arena     pg.Arena
}

func (d *changeFeedDiffer) diff(ctx context.Context, queue *chunkQueue) (diffCounts, error) {
	for b, err := range d.batches {
		for i := 0; err == nil && i < len(b.parsed.rows); i++ {
			if b.isValid(i) {
				err = d.addRecord(ctx, b.copyRecord(i, &d.arena), queue)
			}
		}
		if err != nil {
			return diffCounts{}, err
		}
	}
	if d.remaining == nil {
		return diffCounts{}, nil
	}
	queue.boundary = betweenKeys
	return diffCounts{}, d.remaining.drainTo(ctx, queue, byKey, d.valueCount)
}

func (d *changeFeedDiffer) addRecord(ctx context.Context, r record, queue *chunkQueue) (err error) {
	if d.remaining != nil {
		return d.remaining.addRecord(ctx, noAsOf, r.position.pack(), &stagedRecord{record: r})
	}
	if err := queue.addRecord(ctx, r); err != nil || !d.refetches.exceedsChunk {
		return err
	}
	if d.remaining, err = createStagingTable(ctx, queue.sink); err != nil {
		return err
	}
	for _, queued := range queue.takeRecords(0) {
		if err := d.addRecord(ctx, queued, queue); err != nil {
			return err
		}
	}
	return nil
}

// refetchCounter measures how many stored rows a change delivery fetches more than once, because its members recur in several chunks.
type refetchCounter struct {
	// fetchedKeys holds the key hashes of up to maxTrackedMembers members that have at least minTrackedRows versions and records.
	fetchedKeys map[uint64]bool
	rowCount    int
	// exceedsChunk is set once rowCount exceeds the number of records in a chunk.
	exceedsChunk bool
}

const (
	maxTrackedMembers = 1 << 16
	minTrackedRows    = 16
)

func (c *refetchCounter) addChunk(chunk *fetchedChunk) {
	if c.fetchedKeys == nil {
		c.fetchedKeys = map[uint64]bool{}
	}
	for i := range chunk.members {
		rowCount := len(chunk.members[i].Versions) + len(chunk.states[i].Records)
		if rowCount < minTrackedRows {
			continue
		}
		if hash := xxhash.Sum64(chunk.members[i].Key); c.fetchedKeys[hash] {
			c.rowCount += rowCount
		} else if len(c.fetchedKeys) < maxTrackedMembers {
			c.fetchedKeys[hash] = true
		}
	}
	c.exceedsChunk = c.rowCount > len(chunk.records)
}
