package pg

import (
	"context"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Lock is an advisory lock that lasts until the transaction ends. It blocks no reader.
type Lock struct {
	// Name identifies the lock, and completes "waiting for".
	Name   string
	Shared bool
}

func (l Lock) key() int64 { return int64(xxhash.Sum64String("starload "+l.Name) >> 1) }

func (l Lock) callSQL(function string) string {
	if l.Shared {
		function += "_shared"
	}
	return fmt.Sprintf("%s(%d)", function, l.key())
}

// Lock acquires locks in the given order. Before it waits for one, it logs the holders.
func (tx *Tx) Lock(ctx context.Context, locks ...Lock) error {
	for len(locks) > 0 {
		var attempts strings.Builder
		for i, l := range locks {
			fmt.Fprintf(&attempts, "when not %s then %d ", l.callSQL("pg_try_advisory_xact_lock"), i)
		}
		var taken int
		query := fmt.Sprintf("select case %s else %d end", &attempts, len(locks))
		if err := tx.QueryRow(ctx, query).Scan(&taken); err != nil || taken == len(locks) {
			return err
		}
		if err := tx.waitForLock(ctx, locks[taken]); err != nil {
			return err
		}
		locks = locks[taken+1:]
	}
	return nil
}

func (tx *Tx) waitForLock(ctx context.Context, l Lock) error {
	var holders *string
	err := tx.QueryRow(ctx, `select
		string_agg(distinct concat_ws(', ', nullif(a.application_name, ''), 'server process ' || l.pid), ' and ')
		from pg_locks l left join pg_stat_activity a using (pid)
		where l.locktype = 'advisory' and l.granted and l.classid::bigint << 32 | l.objid::bigint = $1::bigint
		  and l.database = (select oid from pg_database where datname = current_database())`, l.key()).Scan(&holders)
	if err != nil {
		return err
	}
	if holders != nil && tx.Log != nil {
		tx.Log(fmt.Sprintf("waiting for %s, held by %s", l.Name, *holders))
	}
	return tx.Exec(ctx, "select "+l.callSQL("pg_advisory_xact_lock"))
}

// Alter runs statement, which needs an exclusive lock on table. It retries with a short lock_timeout, so that readers
// never queue behind a long wait.
func (tx *Tx) Alter(ctx context.Context, table, statement string) error {
	var lockTimeout string
	if err := tx.QueryRow(ctx, "select current_setting('lock_timeout')").Scan(&lockTimeout); err != nil {
		return err
	}
	for attempt := 0; ; attempt++ {
		err := tx.Savepoint(ctx, func() error {
			return tx.Exec(ctx, "set local lock_timeout = '100ms'; "+statement+"; set local lock_timeout = "+Literal(lockTimeout))
		})
		if !HasCode(err, LockNotAvailable) {
			return err
		}
		if attempt == 0 && tx.Log != nil {
			tx.Log("waiting for the readers of " + table + " to finish, to add a column")
		}
		if err := tx.Exec(ctx, "select pg_sleep(0.5)"); err != nil {
			return err
		}
	}
}
