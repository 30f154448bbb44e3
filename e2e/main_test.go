// Package e2e tests the two commands from outside, against a real PostgreSQL.
package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
)

var programs = map[string]cli.Program{"dimload": cli.Dimload, "factload": cli.Factload}

// TestMain lets the test binary be either command, which saves linking them.
func TestMain(m *testing.M) {
	if program, ok := programs[strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")]; ok {
		os.Exit(cli.Main(program))
	}
	pgtest.Main(m)
}

// installCommands returns a directory that holds dimload and factload.
func installCommands(tb testing.TB) string {
	tb.Helper()
	self, err := os.Executable()
	requireNoError(tb, err)
	dir := tb.TempDir()
	for name := range programs {
		if runtime.GOOS == "windows" {
			name += ".exe"
		}
		requireNoError(tb, os.Symlink(self, filepath.Join(dir, name)))
	}
	return dir
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
