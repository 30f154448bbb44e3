package e2e

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rogpeppe/go-internal/diff"
)

// queryResult runs statements, and returns the last one's result as PostgreSQL prints it.
func (s *scenario) queryResult(sql string) *pgconn.Result {
	results, err := s.conn.PgConn().Exec(s.tb.Context(), sql).ReadAll()
	s.Check(err)
	return results[len(results)-1]
}

func (s *scenario) runSQL(args []string) { s.queryResult(s.unquoteArgument(args[0])) }

// requireRows compares a query's rows, in any order, with the table below the query.
func (s *scenario) requireRows(args []string) {
	var sql strings.Builder
	var expected []string
	for line := range strings.Lines(s.unquoteArgument(args[0])) {
		if !strings.HasPrefix(line, "|") {
			sql.WriteString(line)
			continue
		}
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		expected = append(expected, formatRow(cells))
	}
	if difference := compareRows(expected, formatRows(s.queryResult(sql.String()))); difference != "" {
		s.Fatalf("the table differs:\n%s", difference)
	}
}

var midnight = regexp.MustCompile(`^(\d+-\d\d-\d\d) 00:00:00(\+00)?$`)

func formatRows(result *pgconn.Result) []string {
	rows := make([]string, len(result.Rows))
	for i, values := range result.Rows {
		cells := make([]string, len(values))
		for j, value := range values {
			cells[j] = formatCell(value)
		}
		rows[i] = formatRow(cells)
	}
	return rows
}

func formatCell(value []byte) string {
	text := string(value)
	switch {
	case value == nil:
		return "NULL"
	case text == "" || text != strings.TrimSpace(text):
		return `"` + text + `"`
	}
	return midnight.ReplaceAllString(text, "$1")
}

func formatRow(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }

// compareRows returns "" if the rows are the same in some order.
func compareRows(expected, got []string) string {
	text := func(rows []string) []byte {
		return []byte(strings.Join(slices.Sorted(slices.Values(rows)), "\n") + "\n")
	}
	return string(diff.Diff("expected", text(expected), "got", text(got)))
}

func (s *scenario) queryValue(sql string) string {
	result := s.queryResult(sql)
	if len(result.Rows) != 1 {
		s.Fatalf("the query gave %d rows, expected 1", len(result.Rows))
	}
	return string(result.Rows[0][0])
}

func (s *scenario) setVariable(args []string) {
	name, sql, _ := strings.Cut(s.unquoteArgument(args[0]), " ")
	s.Setenv(name, s.queryValue(sql))
}

func (s *scenario) waitUntil(args []string) {
	for deadline := time.Now().Add(time.Minute); s.queryValue(s.unquoteArgument(args[0])) != "t"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("the query never became true")
		}
	}
}

// createRole creates $ROLE, who has no privileges, and $AS_ROLE, a connection string for it.
func (s *scenario) createRole([]string) {
	name := "loader_" + strings.ToLower(rand.Text())
	s.queryResult("CREATE ROLE " + name + " LOGIN")
	s.tb.Cleanup(func() {
		_, err := s.conn.Exec(context.Background(), "DROP OWNED BY "+name+" CASCADE; DROP ROLE "+name)
		requireNoError(s.tb, err)
	})
	s.Setenv("ROLE", name)
	s.Setenv("AS_ROLE", s.Getenv("STARLOAD_DATABASE")+"&user="+name)
}

// tableDump holds each table's rows as JSON, under its lower-case "schema.name".
type tableDump map[string][]string

// dumpTables reads the users' tables. If includesInternal is true, it also reads the schema starload and the sequences.
func (s *scenario) dumpTables(includesInternal bool) tableDump {
	found := tableDump{}
	var reads []string
	for _, row := range s.queryResult(`SELECT nspname, relname, relkind FROM pg_catalog.pg_class
		JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'S') AND NOT relispartition AND nspname !~ '^(pg_|information_schema|citus|columnar)'`).Rows {
		schema, name := string(row[0]), string(row[1])
		isSequence := string(row[2]) == "S"
		if !includesInternal && (schema == "starload" || isSequence) {
			continue
		}
		label, content := strings.ToLower(schema+"."+name), "to_jsonb(whole.*)::text"
		if isSequence {
			content = "last_value || ' ' || is_called"
		}
		found[label] = nil
		reads = append(reads, "SELECT $label$"+label+"$label$, "+content+" FROM "+pgx.Identifier{schema, name}.Sanitize()+" whole")
	}
	results, err := s.conn.PgConn().Exec(s.tb.Context(), strings.Join(reads, ";")).ReadAll()
	s.Check(err)
	for _, result := range results {
		for _, row := range result.Rows {
			found[string(row[0])] = append(found[string(row[0])], string(row[1]))
		}
	}
	return found
}

func (t tableDump) formatLines() []string {
	var lines []string
	for name, rows := range t {
		lines = append(lines, name)
		for _, row := range rows {
			lines = append(lines, name+" "+row)
		}
	}
	return lines
}

func (s *scenario) requireSame(action string, before, after tableDump) {
	if difference := compareRows(before.formatLines(), after.formatLines()); difference != "" {
		s.Fatalf("%s changed the tables:\n%s", action, difference)
	}
}

func (s *scenario) saveTables([]string) { s.savedTables = s.dumpTables(false) }

func (s *scenario) requireUnchanged([]string) {
	s.requireSame("something", s.savedTables, s.dumpTables(false))
}
