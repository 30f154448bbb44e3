//go:build unix

package manual

import (
	"regexp"
	"strings"
	"testing"
)

// readmeCommands finds the lines that start with one of the patterns, without their comments.
func readmeCommands(t *testing.T, start string, expected int) []string {
	t.Helper()
	commands := regexp.MustCompile(`(?m)^(`+start+`)[^#\n]*`).FindAllString(readPage(t, "README.md"), -1)
	if len(commands) != expected {
		t.Fatalf("the README has these commands, not %d: %q", expected, commands)
	}
	return commands
}

func TestReadmeShowsTheExample(t *testing.T) {
	t.Parallel()
	s, readme := newShell(t, ""), readPage(t, "README.md")
	load := strings.TrimPrefix(readmeCommands(t, "go run ", 1)[0], "go run ./cmd/")
	s.mustRun(t, load)
	for line := range strings.Lines(s.mustRun(t, load)) {
		if !strings.Contains(line, "skipped") {
			t.Errorf("the second run printed %q", line)
		}
	}

	before := regexp.MustCompile("(?m)^\\| `(.+\\.csv)` \\| `(.+)…` \\|$").FindAllStringSubmatch(readme, -1)
	if len(before) == 0 {
		t.Error("the README shows no row of the files")
	}
	for _, row := range before {
		if !strings.Contains(readPage(t, "examples/retail/in/"+row[1]), "\n"+row[2]) {
			t.Errorf("%s has no row %s", row[1], row[2])
		}
	}
	after := s.mustRun(t, `factload psql -c config.example.toml -- -Atc "
		select '| ' || concat_ws(' | ', order_id, to_char(sold_at, 'YYYY-MM-DD HH24:MI'), customer_sk, city, valid_from::date, valid_to::date) || ' |'
		from fact_sales join dim_customer using (customer_sk) where order_id in (5004, 5005) order by order_id"`)
	if !strings.Contains(readme, "|---|\n"+after+"\n") {
		t.Errorf("the README's table should have these rows:\n%s", after)
	}
}

func TestReadmeLoadsOwnFiles(t *testing.T) {
	t.Parallel()
	s := newShell(t, "")
	s.runCommand(t, "cd examples/retail/in")
	var screen string
	for _, command := range readmeCommands(t, "dimload |factload ", 5) {
		screen = s.mustRun(t, `echo 'select count(*) from fact_sales join dim_customer using (customer_sk)' | `+command)
	}
	if !strings.Contains(screen, " 12\n") {
		t.Errorf("expected 12 sales, each with a customer:\n%s", screen)
	}
}
