package pgtest_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func mustExec(t *testing.T, pool *pgxpool.Pool, statement string) {
	t.Helper()
	if _, err := pool.Exec(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

func requireValue(t *testing.T, pool *pgxpool.Pool, query, expected string) {
	t.Helper()
	var got string
	if err := pool.QueryRow(t.Context(), "SELECT ("+query+")::text").Scan(&got); err != nil || got != expected {
		t.Errorf("%s: got %q, %v; expected %q", query, got, err, expected)
	}
}

func TestEachDatabaseIsFresh(t *testing.T) {
	for range 2 {
		mustExec(t, pgtest.Pool(t), "CREATE TABLE once (n int)")
	}
}

func TestEncodedDatabase(t *testing.T) {
	pool := pgtest.Connect(t, pgtest.EncodedDatabase(t, "LATIN1"))
	requireValue(t, pool, "getdatabaseencoding() || octet_length('é')", "LATIN11")
}

func TestAnotherRoleCanConnect(t *testing.T) {
	connString := pgtest.Database(t)
	admin := pgtest.Connect(t, connString)
	mustExec(t, admin, "CREATE ROLE visitor LOGIN")
	defer mustExec(t, admin, "DROP ROLE visitor")
	requireValue(t, pgtest.Connect(t, strings.Replace(connString, "user=postgres", "user=visitor", 1)), "current_user", "visitor")
}

func TestCitusDistributes(t *testing.T) {
	if !pgtest.Citus() {
		t.Skip("STARLOAD_TEST_CITUS names no coordinator")
	}
	pool := pgtest.Pool(t)
	mustExec(t, pool, "CREATE TABLE spread (n int); SELECT create_distributed_table('spread', 'n')")
	requireValue(t, pool, "SELECT count(DISTINCT nodeport) > 1 FROM citus_shards", "true")
}

func TestCommitsSurviveACrash(t *testing.T) {
	server := pgtest.StartServer(t, map[string]string{"work_mem": "7MB"})
	before := pgtest.Connect(t, server.ConnString())
	mustExec(t, before, "CREATE TABLE logged AS SELECT 1; CREATE UNLOGGED TABLE unlogged AS SELECT 1")
	server.Crash(t)
	if before.Ping(t.Context()) == nil {
		t.Error("the crashed server answers")
	}
	server.Restart(t)
	after := pgtest.Connect(t, server.ConnString())
	requireValue(t, after, "SELECT count(*) FROM logged", "1")
	requireValue(t, after, "SELECT count(*) FROM unlogged", "0")
	requireValue(t, after, "current_setting('work_mem')", "7MB")
}

func TestProxyCountsAndDelaysRoundTrips(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	pool := pgtest.Connect(t, proxy.ConnString())
	conn, err := pool.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Release()
	proxy.SetLatency(20 * time.Millisecond)
	before, start := proxy.RoundTrips(), time.Now()
	for range 3 {
		if _, err := conn.Exec(t.Context(), "SELECT repeat('x', 1000000)"); err != nil {
			t.Fatal(err)
		}
	}
	if roundTripCount, took := proxy.RoundTrips()-before, time.Since(start); roundTripCount != 3 || took < 60*time.Millisecond {
		t.Errorf("got %d round trips in %v, expected 3 in at least 60ms", roundTripCount, took)
	}
}

func TestProxyFaults(t *testing.T) {
	direct := pgtest.Pool(t)
	mustExec(t, direct, "CREATE TABLE written (fault text)")
	proxy := pgtest.NewProxy(t, direct.Config().ConnString())
	var cutCount atomic.Int64
	dropCommit := func(action pgtest.Action) func() {
		return func() {
			proxy.SetFault(&pgtest.Fault{BeforeCut: func() { cutCount.Add(1) }, Choose: func(request []byte) pgtest.Action {
				if pgtest.IsCommit(request) {
					return action
				}
				return pgtest.Pass
			}})
		}
	}
	for fault, arrange := range map[string]func(){"request": dropCommit(pgtest.LoseRequest), "reply": dropCommit(pgtest.LoseReply),
		"cut": proxy.CloseConnections} {
		conn, err := pgtest.Connect(t, proxy.ConnString()).Acquire(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		arrange()
		err = pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), "INSERT INTO written VALUES ('"+fault+"')")
			return err
		})
		if err == nil {
			t.Errorf("%s: the client noticed nothing", fault)
		}
		conn.Release()
		proxy.SetFault(nil)
	}
	if cutCount.Load() != 2 {
		t.Errorf("got %d calls before a cut, expected 2", cutCount.Load())
	}
	requireValue(t, pgtest.Connect(t, proxy.ConnString()), "SELECT string_agg(fault, ',') FROM written", "reply")
}
