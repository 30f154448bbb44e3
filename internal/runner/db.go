package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// DB runs transactions on the warehouse.
type DB struct {
	handle   run.DB
	timeZone string
	isDryRun bool
	reporter *Reporter
}

// Handle returns the pool, connection or transaction that the caller of the loader passed.
func (db *DB) Handle() run.DB { return db.handle }

// InTx runs fn in a transaction that takes no advisory lock, and commits unless fn fails. See also [Restart].
func (db *DB) InTx(ctx context.Context, fn func(*pg.Tx) error) error {
	return retryOnRestart(ctx, func() error { return db.runOnce(ctx, nil, fn) })
}

// InLockedTx is [DB.InTx] after taking the global lock and then locks. To prevent deadlocks, every transaction takes
// its locks in this order: the global lock, one fact table, its dimensions by name (or one dimension alone),
// the delivery, the inferred members, the fact table's metadata.
func (db *DB) InLockedTx(ctx context.Context, locks []pg.Lock, fn func(*pg.Tx) error) error {
	return retryOnRestart(ctx, func() error { return db.runOnce(ctx, db.withGlobalLock(locks), fn) })
}

func (db *DB) withGlobalLock(locks []pg.Lock) []pg.Lock {
	return append([]pg.Lock{metadata.GlobalLock(db.isDryRun)}, locks...)
}

func (db *DB) runOnce(ctx context.Context, locks []pg.Lock, fn func(*pg.Tx) error) error {
	return pg.InTx(ctx, db.handle, db.timeZone, func(tx *pg.Tx) error {
		tx.Log = func(message string) { db.reporter.Logf("%s", message) }
		if len(locks) > 0 {
			if err := tx.Lock(ctx, locks...); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}

// Migrate creates or upgrades the schema starload.
func (db *DB) Migrate(ctx context.Context) error {
	return db.InTx(ctx, func(tx *pg.Tx) error { return metadata.Migrate(ctx, tx, db.isDryRun) })
}

// ExclusiveLock returns the advisory lock of a writer of a dimension or a fact table. Spellings of one name share it.
func ExclusiveLock(kind run.Kind, table pg.Name) pg.Lock {
	return pg.Lock{Name: fmt.Sprintf("the %s table %s", kind, strings.ToLower(table.String()))}
}

// SharedLock returns [ExclusiveLock] in shared mode.
func SharedLock(kind run.Kind, table pg.Name) pg.Lock {
	lock := ExclusiveLock(kind, table)
	lock.Shared = true
	return lock
}

// Restart returns an error that rolls back any transaction of this package, calls prepare outside it, and begins it again.
// prepare must remove the cause of the restart.
func Restart(prepare func(context.Context) error) error { return &restartError{prepare} }

type restartError struct{ prepare func(context.Context) error }

func (*restartError) Error() string { return "the transaction must be restarted" }

func retryOnRestart(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		restart, isRestart := errors.AsType[*restartError](err)
		if !isRestart {
			return err
		}
		if err := restart.prepare(ctx); err != nil {
			return err
		}
	}
}
