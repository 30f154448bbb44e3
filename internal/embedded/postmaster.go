package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const pollInterval = 5 * time.Millisecond

// Settings are PostgreSQL's configuration parameters, by name.
type Settings map[string]string

// Socket is a private directory for a server's Unix socket.
type Socket string

// NewSocket makes a socket directory. It is not beside the data, because a
// socket's path is limited to about 100 bytes. The caller removes it.
func NewSocket() (Socket, error) {
	dir, err := os.MkdirTemp(socketParent, "starload-")
	return Socket(dir), err
}

// ConnString is a URL for the superuser's connection to a database.
func (s Socket) ConnString(database string) string {
	query := url.Values{"host": {string(s)}, "port": {"5432"}, "user": {superuser}, "sslmode": {"disable"}}
	// libpq does not read + as a space.
	return "postgres:///" + url.PathEscape(database) + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

// Command prepares a companion of the socket's server, such as a connection
// pooler, to run as the same account.
func (s Socket) Command(ctx context.Context, path string, args ...string) (*exec.Cmd, error) {
	owner, err := selectAccount(string(s))
	cmd := owner.newCommand(ctx, path, args...)
	stopWithParent(cmd)
	return cmd, err
}

// Postmaster is a running server, and a child of this process.
type Postmaster struct {
	cluster Cluster
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Launch starts the server and waits until it accepts connections.
func (c Cluster) Launch(ctx context.Context, socket Socket, settings Settings) (*Postmaster, error) {
	args := []string{"-k", string(socket), "-p", "5432", "-c", "listen_addresses="}
	for name, value := range settings {
		args = append(args, "-c", name+"="+value)
	}
	cmd, release, err := c.newCommand(context.WithoutCancel(ctx), "postgres", c.dataDir(), args...)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := c.chownSocket(socket); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(c.Log(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Postmaster{c, cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the exit status
		close(p.exited)
	}()
	if err := p.waitUntilReady(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Log is the path of the server's log.
func (c Cluster) Log() string { return filepath.Join(c.dir, "server.log") }

func (c Cluster) chownSocket(socket Socket) error {
	owner, err := selectAccount(c.dataDir())
	if err != nil {
		return err
	}
	return owner.chownTree(string(socket))
}

func (p *Postmaster) waitUntilReady(ctx context.Context) error {
	for {
		if pid, status := p.cluster.readPIDFile(); pid == p.cmd.Process.Pid && status == "ready" {
			return nil
		}
		select {
		case <-p.exited:
			output, err := os.ReadFile(p.cluster.Log())
			message := strings.TrimSpace(string(output))
			return errors.Join(fmt.Errorf("PostgreSQL did not start; %s says:\n%s", p.cluster.Log(), message), err)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), p.Stop())
		case <-time.After(pollInterval):
		}
	}
}

// readPIDFile reads the first and eighth lines of postmaster.pid, as pg_ctl does.
func (c Cluster) readPIDFile() (pid int, status string) {
	text, _ := os.ReadFile(filepath.Join(c.dataDir(), "postmaster.pid")) // absent unless a server runs or crashed
	lines := strings.Split(string(text), "\n")
	if len(lines) < 8 {
		return 0, ""
	}
	pid, _ = strconv.Atoi(strings.TrimSpace(lines[0]))
	return pid, strings.TrimSpace(lines[7])
}

// Stop aborts open transactions, writes a checkpoint, and waits for the server to exit.
func (p *Postmaster) Stop() error { return p.shutDown(fastShutdown) }

// Crash ends the server without a checkpoint, so that the next start must recover.
func (p *Postmaster) Crash() error { return p.shutDown(immediateShutdown) }

func (p *Postmaster) shutDown(mode shutdownMode) error {
	if err := p.sendSignal(mode); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.exited
	return nil
}
