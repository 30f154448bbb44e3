package dimload

import (
	"bytes"
	"context"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
)

// txProvider lends out the transaction between background writes.
type txProvider interface {
	// acquireTx waits until no write is in flight. The caller may use the transaction until the next chunk is submitted.
	acquireTx(ctx context.Context) (*pg.Tx, error)
}

// idleTx is the [txProvider] of a transaction on which no write is in flight.
type idleTx struct{ tx *pg.Tx }

func (i idleTx) acquireTx(context.Context) (*pg.Tx, error) { return i.tx, nil }

// chunkSink receives the chunks of a [chunkQueue].
type chunkSink interface {
	txProvider
	// submitChunk takes ownership of records, and may return before they are written.
	submitChunk(ctx context.Context, records []record) error
}

// chunkBoundary says where a chunk may end.
type chunkBoundary uint8

const (
	// betweenKeys keeps adjacent rows of one key together. A snapshot's rows must be compared with each other.
	betweenKeys chunkBoundary = iota
	// betweenTimes keeps them together if they have one effective time, which [orderByDelivery] needs.
	betweenTimes
	betweenRows
)

// firstChunkRows is small, so that the server starts to write while most of a snapshot is still being parsed.
const firstChunkRows = 4096

// chunkQueue collects a differ's records into chunks that fit the memory budget.
type chunkQueue struct {
	sink chunkSink
	// asOf becomes the time of each record that has none.
	asOf     int64
	boundary chunkBoundary
	// maxRows is the size of the next chunk. It doubles with each chunk, up to [runner.ChunkRows].
	maxRows  int
	maxBytes int64
	// historyBytes is the extra memory that fetching one member takes.
	historyBytes int64

	records     []record
	recordBytes int64
	// memberCount counts the runs of equal keys in records, which is an upper bound of their members.
	memberCount int
}

// addRecord queues r. If the queue is full and a chunk may end before r, it first submits that chunk.
func (q *chunkQueue) addRecord(ctx context.Context, r record) error {
	if r.At == history.MinTime {
		r.At = q.asOf
	}
	count := len(q.records)
	isNewKey := count == 0 || !bytes.Equal(r.key, q.records[count-1].key)
	if count > 0 && q.isFull() && (isNewKey || q.boundary == betweenRows || q.boundary == betweenTimes && r.At != q.records[count-1].At) {
		if err := q.sink.submitChunk(ctx, q.takeRecords(count)); err != nil {
			return err
		}
	}
	if isNewKey {
		q.memberCount++
	}
	const bytesPerRecord, bytesPerValue = 300, 24
	q.records = append(q.records, r)
	q.recordBytes += int64(bytesPerRecord + len(r.raw))
	for _, wire := range r.Values {
		q.recordBytes += int64(bytesPerValue + len(wire))
	}
	return nil
}

func (q *chunkQueue) isFull() bool {
	// Smaller chunks could fetch the same few long histories repeatedly.
	const minRowsForHistories = 1000
	freeBytes := q.maxBytes - q.recordBytes
	return len(q.records) >= q.maxRows || freeBytes < 0 ||
		len(q.records) >= minRowsForHistories && int64(q.memberCount)*q.historyBytes > freeBytes
}

// flush submits the queued records, if there are any.
func (q *chunkQueue) flush(ctx context.Context) error {
	if len(q.records) == 0 {
		return nil
	}
	return q.sink.submitChunk(ctx, q.takeRecords(0))
}

// takeRecords empties the queue, allocates space for nextCapacity records, and returns those that were queued.
func (q *chunkQueue) takeRecords(nextCapacity int) []record {
	records := q.records
	q.records = make([]record, 0, nextCapacity)
	q.recordBytes = 0
	q.memberCount = 0
	q.maxRows = min(2*q.maxRows, runner.ChunkRows)
	return records
}
