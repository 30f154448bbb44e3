package sketch

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// Span is an inclusive range of event times, in microseconds. It is empty if Earliest > Latest.
type Span struct{ Earliest, Latest int64 }

// EmptySpan returns the span of no rows.
func EmptySpan() Span { return Span{math.MaxInt64, math.MinInt64} }

// Union returns the smallest span that contains s and other.
func (s Span) Union(other Span) Span {
	return Span{min(s.Earliest, other.Earliest), max(s.Latest, other.Latest)}
}

// Precedes reports whether s both starts and ends before other does, as an earlier rolling window does.
func (s Span) Precedes(other Span) bool {
	return s.Earliest < other.Earliest && s.Latest < other.Latest
}

// Sketch describes the rows of one delivery.
type Sketch struct {
	// Rows samples whole rows, and Shapes only their event times and lookup keys.
	Rows, Shapes Set
	RowCount     int64
	Span         Span
	// Content identifies all the rows, in any order.
	Content []byte
	// HasBadRows is true if some rows of the delivery were rejected. It is not stored.
	HasBadRows bool
}

// Batch holds the hashes of some rows. Each slice has one element for each row.
type Batch struct {
	// Whole hashes every column that is read. Rows come from [RowHash], and Shapes from [ShapeHash].
	Whole, Rows, Shapes []uint64
	Span                Span
}

// RowHash puts the day of eventTime in the top bits of hash, so that a sorted set is grouped by day
// and a few late rows need to be compared with only a few parts of it.
func RowHash(hash uint64, eventTime int64) uint64 {
	const dayMicroseconds, dayBits = 86_400_000_000, 15
	day := uint64(eventTime/dayMicroseconds) & (1<<dayBits - 1)
	return day<<(63-dayBits) | hash>>(dayBits+1)
}

// ShapeHash combines an event time with the hash of a row's lookup keys. It has only 36 bits,
// since shapes are only used to test whether most rows match.
func ShapeHash(keyHash uint64, eventTime int64) uint64 {
	const multiplier, bits = 0x9e3779b97f4a7c15, 36
	mixed := (keyHash ^ uint64(eventTime)) * multiplier
	return (mixed ^ mixed>>32) * multiplier >> (64 - bits)
}

// Collector builds a [Sketch] from batches.
type Collector struct {
	rows, shapes Builder
	span         Span
	// hashedCount includes the rows that were excluded later; rowCount does not.
	hashedCount, rowCount int64
	// sum and mix are the order-independent checksums of [Sketch.Content].
	sum, mix   uint64
	hasBadRows bool
}

// NewCollector returns a collector without rows.
func NewCollector() *Collector { return &Collector{span: EmptySpan()} }

// Add includes a batch. Its Rows and Shapes may be empty if only the content and the span are needed.
func (c *Collector) Add(b *Batch) {
	c.hashedCount += int64(len(b.Whole))
	c.rowCount += int64(len(b.Whole))
	c.span = c.span.Union(b.Span)
	// The run log stores the results of this formula, so it must not change.
	for _, hash := range b.Whole {
		c.sum += hash
		c.mix += (hash>>32 | hash<<32) * (hash | 1)
	}
	c.rows.Add(b.Rows)
	c.shapes.Add(b.Shapes)
}

// Exclude takes a row of b that was rejected out of the samples, so that delivering it again is no overlap.
// It stays part of the content.
func (c *Collector) Exclude(b *Batch, row int) {
	c.rowCount--
	c.hasBadRows = true
	if len(b.Rows) > 0 {
		c.rows.Remove(b.Rows[row])
		c.shapes.Remove(b.Shapes[row])
	}
}

// AddUnreadable includes a row that could not be parsed in the content only.
func (c *Collector) AddUnreadable(raw []byte) {
	c.sum += xxhash.Sum64(raw)
	c.hasBadRows = true
}

// Build returns the sketch of the rows so far.
func (c *Collector) Build() *Sketch {
	s := &Sketch{RowCount: c.rowCount, Span: c.span, HasBadRows: c.hasBadRows}
	for _, n := range []uint64{uint64(c.hashedCount), c.sum, c.mix} {
		s.Content = binary.BigEndian.AppendUint64(s.Content, n)
	}
	var sorting sync.WaitGroup
	sorting.Go(func() { s.Shapes = c.shapes.Build() })
	s.Rows = c.rows.Build()
	sorting.Wait()
	return s
}
