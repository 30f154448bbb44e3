package keycache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sort"
)

// Stream reads a whole dimension in the byte order of its keys.
type Stream interface {
	// Next puts the next chunk of complete members into the cache into, and returns the greatest of their keys, or nil at the end.
	Next(ctx context.Context, into *Cache) (last []byte, err error)
}

// UnsortedError reports that the keys given to a [Merge] were not in ascending order.
type UnsortedError struct {
	// Index is the index, in its batch, of the first key that is less than the one before it.
	Index int
}

func (e *UnsortedError) Error() string {
	return fmt.Sprintf("key %d of the batch sorts before the one that precedes it", e.Index)
}

// Merge is the [Strategy] for sorted keys: a merge join that reads the dimension once and holds
// one chunk of members at a time. It is not safe for concurrent use.
type Merge struct {
	stream Stream
	chunk  *Cache
	// lastKey is the greatest key of chunk. It is nil before the first chunk.
	lastKey     []byte
	isExhausted bool
	// err is permanent, since a chunk may be missing after it.
	err error
	// previousKey is the last key resolved.
	previousKey []byte
	// labels holds the labels of one batch, which outlive the chunks that they came from.
	labels Cache
}

// NewMerge returns a strategy for keys in ascending order, within a batch and from one batch to the next.
func NewMerge(s Stream) *Merge { return &Merge{stream: s, chunk: New(0)} }

// Resolve implements [Strategy]. For keys out of order it returns an [*UnsortedError] and resolves none.
func (m *Merge) Resolve(ctx context.Context, keys *Keys, at, surrogates []int64) error {
	if err := m.checkOrder(keys); err != nil {
		return err
	}
	m.labels = Cache{}
	for from := 0; from < keys.Len() && m.err == nil; {
		covered := sort.Search(keys.Len()-from, func(i int) bool { return m.isBeyondChunk(keys.At(from + i)) })
		m.chunk.lookupRange(keys, from, from+covered, at, surrogates)
		m.copyLabels(surrogates[from : from+covered])
		from += covered
		if from < keys.Len() {
			m.err = m.readNextChunk(ctx)
		}
	}
	return m.err
}

func (m *Merge) checkOrder(keys *Keys) error {
	previous := m.previousKey
	for i := range keys.Len() {
		key := keys.At(i)
		if bytes.Compare(key, previous) < 0 {
			return &UnsortedError{Index: i}
		}
		previous = key
	}
	m.previousKey = append(m.previousKey[:0], previous...)
	return nil
}

func (m *Merge) isBeyondChunk(key []byte) bool {
	return !m.isExhausted && (m.lastKey == nil || bytes.Compare(key, m.lastKey) > 0)
}

func (m *Merge) readNextChunk(ctx context.Context) error {
	m.chunk = New(m.chunk.Len())
	last, err := m.stream.Next(ctx, m.chunk)
	switch {
	case err != nil:
		return err
	case last == nil:
		m.isExhausted = true
	case !m.isBeyondChunk(last):
		return errors.New("the dimension's members did not come in key order")
	}
	m.lastKey = bytes.Clone(last)
	return nil
}

func (m *Merge) copyLabels(surrogates []int64) {
	if m.chunk.labels.len == 0 {
		return
	}
	for i, n := range surrogates {
		if n != Miss {
			surrogates[i] = m.labels.Intern(m.chunk.Label(n))
		}
	}
}

// Label implements [Strategy].
func (m *Merge) Label(n int64) []byte { return m.labels.Label(n) }
