package pg

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"slices"
	"strings"
)

const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
	// socketBufferSize is large enough to keep the server busy while the sender is descheduled.
	socketBufferSize = 2 << 20
	// CopyPieceSize is the number of bytes to encode before sending. With the row that exceeds it, a piece fits one pgx message.
	CopyPieceSize = 60 << 10
)

// Copier is a binary COPY in progress. The transaction must not be used until [Copier.End] returns.
type Copier struct {
	pipe  *io.PipeWriter
	ended chan error
	// inserted is the server's row count. It is valid after a receive from ended.
	inserted int64
}

// StartCopy begins to write rows to columns of a table.
func (tx *Tx) StartCopy(ctx context.Context, table string, columns []string) *Copier {
	return tx.startCopy(ctx, copySQL(table, columns))
}

func copySQL(table string, columns []string) string {
	return "copy " + table + " (" + strings.Join(QuoteAll(columns), ", ") + ") from stdin (format binary)"
}

func (tx *Tx) startCopy(ctx context.Context, sql string) *Copier {
	conn := tx.Conn().PgConn()
	// TCP tunes its buffer automatically. A failure here only costs speed.
	if socket, ok := conn.Conn().(*net.UnixConn); ok {
		_ = socket.SetWriteBuffer(socketBufferSize)
	}
	// Through a pipe, pgx's goroutine never runs the caller's code, which it could outlive on a lost connection.
	rows, pipe := io.Pipe()
	c := &Copier{pipe: pipe, ended: make(chan error, 1)}
	go func() {
		tag, err := conn.CopyFrom(ctx, io.MultiReader(strings.NewReader(copyHeader), rows, strings.NewReader(copyTrailer)), sql)
		_ = rows.Close() // A pipe always closes.
		c.inserted = tag.RowsAffected()
		c.ended <- err
	}()
	return c
}

// Send writes piece, which may end inside a row. It returns false once the COPY has failed; End returns the error.
func (c *Copier) Send(piece []byte) bool {
	_, err := c.pipe.Write(piece)
	return err == nil
}

// End completes the COPY and returns the server's error. If callerErr is not nil, it aborts the COPY and returns callerErr.
func (c *Copier) End(callerErr error) error {
	if callerErr == nil {
		_ = c.pipe.Close() // A pipe always closes.
		return <-c.ended
	}
	_ = c.pipe.CloseWithError(errors.New("the loader stopped"))
	<-c.ended //nolint:errcheck // The server only confirms that it stopped.
	return callerErr
}

func (c *Copier) sendAll(pieces iter.Seq2[[]byte, error]) error {
	for piece, err := range pieces {
		if err != nil || !c.Send(piece) {
			return c.End(err)
		}
	}
	return c.End(nil)
}

// Copy runs a complete binary COPY of pieces. Each piece is produced while the server processes the previous one.
func (tx *Tx) Copy(ctx context.Context, table string, columns []string, pieces iter.Seq2[[]byte, error]) error {
	return tx.StartCopy(ctx, table, columns).sendAll(pieces)
}

// CopyCounting is [Tx.Copy] that returns how many rows the server inserted. Rows that a trigger drops or routes do not count.
func (tx *Tx) CopyCounting(ctx context.Context, table string, columns []string, pieces iter.Seq2[[]byte, error]) (int64, error) {
	copier := tx.StartCopy(ctx, table, columns)
	err := copier.sendAll(pieces)
	return copier.inserted, err
}

// CopyBytes is [Tx.Copy] for rows that are already encoded. It does nothing if there are none.
func (tx *Tx) CopyBytes(ctx context.Context, table string, columns []string, rows ...[]byte) error {
	if !slices.ContainsFunc(rows, func(piece []byte) bool { return len(piece) > 0 }) {
		return nil
	}
	return tx.Copy(ctx, table, columns, func(yield func([]byte, error) bool) {
		for _, piece := range rows {
			if !yield(piece, nil) {
				return
			}
		}
	})
}
