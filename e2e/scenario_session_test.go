package e2e

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// secondSession is a script's second connection, which can block while the script continues.
type secondSession struct {
	conn *pgx.Conn
	// result receives the outcome of the running statements. It is nil while none are running.
	result chan error
}

// startSessionSQL sends statements on the second connection without waiting for them.
func (s *scenario) startSessionSQL(args []string) {
	second := &s.second
	if second.result != nil {
		s.Fatalf("the second session is busy; call session_wait first")
	}
	if second.conn == nil {
		second.conn = connectObserver(s.tb, s.database)
		// The test's context is cancelled before cleanup, which ends a blocked statement.
		s.tb.Cleanup(func() {
			if second.result != nil {
				<-second.result //nolint:errcheck // The script did not wait for this result.
			}
		})
	}
	result := make(chan error, 1)
	second.result = result
	go func(ctx context.Context, sql string) { result <- second.conn.PgConn().Exec(ctx, sql).Close() }(s.tb.Context(),
		s.unquoteArgument(args[0]))
}

// waitForSession waits for the statements of startSessionSQL, which must succeed.
func (s *scenario) waitForSession([]string) {
	if s.second.result == nil {
		s.Fatalf("the second session is idle; call session_start first")
	}
	err := <-s.second.result
	s.second.result = nil
	s.Check(err)
}

func (s *scenario) runSessionSQL(args []string) {
	s.startSessionSQL(args)
	s.waitForSession(nil)
}
