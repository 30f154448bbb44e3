package pg

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/run"
)

// FindBlockingConn returns the connection of db if db is a dry run that has created or altered a table, and nil otherwise.
// Such a dry run holds ACCESS EXCLUSIVE locks until it ends, so a source query on any other connection could wait for it forever.
func FindBlockingConn(ctx context.Context, db run.DB) (*pgx.Conn, error) {
	rehearsal, isRehearsal := db.(run.Rehearsal)
	if !isRehearsal {
		return nil, nil
	}
	var blocksReaders bool
	err := (&Tx{inner: rehearsal}).QueryRow(ctx, `select exists (select from pg_locks l join pg_class c on c.oid = l.relation
		where l.pid = pg_backend_pid() and l.mode = 'AccessExclusiveLock'
			and c.relkind in ('r', 'p') and c.relpersistence <> 't')`).Scan(&blocksReaders)
	if err != nil || !blocksReaders {
		return nil, err
	}
	return rehearsal.Conn(), nil
}
