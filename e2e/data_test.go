package e2e

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

// dataSet is a copy of a directory of public data, with a database to load it into.
type dataSet struct {
	t                       *testing.T
	dir, commands, database string
	conn                    *pgx.Conn
}

func openDataSet(t *testing.T, name string) *dataSet {
	t.Helper()
	original := filepath.Join("..", "..", "shared", "data", name)
	if _, err := os.Stat(original); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the public data is not at %s", original)
	}
	d := &dataSet{t: t, dir: t.TempDir(), commands: installCommands(t), database: pgtest.Database(t)}
	requireNoError(t, os.CopyFS(d.dir, os.DirFS(original)))
	d.conn = connectObserver(t, d.database)
	return d
}

// runProgram requires success, and returns the results.
func (d *dataSet) runProgram(program string, args ...string) []run.Result {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), filepath.Join(d.commands, program), append(args, "--json", "--database", d.database)...)
	cmd.Dir, cmd.Env = d.dir, []string{"HOME=" + d.dir}
	var messages strings.Builder
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		d.t.Fatalf("%s %s: %v\n%s", program, args, err, &messages)
	}
	var document cli.Document
	requireNoError(d.t, json.Unmarshal(out, &document))
	return document.Results
}

func (d *dataSet) queryRows(sql string) []string {
	d.t.Helper()
	results, err := d.conn.PgConn().Exec(d.t.Context(), sql).ReadAll()
	requireNoError(d.t, err)
	return formatRows(results[len(results)-1])
}

func (d *dataSet) requireRows(sql string, expected ...string) {
	d.t.Helper()
	if difference := compareRows(expected, d.queryRows(sql)); difference != "" {
		d.t.Fatalf("%s\n%.3000s", sql, difference)
	}
}

// readExpectedRows formats the rows of the CSV file name, whose empty fields are NULL.
func (d *dataSet) readExpectedRows(name string) []string {
	d.t.Helper()
	file, err := os.Open(filepath.Join(d.dir, name))
	requireNoError(d.t, err)
	defer func() { requireNoError(d.t, file.Close()) }()
	records, err := csv.NewReader(file).ReadAll()
	requireNoError(d.t, err)
	var rows []string
	for _, cells := range records[1:] {
		for i, cell := range cells {
			if cell == "" {
				cells[i] = "NULL"
			}
		}
		rows = append(rows, formatRow(cells))
	}
	return rows
}

func (d *dataSet) copyIn(table, name string) {
	d.t.Helper()
	file, err := os.Open(filepath.Join(d.dir, name))
	requireNoError(d.t, err)
	defer func() { requireNoError(d.t, file.Close()) }()
	_, err = d.conn.PgConn().CopyFrom(d.t.Context(), file, "COPY "+table+" FROM STDIN (FORMAT csv, HEADER)")
	requireNoError(d.t, err)
}

const (
	realVersions = `SELECT symbol, valid_from, valid_to, name, sector
		FROM dim_company WHERE company_sk > 0 AND NOT is_inferred AND valid_from < valid_to`
	factsWithVersions = `SELECT file_date, f.symbol, CASE WHEN NOT is_inferred THEN valid_from END
		FROM fact_price f JOIN dim_company d USING (company_sk)
		WHERE f.symbol = d.symbol AND valid_from <= file_date AND file_date < valid_to`
)

func TestSP500InOrder(t *testing.T) {
	t.Parallel()
	d := openDataSet(t, "sp500")
	d.runProgram("factload", "load", "--with-dimensions")
	d.requireRows(realVersions, d.readExpectedRows("expected_versions.csv")...)
	d.requireRows(factsWithVersions, d.readExpectedRows("expected_facts.csv")...)
	d.requireRows("SELECT count(*) FILTER (WHERE is_inferred), count(*) FILTER (WHERE is_current AND NOT is_inferred) FROM dim_company "+
		"WHERE company_sk > 0", "| 69 | 503 |")
	d.requireRows("SELECT kind, count(*), sum(rows_read), sum(rejected) FROM starload.runs WHERE kind <> 'reprocess' GROUP BY kind",
		"| dimension | 186 | 93578 | 8 |", "| fact | 46 | 23085 | 10 |")
	d.requireRows("SELECT reason, count(*) FROM starload.changes WHERE reason IN ('type2', 'delete', 'return') GROUP BY reason",
		"| type2 | 2279 |", "| delete | 359 |", "| return | 33 |")
	for _, result := range d.runProgram("factload", "load", "--with-dimensions") {
		if result.Status != run.Skipped {
			t.Errorf("the second load did not skip %s %s", result.Kind, result.Source)
		}
	}
	d.runProgram("dimload", "verify")
	d.runProgram("factload", "verify")
}

