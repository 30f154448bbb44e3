// Package run holds the types that the loaders share with their callers: the database handle, the options of a load, and the results.
package run

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
)

// DB is the warehouse: a *pgxpool.Pool, a *pgx.Conn, or a pgx.Tx that the caller commits. Deliveries load concurrently
// only with a pool.
type DB interface {
	Begin(ctx context.Context) (pgx.Tx, error)
}

// Options adjust one call of a loader. The zero value loads everything as configured. An option that does not apply to
// the call is an error: see [Options.Validate].
type Options struct {
	// Names are the dimensions or facts to work on. Empty means all.
	Names []string
	// AsOf is the as-of time of deliveries that have none. Zero means now.
	AsOf time.Time
	// Path, Reader or Rows replaces the configured source of the one name given.
	// Path is relative to the working directory.
	Path   string
	Reader io.Reader
	Rows   *Rows
	// Strategy overrides the configured ones.
	Strategy config.Strategy
	// Force overrides the guards, such as max_deletes.
	Force bool
	// Reload loads undone deliveries, and those of an emptied table, again.
	// Together with Replace it instead reads the loaded deliveries of facts again.
	Reload bool
	// Replace and Append say what to do with facts that repeat an earlier delivery.
	Replace, Append bool
	// All makes factload.Reprocess recheck every stored fact.
	All bool
	// Jobs is the maximum number of deliveries that load concurrently. Zero means the core count.
	Jobs int
	Events
}

// Events are the callbacks of a load. Each may be nil, and they are never called concurrently.
type Events struct {
	// OnResult is called once for each delivery, after it is committed or skipped.
	OnResult func(Result)
	// OnProgress is called many times a second while a delivery is read.
	OnProgress func(Progress)
	// OnMessage receives notices, such as the lock that a load is waiting for.
	OnMessage func(string)
	// OnFlagUsed is called whenever one of these options changes what the load does.
	OnFlagUsed func(Flag)
	// OnDimensionsDone is called only by starload.Load, with the dimensions' results, before it starts on the facts.
	OnDimensionsDone func([]Result)
}

// Flag names an option that overrides a rule, as the commands spell it.
type Flag string

// The flags for [Options.Force], [Options.Reload], [Options.Replace] and [Options.Append].
const (
	FlagForce   Flag = "--force"
	FlagReload  Flag = "--reload"
	FlagReplace Flag = "--replace"
	FlagAppend  Flag = "--append"
)

// Progress is how far one delivery has been read.
type Progress struct {
	Name, Source string
	Rows         int64
	// Done and Total are in one unit, such as bytes. Total is 0 when unknown.
	Done, Total int64
}

// Rows is a delivery that the caller generates.
type Rows struct {
	// Name identifies the delivery in results and messages, as a file's name would.
	Name    string
	Columns []string
	// All yields each row, with values as PostgreSQL would read them and nil for
	// NULL. It is iterated once, and may reuse the slice.
	All iter.Seq2[[]*string, error]
}

// Rehearsal is the [DB] that [Rehearse] passes to its function. It marks the transaction as a dry run.
type Rehearsal struct{ pgx.Tx }

// Rehearse performs a dry run: it calls fn in a transaction that it then rolls back. Loads that are given fn's DB see
// each other's writes, and change no sequence and no cache file. Other loads wait until it returns.
func Rehearse(ctx context.Context, db DB, fn func(DB) error) error {
	tx, err := beginReadCommitted(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }()
	return fn(Rehearsal{tx})
}

// beginReadCommitted overrides default_transaction_isolation, unless db is a transaction already.
func beginReadCommitted(ctx context.Context, db DB) (pgx.Tx, error) {
	if top, ok := db.(interface {
		BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
	}); ok {
		return top.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	}
	return db.Begin(ctx)
}
