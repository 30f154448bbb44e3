package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	// startupLock serializes Start and Close among processes. The lock files' names are shared with other versions of Starload.
	startupLock = "door.lock"
	// usersLock is held in shared mode by every process that uses the server.
	usersLock = "users.lock"
	// supervisorLock is held by the supervisor for as long as its server runs.
	supervisorLock = "keeper.lock"
	// socketFileName is the file to which the supervisor writes the socket directory, once the server accepts connections.
	socketFileName = "socket"
)

// Server is one process's handle on the embedded PostgreSQL.
type Server struct {
	dir    string
	socket Socket
	users  *flock.Flock
}

// Start returns a handle on the server whose data is in dir, and creates and starts the server if necessary. It
// reports slow steps to onMessage, which may be nil.
func Start(ctx context.Context, dir string, onMessage func(string)) (*Server, error) {
	if onMessage == nil {
		onMessage = func(string) {}
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, users: newFileLock(dir, usersLock)}
	if err := s.attach(ctx, onMessage); err != nil {
		return nil, errors.Join(fmt.Errorf("embedded PostgreSQL in %s: %w", dir, err), s.users.Unlock())
	}
	return s, nil
}

// ConnString is a URL for connecting to the server.
func (s *Server) ConnString() string { return s.socket.ConnString("postgres") }

func newFileLock(dir, name string) *flock.Flock { return flock.New(filepath.Join(dir, name)) }

func (s *Server) attach(ctx context.Context, onMessage func(string)) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	startup := newFileLock(s.dir, startupLock)
	if _, err := startup.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer startup.Close()
	if err := os.WriteFile(filepath.Join(s.dir, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	// This waits for a supervisor that is stopping its server.
	if _, err := s.users.TryRLockContext(ctx, pollInterval); err != nil {
		return err
	}
	for {
		if err := s.ensureSupervisor(ctx, onMessage); err != nil {
			return err
		}
		socket, err := os.ReadFile(filepath.Join(s.dir, socketFileName))
		if !errors.Is(err, fs.ErrNotExist) {
			s.socket = Socket(socket)
			return err
		}
		// A supervisor whose parent process has died is still starting the server.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (s *Server) ensureSupervisor(ctx context.Context, onMessage func(string)) error {
	supervisor := newFileLock(s.dir, supervisorLock)
	if isAbsent, err := supervisor.TryLock(); !isAbsent {
		return err
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(s.dir, socketFileName)), supervisor.Unlock()); err != nil {
		return err
	}
	cluster, err := Prepare(ctx, s.dir, onMessage)
	if err != nil {
		return err
	}
	return spawnSupervisor(ctx, cluster)
}

// probeLock reports whether try acquires l, and releases l again.
func probeLock(l *flock.Flock, try func() (bool, error)) (bool, error) {
	isAcquired, err := try()
	return isAcquired, errors.Join(err, l.Unlock())
}

// Close releases the handle. In the last process that uses the server, it waits until the server has stopped, so that
// the directory can then be copied or removed.
func (s *Server) Close() error {
	startup := newFileLock(s.dir, startupLock)
	defer startup.Close()
	if err := errors.Join(startup.Lock(), s.users.Unlock()); err != nil {
		return err
	}
	if isShared, err := s.hasOtherUsers(); isShared || err != nil {
		return err
	}
	supervisor := newFileLock(s.dir, supervisorLock)
	return errors.Join(supervisor.Lock(), supervisor.Unlock())
}

// hasOtherUsers reports whether usersLock is held in shared mode, by other processes, and not exclusively, by the supervisor.
func (s *Server) hasOtherUsers() (bool, error) {
	if isFree, err := probeLock(s.users, s.users.TryLock); isFree || err != nil {
		return false, err
	}
	return probeLock(s.users, s.users.TryRLock)
}
