//go:build unix

package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

var (
	fence = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	// prompt is a command, which goes on after a backslash or while a quote is open.
	prompt = regexp.MustCompile(`(?m)^\$ ((?:[^\n"'\\]|\\(?s:.)|"[^"]*"|'[^']*')+)\n`)
	// nondeterministicOutput is what differs between two runs: durations, and times of the present day.
	nondeterministicOutput = regexp.MustCompile(`\d+\.\d+s\b|"seconds": [\d.e-]+|20(2[6-9]|[3-8]\d)-\d\d-\d\d \d\d:\d\d:\d\d`)
)

// The tutorial is one session, on the embedded server.
func TestTutorial(t *testing.T) {
	t.Parallel()
	const name = "docs/tutorial.md"
	updatePage(t, name, newShell(t, "").runBlocks(t, readPage(t, name)))
}

// Each section of these pages runs in a new directory and database.
func TestSections(t *testing.T) {
	t.Parallel()
	if pgtest.Citus() {
		t.Skip("the pages show one server")
	}
	for _, name := range []string{"concepts", "commands", "recipes", "existing-tables", "what-if"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			name := "docs/" + name + ".md"
			sections := strings.Split(readPage(t, name), "\n## ")
			for i, section := range sections {
				if strings.Contains(section, "```console") {
					sections[i] = newShell(t, pgtest.Database(t)).runBlocks(t, section)
				}
			}
			updatePage(t, name, strings.Join(sections, "\n## "))
		})
	}
}

func updatePage(t *testing.T, name, text string) {
	t.Helper()
	if *update && !t.Failed() {
		requireNoError(t, os.WriteFile(filepath.Join(repository, name), []byte(text), 0o644))
	}
}

// runBlocks executes the fenced blocks of text, and returns text with the actual output.
func (s *shell) runBlocks(t *testing.T, text string) string {
	t.Helper()
	return fence.ReplaceAllStringFunc(text, func(block string) string {
		parts := fence.FindStringSubmatch(block)
		info, body := parts[1], parts[2]
		switch _, file, isFile := strings.Cut(info, " file="); {
		case isFile:
			s.saveFile(t, file, body)
		case info == "sql run":
			_, err := pgtest.Connect(t, s.database).Exec(t.Context(), body)
			requireNoError(t, err)
		case info == "console":
			return "```console\n" + s.replayTranscript(t, body) + "```"
		}
		return block
	})
}

func (s *shell) replayTranscript(t *testing.T, transcript string) string {
	t.Helper()
	var replayed strings.Builder
	shown := prompt.Split(transcript, -1)
	if shown[0] != "" {
		t.Fatalf("this block does not start with a command:\n%s", transcript)
	}
	for i, command := range prompt.FindAllStringSubmatch(transcript, -1) {
		got, expected := s.runCommand(t, command[1]), shown[i+1]
		switch {
		case nondeterministicOutput.ReplaceAllString(got, "") == nondeterministicOutput.ReplaceAllString(expected, ""):
			got = expected
		case !*update:
			t.Errorf("%sprinted:\n%s\nThe page shows:\n%s", command[0], got, expected)
		}
		replayed.WriteString(command[0] + got)
	}
	return replayed.String()
}
