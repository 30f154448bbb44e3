package pgtest

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/starload/starload/internal/embedded"
)

// Server is a PostgreSQL server that belongs to one test or package.
type Server struct {
	dir        string
	cluster    embedded.Cluster
	socket     embedded.Socket
	settings   embedded.Settings
	postmaster *embedded.Postmaster
}

// StartServer starts a server that is removed on cleanup. What settings leaves
// out has PostgreSQL's default, so commits are durable.
func StartServer(tb testing.TB, settings map[string]string) *Server {
	tb.Helper()
	s, err := newServer(settings)
	requireNoError(tb, err)
	tb.Cleanup(func() { requireNoError(tb, s.tearDown()) })
	return s
}

func newServer(settings embedded.Settings) (*Server, error) {
	s := &Server{settings: settings}
	if err := s.setUp(); err != nil {
		return nil, errors.Join(err, s.tearDown())
	}
	return s, nil
}

func (s *Server) setUp() (err error) {
	if s.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return err
	}
	if s.socket, err = embedded.NewSocket(); err != nil {
		return err
	}
	if s.cluster, err = embedded.Prepare(context.Background(), s.dir, func(string) {}, "--no-sync"); err != nil {
		return err
	}
	return s.launchPostmaster()
}

func (s *Server) launchPostmaster() (err error) {
	s.postmaster, err = s.cluster.Launch(context.Background(), s.socket, s.settings)
	return err
}

func (s *Server) createDatabase(database, options string) (string, error) {
	return s.ConnStringOf(database), execStatements(s.ConnString(), "CREATE DATABASE "+database+" "+options)
}

func (s *Server) dropDatabase(database string) error {
	return execStatements(s.ConnString(), dropStatement(database))
}

func (s *Server) tearDown() (err error) {
	if s.postmaster != nil {
		err = s.postmaster.Crash() // the data is deleted next, so skip the checkpoint
	}
	return errors.Join(err, os.RemoveAll(s.dir), os.RemoveAll(string(s.socket)))
}

// ConnString names the database postgres. It stays valid across restarts.
func (s *Server) ConnString() string { return s.ConnStringOf("postgres") }

// ConnStringOf names a database that the test has created.
func (s *Server) ConnStringOf(database string) string { return s.socket.ConnString(database) }

// Crash ends the server at once, cutting every connection and writing no checkpoint.
func (s *Server) Crash(tb testing.TB) {
	tb.Helper()
	requireNoError(tb, s.postmaster.Crash())
}

// Restart stops the server if it runs, starts it, and waits until it has recovered.
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	requireNoError(tb, s.postmaster.Stop())
	requireNoError(tb, s.launchPostmaster())
}
