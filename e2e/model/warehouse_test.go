package model

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pgtest"
)

// shape is the size and the constraints of a random scenario.
type shape struct {
	// members and ticks bound a dimension's keys and times; sales bounds the new rows of a fact file.
	members, ticks, sales int
	// existing has the test create every table.
	existing bool
	// isConcurrent is true if loaders run concurrently, so that no result may depend on their order.
	isConcurrent bool
}

// smallShape has few members and times, so that deliveries often collide.
func smallShape(d random) shape {
	return shape{members: pickOne(d, 2, 4, 7), ticks: pickOne(d, 4, 12, 24), sales: pickOne(d, 6, 6, 12, 400)}
}

// warehouse is a random configuration, its files and its database, and the model of what that must hold.
type warehouse struct {
	t *testing.T
	random
	shape
	clock
	dimensions []*dimension
	facts      []*fact

	dir    string
	config *config.Config
	// The test reads the tables through pool, and the loaders connect through loaders.
	pool, loaders *pgxpool.Pool

	lastSerial int
	seenRuns   map[int64]bool
	// accepted are the deliveries that were loaded since the last check.
	accepted []*delivery
	// script records the commands so far, in the syntax of e2e/testdata.
	script lines
}

func newWarehouse(t *testing.T, d random, s shape, database string) *warehouse {
	t.Helper()
	w := &warehouse{t: t, random: d, shape: s, dir: t.TempDir(), pool: pgtest.Connect(t, database), seenRuns: map[int64]bool{}}
	w.loaders = w.pool
	t.Cleanup(w.logScriptIfFailed)
	var err error
	w.clock, err = newClock(d)
	requireNoError(t, err)
	var toml lines
	toml.addLine("timezone = %q\nmemory = %q\ncache_dir = \"cache\"", w.zone, pickOne(d, "1GB", "1GB", "1MB", "1kB"))
	for _, name := range []string{"customer", "store"}[:pickOne(d, 1, 1, 2)] {
		dim := newDimension(d, name, s)
		w.dimensions = append(w.dimensions, dim)
		toml.WriteString(dim.formatTOML())
		w.createIf(dim.existing, dim.createStatements())
	}
	for _, name := range []string{"sales", "refunds"}[:pickOne(d, 1, 2)] {
		f := newFact(d, name, w.dimensions, s)
		w.facts = append(w.facts, f)
		toml.WriteString(f.formatTOML())
		w.createIf(f.existing, f.createStatements())
	}
	w.saveFile("starload.toml", toml.String())
	w.config, err = config.Read(filepath.Join(w.dir, "starload.toml"))
	requireNoError(t, err)
	return w
}

// logScriptIfFailed logs the script of a failed test, or saves it to a file if it is long.
func (w *warehouse) logScriptIfFailed() {
	const readable = 16 << 10
	switch {
	case !w.t.Failed():
	case w.script.Len() < readable:
		w.t.Logf("the commands, as a scenario for e2e/testdata:\n%s", w.script.String())
	default:
		file, err := os.CreateTemp("", "starload-scenario-*.txtar")
		requireNoError(w.t, err)
		_, err = file.WriteString(w.script.String())
		requireNoError(w.t, errors.Join(err, file.Close()))
		w.t.Logf("the commands, as a scenario for e2e/testdata, is in %s", file.Name())
	}
}

func (w *warehouse) createIf(condition bool, statements []string) {
	w.t.Helper()
	if condition {
		w.execSQL(statements...)
	}
}

func (w *warehouse) execSQL(statements ...string) {
	w.t.Helper()
	for _, statement := range statements {
		w.script.addLine("sql %s", statement)
		_, err := w.pool.Exec(w.t.Context(), statement)
		requireNoError(w.t, err)
	}
}

func (w *warehouse) nextSerial() int {
	w.lastSerial++
	return w.lastSerial
}

func (w *warehouse) writeCSV(name string, header, rows []string) {
	w.saveFile(name, strings.Join(append([]string{strings.Join(header, ",")}, rows...), "\n")+"\n")
}

func (w *warehouse) saveFile(name, content string) {
	w.script.addLine("write %s\n  %s", name, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n  "))
	requireNoError(w.t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
}

func (w *warehouse) tableExists(table string) bool {
	return queryRows[struct{ Exists bool }](w, "select to_regclass('"+table+"') is not null")[0].Exists
}

// queryRows reads rows into the fields of a struct, by position.
func queryRows[Row any](w *warehouse, sql string) []Row {
	w.t.Helper()
	rows, _ := w.pool.Query(w.t.Context(), sql, pgx.QueryExecModeExec)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
	if err != nil {
		w.t.Fatalf("%v\n%s", err, sql)
	}
	return all
}
