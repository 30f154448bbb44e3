package pg

import (
	"context"
	"encoding/binary"
)

// CopyBuffer collects rows in binary COPY format. The zero value is empty.
//
// Unlike pgx's CopyFrom, writing it needs no round trip to describe the table, and prepares no statement.
// In return, each Add method must match its column's type.
type CopyBuffer struct {
	// fullPieces holds the rows before those in piece. A single growing slice would be copied on each reallocation.
	fullPieces [][]byte
	fullSize   int
	piece      []byte
}

// StartRow begins a row, to which the caller must add fieldCount fields.
func (b *CopyBuffer) StartRow(fieldCount int) {
	if len(b.piece) >= CopyPieceSize {
		b.fullPieces = append(b.fullPieces, b.piece)
		b.fullSize += len(b.piece)
		b.piece = make([]byte, 0, CopyPieceSize*9/8)
	}
	b.piece = AppendRow(b.piece, fieldCount)
}

// AddWire adds a field in its type's binary format, or NULL if wire is nil.
func (b *CopyBuffer) AddWire(wire []byte) { b.piece = AppendField(b.piece, wire) }

// AddText adds a text or bytea field.
func (b *CopyBuffer) AddText(text string) { b.piece = AppendText(b.piece, text) }

// AddBigint adds a bigint field.
func (b *CopyBuffer) AddBigint(n int64) { b.piece = AppendBigint(b.piece, n) }

// AddInteger adds an integer field.
func (b *CopyBuffer) AddInteger(n int32) {
	b.piece = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b.piece, 4), uint32(n))
}

// Size returns the number of buffered bytes.
func (b *CopyBuffer) Size() int { return b.fullSize + len(b.piece) }

// Reset removes all rows.
func (b *CopyBuffer) Reset() { *b = CopyBuffer{piece: b.piece[:0]} }

// CopyTo sends the rows to columns of table. It does nothing if there are none.
func (b *CopyBuffer) CopyTo(ctx context.Context, tx *Tx, table string, columns ...string) error {
	return tx.CopyBytes(ctx, table, columns, append(b.fullPieces, b.piece)...)
}
