// Package metadata reads and writes the schema starload: the run log, the change log, and the load state that users'
// tables do not hold. It takes a lock only to migrate or prune. Callers read it after locking the table that they
// load, and write it in the delivery's own transaction.
//
// It takes no locks but the migration's. Callers read it after locking the table
// that they work on, and write it in the delivery's own transaction.
package metadata

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
)

// Released migrations never change: a new one is added after them.
//
//go:embed migrations/*.sql
var migrations embed.FS

// GlobalLock returns the lock that every writing transaction takes first. Migrations and dry runs take it exclusively,
// so they need no lock order.
func GlobalLock(exclusive bool) pg.Lock { return pg.Lock{Name: "the warehouse", Shared: !exclusive} }

// Migrate applies pending migrations and advances lagging sequences. A dry run skips the sequences, because its own
// run numbers exceed them.
func Migrate(ctx context.Context, tx *pg.Tx, isDryRun bool) error {
	steps, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if state, err := readState(ctx, tx); err != nil || state.version == len(steps) && (!state.sequencesLag || isDryRun) {
		return err
	}
	if err := tx.Lock(ctx, GlobalLock(true)); err != nil {
		return err
	}
	state, err := readState(ctx, tx)
	if err != nil {
		return err
	}
	version := state.version
	if version > len(steps) {
		return fault.Usage(fmt.Errorf("the starload schema has version %d, and this program knows only %d; upgrade Starload",
			version, len(steps)))
	}
	if version == 0 {
		if err := createSchema(ctx, tx); err != nil {
			return err
		}
	}
	for ; version < len(steps); version++ {
		step, err := migrations.ReadFile(steps[version])
		if err != nil {
			return err
		}
		if err := tx.Exec(ctx, fmt.Sprintf("%s; insert into starload.migrations values (%d)", step, version+1)); err != nil {
			return fmt.Errorf("migrate the starload schema to version %d: %w", version+1, err)
		}
	}
	if state.sequencesLag && !isDryRun {
		return advanceSequences(ctx, tx)
	}
	return nil
}

func createSchema(ctx context.Context, tx *pg.Tx) error {
	if err := tx.CreateSchema(ctx, "starload"); err != nil {
		return fmt.Errorf("create the schema starload: %w", err)
	}
	return tx.Exec(ctx, "create table starload.migrations (version integer primary key, applied_at timestamptz not null default now())")
}

// SchemaExists reports whether anything was ever loaded into this database.
func SchemaExists(ctx context.Context, tx *pg.Tx) (found bool, err error) {
	// A query, unlike to_regclass, sees what was committed while this transaction waited for a lock.
	err = tx.QueryRow(ctx, `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where nspname = 'starload' and relname = 'migrations')`).Scan(&found)
	return found, err
}

type schemaState struct {
	version      int
	sequencesLag bool
}

func readState(ctx context.Context, tx *pg.Tx) (state schemaState, err error) {
	if found, err := SchemaExists(ctx, tx); err != nil || !found {
		return state, err
	}
	err = tx.QueryRow(ctx, "select max(version), "+sequencesLagSQL+" from starload.migrations").Scan(&state.version, &state.sequencesLag)
	return state, err
}

// HasKeyMaps reports whether the schema has key maps. Read-only commands need it, because they do not migrate.
func HasKeyMaps(ctx context.Context, tx *pg.Tx) (found bool, err error) {
	err = tx.QueryRow(ctx, `select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
		where nspname = 'starload' and relname = 'key_maps' and has_schema_privilege(n.oid, 'USAGE'))`).Scan(&found)
	return found, err
}
