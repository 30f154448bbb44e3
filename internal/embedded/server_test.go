//go:build unix

package embedded

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// joinFlag makes the test binary a user of a server, until its input ends.
const joinFlag = "--join"

func TestMain(m *testing.M) {
	RunSupervisorIfRequested()
	if len(os.Args) == 3 && os.Args[1] == joinFlag {
		if err := useUntilEOF(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func useUntilEOF(dir string) error {
	s, err := Start(context.Background(), dir, nil)
	if err != nil {
		return err
	}
	fmt.Println(s.ConnString())
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	return s.Close()
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is another program that uses a server.
type process struct {
	*exec.Cmd
	in  io.Closer
	out *bufio.Reader
}

func newJoinCommand(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	requireNoError(t, err)
	return exec.CommandContext(t.Context(), self, joinFlag, dir)
}

func startProcess(t *testing.T, cmd *exec.Cmd) process {
	t.Helper()
	in, err := cmd.StdinPipe()
	requireNoError(t, err)
	out, err := cmd.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, cmd.Start())
	return process{cmd, in, bufio.NewReader(out)}
}

func (p process) readConnString(t *testing.T) string {
	t.Helper()
	line, err := p.out.ReadString('\n')
	if err != nil || !strings.HasPrefix(line, "postgres:") {
		rest, _ := io.ReadAll(p.out)
		t.Fatalf("joining: %s%s %v", line, rest, err)
	}
	return strings.TrimSpace(line)
}

func (p process) closeAndWait(t *testing.T) {
	t.Helper()
	requireNoError(t, p.in.Close())
	requireNoError(t, p.Wait())
}

func (p process) killAndWait(t *testing.T) {
	t.Helper()
	requireNoError(t, p.Process.Kill())
	_ = p.Wait()
}

// queryValue runs statements, and returns the first value of the last one's result.
func queryValue(t *testing.T, connString, statements string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), connString)
	requireNoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), statements).ReadAll()
	requireNoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func isRunning(dir string) bool {
	pid, _ := Cluster{dir: dir}.readPIDFile()
	return pid != 0
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + description)
		}
	}
}

// prepareCluster returns a directory with a cluster that was created without fsync.
func prepareCluster(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	_, err := Prepare(t.Context(), dir, func(string) {}, "--no-sync")
	requireNoError(t, err)
	return dir
}

func TestDataPersistsBelowALongPrivatePath(t *testing.T) {
	t.Parallel()
	project := filepath.Join(t.TempDir(), strings.Repeat("it's a long $name, ", 8))
	requireNoError(t, os.Mkdir(project, 0o700))
	dir := filepath.Join(project, ".starload")
	var messages []string
	for _, step := range []struct{ statements, expected string }{
		{"CREATE TABLE kept AS SELECT lower('ÉΩЖ') AS word; " +
			"SELECT current_setting('fsync') || current_setting('listen_addresses')", "on"},
		{"SELECT word || current_setting('TimeZone') FROM public.kept", "éωжUTC"},
	} {
		s, err := Start(t.Context(), dir, func(message string) { messages = append(messages, message) })
		requireNoError(t, err)
		if got := queryValue(t, s.ConnString(), step.statements); got != step.expected {
			t.Errorf("%s: got %q, expected %q", step.statements, got, step.expected)
		}
		requireNoError(t, s.Close())
		if _, err := os.Stat(string(s.socket)); err == nil || isRunning(dir) {
			t.Error("the server or its socket outlived the last Close")
		}
	}
	if len(messages) != 1 {
		t.Errorf("messages %q, expected only the creation", messages)
	}
	status, err := exec.CommandContext(t.Context(), "sh", "-c", `cd "$0" && git init -q && git status --porcelain`,
		project).CombinedOutput()
	if err != nil || len(status) > 0 {
		t.Errorf("git status: %s %v", status, err)
	}
}

