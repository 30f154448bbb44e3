package factload

import (
	"fmt"
	"iter"

	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// rowEncoder encodes resolved rows as binary COPY data, with the columns of [factTable.listWrittenColumns].
type rowEncoder struct {
	table     *factTable
	resolvers []*lookup.Resolver
	// isBigint is true for each lookup whose column takes a surrogate key without conversion.
	isBigint []bool
	// runField is the encoded run number of every row, unless runsByLine has one for each line, counted from 1.
	runField   []byte
	runsByLine []int64
	buffer     []byte
	// err is set once a column cannot hold a key or a run number.
	err error
}

// newRowEncoder returns an encoder for rows of the run runNumber.
func newRowEncoder(table *factTable, resolvers []*lookup.Resolver, runNumber int64) *rowEncoder {
	e := newRowEncoderByLine(table, resolvers, nil)
	if table.runColumn != nil {
		e.runField = e.appendInteger(nil, table.runColumn, runNumber)
	}
	return e
}

// newRowEncoderByLine returns an encoder for rows that each belong to the run in runsByLine.
func newRowEncoderByLine(table *factTable, resolvers []*lookup.Resolver, runsByLine []int64) *rowEncoder {
	e := &rowEncoder{table: table, resolvers: resolvers}
	if table.runColumn != nil {
		e.runsByLine = runsByLine
	}
	for _, l := range table.lookups {
		e.isBigint = append(e.isBigint, l.hasNumericKeys && l.column.Type.Kind == value.Int8)
	}
	return e
}

// rowAppender appends one COPY row for a row of b, or nothing.
type rowAppender func(dst []byte, b *batch, row int) []byte

// encodeRows yields what appendRow appends for rows, in pieces of about [pg.CopyPieceSize] bytes.
func (e *rowEncoder) encodeRows(rows iter.Seq2[*batch, int], appendRow rowAppender) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		piece := e.buffer[:0]
		defer func() { e.buffer = piece }()
		for b, row := range rows {
			piece = appendRow(piece, b, row)
			if len(piece) >= pg.CopyPieceSize {
				if !yield(piece, e.err) {
					return
				}
				piece = piece[:0]
			}
		}
		yield(piece, e.err)
	}
}

// appendFields appends the fields of one row, without their count.
func (e *rowEncoder) appendFields(dst []byte, b *batch, row int) []byte {
	dst = append(dst, b.Fields(row, 0, len(e.table.storedColumns))...)
	for _, d := range e.table.dateKeys {
		dst = e.appendDateKey(dst, d, b.Value(row, d.sourceIndex))
	}
	lookups := b.State.lookups
	for i, isBigint := range e.isBigint {
		surrogate := lookups[i].Surrogates[row]
		if isBigint && surrogate > lookup.NullKey {
			dst = pg.AppendBigint(dst, surrogate)
			continue
		}
		var fits bool
		if dst, surrogate, fits = e.resolvers[i].AppendSurrogate(dst, surrogate); !fits && e.err == nil {
			e.err = e.table.newOverflowError(e.table.lookups[i].column, surrogate)
		}
	}
	if e.runsByLine != nil {
		return e.appendInteger(dst, e.table.runColumn, e.runsByLine[b.Line(row)-1])
	}
	return append(dst, e.runField...)
}

func (e *rowEncoder) appendDateKey(dst []byte, d dateKey, wire []byte) []byte {
	t := e.table
	if eventTime, isValid := t.sourceColumns[d.sourceIndex].Type.Kind.Instant(wire, t.zone); isValid {
		return e.appendInteger(dst, d.column, int64(t.zone.DateKey(eventTime)))
	}
	return pg.AppendField(dst, nil)
}

func (e *rowEncoder) appendInteger(dst []byte, column *pg.Column, n int64) []byte {
	field, err := column.Type.AppendInt(pg.StartField(dst), n)
	if err != nil && e.err == nil {
		e.err = e.table.newOverflowError(column, n)
	}
	return pg.EndField(field, len(dst))
}

func (t *factTable) newOverflowError(column *pg.Column, n int64) error {
	return fmt.Errorf("column %s of %s (%s) cannot hold %d; widen its type", column.Name, t.Table.Name, column.Type.Name, n)
}
