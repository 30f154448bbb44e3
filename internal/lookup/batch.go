package lookup

import (
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/keycache"
)

// These values of [Batch.Surrogates] mark the rows that got no version. Every surrogate key is greater than both.
const (
	UnknownMember = keycache.Miss + 1
	NullKey       = keycache.Miss + 2
)

// Batch is the input and output of one lookup for some rows.
type Batch struct {
	// Keys has the encoded business keys. One is empty where the key or the event time is NULL.
	Keys keycache.Keys
	// Times has the event times in microseconds, and [history.MinTime] for NULL.
	Times []int64
	// Surrogates is the output. [Resolver.AppendSurrogate] converts its values to fields.
	Surrogates []int64
	// GetKeyValues returns the parts of a row's business key, in wire format.
	GetKeyValues func(row int) [][]byte

	// isLookedUp is true once the full cache has filled Surrogates, and isComplete if it had no miss.
	isLookedUp, isComplete bool
}

// RowRef addresses a row in a slice of batches.
type RowRef struct{ Batch, Row int32 }

// IsComplete reports whether the full cache has resolved every row.
func (b *Batch) IsComplete() bool { return b.isComplete }

// EncodeKeys resets the batch, whose Times are set, to the business keys that rows has in the columns keyIndexes.
func (b *Batch) EncodeKeys(keys *dimension.Keys, rows *source.Batch, keyIndexes []int) {
	rowCount := rows.Len()
	b.Surrogates = slices.Grow(b.Surrogates[:0], rowCount)[:rowCount]
	b.isLookedUp, b.isComplete = false, false
	b.GetKeyValues = func(row int) [][]byte {
		values := make([][]byte, len(keyIndexes))
		for part, column := range keyIndexes {
			values[part] = rows.Value(row, column)
		}
		return values
	}
	times, otherIndexes := b.Times, keyIndexes[1:]
	data := b.Keys.Data[:0]
	ends := slices.Grow(b.Keys.Ends[:0], rowCount)[:rowCount]
	for row, wire := range rows.Values(keyIndexes[0]) {
		if wire != nil && times[row] != history.MinTime {
			start := len(data)
			data = keys.AppendPart(data, 0, wire)
			for i, column := range otherIndexes {
				if wire = rows.Value(row, column); wire == nil {
					data = data[:start]
					break
				}
				data = keys.AppendPart(data, 1+i, wire)
			}
		}
		ends[row] = uint32(len(data))
	}
	b.Keys = keycache.Keys{Data: data, Ends: ends}
}

// GetInput returns the encoded business key and the event time of the row in batches.
func (ref RowRef) GetInput(batches []*Batch) (key []byte, eventTime int64) {
	b := batches[ref.Batch]
	return b.Keys.At(int(ref.Row)), b.Times[ref.Row]
}

func assignKey(batches []*Batch, rows []RowRef, surrogate int64) {
	for _, ref := range rows {
		batches[ref.Batch].Surrogates[ref.Row] = surrogate
	}
}
