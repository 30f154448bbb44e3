package embedded

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	supervisorFlag = "--keep-embedded-postgres"
	// readyResponse is what a supervisor prints on success. Any other output is an error message.
	readyResponse = "ready\n"

	predecessorTimeout = 15 * time.Second
)

// serverSettings are tuned for bulk loads on a small machine, and leave durability on.
var serverSettings = Settings{
	"shared_buffers":       "256MB",
	"work_mem":             "64MB",
	"maintenance_work_mem": "256MB",
	"temp_buffers":         "64MB",
	"max_wal_size":         "4GB",
	"random_page_cost":     "1.1",
	"jit":                  "off",
}

// RunSupervisorIfRequested runs the supervisor and exits if [Start] spawned this process as one. Otherwise it does nothing.
func RunSupervisorIfRequested() {
	if len(os.Args) != 4 || os.Args[1] != supervisorFlag {
		return
	}
	// The parent process may have exited before the response is written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := supervise(Cluster{dir: os.Args[2], bin: os.Args[3]}); err != nil {
		fmt.Fprint(os.Stdout, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// spawnSupervisor starts a supervisor process, and waits for its response.
func spawnSupervisor(ctx context.Context, c Cluster) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self, supervisorFlag, c.dir, c.bin)
	cmd.SysProcAttr = newDetachedProcAttr()
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	response := make(chan error, 1)
	go func() {
		response <- readResponse(bufio.NewReader(out))
		_ = cmd.Wait() // only so that it leaves no zombie
	}()
	select {
	case err := <-response:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func readResponse(r *bufio.Reader) error {
	firstLine, _ := r.ReadString('\n')
	if firstLine == readyResponse {
		return nil
	}
	if firstLine == "" {
		return errors.New("the process that supervises the server exited without a message; run the command again")
	}
	rest, err := io.ReadAll(r)
	return errors.Join(errors.New(firstLine+string(rest)), err)
}

// supervise starts the server, and stops it when no process holds usersLock or on a signal.
func supervise(c Cluster) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	supervisor, users := newFileLock(c.dir, supervisorLock), newFileLock(c.dir, usersLock)
	// usersLock is released only by exiting, so the next process that acquires it finds no supervisor.
	defer runtime.KeepAlive(users)
	if isFirst, err := supervisor.TryLock(); err != nil {
		return err
	} else if !isFirst {
		// Another supervisor, spawned by a process that was killed, is already starting the server.
		fmt.Fprint(os.Stdout, readyResponse)
		return nil
	}
	defer supervisor.Close()
	socket, err := NewSocket()
	if err != nil {
		return err
	}
	defer os.RemoveAll(string(socket))
	server, err := launchWithRetry(ctx, c, socket)
	if err != nil {
		return err
	}
	socketFile := filepath.Join(c.dir, socketFileName)
	defer os.Remove(socketFile)
	if err := publishSocket(socketFile, socket); err != nil {
		return errors.Join(err, server.Stop())
	}
	fmt.Fprint(os.Stdout, readyResponse)

	unused := make(chan error, 1)
	go func() { unused <- users.Lock() }()
	select {
	case err = <-unused:
	case <-server.exited:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Stop())
}

// launchWithRetry launches the server, and retries for predecessorTimeout while postmaster.pid names an earlier one.
// After a server or supervisor is killed, PostgreSQL refuses to start until its remaining processes exit.
func launchWithRetry(ctx context.Context, c Cluster, socket Socket) (*Postmaster, error) {
	for deadline := time.Now().Add(predecessorTimeout); ; time.Sleep(20 * pollInterval) {
		predecessor, _ := c.readPIDFile()
		server, err := c.Launch(ctx, socket, serverSettings)
		if err == nil || predecessor == 0 || ctx.Err() != nil || time.Now().After(deadline) {
			return server, err
		}
	}
}

func publishSocket(path string, socket Socket) error {
	if err := os.WriteFile(path+".new", []byte(socket), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
