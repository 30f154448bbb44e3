package factload

import (
	"context"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// rowHasher hashes some of a fact's source columns by their values, whatever their text in the source.
// It is safe for concurrent use.
type rowHasher struct {
	sourceColumns []source.Column
	zone          *value.Zone
	// indexes are the hashed columns, and keyIndexes those of them that are lookup keys.
	indexes, keyIndexes []int
	// timeIndex is the event time's column, or -1 if it is not hashed.
	timeIndex int
	// isCanonical is true for each source column whose equal values have equal bytes.
	isCanonical []bool
	// foldedKeys has the lookup key columns that ignore case.
	foldedKeys map[int]keyPart
	// isContentOnly omits the hashes that only a fact without a key needs.
	isContentOnly bool
}

// keyPart is one column of a dimension's business key.
type keyPart struct {
	keys  *dimension.Keys
	index int
}

// rowHashes is the output of a [rowHasher] for one batch.
type rowHashes struct {
	sketch.Batch
	eventTimes []int64
	scratch    []byte
}

// newRowHasher returns a hasher of the source columns for which isHashed is true.
func (t *factTable) newRowHasher(isHashed func(index int) bool) *rowHasher {
	h := &rowHasher{
		sourceColumns: t.sourceColumns, zone: t.zone, timeIndex: -1, foldedKeys: map[int]keyPart{}, isContentOnly: t.key != nil,
	}
	for i, c := range t.sourceColumns {
		// A declared scale or width leaves each value one form.
		hasFixedForm := c.Type.Mod >= 0 && (c.Type.Kind == value.Numeric || c.Type.Kind == value.Char)
		h.isCanonical = append(h.isCanonical, hasFixedForm || c.Type.IsCanonical())
		if !isHashed(i) {
			continue
		}
		h.indexes = append(h.indexes, i)
		if i == t.timeIndex {
			h.timeIndex = i
		}
		if l, part := t.findLookupKey(i); l != nil {
			h.keyIndexes = append(h.keyIndexes, i)
			if l.dimension.Config.IgnoreCase || c.Type.Kind == value.Citext {
				h.foldedKeys[i] = keyPart{l.layout.Keys, part}
			}
		}
	}
	return h
}

// findLookupKey returns the first lookup that has the source column at index in its key, and the column's index in that key.
func (t *factTable) findLookupKey(index int) (*boundLookup, int) {
	for _, l := range t.lookups {
		if part := slices.Index(l.keyIndexes, index); part >= 0 {
			return l, part
		}
	}
	return nil, 0
}

// describeColumns lists the hashed columns as [metadata.SketchHeader] does. Hashers with equal lists give equal hashes.
func (h *rowHasher) describeColumns() []string {
	columns := make([]string, len(h.indexes))
	for n, i := range h.indexes {
		columns[n] = h.sourceColumns[i].Name + " " + h.sourceColumns[i].Type.Name
		if _, isFolded := h.foldedKeys[i]; isFolded {
			columns[n] += " (key, any case)"
		} else if slices.Contains(h.keyIndexes, i) {
			columns[n] += " (key)"
		}
		if i == h.timeIndex {
			columns[n] += " (time)"
		}
	}
	return columns
}

// hasDescribedColumn reports whether a list from describeColumns, or nil for all columns, has the source column name.
func hasDescribedColumn(columns []string, name string) bool {
	return columns == nil || slices.ContainsFunc(columns, func(column string) bool { return strings.HasPrefix(column, name+" ") })
}

// hashInput reads in to its end, and calls each with the hashes and the unreadable rows of every batch.
func (h *rowHasher) hashInput(
	ctx context.Context, in *source.Input, each func(hashes *sketch.Batch, unreadable []source.BadRow) error,
) error {
	for b, err := range in.Stream(ctx, h.hashBatch) {
		if err != nil {
			return err
		}
		if err := each(&b.State.Batch, b.Bad); err != nil {
			return err
		}
		b.Release()
	}
	return nil
}

// hashBatch fills out. It is a prepare function for [source.Input.Stream].
func (h *rowHasher) hashBatch(b *source.Batch, out *rowHashes) {
	out.eventTimes = resizeSlice(out.eventTimes, b.Len())
	if h.timeIndex < 0 {
		clear(out.eventTimes)
	} else {
		kind := h.sourceColumns[h.timeIndex].Type.Kind
		for row, wire := range b.Values(h.timeIndex) {
			out.eventTimes[row], _ = kind.Instant(wire, h.zone)
		}
	}
	h.hashRows(b, out.eventTimes, out)
}

// hashRows is hashBatch for a caller that has decoded the event times.
func (h *rowHasher) hashRows(b *source.Batch, eventTimes []int64, out *rowHashes) {
	out.Span = sketch.EmptySpan()
	if len(eventTimes) > 0 {
		out.Span = sketch.Span{Earliest: slices.Min(eventTimes), Latest: slices.Max(eventTimes)}
	}
	out.Whole = h.hashColumns(out.Whole, b, h.indexes, nil, out)
	if h.isContentOnly {
		return
	}
	if len(h.foldedKeys) > 0 {
		out.Rows = h.hashColumns(out.Rows, b, h.indexes, h.foldedKeys, out)
	} else {
		out.Rows = append(out.Rows[:0], out.Whole...)
	}
	out.Shapes = h.hashColumns(out.Shapes, b, h.keyIndexes, h.foldedKeys, out)
	for row, eventTime := range eventTimes {
		out.Rows[row] = sketch.RowHash(out.Rows[row], eventTime)
		out.Shapes[row] = sketch.ShapeHash(out.Shapes[row], eventTime)
	}
}

// hashColumns returns, in the memory of hashes, the hash of each row's columns at indexes, encoded as binary COPY fields.
// The columns in folded ignore case. Of out it uses only the scratch buffer.
func (h *rowHasher) hashColumns(hashes []uint64, b *source.Batch, indexes []int, folded map[int]keyPart, out *rowHashes) []uint64 {
	hashes = resizeSlice(hashes, b.Len())
	if len(indexes) == 0 {
		clear(hashes)
		return hashes
	}
	first, end := indexes[0], indexes[len(indexes)-1]+1
	if end-first == len(indexes) && len(folded) == 0 && !slices.Contains(h.isCanonical[first:end], false) {
		for row := range hashes {
			hashes[row] = xxhash.Sum64(b.Fields(row, first, end))
		}
		return hashes
	}
	for row := range hashes {
		fields := out.scratch[:0]
		for _, i := range indexes {
			wire := b.Value(row, i)
			start := len(fields)
			switch key := folded[i]; {
			case wire != nil && key.keys != nil:
				fields = pg.EndField(key.keys.AppendPart(pg.StartField(fields), key.index, wire), start)
			case wire != nil && !h.isCanonical[i]:
				fields = pg.EndField(h.sourceColumns[i].Type.AppendCanonical(pg.StartField(fields), wire), start)
			default:
				fields = pg.AppendField(fields, wire)
			}
		}
		hashes[row] = xxhash.Sum64(fields)
		out.scratch = fields
	}
	return hashes
}