func TestSP500Shuffled(t *testing.T) {
	t.Parallel()
	d := openDataSet(t, "sp500")
	snapshots, err := filepath.Glob(filepath.Join(d.dir, "dim", "*.csv"))
	requireNoError(t, err)
	rand.New(rand.NewPCG(500, 1)).Shuffle(len(snapshots), func(i, j int) { snapshots[i], snapshots[j] = snapshots[j], snapshots[i] })
	var unseen []string
	for i, path := range snapshots {
		d.runProgram("dimload", "load", "company", "--source", path, "--force")
		if i == len(snapshots)/2 {
			d.runProgram("factload", "load", "--force")
			unseen = d.queryRows("SELECT symbol FROM dim_company WHERE is_inferred AND is_current AND company_sk > 0")
		}
	}
	d.runProgram("factload", "reprocess")
	d.requireRows(realVersions, startAtBeginning(d.readExpectedRows("expected_versions.csv"), unseen)...)
	d.requireRows("SELECT count(*) FROM ("+factsWithVersions+") f", "| 23075 |")
	d.runProgram("dimload", "verify")
	d.runProgram("factload", "verify")
}

// startAtBeginning adjusts the first versions of members whose facts came first:
// such a version is a filled placeholder, which keeps its start.
func startAtBeginning(versions, members []string) []string {
	for _, member := range members {
		if i := slices.IndexFunc(versions, func(row string) bool { return strings.HasPrefix(row, member) }); i >= 0 {
			versions[i] = member + " 1900-01-01" + versions[i][len(member)+len(" 1900-01-01"):]
		}
	}
	return versions
}

const footballConfig = `
[[dimension]]
name = "team"
table = "former_names"
key = ["current"]
type2 = ["former"]
first_version = "observed"
beginning = "1800-01-01"
layout = { surrogate = "id", valid_from = "start_date", valid_to = "end_date", end = "inclusive" }

[[fact]]
name = "match"
source.path = "results.csv"
event_time = "date"
columns = ["home_score", "away_score"]
types = { date = "date" }
lookup = [
  { dimension = "team", key = ["home_team"], column = "home_id", on_miss = "null", max_misses = "100%" },
  { dimension = "team", key = ["away_team"], column = "away_id", on_miss = "null", max_misses = "100%" },
]
`

// TestFootball looks up a table that dimload did not build: inclusive ends, gaps, and no current rows.
func TestFootball(t *testing.T) {
	t.Parallel()
	d := openDataSet(t, "football")
	requireNoError(t, os.WriteFile(filepath.Join(d.dir, "starload.toml"), []byte(footballConfig), 0o600))
	d.queryRows(`CREATE TABLE former_names (id serial, "current" text, former text, start_date date, end_date date);
		CREATE TABLE expected ("row" int, role text, team text, date date, former text)`)
	d.copyIn(`former_names ("current", former, start_date, end_date)`, "former_names.csv")
	d.copyIn("expected", "expected_matches.csv")
	d.runProgram("factload", "load")
	d.requireRows("SELECT count(*), count(home_id), count(away_id) FROM fact_match", "| 49520 | 1230 | 1294 |")
	d.requireRows(`SELECT 'home_team', home_team, date, former FROM fact_match JOIN former_names ON id = home_id
		UNION ALL SELECT 'away_team', away_team, date, former FROM fact_match JOIN former_names ON id = away_id`,
		d.queryRows("SELECT role, team, date, former FROM expected")...)
	d.requireRows("SELECT count(*) FROM former_names", "| 36 |")
	d.runProgram("factload", "verify")
}
