package dimload

import (
	"cmp"
	"slices"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// batch is some parsed rows of one part of a delivery. It is valid until the next batch is read.
type batch struct {
	source *source.Batch
	// parsed has a key and a row for each row of source.
	parsed *parsedBatch
	parser *parser
	part   int
	// keepsRawRows makes copyRecord copy the row's text too.
	keepsRawRows bool
}

// badRow is a row that the source or the parser rejected.
type badRow struct {
	fault.BadRow
	// key is nil if it is unreadable.
	key []byte
	// asOf is [history.MinTime] unless the row has a readable source.as_of.
	asOf int64
}

// countAllRows includes the rows that the source rejected.
func (b *batch) countAllRows() int64 { return int64(b.source.Len() + len(b.source.Bad)) }

// isValid reports whether the parser accepted row i.
func (b *batch) isValid(i int) bool { return b.parsed.rows[i].Kind != history.Unobserved }

func (b *batch) getPosition(i int) sourcePosition {
	return sourcePosition{int32(b.part), b.source.Line(i)}
}

// copyRecord copies row i, which is valid, into arena.
func (b *batch) copyRecord(i int, arena *pg.Arena) record {
	r := record{
		key:               arena.Clone(b.parsed.keys.At(i)),
		position:          b.getPosition(i),
		ObservationRecord: b.parsed.rows[i].ObservationRecord,
		Values:            arena.NewRow(len(b.parser.layout.Values)),
	}
	fields := arena.Clone(b.source.Fields(i, 0, b.parser.valueCount))
	for column := range b.parser.valueCount {
		r.Values[column], fields = pg.CutField(fields)
	}
	if b.keepsRawRows {
		r.raw = arena.Clone(b.source.Raw(i))
	}
	return r
}

// readAsOf returns the source.as_of of row i, or [history.MinTime] if there is none.
func (b *batch) readAsOf(i int) int64 {
	if b.parser.asOfIndex == noColumn {
		return history.MinTime
	}
	return decodeAsOf(b.source.Value(i, b.parser.asOfIndex))
}

func decodeAsOf(wire []byte) int64 {
	if at, ok := value.TimestamptzType.Instant(wire, nil); ok {
		return at
	}
	return history.MinTime
}

// listBadRows returns the rows that the source or the parser rejected, in line order.
func (b *batch) listBadRows() []badRow {
	var rows []badRow
	for _, rejected := range b.source.Bad {
		row := badRow{BadRow: rejected.BadRow, asOf: history.MinTime}
		if key, isComplete := b.parser.layout.Keys.Append(nil, rejected.Values); isComplete {
			row.key = key
		}
		if b.parser.asOfIndex != noColumn {
			row.asOf = decodeAsOf(rejected.Values[b.parser.asOfIndex])
		}
		rows = append(rows, row)
	}
	for i, invalid := range b.parsed.invalidRows {
		rows = append(rows, badRow{b.source.Reject(i, invalid.column, invalid.cause), slices.Clone(b.parsed.keys.At(i)), b.readAsOf(i)})
	}
	slices.SortFunc(rows, func(x, y badRow) int { return cmp.Compare(x.Line, y.Line) })
	return rows
}