func TestProcessesShareOneServerUntilTheLastIsKilled(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), ".starload")
	first := startProcess(t, newJoinCommand(t, dir))
	second := startProcess(t, newJoinCommand(t, dir))
	last := startProcess(t, newJoinCommand(t, dir))
	connString := first.readConnString(t)
	if second.readConnString(t) != connString || last.readConnString(t) != connString {
		t.Error("processes that started together got different servers")
	}
	first.closeAndWait(t)
	second.killAndWait(t)
	if got := queryValue(t, connString, "SELECT 1 FROM pg_sleep(0.2)"); got != "1" {
		t.Errorf("got %q from the server", got)
	}
	last.killAndWait(t)
	waitUntil(t, "the server stops", func() bool { return !isRunning(dir) })
	next := startProcess(t, newJoinCommand(t, dir))
	queryValue(t, next.readConnString(t), "SELECT 1")
	next.closeAndWait(t)
}

func TestStartSucceedsAfterAProcessIsKilledDuringStartup(t *testing.T) {
	t.Parallel()
	dir := prepareCluster(t)
	for delay := time.Duration(0); delay < 120*time.Millisecond; delay += 15 * time.Millisecond {
		killed := startProcess(t, newJoinCommand(t, dir))
		time.Sleep(delay)
		killed.killAndWait(t)
		s, err := Start(t.Context(), dir, nil)
		requireNoError(t, err)
		queryValue(t, s.ConnString(), "SELECT 1")
		requireNoError(t, s.Close())
	}
}

func TestAKilledServerIsRecovered(t *testing.T) {
	t.Parallel()
	dir := prepareCluster(t)
	before, err := Start(t.Context(), dir, nil)
	requireNoError(t, err)
	queryValue(t, before.ConnString(), "CREATE TABLE kept AS SELECT 7 AS n; SELECT 1")
	pid, _ := Cluster{dir: dir}.readPIDFile()
	requireNoError(t, syscall.Kill(pid, syscall.SIGKILL))
	requireNoError(t, before.Close())
	after, err := Start(t.Context(), dir, nil)
	requireNoError(t, err)
	if got := queryValue(t, after.ConnString(), "SELECT n FROM kept"); got != "7" {
		t.Errorf("got %q after recovery", got)
	}
	requireNoError(t, after.Close())
}

func TestStartWaitsForAStoppingServer(t *testing.T) {
	t.Parallel()
	dir := prepareCluster(t)
	cluster, err := Prepare(t.Context(), dir, nil)
	requireNoError(t, err)
	socket, err := NewSocket()
	requireNoError(t, err)
	defer os.RemoveAll(string(socket))
	stopping, err := cluster.Launch(t.Context(), socket, nil)
	requireNoError(t, err)
	time.AfterFunc(300*time.Millisecond, func() { _ = stopping.Stop() })
	s, err := Start(t.Context(), dir, nil)
	requireNoError(t, err)
	queryValue(t, s.ConnString(), "SELECT 1")
	requireNoError(t, s.Close())
}

func TestStartupErrorIncludesTheServerLog(t *testing.T) {
	t.Parallel()
	dir := prepareCluster(t)
	requireNoError(t, os.WriteFile(filepath.Join(dir, "data", "postgresql.auto.conf"), []byte("no_such_setting = 1\n"), 0o600))
	_, err := Start(t.Context(), dir, nil)
	checkErrorContains(t, err, "server.log", "no_such_setting")
}

func TestAnOrdinaryUserCanRunIt(t *testing.T) {
	t.Parallel()
	home, err := os.MkdirTemp(socketParent, "starload-home-")
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, os.RemoveAll(home)) })
	// The build directory is closed to other accounts, so they get a copy of the program.
	program, err := os.ReadFile(newJoinCommand(t, "").Path)
	requireNoError(t, err)
	syscall.ForkLock.RLock() // a child forked meanwhile would keep the copy busy
	err = os.WriteFile(filepath.Join(home, "program"), program, 0o700)
	syscall.ForkLock.RUnlock()
	requireNoError(t, err)
	ordinary, err := selectAccount(home)
	requireNoError(t, err)
	requireNoError(t, ordinary.chownTree(home))

	user := startProcess(t, ordinary.newCommand(t.Context(), filepath.Join(home, "program"), joinFlag, filepath.Join(home, ".starload")))
	if got := queryValue(t, user.readConnString(t), "SHOW data_directory"); !strings.HasPrefix(got, home) {
		t.Errorf("the data is in %s, expected it below %s", got, home)
	}
	user.closeAndWait(t)
}

func checkErrorContains(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, expected one that mentions %q", err, word)
		}
	}
}
