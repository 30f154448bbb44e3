package factload

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/internal/runner"
)

// setChecks opens the foreign key checkers of one call of the loader. It is safe for concurrent use.
type setChecks struct {
	reporter *runner.Reporter
	// finalLockMode is for a check after which the transaction writes no dimension.
	finalLockMode physical.LockMode
	// isDenied is true once the server has refused to disable triggers.
	isDenied atomic.Bool
}

func newSetChecks(r *runner.Runner) *setChecks {
	checks := &setChecks{reporter: r.Reporter, finalLockMode: physical.LockTables}
	if _, isCallersTx := r.DB.Handle().(pgx.Tx); isCallersTx {
		// The caller's transaction would keep the tables locked through later deliveries.
		checks.finalLockMode = physical.LockRows
	}
	return checks
}

// openChecker returns a checker for write, which sets columns of table, or nil if the server must check each row. c may be nil.
func (c *setChecks) openChecker(
	ctx context.Context, tx *pg.Tx, table *pg.Table, write physical.Write, columns []*pg.Column,
) (*physical.ForeignKeyChecker, error) {
	if c == nil || c.isDenied.Load() {
		return nil, nil
	}
	checker, err := physical.OpenForeignKeyChecker(ctx, tx, table, write, columns)
	if !errors.Is(err, physical.ErrNotPermitted) {
		return checker, err
	}
	if !c.isDenied.Swap(true) {
		c.reporter.Logf("the foreign keys of %s are checked row by row; checking them as a set is several times faster, and needs "+
			"PostgreSQL 15 or a superuser. Run: GRANT SET ON PARAMETER session_replication_role TO <role>", table.Name)
	}
	return nil, nil
}

// runChecked calls apply, which writes the rowCount rows that the query rows selects. If checker is not nil and finds that
// they satisfy the foreign keys, it disables the server's checks for that call, and returns true.
func runChecked(
	ctx context.Context, checker *physical.ForeignKeyChecker, rows pg.Statement, rowCount int64, mode physical.LockMode, apply func() error,
) (isSetChecked bool, err error) {
	if checker != nil {
		if isSetChecked, err = checker.CheckRows(ctx, rows, rowCount, mode); err != nil {
			return false, err
		}
	}
	if !isSetChecked {
		return false, apply()
	}
	return true, checker.WriteUnchecked(ctx, apply)
}
