package bench

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starload/starload/internal/embedded"
)

// binDir holds the loaders, once built.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "starload-bench-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var buildLoaders = sync.OnceValue(func() error {
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", binDir, "../cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("building the loaders: %w\n%s", err, out)
	}
	return nil
})

// psqlPath bypasses Debian's wrapper script, whose start-up time would count against the baselines.
var psqlPath = sync.OnceValues(func() (string, error) {
	initdb, err := embedded.Program(context.Background(), "initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	return filepath.Join(filepath.Dir(initdb), "psql"), err
})

// runProcess runs a program to its end, and returns what it printed and its peak memory.
func runProcess(tb testing.TB, input, program string, args ...string) (string, metrics) {
	tb.Helper()
	var out, messages bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &messages
	requireNoError(tb, cmd.Start())
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	measurements := metrics{}
	for {
		select {
		case err := <-exited:
			if err != nil {
				tb.Fatalf("%s: %v\n%s%s%s", cmd, err, input, &out, &messages)
			}
			return strings.TrimSpace(out.String()), measurements
		case <-time.After(10 * time.Millisecond):
			recordPeakMemory(measurements, cmd.Process.Pid)
		}
	}
}

// recordPeakMemory reads the peak resident size of the running process pid. The value that wait returns is unusable,
// because it includes the memory of the parent process.
func recordPeakMemory(measurements metrics, pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // only Linux has it
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	if _, err := fmt.Sscan(rest, &kilobytes); err == nil {
		measurements["peak-MB"] = kilobytes / 1024
	}
}

// runLoader runs dimload or factload with a configuration file.
func (w warehouse) runLoader(program, configuration string, args ...string) metrics {
	w.tb.Helper()
	_, measurements := runProcess(w.tb, "", filepath.Join(binDir, program),
		append(args, "-c", configuration, "--database", w.connString)...)
	return measurements
}

// runPsql runs a script in one transaction, in a session tuned for it.
func (w warehouse) runPsql(script string) (string, metrics) {
	w.tb.Helper()
	path, err := psqlPath()
	requireNoError(w.tb, err)
	const tuning = `set temp_buffers = '1GB'\; set random_page_cost = 1.1;` + "\n"
	return runProcess(w.tb, tuning+script, path, "-XqAt1", "-v", "ON_ERROR_STOP=1", "-f", "-", w.connString)
}

func duckDBProgram() string { return os.Getenv("STARLOAD_BENCH_DUCKDB") }

// duckDB runs a script with the warehouse attached as pg.
func (w warehouse) duckDB(script string) metrics {
	w.tb.Helper()
	const preamble = `set autoinstall_known_extensions = false; load '%s';
set preserve_insertion_order = false; set asof_loop_join_threshold = 0;
attach '%s' as pg (type postgres);
`
	extension := cmp.Or(os.Getenv("STARLOAD_BENCH_DUCKDB_EXTENSION"), "postgres")
	_, measurements := runProcess(w.tb, fmt.Sprintf(preamble, extension, w.connString)+script, duckDBProgram(), "-unsigned", "-bail")
	return measurements
}

// readCSV returns DuckDB's expression for reading path. It still samples the file for the planner. Times are read
// without a zone, which avoids the ICU library.
func readCSV(path string, cs columns) string {
	types := strings.ReplaceAll(cs.joinFormatted("'%s': '%s'", ", "), "timestamptz", "timestamp")
	return fmt.Sprintf("read_csv('%s', header = true, sample_size = 2048, columns = {%s})", path, types)
}
