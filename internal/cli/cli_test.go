package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

func checkText(t *testing.T, got, expected string) {
	t.Helper()
	if got != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", got, expected)
	}
}

func TestOutputWriteErrorFailsTheCommand(t *testing.T) {
	closed, err := os.Create(t.TempDir() + "/out")
	if err = errors.Join(err, closed.Close()); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"--help"}, {"--version"}, {"--version", "--json"}, {"completion", "bash"}} {
		var stderr strings.Builder
		code := Dimload.runCommandLine(t.Context(), args, nil, closed, &stderr)
		if code != 1 || !strings.Contains(stderr.String(), "could not be printed") {
			t.Errorf("%s: exit code %d, and %q", args, code, &stderr)
		}
	}
}

func TestUnknownCommandsAreUsageErrors(t *testing.T) {
	for _, args := range [][]string{{"--json"}, {"lode"}, {"completion", "cmd"}} {
		if code := Dimload.runCommandLine(t.Context(), args, nil, io.Discard, io.Discard); code != 2 {
			t.Errorf("%s: exit code %d", args, code)
		}
	}
}

func TestUsageErrorsSuggestTheCorrectCommand(t *testing.T) {
	for line, expected := range map[string]string{
		"history customer C-1 -c x.toml": "history is a command of dimload",
		"psql -c select":                 "go after --",
	} {
		var stderr strings.Builder
		code := Factload.runCommandLine(t.Context(), strings.Fields(line), nil, io.Discard, &stderr)
		if code != 2 || !strings.Contains(stderr.String(), expected) {
			t.Errorf("%s: exit code %d, and %q", line, code, &stderr)
		}
	}
}

func TestIgnoredColumnsAreNamedOnce(t *testing.T) {
	var out strings.Builder
	newConsole(&out, io.Discard, false).printNotes([]run.Result{
		{Name: "price", Status: run.Loaded, Ignored: []string{"ebitda", "name"}},
		{Name: "price", Status: run.Loaded, Ignored: []string{"EBITDA", "Sector"}},
	})
	checkText(t, out.String(), "price: ignored source columns: ebitda, name, Sector\n")
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, p := range []Program{Dimload, Factload} {
		root := (&app{Program: p, console: newConsole(io.Discard, io.Discard, false)}).newRootCommand()
		for _, cmd := range slices.Concat(root.Commands(), []*cobra.Command{root}) {
			if cmd.Name() != "completion" && !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
				t.Errorf("%s has no example of itself", cmd.CommandPath())
			}
		}
	}
}

func TestDocumentHasTheBadRowsOfEveryTable(t *testing.T) {
	bad := func(file string) error {
		return fmt.Errorf("table: %w", &fault.BadRows{Rows: []fault.BadRow{{File: file, Value: "\u009b\x7f"}}, Count: 1})
	}
	text, err := Document{}.encode("dimload load", errors.Join(bad("a.csv"), bad("b.csv")))
	var d Document
	if err = errors.Join(err, json.Unmarshal([]byte(text), &d)); err != nil {
		t.Fatal(err)
	}
	if d.ExitCode != 3 || len(d.BadRows) != 2 || d.BadRows[1].Value != "\u009b\x7f" || strings.ContainsAny(text, "\u009b\x7f") {
		t.Error(text)
	}
}

func TestEscapeLine(t *testing.T) {
	checkText(t, escapeLine("é\"\ufffd a\tb\n\x1b[2J\u009b\u202e\xff"), "é\"\ufffd "+`a\tb\n\x1b[2J\u009b\u202e\xff`)
}

