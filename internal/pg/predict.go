package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	notNullViolation = "23502"
	// stageRowColumn holds the index of each row in the temporary table of a prediction.
	stageRowColumn = "starload_row_index"
)

// errDiscard rolls back the savepoint of a prediction.
var errDiscard = errors.New("the prediction's writes are discarded")

// refusal is a row that the server is certain to refuse, with the error that it would return.
type refusal struct {
	row     int
	dataErr DataError
}

// predictRefusals returns, in row order, the rows that violate a CHECK, NOT NULL or domain constraint of the target.
// It returns none if their errors are not certain. It leaves no change in the database.
func (c *bisectingCopy) predictRefusals(ctx context.Context) ([]refusal, error) {
	var refusals []refusal
	err := c.tx.Savepoint(ctx, func() (err error) {
		refusals, err = c.findRefusals(ctx)
		return cmp.Or(err, errDiscard)
	})
	if errors.Is(err, errDiscard) || preventsPredictionOnly(err) {
		return refusals, nil
	}
	return nil, err
}

// preventsPredictionOnly reports whether err is a server error after which the COPY may still succeed, such as a missing
// TEMP privilege, a constraint on a column that is not copied, or an expression that fails for a row.
func preventsPredictionOnly(err error) bool {
	serverErr, isServerError := errors.AsType[*pgconn.PgError](err)
	// Class 57 is a cancellation or a shutdown.
	return isServerError && serverErr.SeverityUnlocalized == "ERROR" && !strings.HasPrefix(serverErr.Code, "57")
}

// findRefusals evaluates the constraints over a temporary table. The server then refuses one row of each group of
// violators, and its error holds for the whole group.
func (c *bisectingCopy) findRefusals(ctx context.Context) ([]refusal, error) {
	constraints, err := c.tx.describeRowConstraints(ctx, c.table, c.columns)
	if err != nil || !constraints.IsPredictable || len(constraints.listViolations()) == 0 {
		return nil, err
	}
	groups, err := c.groupViolators(ctx, constraints)
	if err != nil {
		return nil, err
	}
	var refusals []refusal
	for _, rows := range groups {
		err := c.write(ctx, c.pieces(rows[0], rows[0]+1))
		dataErr, isDataError := AsDataError(err)
		if !isDataError || !dataErr.holdsForGroup(constraints) {
			return nil, err
		}
		dataErr.Detail = "" // It lists the values of rows[0].
		for _, row := range rows {
			refusals = append(refusals, refusal{row, dataErr})
		}
	}
	slices.SortFunc(refusals, func(a, b refusal) int { return cmp.Compare(a.row, b.row) })
	return refusals, nil
}

// holdsForGroup reports whether one of constraints caused the error, and [DataError.Cause] contains no value of the row.
func (r DataError) holdsForGroup(constraints rowConstraints) bool {
	isNotNull := r.Code == notNullViolation && (r.ColumnName == "" || slices.Contains(constraints.Columns, r.ColumnName))
	return (isNotNull || r.Code == checkViolation) && r.Cause() == r.Message
}

// groupViolators copies the rows to a new temporary table, and returns the result of [rowConstraints.groupViolatorsSQL].
func (c *bisectingCopy) groupViolators(ctx context.Context, constraints rowConstraints) ([][]int, error) {
	stage := TempName("prediction")
	sql := fmt.Sprintf("create temporary table %s (%s bigint, %s); %s", stage, stageRowColumn, strings.Join(constraints.Definitions, ", "),
		copySQL(stage, append(slices.Clone(c.columns), stageRowColumn)))
	if err := c.tx.startCopy(ctx, sql).sendAll(c.encodeIndexedRows()); err != nil {
		return nil, err
	}
	rows, _ := c.tx.Query(ctx, constraints.groupViolatorsSQL(stage, stageRowColumn))
	return pgx.CollectRows(rows, pgx.RowTo[[]int])
}

// encodeIndexedRows yields all rows, each with its index as an additional last field.
func (c *bisectingCopy) encodeIndexedRows() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var buffer []byte
		var err error
		// A loop body inside the loop over the rows would be allocated for each row.
		appendPiece := func(piece []byte, pieceErr error) bool {
			buffer, err = append(buffer, piece...), pieceErr
			return err == nil
		}
		for row := 0; row < c.rowCount && err == nil; row++ {
			start := len(buffer)
			c.pieces(row, row+1)(appendPiece)
			if len(buffer) > start {
				AppendRow(buffer[:start], len(c.columns)+1) // It overwrites the field count.
				buffer = AppendBigint(buffer, int64(row))
			}
			if err == nil && len(buffer) >= CopyPieceSize {
				if !yield(buffer, nil) {
					return
				}
				buffer = buffer[:0]
			}
		}
		yield(buffer, err)
	}
}
