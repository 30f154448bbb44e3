// Package pgtest gives tests a real PostgreSQL: one socket-only server for a
// package, started when first needed, and a fresh database for each test.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
// Connection strings are URLs with a query, so a test can append "&name=value".
// The environment moves the same tests to other deployments:
//
//	STARLOAD_PG_BIN          the directory of another version's programs
//	STARLOAD_TEST_PGBOUNCER  if set, connections pass a PgBouncer in transaction mode
//	STARLOAD_TEST_CITUS      the URL of a superuser's connection to a Citus coordinator
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/internal/embedded"
)

// deployment is the server or cluster that holds the tests' databases.
type deployment interface {
	// createDatabase takes the options of CREATE DATABASE, and returns a connection string.
	createDatabase(database, options string) (string, error)
	dropDatabase(database string) error
	tearDown() error
}

var (
	started          deployment
	databaseCount    atomic.Int64
	sharedDeployment = sync.OnceValues(func() (deployment, error) {
		d, err := startDeployment()
		if err == nil {
			started = d
		}
		return d, err
	})
)

func startDeployment() (deployment, error) {
	if Citus() {
		return findCitus(os.Getenv(citusVariable))
	}
	s, err := newServer(embedded.Settings{"fsync": "off", "full_page_writes": "off", "max_connections": "300", "jit": "off"})
	if err != nil || !PgBouncer() {
		return s, err
	}
	return startBouncer(s)
}

// Main is the body of a TestMain.
func Main(m *testing.M) {
	embedded.RunSupervisorIfRequested()
	os.Exit(Run(m))
}

// Run runs the tests, stops the servers that they shared, and returns the exit code.
func Run(m *testing.M) int {
	code := m.Run()
	if started != nil {
		if err := started.tearDown(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return code
}

// Database returns the connection string of a fresh database, dropped on cleanup.
func Database(tb testing.TB) string {
	tb.Helper()
	return newDatabase(tb, "")
}

// EncodedDatabase is like [Database], with a server encoding such as LATIN1.
func EncodedDatabase(tb testing.TB, encoding string) string {
	tb.Helper()
	return newDatabase(tb, "TEMPLATE template0 LOCALE 'C' ENCODING "+pgx.Identifier{encoding}.Sanitize())
}

// ICUDatabase is like [Database], with an ICU locale as its default collation. It needs PostgreSQL 15.
func ICUDatabase(tb testing.TB, locale string) string {
	tb.Helper()
	return newDatabase(tb, "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE "+pgx.Identifier{locale}.Sanitize())
}

func newDatabase(tb testing.TB, options string) string {
	tb.Helper()
	d, err := sharedDeployment()
	requireNoError(tb, err)
	name := fmt.Sprintf("test_%d_%d", os.Getpid(), databaseCount.Add(1))
	tb.Cleanup(func() { requireNoError(tb, d.dropDatabase(name)) })
	connString, err := d.createDatabase(name, options)
	requireNoError(tb, err)
	return connString
}

// Pool returns a pool on a fresh database. Its Config().ConnString() names that database.
func Pool(tb testing.TB) *pgxpool.Pool {
	tb.Helper()
	return Connect(tb, Database(tb))
}

// Connect returns a pool that is closed on cleanup.
func Connect(tb testing.TB, connString string) *pgxpool.Pool {
	tb.Helper()
	config, err := pgxpool.ParseConfig(connString)
	requireNoError(tb, err)
	config.MaxConns = 16
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	if PgBouncer() {
		// Outside a transaction, describing and executing may reach different servers.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	requireNoError(tb, err)
	tb.Cleanup(pool.Close)
	return pool
}

// buildConnString returns a connection string for the same user at another address, or in another database.
func buildConnString(config *pgx.ConnConfig, host string, port int, database string) string {
	query := url.Values{"host": {host}, "port": {fmt.Sprint(port)}, "user": {config.User}, "sslmode": {"disable"}}
	if config.Password != "" {
		query.Set("password", config.Password)
	}
	return "postgres:///" + url.PathEscape(database) + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// execStatements runs each statement in its own transaction.
func execStatements(connString string, statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, connString)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", statement, err), conn.Close(ctx))
		}
	}
	return conn.Close(ctx)
}

func dropStatement(database string) string {
	return "DROP DATABASE IF EXISTS " + database + " WITH (FORCE)"
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