func TestPsqlGetsNoPasswordOnItsCommandLine(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for conn, expected := range map[string][2]string{
		"postgres://ann:${SECRET}@db/w":                               {"postgres://ann@db/w", "hunter2"},
		"postgresql://ann:p%40ss@db:6432/w?sslmode=disable":           {"postgresql://ann@db:6432/w?sslmode=disable", "p@ss"},
		"postgres://db:6432/w?user=a@b&pass%77ord=x&pool_max_conns=4": {"postgres://db:6432/w?user=a@b", "x"},
		`host=db password = 'two \' words' user=ann`:                  {"host=db user=ann", "two ' words"},
		`password=x options='-c application_name=password=' host=db`:  {"options='-c application_name=password=' host=db", "x"},
	} {
		args, env, err := buildPsqlConnection(conn)
		if err != nil {
			t.Fatal(err)
		}
		checkText(t, strings.Join(slices.Concat(args, env), " "), "--dbname "+expected[0]+" PGPASSWORD="+expected[1])
	}
}

func TestParseAge(t *testing.T) {
	now := time.Date(2025, 3, 31, 12, 0, 0, 0, time.UTC)
	for age, expected := range map[string]string{"90d": "2024-12-31 12:00:00", "36h": "2025-03-30 00:00:00", "90": "", "-1h": "", "": ""} {
		got, err := parseAge(age, now)
		if expected == "" && !errors.Is(err, fault.ErrUsage) || expected != "" && got.Format(time.DateTime) != expected {
			t.Errorf("%q: %v, %v", age, got, err)
		}
	}
}

func TestProgressHasRateAndTimeLeft(t *testing.T) {
	report := run.Progress{Name: "sales", Source: "in/sales.csv", Rows: 3_000_000, Done: 25, Total: 100}
	checkText(t, describeProgress(report, 2*time.Second), "sales: 3,000,000 rows, 1,500,000/s, 6s left  in/sales.csv")
	report.Total = 0
	checkText(t, describeProgress(report, 2*time.Second), "sales: 3,000,000 rows, 1,500,000/s  in/sales.csv")
}

func TestResultTable(t *testing.T) {
	var out strings.Builder
	a := &app{console: newConsole(&out, io.Discard, false)}
	a.printResultTable([]run.Result{
		{Run: 9, Status: run.Loaded, Name: "顧客", Source: "a.csv", Read: 1200, Loaded: 1200, Inserted: 1200},
		{Run: 1, Status: run.Skipped, Name: "store", Source: "b.csv"},
		{Run: 10, Status: run.Loaded, Name: "store", Source: "in/c.csv", Read: 3, Loaded: 1, Unchanged: 2, Type2: 1},
	})
	checkText(t, out.String(), `
run  name   source   read  loaded  unchanged  effects
  9  顧客   a.csv   1,200   1,200             inserted 1200
 10  store  c.csv       3       1          2  type2 1

`)
}

func TestTimeline(t *testing.T) {
	month := func(m time.Month) time.Time { return time.Date(2025, m, 1, 0, 0, 0, 0, time.UTC) }
	city := func(name string) map[string]*string { return map[string]*string{"city": &name} }
	timeline := run.Timeline{
		Columns: []string{"city"},
		Versions: []run.Version{
			{Surrogate: "1", From: month(1), To: month(2), Deleted: true, Values: city("Leeds"), Run: 1},
			{Surrogate: "3", From: month(2), To: month(2), Values: city(""), Run: 2},
			{Surrogate: "12", From: month(3), To: month(4), Inferred: true, Run: 5},
			{Surrogate: "7", From: month(4), Current: true, Values: city("York"), Run: 4},
		},
		Changes: []run.LoggedChange{
			{Run: 1, Reason: "insert", At: month(1)},
			{Run: 3, Reason: "delete", At: month(2)},
			{Run: 4, Reason: "return", At: month(4)},
		},
	}
	var out strings.Builder
	newConsole(&out, io.Discard, false).printTimeline(timeline, &timeline.Versions[2])
	checkText(t, out.String(), `
      from        to          key  state        run  reason    city
   ●  2025-01-01  2025-02-01    1  deleted        1  insert    Leeds
   ·  2025-02-01  2025-02-01    3  empty          2            ""
   ┆  2025-02-01  2025-03-01       gap            3  delete
→  ○  2025-03-01  2025-04-01   12  placeholder    5  inferred  NULL
   ●  2025-04-01  open          7  current        4  return    York
`)
}
