package factload

import (
	"context"
	"iter"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/run"
)

// appendSink copies rows straight into the table of a fact without a key.
type appendSink struct {
	tx      *pg.Tx
	table   *pg.Table
	columns []string
	encoder *rowEncoder
	// counts receives Loaded and Filtered.
	counts *run.Counts
	// checker and keys are set if the server's foreign key checks are disabled. If hasUncheckedRows, the caller must then check keys.
	checker          *physical.ForeignKeyChecker
	keys             *physical.KeyCollector
	hasUncheckedRows bool
}

// rowSelection is some rows of a chunk, numbered from 0.
type rowSelection struct {
	count     int
	iterate   func(from, to int) iter.Seq2[*batch, int]
	onRefused func(index int, refusal pg.DataError) error
}

func newAppendSink(tx *pg.Tx, table *factTable, encoder *rowEncoder, counts *run.Counts) *appendSink {
	return &appendSink{tx: tx, table: table.Table, columns: listNames(table.listWrittenColumns()), encoder: encoder, counts: counts}
}

func (s *appendSink) writeChunk(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) (err error) {
	if s.table.BeforeInsertTriggers {
		err = s.copyCountingDropped(ctx, c, onRefused)
	} else {
		err = s.copyToTable(ctx, rowSelection{count: c.countRows(), iterate: c.iterateRows, onRefused: onRefused})
	}
	s.countLoaded(c)
	return err
}

// countLoaded counts the rows of c that are not excluded.
func (s *appendSink) countLoaded(c chunk) {
	for _, b := range c {
		s.counts.Loaded += int64(b.Len() - len(b.State.excluded))
	}
}

// copyToTable copies rows into the table. With a checker it collects their keys instead of having the server check them.
func (s *appendSink) copyToTable(ctx context.Context, rows rowSelection) error {
	if s.checker == nil || rows.count == 0 {
		return s.copyRows(ctx, s.table.Name, rows, s.appendRow)
	}
	s.hasUncheckedRows = true
	write := func() error { return s.copyRows(ctx, s.table.Name, rows, s.appendRowCollectingKeys) }
	if err := s.checker.WriteUnchecked(ctx, write); err != nil {
		return err
	}
	return s.keys.FlushIfFull(ctx)
}

// copyRows copies rows into target, which is the table or has its columns and checks.
func (s *appendSink) copyRows(ctx context.Context, target pg.Name, rows rowSelection, appendRow rowAppender) error {
	encodeRows := func(from, to int) iter.Seq2[[]byte, error] {
		return s.encoder.encodeRows(rows.iterate(from, to), appendRow)
	}
	return s.tx.CopyBisecting(ctx, target.SQL(), s.columns, s.table, rows.count, encodeRows, rows.onRefused)
}

// copyCountingDropped copies c into a table whose triggers may drop rows, and counts those as filtered instead of loaded.
func (s *appendSink) copyCountingDropped(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) error {
	return s.tx.Bisect(ctx, 0, c.countRows(), func(from, to int) error {
		droppedCount, err := s.tx.CountDroppedRows(ctx, s.table, func() (int64, error) {
			if err := s.tx.Copy(ctx, s.table.SQL(), s.columns, s.encoder.encodeRows(c.iterateRows(from, to), s.appendRow)); err != nil {
				return 0, err
			}
			return c.countIncluded(from, to), s.tx.CheckDeferred(ctx, s.table)
		})
		s.counts.Loaded -= droppedCount
		s.counts.Filtered += droppedCount
		return err
	}, onRefused)
}

// appendRow appends one COPY row, or nothing if the row is excluded.
func (s *appendSink) appendRow(dst []byte, b *batch, row int) []byte {
	if b.State.excluded != nil && b.State.isExcluded(row) {
		return dst
	}
	return s.encoder.appendFields(pg.AppendRow(dst, len(s.columns)), b, row)
}

func (s *appendSink) appendRowCollectingKeys(dst []byte, b *batch, row int) []byte {
	const fieldCountBytes = 2
	extended := s.appendRow(dst, b, row)
	if len(extended) > len(dst) {
		s.keys.AddRow(extended[len(dst)+fieldCountBytes:])
	}
	return extended
}

func (*appendSink) encodeKey(*batch, int) []byte { return nil }
