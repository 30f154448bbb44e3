package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/starload/starload/internal/pgtest"
)

// TestScenarios runs the scripts in testdata, whose README describes their language.
func TestScenarios(t *testing.T) {
	t.Parallel()
	commands := installCommands(t)
	repository, err := filepath.Abs("..")
	requireNoError(t, err)
	testscript.Run(t, testscript.Params{
		Files: translateScripts(t),
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", commands+string(filepath.ListSeparator)+env.Getenv("PATH"))
			env.Setenv("REPOSITORY", repository)
			setUpScenario(env)
			return nil
		},
		Condition: func(name string) (bool, error) { return evaluateCondition(t, name) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"dimload":       adaptCommand(0, func(s *scenario, args []string) { s.runAndCheck(0, "dimload", args) }),
			"factload":      adaptCommand(0, func(s *scenario, args []string) { s.runAndCheck(0, "factload", args) }),
			"exit":          adaptCommand(2, (*scenario).requireExitCode),
			"twice":         adaptCommand(2, (*scenario).loadTwice),
			"unchecked":     adaptCommand(0, func(s *scenario, _ []string) { s.skipsInvariants = true }),
			"json":          adaptCommand(2, (*scenario).requireJSON),
			"sql":           adaptCommand(1, (*scenario).runSQL),
			"session":       adaptCommand(1, (*scenario).runSessionSQL),
			"session_start": adaptCommand(1, (*scenario).startSessionSQL),
			"session_wait":  adaptCommand(0, (*scenario).waitForSession),
			"table":         adaptCommand(1, (*scenario).requireRows),
			"let":           adaptCommand(1, (*scenario).setVariable),
			"await":         adaptCommand(1, (*scenario).waitUntil),
			"export":        adaptCommand(1, (*scenario).exportQuery),
			"role":          adaptCommand(0, (*scenario).createRole),
			"remember":      adaptCommand(0, (*scenario).saveTables),
			"unchanged":     adaptCommand(0, (*scenario).requireUnchanged),
			"write":         adaptCommand(1, (*scenario).writeFile),
			"append":        adaptCommand(2, (*scenario).appendFile),
			"edit":          adaptCommand(3, (*scenario).editFile),
			"damage":        adaptCommand(2, (*scenario).corruptFiles),
		},
	})
}

// conditionQueries maps each condition on the server to the query that decides it.
var conditionQueries = map[string]string{
	"icu":  "select exists (select from pg_collation where collprovider = 'i')",
	"pg15": "select current_setting('server_version_num')::int >= 150000",
	"pg18": "select current_setting('server_version_num')::int >= 180000",
}

func evaluateCondition(t *testing.T, name string) (holds bool, err error) {
	if name == "citus" {
		return pgtest.Citus(), nil
	}
	query, known := conditionQueries[name]
	if !known {
		return false, fmt.Errorf("unknown condition %q", name)
	}
	err = pgtest.Connect(t, pgtest.Database(t)).QueryRow(t.Context(), query).Scan(&holds)
	return holds, err
}

// scenario is the state of one script.
type scenario struct {
	*testscript.TestScript
	tb       testing.TB
	database string
	conn     *pgx.Conn
	second   secondSession
	// skipsInvariants is set by a script that violates the invariants on purpose.
	skipsInvariants bool
	savedTables     tableDump
}

type scenarioKey struct{}

func setUpScenario(env *testscript.Env) {
	tb := env.T().(testing.TB)
	database := pgtest.Database(tb)
	env.Values[scenarioKey{}] = &scenario{tb: tb, database: database, conn: connectObserver(tb, database)}
	env.Setenv("STARLOAD_DATABASE", database)
	env.Setenv("HOME", env.WorkDir)     // and with it the default cache_dir
	env.Setenv("TZ", "Pacific/Chatham") // no result may depend on the machine's zone
}

// connectObserver opens the connection on which a test reads the tables.
func connectObserver(tb testing.TB, database string) *pgx.Conn {
	tb.Helper()
	settings, err := pgx.ParseConfig(database)
	requireNoError(tb, err)
	settings.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	settings.RuntimeParams["timezone"] = "UTC"
	settings.RuntimeParams["client_encoding"] = "UTF8"
	conn, err := pgx.ConnectConfig(tb.Context(), settings)
	requireNoError(tb, err)
	tb.Cleanup(func() { requireNoError(tb, conn.Close(context.Background())) })
	return conn
}

// adaptCommand adapts do, which needs at least minArgCount arguments, to testscript.
func adaptCommand(minArgCount int, do func(*scenario, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgCount {
			ts.Fatalf("this command takes no ! and at least %d arguments", minArgCount)
		}
		s := ts.Value(scenarioKey{}).(*scenario)
		s.TestScript = ts
		do(s, args)
	}
}

func translateScripts(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*.txtar")
	requireNoError(t, err)
	dir := t.TempDir()
	for i, path := range paths {
		script, err := os.ReadFile(path)
		requireNoError(t, err)
		paths[i] = filepath.Join(dir, filepath.Base(path))
		requireNoError(t, os.WriteFile(paths[i], []byte(translateScript(string(script))), 0o600))
	}
	return paths
}
