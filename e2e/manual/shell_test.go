//go:build unix

package manual

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

const (
	terminalColumns = 120
	// shownHome replaces the test's directory in the pages.
	shownHome = "/home/me"
)

// shell is a reader's terminal, which starts in a copy of the repository's example.
type shell struct {
	home, dir string
	// database overrides the configured one, unless it is empty.
	database string
}

func newShell(t *testing.T, database string) *shell {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	s := &shell{home: home, dir: filepath.Join(home, "starload"), database: database}
	requireNoError(t, os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS(filepath.Join(repository, "examples"))))
	s.saveFile(t, "config.example.toml", readPage(t, "config.example.toml"))
	return s
}

func (s *shell) saveFile(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join(s.dir, name)
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// runCommand returns what a command leaves on the screen, and a last line with its exit code unless that is 0.
func (s *shell) runCommand(t *testing.T, command string) string {
	t.Helper()
	if to, ok := strings.CutPrefix(command, "cd "); ok {
		s.dir = filepath.Join(s.dir, to)
		return ""
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "PATH="+binaryDir+":"+os.Getenv("PATH"), "STARLOAD_DATABASE="+s.database,
		"XDG_CACHE_HOME="+s.home, "NO_COLOR=1", "PSQL_PAGER=cat", "PSQLRC="+os.DevNull, "PGTZ=UTC")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: terminalColumns})
	requireNoError(t, err)
	defer terminal.Close()
	printed, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error
	screen := strings.ReplaceAll(renderScreen(string(printed)), s.home, shownHome)
	if cmd.Wait() != nil {
		screen += fmt.Sprintf("(exit code %d)\n", cmd.ProcessState.ExitCode())
	}
	return screen
}

// mustRun runs a command that must exit with 0.
func (s *shell) mustRun(t *testing.T, command string) string {
	t.Helper()
	screen := s.runCommand(t, command)
	if strings.Contains(screen, "(exit code") {
		t.Fatalf("%s\n%s", command, screen)
	}
	return screen
}

// renderScreen drops what the progress bar drew and erased, and the blank lines at both ends.
func renderScreen(printed string) string {
	var screen strings.Builder
	for line := range strings.Lines(printed) {
		line = strings.TrimRight(line, "\r\n")
		screen.WriteString(strings.TrimRight(line[strings.LastIndexByte(line, '\r')+1:], " ") + "\n")
	}
	if text := strings.Trim(screen.String(), "\n"); text != "" {
		return text + "\n"
	}
	return ""
}
