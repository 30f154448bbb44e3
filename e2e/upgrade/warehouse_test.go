package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

const exitRefused = 3

// publicRelations are the users' tables and Starload's documented views, but for starload.runs.
var publicRelations = []string{
	"dim_customer", "dim_product", "dim_tier", "fact_sales", "fact_refunds", "fact_orders", "fact_stock", "fact_fees", "fact_payments",
	"starload.parked", "starload.rejects", "starload.changes",
}

// warehouse is a private copy of testdata/v1: its files in dir, and its dump restored into a new database.
type warehouse struct {
	t    *testing.T
	dir  string
	pool *pgxpool.Pool
}

func restoreWarehouse(t *testing.T) *warehouse {
	t.Helper()
	if pgtest.Citus() {
		t.Skip("the fixture is the dump of a single server")
	}
	t.Parallel()
	w := &warehouse{t: t, dir: t.TempDir(), pool: pgtest.Pool(t)}
	requireNoError(t, os.CopyFS(w.dir, os.DirFS("testdata/v1")))
	w.execSQL(w.readFile("warehouse.sql"))
	self, err := os.Executable()
	requireNoError(t, err)
	for name := range programs {
		requireNoError(t, os.Symlink(self, w.getProgramPath(name)))
	}
	return w
}

func (w *warehouse) getProgramPath(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(w.dir, name)
}

// runAllowingExit runs commandLine with --json, requires one of allowedCodes, and returns the document and standard error.
func (w *warehouse) runAllowingExit(commandLine string, allowedCodes ...int) (cli.Document, string) {
	w.t.Helper()
	args := strings.Fields(commandLine)
	cmd := exec.CommandContext(w.t.Context(), w.getProgramPath(args[0]),
		append(args[1:], "--json", "--database", w.pool.Config().ConnString())...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, &stdout, &stderr
	err := cmd.Run()
	if code := cmd.ProcessState.ExitCode(); !slices.Contains(allowedCodes, code) {
		w.t.Fatalf("%s: exit code %d (%v), expected one of %v\n%s%s", commandLine, code, err, allowedCodes, &stderr, &stdout)
	}
	var document cli.Document
	requireNoError(w.t, json.Unmarshal(stdout.Bytes(), &document))
	return document, stderr.String()
}

func (w *warehouse) runCommand(commandLine string) cli.Document {
	w.t.Helper()
	document, _ := w.runAllowingExit(commandLine, 0)
	return document
}

// expectSkipped requires that commandLine succeeds, loads no delivery and changes no row. It returns standard error.
func (w *warehouse) expectSkipped(commandLine string) string {
	w.t.Helper()
	before := w.dumpRelations()
	document, stderr := w.runAllowingExit(commandLine, 0)
	for _, result := range document.Results {
		if result.Kind != run.Reprocess && result.Status != run.Skipped {
			w.t.Errorf("%s: %s has status %s, expected skipped", commandLine, result.Source, result.Status)
		}
	}
	w.expectRelations(before)
	return stderr
}

// expectRefused requires that commandLine exits with 3 and changes no row. It returns the error message.
func (w *warehouse) expectRefused(commandLine string) string {
	w.t.Helper()
	before := w.dumpRelations()
	document, _ := w.runAllowingExit(commandLine, exitRefused)
	w.expectRelations(before)
	return document.Error
}

func (w *warehouse) expectValid() {
	w.t.Helper()
	w.runCommand("dimload verify")
	w.runCommand("factload verify")
}

// dumpRelations returns the sorted rows of publicRelations, each with its relation's name.
func (w *warehouse) dumpRelations() []string {
	w.t.Helper()
	var selects []string
	for _, name := range publicRelations {
		selects = append(selects, fmt.Sprintf("select '%[1]s', r::text from %[1]s r", name))
	}
	return w.queryRows(strings.Join(selects, " union all "))
}

func (w *warehouse) expectRelations(expected []string) {
	w.t.Helper()
	actual := w.dumpRelations()
	if !slices.Equal(actual, expected) {
		w.t.Fatalf("%d rows, expected %d\nunexpected: %q\nmissing: %q", len(actual), len(expected), subtractRows(actual, expected),
			subtractRows(expected, actual))
	}
}

// subtractRows returns the rows that excluded lacks.
func subtractRows(rows, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(excluded, row) })
}

// queryRows returns the sorted rows of query, each as the text of its columns separated by spaces.
func (w *warehouse) queryRows(query string) []string {
	w.t.Helper()
	rows, _ := w.pool.Query(w.t.Context(), query, pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		return string(bytes.Join(row.RawValues(), []byte(" "))), nil
	})
	requireNoError(w.t, err)
	slices.Sort(lines)
	return lines
}

func (w *warehouse) expectRows(query string, expected ...string) {
	w.t.Helper()
	if actual := w.queryRows(query); !slices.Equal(actual, slices.Sorted(slices.Values(expected))) {
		w.t.Fatalf("%s\nreturned %q\nexpected %q", query, actual, expected)
	}
}

func (w *warehouse) execSQL(script string) {
	w.t.Helper()
	_, err := w.pool.Exec(w.t.Context(), script)
	requireNoError(w.t, err)
}

// undoLatest undoes the latest delivery of the dimension or fact name that is still loaded.
func (w *warehouse) undoLatest(program, name string) {
	w.t.Helper()
	latest := w.queryRows("select max(run) from starload.runs where status = 'loaded' and kind <> 'reprocess' and name = '" + name + "'")
	w.runCommand(program + " undo " + latest[0])
}

func (w *warehouse) readFile(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	requireNoError(w.t, err)
	return string(content)
}

func (w *warehouse) writeFile(name, content string) {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	requireNoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(w.t, os.WriteFile(path, []byte(content), 0o600))
}

func (w *warehouse) writeLines(name string, lines ...string) {
	w.t.Helper()
	w.writeFile(name, strings.Join(lines, "\n")+"\n")
}

func (w *warehouse) readLines(name string) []string {
	w.t.Helper()
	return strings.Split(strings.TrimSpace(w.readFile(name)), "\n")
}

// editFile replaces every occurrence of oldText, of which there must be one.
func (w *warehouse) editFile(name, oldText, newText string) {
	w.t.Helper()
	content := w.readFile(name)
	if !strings.Contains(content, oldText) {
		w.t.Fatalf("%s does not contain %q", name, oldText)
	}
	w.writeFile(name, strings.ReplaceAll(content, oldText, newText))
}

func (w *warehouse) renameFile(oldName, newName string) {
	w.t.Helper()
	requireNoError(w.t, os.Rename(filepath.Join(w.dir, oldName), filepath.Join(w.dir, newName)))
}

func (w *warehouse) removeFile(name string) {
	w.t.Helper()
	requireNoError(w.t, os.Remove(filepath.Join(w.dir, name)))
}

// compressFiles replaces each file that matches pattern with a gzip file, as gzip(1) does.
func (w *warehouse) compressFiles(pattern string) {
	w.t.Helper()
	paths, err := filepath.Glob(filepath.Join(w.dir, pattern))
	requireNoError(w.t, err)
	if len(paths) == 0 {
		w.t.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		name := strings.TrimPrefix(path, w.dir)
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, err := writer.Write([]byte(w.readFile(name)))
		requireNoError(w.t, err)
		requireNoError(w.t, writer.Close())
		w.writeFile(name+".gz", compressed.String())
		w.removeFile(name)
	}
}
