package pg

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

// Tx is a transaction whose statements each take one round trip and are never prepared, whatever the pool's query mode.
type Tx struct {
	inner pgx.Tx
	// Log, if set, receives warnings and messages about lock waits.
	Log func(string)
}

// InTx runs fn in a transaction that reads and prints times in zone, and commits if fn succeeds.
func InTx(ctx context.Context, db run.DB, zone string, fn func(*Tx) error) error {
	return addAdvice(ctx, db, zone, runTx(ctx, db, zone, fn))
}

func runTx(ctx context.Context, db run.DB, zone string, fn func(*Tx) error) error {
	inner, err := beginTx(ctx, db)
	if err != nil {
		return err
	}
	// Cancelling closes a busy connection, which rolls back by itself.
	defer func() { _ = inner.Rollback(context.WithoutCancel(ctx)) }()
	tx := &Tx{inner: inner}
	var isolation string
	if err := tx.QueryRow(ctx, transactionSettingsSQL, zone).Scan(&isolation, nil); err != nil {
		return err
	}
	if isolation != string(pgx.ReadCommitted) {
		return fault.Usage(errors.New("a load must see what was committed while it waited for a lock; pass a READ COMMITTED transaction"))
	}
	if err := fn(tx); err != nil {
		return err
	}
	return inner.Commit(ctx)
}

func beginTx(ctx context.Context, db run.DB) (pgx.Tx, error) {
	if top, ok := db.(interface {
		BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
	}); ok {
		return top.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	}
	return db.Begin(ctx)
}

// Exec runs a statement. Without args, sql may hold several, which take one round trip.
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) error {
	if len(args) == 0 {
		return tx.Conn().PgConn().Exec(ctx, sql).Close()
	}
	_, err := tx.inner.Exec(ctx, sql, withExecMode(args)...)
	return err
}

// Conn returns the transaction's connection.
func (tx *Tx) Conn() *pgx.Conn { return tx.inner.Conn() }

// Query runs a query.
func (tx *Tx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	return tx.inner.Query(ctx, sql, withExecMode(args)...)
}

// QueryRow runs a query that returns one row.
func (tx *Tx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return tx.inner.QueryRow(ctx, sql, withExecMode(args)...)
}

func withExecMode(args []any) []any { return slices.Insert(args, 0, any(pgx.QueryExecModeExec)) }

const savepointSQL, releaseSQL = "savepoint starload", "release starload"

// Savepoint runs fn under a savepoint, and rolls back to it if fn fails.
func (tx *Tx) Savepoint(ctx context.Context, fn func() error) error {
	if err := tx.Exec(ctx, savepointSQL); err != nil {
		return err
	}
	if err := tx.rollbackOnError(ctx, fn()); err != nil {
		return err
	}
	return tx.Exec(ctx, releaseSQL)
}

// rollbackOnError rolls back to the savepoint if callerErr is not nil, and returns callerErr.
func (tx *Tx) rollbackOnError(ctx context.Context, callerErr error) error {
	if callerErr == nil {
		return nil
	}
	if err := tx.Exec(ctx, "rollback to starload; "+releaseSQL); err != nil && !tx.Conn().IsClosed() && ctx.Err() == nil {
		return err
	}
	return callerErr
}

// IsUTF8 reports whether the server encoding is UTF8.
func (tx *Tx) IsUTF8() bool { return tx.serverEncoding() == "UTF8" }

func (tx *Tx) serverEncoding() string { return tx.Conn().PgConn().ParameterStatus("server_encoding") }
