// Package upgrade runs the current commands on a warehouse that a released version wrote.
package upgrade

import (
	"os"
	"path/filepath"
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

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
