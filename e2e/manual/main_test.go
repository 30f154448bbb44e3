//go:build unix

// Package manual checks the README and the pages under docs/ against the real binaries.
//
// Three kinds of fenced block take part, in the page's order:
//
//	```console          each "$ " line is run on a terminal, and must print the lines below it
//	```toml file=NAME   is saved as NAME, whatever its language
//	```sql run          is run on the database
//
// After a change of output, paste the new one into the pages with:
//
//	go test ./e2e/manual -update
package manual

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/starload/starload/internal/embedded"
	"github.com/starload/starload/internal/pgtest"
)

const repository = "../.."

var update = flag.Bool("update", false, "rewrite the output shown in the pages")

// binaryDir is the directory that holds dimload and factload.
var binaryDir string

func TestMain(m *testing.M) {
	embedded.RunSupervisorIfRequested()
	code, err := installAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func installAndRun(m *testing.M) (code int, err error) {
	if binaryDir, err = os.MkdirTemp("", "manual-"); err != nil {
		return 1, err
	}
	defer os.RemoveAll(binaryDir)
	install := exec.Command("go", "install", "./cmd/...")
	install.Dir, install.Env = repository, append(os.Environ(), "GOBIN="+binaryDir)
	if out, err := install.CombinedOutput(); err != nil {
		return 1, fmt.Errorf("%s: %w\n%s", install, err, out)
	}
	return pgtest.Run(m), nil
}

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, name))
	requireNoError(t, err)
	return string(text)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
