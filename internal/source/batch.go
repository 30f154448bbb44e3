package source

import (
	"bytes"
	"iter"
	"sync"

	"github.com/starload/starload/fault"
)

// lengthSize is the size of the int32 length that precedes a binary COPY field, and some Parquet data.
const lengthSize = 4

// Batch holds the parsed rows of one block. The slices that its methods return are valid until it is released.
type Batch struct {
	block
	// Bad lists the invalid rows in source order. Len and the row indexes exclude them.
	Bad []BadRow

	in *Input
	// wire holds the valid rows' values end to end, as binary COPY fields.
	wire []byte
	// fieldOffsets has the offset in wire of every field, then the end of the last.
	fieldOffsets []uint32
	rowSpans     []rowSpan
	columnCount  int
}

// rowSpan is the byte range of a valid row in its block. line is relative to the block's firstLine.
type rowSpan struct{ start, end, line uint32 }

// BadRow is a row that cannot be loaded. It shares no memory with its batch.
type BadRow struct {
	fault.BadRow
	// Values has the wire of each bound column, or nil where the field could not be converted.
	Values [][]byte
}

// estimateBadRowBytes returns the approximate size of a BadRow with columnCount values, without its text.
func estimateBadRowBytes(columnCount int) int {
	const overhead, sliceSize = 256, 24
	return overhead + columnCount*sliceSize
}

// batchPool is shared by all inputs, so that many small files reuse the same buffers.
var batchPool = sync.Pool{New: func() any { return new(Batch) }}

func (in *Input) newBatch() *Batch {
	b, _ := batchPool.Get().(*Batch)
	b.in = in
	b.columnCount = len(in.bindings)
	b.block = block{text: b.text[:0]}
	return b
}

func (b *Batch) clearRows() {
	b.wire = b.wire[:0]
	b.fieldOffsets = append(b.fieldOffsets[:0], 0)
	b.rowSpans = b.rowSpans[:0]
	b.Bad = nil
}

func (b *Batch) release() {
	b.in, b.Bad = nil, nil
	batchPool.Put(b)
}

// EstimateBytes estimates the memory that the batch holds.
func (b *Batch) EstimateBytes() int64 {
	const startSize, spanSize = 4, 12
	return int64(cap(b.text) + cap(b.wire) + cap(b.fieldOffsets)*startSize + cap(b.rowSpans)*spanSize +
		len(b.Bad)*estimateBadRowBytes(b.columnCount))
}

// Len counts the valid rows.
func (b *Batch) Len() int { return len(b.rowSpans) }

// Value is one value's wire, or nil for NULL.
func (b *Batch) Value(row, col int) []byte {
	return getFieldValue(b.wire, b.fieldOffsets[row*b.columnCount+col:])
}

// getFieldValue returns the value of the field of wire that spans starts[0] to starts[1], or nil for NULL.
func getFieldValue(wire []byte, starts []uint32) []byte {
	start, end := starts[0]+lengthSize, starts[1]
	// The length of NULL is -1, and no other length starts with the byte 0xFF.
	if start == end && wire[start-lengthSize] == 0xFF {
		return nil
	}
	return wire[start:end:end]
}

// Values yields one column's values, each with its row.
func (b *Batch) Values(col int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		wire, starts, width := b.wire, b.fieldOffsets, b.columnCount
		for row := range b.rowSpans {
			if !yield(row, getFieldValue(wire, starts[row*width+col:])) {
				return
			}
		}
	}
}

// Fields is the columns [from, to) of a row as binary COPY fields.
func (b *Batch) Fields(row, from, to int) []byte {
	end := b.fieldOffsets[row*b.columnCount+to]
	return b.wire[b.fieldOffsets[row*b.columnCount+from]:end:end]
}

// Line is the physical line on which a row starts; for a source without lines, its number from 1.
func (b *Batch) Line(row int) int64 { return b.firstLine + int64(b.rowSpans[row].line) }

// Raw is the row as the source had it, with the values of unlisted columns removed; for a typed source,
// its bound columns as a line of CSV.
func (b *Batch) Raw(row int) []byte { return b.in.reader.formatRawRow(b.rowText(row)) }

func (b *Batch) rowText(row int) []byte { return b.text[b.rowSpans[row].start:b.rowSpans[row].end] }

// Reject describes a valid row that failed a later check, in column col or, if
// that is -1, as a whole. The result outlives the batch.
func (b *Batch) Reject(index, col int, cause string) fault.BadRow {
	bad := fault.BadRow{File: b.in.name, Line: b.Line(index), Cause: cause, Raw: bytes.Clone(b.Raw(index))}
	r := b.in.newRow()
	if col >= 0 && b.in.reader.newSplitter().splitRow(b.rowText(index), r) == nil {
		bad.Column = b.in.bindings[col].Name
		bad.Value = b.in.formatValue(&b.in.bindings[col], r)
	}
	return bad
}

func (in *Input) newRow() *row { return &row{fields: make([][]byte, len(in.columns))} }
