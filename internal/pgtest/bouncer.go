package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// bouncerSettings keep PgBouncer's strict defaults for startup parameters and prepared statements.
const bouncerSettings = `[databases]
* = host=%[1]s port=5432 auth_user=postgres
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = 6432
pool_mode = transaction
server_round_robin = 1
default_pool_size = 40
max_client_conn = 500
auth_type = trust
auth_file = %[1]s/users.txt
logfile = %[1]s/pgbouncer.log
`

// PgBouncer reports whether connections pass a pooler, so that no session state lasts beyond a transaction.
func PgBouncer() bool { return os.Getenv("STARLOAD_TEST_PGBOUNCER") != "" && !Citus() }

// bouncer is a server behind a PgBouncer, which listens in the same socket directory.
type bouncer struct {
	server *Server
	cmd    *exec.Cmd
}

func startBouncer(s *Server) (*bouncer, error) {
	b := &bouncer{server: s}
	if err := b.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting pgbouncer, which must be on PATH: %w", err), s.tearDown())
	}
	return b, nil
}

func (b *bouncer) start() error {
	dir := string(b.server.socket)
	settings := filepath.Join(dir, "pgbouncer.ini")
	err := errors.Join(
		os.WriteFile(settings, fmt.Appendf(nil, bouncerSettings, dir), 0o644),
		os.WriteFile(filepath.Join(dir, "users.txt"), []byte(`"postgres" ""`+"\n"), 0o644))
	if err != nil {
		return err
	}
	if b.cmd, err = b.server.socket.Command(context.Background(), "pgbouncer", settings); err != nil {
		return err
	}
	if err := b.cmd.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if err = execStatements(toPoolerConnString(b.server.ConnString())); err == nil {
			return nil
		}
	}
	b.stop()
	log, _ := os.ReadFile(filepath.Join(dir, "pgbouncer.log")) // absent if it never ran
	return fmt.Errorf("%w\n%s", err, log)
}

func toPoolerConnString(connString string) string {
	return strings.Replace(connString, "port=5432", "port=6432", 1)
}

func (b *bouncer) createDatabase(database, options string) (string, error) {
	connString, err := b.server.createDatabase(database, options)
	return toPoolerConnString(connString), err
}

func (b *bouncer) dropDatabase(database string) error { return b.server.dropDatabase(database) }

func (b *bouncer) stop() {
	_ = b.cmd.Process.Kill()
	_ = b.cmd.Wait()
}

func (b *bouncer) tearDown() error {
	b.stop()
	return b.server.tearDown()
}
