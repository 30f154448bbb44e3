package pg

import (
	"context"
	"iter"
	"slices"
	"strings"
)

// minPredictedRows is the row count below which bisecting is cheap enough without a prediction.
const minPredictedRows = 64

// CopyBisecting is [Tx.Bisect] over a [Tx.Copy] of the rows [0, rows). Each attempt takes one round trip, and also
// checks the deferred constraints of the table checked. pieces must accept an empty range, and encode a row alike in every range.
//
// After a first [DataError] it finds the rows that violate a CHECK, NOT NULL or domain constraint with one query,
// where that is certain, and bisects only the others. The errors of those rows have no Detail.
// If it returns an error, the caller must roll back the transaction.
func (tx *Tx) CopyBisecting(ctx context.Context, table string, columns []string, checked *Table, rows int,
	pieces func(from, to int) iter.Seq2[[]byte, error], reject func(row int, dataErr DataError) error,
) error {
	if rows == 0 {
		return nil
	}
	c := &bisectingCopy{
		tx: tx, table: table, columns: columns, rowCount: rows, pieces: pieces, reject: reject,
		sql: strings.Join([]string{savepointSQL, copySQL(table, columns), checked.checkDeferredSQL(), releaseSQL}, "; "),
	}
	writeErr := c.write(ctx, pieces(0, rows))
	dataErr, isDataError := AsDataError(writeErr)
	// Foreign keys are checked last, so their violation shows that no row violates a predictable constraint.
	if isDataError && dataErr.Code != ForeignKeyViolation && rows >= minPredictedRows && !checked.Distributed {
		refusals, err := c.predictRefusals(ctx)
		if err != nil {
			return err
		}
		if len(refusals) > 0 {
			return c.bisectExcluding(ctx, 0, rows, refusals)
		}
	}
	return bisectAfter(writeErr, 0, rows, c.newRangeWriter(ctx), reject)
}

// bisectingCopy is one call of [Tx.CopyBisecting].
type bisectingCopy struct {
	tx      *Tx
	table   string
	columns []string
	// sql runs the COPY under a savepoint.
	sql      string
	rowCount int
	pieces   func(from, to int) iter.Seq2[[]byte, error]
	reject   func(row int, dataErr DataError) error
}

// write copies all of pieces or, if it fails, none.
func (c *bisectingCopy) write(ctx context.Context, pieces iter.Seq2[[]byte, error]) error {
	return c.tx.rollbackOnError(ctx, c.tx.startCopy(ctx, c.sql).sendAll(pieces))
}

func (c *bisectingCopy) newRangeWriter(ctx context.Context) func(from, to int) error {
	return func(from, to int) error { return c.write(ctx, c.pieces(from, to)) }
}

// bisectExcluding bisects the rows [from, to), and rejects refusals, which are in that range, without sending them.
func (c *bisectingCopy) bisectExcluding(ctx context.Context, from, to int, refusals []refusal) error {
	if len(refusals) == 0 {
		return bisect(from, to, c.newRangeWriter(ctx), c.reject)
	}
	if len(refusals) == to-from {
		return c.rejectAll(refusals)
	}
	err := c.write(ctx, c.encodeExcluding(from, to, refusals))
	dataErr, isDataError := AsDataError(err)
	switch {
	case err == nil:
		return c.rejectAll(refusals)
	case dataErr.IsMissingPartition():
		// The rejection of an earlier row may stop the load first.
		return bisect(from, to, c.newRangeWriter(ctx), c.reject)
	case !isDataError:
		return err
	}
	middle := from + (to-from)/2
	split, _ := slices.BinarySearchFunc(refusals, middle, func(r refusal, row int) int { return r.row - row })
	if err := c.bisectExcluding(ctx, from, middle, refusals[:split]); err != nil {
		return err
	}
	return c.bisectExcluding(ctx, middle, to, refusals[split:])
}

func (c *bisectingCopy) rejectAll(refusals []refusal) error {
	for _, r := range refusals {
		if err := c.reject(r.row, r.dataErr); err != nil {
			return err
		}
	}
	return nil
}

// encodeExcluding yields the rows [from, to) except refusals. It joins short ranges, since each piece costs a system call.
func (c *bisectingCopy) encodeExcluding(from, to int, refusals []refusal) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var buffer []byte
		start := from
		for i := range len(refusals) + 1 {
			end := to
			if i < len(refusals) {
				end = refusals[i].row
			}
			for piece, err := range c.pieces(start, end) {
				buffer = append(buffer, piece...)
				if err == nil && len(buffer) < CopyPieceSize {
					continue
				}
				if !yield(buffer, err) {
					return
				}
				buffer = buffer[:0]
			}
			start = end + 1
		}
		yield(buffer, nil)
	}
}
