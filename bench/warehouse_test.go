package bench

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pgtest"
)

var serverSettings = map[string]string{
	"shared_buffers": "2GB", "work_mem": "512MB", "jit": "off",
	// No checkpoint or vacuum may start during a timed run.
	"max_wal_size": "16GB", "checkpoint_timeout": "1h", "autovacuum": "off",
	"maintenance_work_mem": "512MB",
}

// warehouse is a database, with a directory for its sources and caches.
type warehouse struct {
	tb                        testing.TB
	server                    *pgtest.Server
	database, connString, dir string
	// citus makes dimensions reference tables, and distributes facts.
	citus bool
}

var names atomic.Int64

// uniqueName makes a name that no table, database or file has yet.
func uniqueName(stem string) string { return fmt.Sprintf("%s_%d", stem, names.Add(1)) }

// newWarehouse starts a server with one database.
func newWarehouse(tb testing.TB) warehouse {
	tb.Helper()
	requireNoError(tb, buildLoaders())
	server := pgtest.StartServer(tb, serverSettings)
	return warehouse{tb: tb, server: server, database: "template0", dir: tb.TempDir()}.cloneDatabase()
}

// withTB returns a copy of w that reports to tb, a sub-benchmark.
func (w warehouse) withTB(tb testing.TB) warehouse {
	w.tb = tb
	return w
}

// cloneDatabase copies the database, which is quicker than filling another.
func (w warehouse) cloneDatabase() warehouse {
	w.tb.Helper()
	template := w.database
	w.database, w.connString = uniqueName("warehouse"), w.server.ConnString()
	w.execSQL("create database " + w.database + " template " + template)
	w.connString = w.server.ConnStringOf(w.database)
	return w
}

// withConn calls use on a new connection and closes it, so that the server's statistics are always complete.
func (w warehouse) withConn(use func(*pgx.Conn) error) {
	w.tb.Helper()
	conn, err := pgx.Connect(w.tb.Context(), w.connString)
	requireNoError(w.tb, err)
	requireNoError(w.tb, errors.Join(use(conn), conn.Close(w.tb.Context())))
}

func (w warehouse) execSQL(statements string) {
	w.tb.Helper()
	w.withConn(func(conn *pgx.Conn) error {
		_, err := conn.Exec(w.tb.Context(), statements)
		return err
	})
}

// copyFrom sends a file to a table with one COPY.
func (w warehouse) copyFrom(table, path, options string) {
	w.tb.Helper()
	file, err := os.Open(path)
	requireNoError(w.tb, err)
	defer file.Close()
	w.withConn(func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyFrom(w.tb.Context(), file, "copy "+table+" from stdin "+options)
		return err
	})
}

// checksumRows returns an order-independent checksum of the columns cs of relation.
func (w warehouse) checksumRows(relation string, cs columns) (sum string) {
	w.tb.Helper()
	query := fmt.Sprintf("select count(*) || ' rows with hash ' || sum(hash_record_extended(row(%s), 0)) from %s", cs.joinNames(), relation)
	w.withConn(func(conn *pgx.Conn) error { return conn.QueryRow(w.tb.Context(), query).Scan(&sum) })
	return sum
}

func (w warehouse) runCheckpoint() { w.execSQL("checkpoint") }

func (w warehouse) vacuumTable(table string) { w.execSQL("vacuum analyze " + table) }

// readRowCounters counts the rows that were read from and written to a table.
func (w warehouse) readRowCounters(table string) metrics {
	w.tb.Helper()
	const others = "select count(*) from pg_stat_activity " +
		"where backend_type in ('client backend', 'parallel worker') and pid <> pg_backend_pid()"
	const counts = `select seq_tup_read + (select coalesce(sum(idx_tup_read), 0) from pg_stat_user_indexes i where i.relid = t.relid),
		n_tup_ins + n_tup_upd + n_tup_del from pg_stat_user_tables t where relname = $1`
	var read, written float64
	w.withConn(func(conn *pgx.Conn) error {
		// A session flushes its counters when it ends.
		for sessions := 1; sessions > 0; time.Sleep(5 * time.Millisecond) {
			if err := conn.QueryRow(w.tb.Context(), others).Scan(&sessions); err != nil {
				return err
			}
		}
		return conn.QueryRow(w.tb.Context(), counts, table).Scan(&read, &written)
	})
	return metrics{"read": read, "written": written}
}

// writeFile creates a file in the warehouse's directory, and syncs it so that a timed commit does not have to.
func (w warehouse) writeFile(name string, writeContent func(*bufio.Writer) error) string {
	w.tb.Helper()
	file, err := os.Create(filepath.Join(w.dir, name))
	requireNoError(w.tb, err)
	out := bufio.NewWriterSize(file, 1<<20)
	requireNoError(w.tb, errors.Join(writeContent(out), out.Flush(), file.Sync(), file.Close()))
	return file.Name()
}

func (w warehouse) writeLines(name string, lines iter.Seq[[]byte]) string {
	w.tb.Helper()
	return w.writeFile(name, func(out *bufio.Writer) error {
		for line := range lines {
			_, _ = out.Write(line) // Flush reports it
			_ = out.WriteByte('\n')
		}
		return nil
	})
}

// sharedCache is the cache directory in which dimload has published.
const sharedCache = "cache"

// writeConfig writes a configuration file, from its top-level settings on.
func (w warehouse) writeConfig(cacheDir string, blocks ...string) string {
	w.tb.Helper()
	text := fmt.Sprintf("cache_dir = %q\n%s", cacheDir, strings.Join(blocks, "\n"))
	return w.writeLines(uniqueName("starload")+".toml", slices.Values([][]byte{[]byte(text)}))
}

func pathSource(path string) string   { return fmt.Sprintf("source.path = %q", path) }
func tableSource(table string) string { return fmt.Sprintf("source.table = %q", table) }
