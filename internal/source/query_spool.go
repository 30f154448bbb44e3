package source

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
)

// spooledQueryReader reads a query's rows from a temporary file, in which each row has a length prefix and all of its columns.
type spooledQueryReader struct {
	queryReader
	spool  *bufio.Reader
	row    []byte
	fields [][]byte
}

// OpenSpooledQuery is [OpenQuery] on a connection that is inside a transaction and that the caller keeps.
// It copies the whole result to a temporary file, and does not use conn after it returns.
func OpenSpooledQuery(ctx context.Context, conn *pgx.Conn, asOf int64, o Options) (*Input, error) {
	file, err := createUnlinkedTemp()
	if err != nil {
		return nil, err
	}
	in := newInput(cmp.Or(o.Source.Table, "query"), o)
	q := &spooledQueryReader{conn: conn, spool: bufio.NewReader(file)}
	q.recordReader = recordReader{in: in, appendRow: q.readRow}
	in.reader = q
	in.closers = append(in.closers, file)
	if err = q.writeSpool(ctx, asOf, file); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = in.Close()
		return nil, q.wrapError(err)
	}
	return in, nil
}

// writeSpool runs the query under a read-only savepoint, whose rollback restores the caller's settings.
func (q *spooledQueryReader) writeSpool(ctx context.Context, asOf int64, file io.Writer) (err error) {
	if err := q.conn.PgConn().Exec(ctx, "SAVEPOINT source_query; SET LOCAL transaction_read_only = on").Close(); err != nil {
		return err
	}
	defer func() {
		err = cmp.Or(err, q.conn.PgConn().Exec(ctx, "ROLLBACK TO source_query; RELEASE source_query").Close())
	}()
	if err := q.prepareStatement(ctx, asOf); err != nil {
		return err
	}
	sourceIndexes := make([]int, len(q.in.columns))
	for i := range sourceIndexes {
		sourceIndexes[i] = i
	}
	q.fields = make([][]byte, len(sourceIndexes))
	q.totalRowCount = 0
	result := q.selectColumns(ctx, sourceIndexes)
	buffered := bufio.NewWriter(file)
	var record []byte
	for result.NextRow() {
		q.row = q.row[:0]
		for _, field := range result.Values() {
			q.row = pg.AppendField(q.row, field)
		}
		record = pg.AppendField(record[:0], q.row)
		_, _ = buffered.Write(record) // Flush reports the error.
		q.totalRowCount++
	}
	_, err = result.Close()
	return cmp.Or(err, buffered.Flush())
}

func (q *spooledQueryReader) readRow(_ context.Context, dst []byte) ([]byte, error) {
	var prefix [lengthSize]byte
	if _, err := io.ReadFull(q.spool, prefix[:]); errors.Is(err, io.EOF) {
		return nil, errEndOfRows
	} else if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(prefix[:]))
	q.row = slices.Grow(q.row[:0], size)[:size]
	if _, err := io.ReadFull(q.spool, q.row); err != nil {
		return nil, err
	}
	rest := q.row
	for i := range q.fields {
		q.fields[i], rest = pg.CutField(rest)
	}
	for _, sourceIndex := range q.in.boundIndexes {
		dst = pg.AppendField(dst, q.fields[sourceIndex])
	}
	return dst, nil
}
