package operator

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
)

const (
	exitRefused    = 3
	commandTimeout = 2 * time.Minute
	// maxLoggedScriptBytes is the size above which a failed script goes to a file.
	maxLoggedScriptBytes = 16 << 10
)

// warehouse is a directory and a database. It records all that is done to them as a scenario for e2e/testdata.
type warehouse struct {
	t    *testing.T
	dir  string
	pool *pgxpool.Pool
	// files has the uncompressed content of the files in dir, by path.
	files  map[string]string
	script strings.Builder
}

func newWarehouse(t *testing.T) *warehouse {
	w := &warehouse{t: t, dir: t.TempDir(), pool: pgtest.Pool(t)}
	t.Cleanup(w.logScriptOnFailure)
	self, err := os.Executable()
	requireNoError(t, err)
	for name := range programs {
		requireNoError(t, os.Symlink(self, w.getProgramPath(name)))
	}
	return w
}

func (w *warehouse) getProgramPath(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(w.dir, name)
}

func (w *warehouse) recordLine(format string, args ...any) {
	fmt.Fprintf(&w.script, format+"\n", args...)
}

func (w *warehouse) logScriptOnFailure() {
	switch {
	case !w.t.Failed():
	case w.script.Len() <= maxLoggedScriptBytes:
		w.t.Logf("as a scenario for e2e/testdata:\n%s", &w.script)
	default:
		file, err := os.CreateTemp("", "starload-operator-*.txtar")
		requireNoError(w.t, err)
		_, err = file.WriteString(w.script.String())
		requireNoError(w.t, errors.Join(err, file.Close()))
		w.t.Logf("the scenario for e2e/testdata is in %s", file.Name())
	}
}

func (w *warehouse) execSQL(statements string) {
	w.t.Helper()
	w.recordLine("sql %s", statements)
	_, err := w.pool.Exec(w.t.Context(), statements)
	requireNoError(w.t, err)
}

// syncFiles makes dir hold exactly files. Unchanged files are not touched, and those with a new path are renamed or compressed.
func (w *warehouse) syncFiles(files map[string]string) {
	w.t.Helper()
	obsolete := slices.DeleteFunc(slices.Sorted(maps.Keys(w.files)), func(name string) bool { return files[name] != "" })
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] == w.files[name] {
			continue
		}
		if directory := filepath.Join(w.dir, path.Dir(name)); !isExistingPath(directory) {
			w.recordLine("mkdir %s", path.Dir(name))
			requireNoError(w.t, os.MkdirAll(directory, 0o700))
		}
		index := slices.IndexFunc(obsolete, func(old string) bool { return w.files[old] == files[name] && path.Ext(old) == path.Ext(name) })
		if index < 0 {
			w.writeFile(name, files[name])
			continue
		}
		w.recordLine("mv %s %s", obsolete[index], name)
		requireNoError(w.t, os.Rename(filepath.Join(w.dir, obsolete[index]), filepath.Join(w.dir, name)))
		obsolete = slices.Delete(obsolete, index, index+1)
	}
	for _, name := range obsolete {
		w.recordLine("rm %s", name)
		requireNoError(w.t, os.Remove(filepath.Join(w.dir, name)))
	}
	w.files = files
}

func isExistingPath(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (w *warehouse) writeFile(name, content string) {
	w.t.Helper()
	plainName, isCompressed := strings.CutSuffix(name, ".gz")
	w.recordLine("write %s\n  %s", plainName, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n  "))
	data := []byte(content)
	if isCompressed {
		w.recordLine("exec gzip -fnk %s", plainName)
		if w.files[plainName] == "" {
			w.recordLine("rm %s", plainName)
		}
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, err := writer.Write(data)
		requireNoError(w.t, errors.Join(err, writer.Close()))
		data = compressed.Bytes()
	}
	requireNoError(w.t, os.WriteFile(filepath.Join(w.dir, name), data, 0o600))
}

// runProgram requires exit code 0 or 3, and returns the JSON document and standard error.
func (w *warehouse) runProgram(program string, args ...string) (cli.Document, string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, w.getProgramPath(program),
		slices.Concat(args, []string{"--json", "--database", w.pool.Config().ConnString()})...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.dir, &stdout, &stderr
	err := cmd.Run()
	code := cmd.ProcessState.ExitCode()
	commandLine := program + " " + strings.Join(args, " ")
	if code != 0 {
		commandLine = fmt.Sprint("exit ", code, " ", commandLine)
	}
	w.recordLine("%s", commandLine)
	for line := range strings.Lines(stderr.String()) {
		w.recordLine("#   %s", strings.TrimRight(line, "\n"))
	}
	if code != 0 && code != exitRefused {
		w.t.Fatalf("%s: %v, expected exit code 0 or %d\n%s", commandLine, err, exitRefused, &stderr)
	}
	var document cli.Document
	requireNoError(w.t, json.Unmarshal(stdout.Bytes(), &document))
	for _, result := range document.Results {
		if result.Status == "loaded" && result.Kind == "fact" {
			w.recordLine("#   run %d: %s: read %d, loaded %d, replaced %d", result.Run, result.Source, result.Read, result.Loaded,
				result.Replaced)
		}
	}
	return document, stderr.String()
}
