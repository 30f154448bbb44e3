package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

// SQLSTATE codes that Starload handles.
const (
	ForeignKeyViolation   = "23503"
	ProgramLimitExceeded  = "54000"
	stringTooLong         = "22001"
	numberOutOfRange      = "22003"
	checkViolation        = "23514"
	InsufficientPrivilege = "42501"
	LockNotAvailable      = "55P03"
)

// HasCode reports whether err wraps a server error whose SQLSTATE is code.
func HasCode(err error, code string) bool {
	var serverErr *pgconn.PgError
	return errors.As(err, &serverErr) && serverErr.Code == code
}

// addAdvice adds a remedy to err, a server error that ended a transaction on db. That transaction must be rolled back already.
func addAdvice(ctx context.Context, db run.DB, zone string, err error) error {
	if serverErr, isMissing := asMissingPartition(err); isMissing {
		var missingRange string
		// If this lookup fails, the message still names the partition key's value.
		_ = runTx(ctx, db, zone, func(tx *Tx) (err error) {
			missingRange, err = tx.findMissingRange(ctx, serverErr)
			return err
		})
		return missingPartitionError(err, serverErr, missingRange)
	}
	if HasCode(err, InsufficientPrivilege) {
		return fault.Usage(fmt.Errorf("%w\nNothing was written. Grant it, or connect as a role that has it", err))
	}
	return err
}

// DataError is a server error that a row's data caused.
type DataError struct{ *pgconn.PgError }

// AsDataError reports whether the data caused err: an invalid value, a constraint violation, an oversized index entry,
// or a trigger's exception. It is false for a missing partition, which stops the delivery.
func AsDataError(err error) (DataError, bool) {
	var e *pgconn.PgError
	if !errors.As(err, &e) {
		return DataError{}, false
	}
	switch e.Code[:2] {
	case "22", "23", "44":
		return DataError{e}, !DataError{e}.IsMissingPartition()
	default:
		return DataError{e}, e.Code == "P0001" || e.Code == ProgramLimitExceeded
	}
}

// ErrFiltered fails a write from which a trigger or rule dropped a row. [AsDataError] accepts it, so that [Tx.Bisect] isolates the row.
var ErrFiltered error = &pgconn.PgError{Severity: "ERROR", Code: "P0001", Message: "a trigger or rule of the table drops the row"}

// IsFiltered reports whether the error is [ErrFiltered].
func (r DataError) IsFiltered() bool { return errors.Is(r.PgError, ErrFiltered) }

// ExceedsColumnType reports whether the value is valid but exceeds its column's length or range. See [Table.WideningAdvice].
func (r DataError) ExceedsColumnType() bool {
	return r.Code == stringTooLong || r.Code == numberOutOfRange
}

// Cause is the server's message, with the key that a constraint names.
func (r DataError) Cause() string {
	if r.Detail == "" || strings.HasPrefix(r.Detail, "Failing row") {
		return r.Message
	}
	return r.Message + ": " + r.Detail
}

// Column returns the name of the column of t that the error refers to, or "".
func (r DataError) Column(t *Table) string {
	if r.ColumnName != "" {
		return r.ColumnName
	}
	for _, c := range t.Columns {
		if strings.Contains(r.Where, ", column "+c.Name) && strings.HasSuffix(r.Where, c.Name) {
			return c.Name
		}
	}
	for _, c := range t.Constraints {
		// Citus adds a shard's number to the name.
		if len(c.Columns) == 1 && (r.ConstraintName == c.Name || t.Distributed && strings.HasPrefix(r.ConstraintName, c.Name+"_")) {
			return c.Columns[0]
		}
	}
	return ""
}
