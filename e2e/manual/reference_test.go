//go:build unix

package manual

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
)

const commandsPage = "docs/commands.md"

// findCaptures returns the first group of each match.
func findCaptures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// findSection returns the text between heading and the next heading.
func findSection(t *testing.T, page, heading string) string {
	t.Helper()
	_, rest, found := strings.Cut(page, "# "+heading+"\n")
	if !found {
		t.Errorf("there is no heading %q", heading)
	}
	text, _, _ := strings.Cut(rest, "\n##")
	return text
}

func TestEveryCommandAndFlagIsDescribed(t *testing.T) {
	t.Parallel()
	const flagInHelp = `(?m)^ +(?:-\w, )?(--[\w-]+)`
	s, page := newShell(t, ""), readPage(t, commandsPage)
	shared, known := findSection(t, page, "Flags of every command"), map[string]bool{}
	check := func(help, description string) {
		for _, flag := range findCaptures(flagInHelp, help) {
			known[flag] = true
			if !regexp.MustCompile(flag + "[ `]").MatchString(description + shared) {
				t.Errorf("%s lacks %s of:\n%s", commandsPage, flag, help)
			}
		}
	}
	for _, program := range []string{"dimload", "factload"} {
		help := s.mustRun(t, program+" --help")
		check(help, "")
		commands := findCaptures(`(?m)^  ([a-z]+)  +[A-Z]`, help)
		if !slices.Contains(commands, "load") {
			t.Fatalf("found only %q in:\n%s", commands, help)
		}
		for _, command := range commands {
			check(s.mustRun(t, program+" "+command+" --help"), findSection(t, page, command))
		}
	}
	for _, flag := range findCaptures("(?m)^\\| `(?:-\\w, )?(--[\\w-]+)", page) {
		if !known[flag] {
			t.Errorf("%s has %s, which no command takes", commandsPage, flag)
		}
	}
}

func TestEveryJSONFieldIsDescribed(t *testing.T) {
	_, described, _ := strings.Cut(readPage(t, commandsPage), "\n## JSON\n")
	fields := map[string]bool{}
	collectJSONFields(reflect.TypeFor[cli.Document](), fields)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !strings.Contains(described, "`"+field+"`") {
			t.Errorf("%s lacks the field %s", commandsPage, field)
		}
	}
}

func collectJSONFields(typ reflect.Type, found map[string]bool) {
	switch typ.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectJSONFields(typ.Elem(), found)
	case reflect.Struct:
		for field := range typ.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" {
				found[name] = true
			}
			if field.IsExported() {
				collectJSONFields(field.Type, found)
			}
		}
	}
}

func TestEveryViewIsDescribed(t *testing.T) {
	t.Parallel()
	s, page := newShell(t, pgtest.Database(t)), readPage(t, commandsPage)
	s.mustRun(t, "dimload load store -c config.example.toml")
	rows, err := pgtest.Connect(t, s.database).Query(t.Context(), `select table_name::text, column_name::text
		from information_schema.views join information_schema.columns using (table_schema, table_name) where table_schema = 'starload'`)
	requireNoError(t, err)
	var view, column string
	tag, err := pgx.ForEachRow(rows, []any{&view, &column}, func() error {
		if !strings.Contains(findSection(t, page, "starload."+view), "`"+column+"`") {
			t.Errorf("%s lacks the column %s of starload.%s", commandsPage, column, view)
		}
		return nil
	})
	requireNoError(t, err)
	if tag.RowsAffected() == 0 {
		t.Error("the schema starload has no views")
	}
}
