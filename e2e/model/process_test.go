package model

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

const (
	// failureExitCode is the exit code of a database failure.
	failureExitCode = 1
	// timeout makes a process that hangs fail with its output.
	timeout = 2 * time.Minute
)

// process is a running command.
type process struct {
	command
	cmd    *exec.Cmd
	output bytes.Buffer
	cancel func()
	ended  chan struct{}
}

// newProcess prepares a command to run as the real program.
func (w *warehouse) newProcess(c command, database string) *process {
	w.t.Helper()
	program := filepath.Join(w.dir, c.program)
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if _, err := os.Lstat(program); err != nil {
		self, err := os.Executable()
		requireNoError(w.t, err)
		requireNoError(w.t, os.Symlink(self, program))
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), timeout)
	p := &process{command: c, cancel: cancel, ended: make(chan struct{})}
	p.cmd = exec.CommandContext(ctx, program, append(c.buildArgs(), "--database", database)...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.dir, &p.output, &p.output
	return p
}

func (w *warehouse) startProcess(p *process) {
	w.t.Helper()
	requireNoError(w.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code says it all.
		close(p.ended)
	}()
}

// kill is kill -9, and returns when the process is gone.
func (p *process) kill() {
	p.cancel()
	<-p.ended
}

// waitForProcess requires that a process succeeds or ends with one of the codes, and returns its code.
func (w *warehouse) waitForProcess(p *process, allowed ...int) int {
	w.t.Helper()
	<-p.ended
	p.cancel()
	code, output := p.cmd.ProcessState.ExitCode(), p.output.Bytes()
	if code != 0 && !slices.Contains(allowed, code) || bytes.Contains(output, []byte("deadlock")) ||
		bytes.Contains(output, []byte("outside Starload")) {
		w.t.Fatalf("%s ended with %s:\n%s", p.command, p.cmd.ProcessState, output)
	}
	return code
}

// killedExitCode is the exit code that the system reports after kill -9.
func killedExitCode() int {
	if runtime.GOOS == "windows" {
		return 1
	}
	return -1
}

// waitUntilIdle waits until the server has ended the transactions of processes that are gone.
func (w *warehouse) waitUntilIdle() {
	w.t.Helper()
	const busy = `select query from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()
		and application_name in ('dimload', 'factload') and state <> 'idle'`
	for deadline := time.Now().Add(timeout); len(queryRows[text](w, busy)) > 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("a transaction outlives its process: %v", queryRows[text](w, busy))
		}
	}
}
