package runner

import (
	"context"
	"sync"
)

// commitSequencer orders the concurrent deliveries of one table. Each takes its locks and its run number after its predecessor has,
// and inserts inferred members and commits only after its predecessor has committed. So keys follow source order,
// a failure stops all later deliveries, and no wait here can deadlock with one in the server.
// Only one goroutine may use the sequencer; each delivery's goroutine uses its ticket.
type commitSequencer struct{ last *commitTicket }

// commitTicket is one delivery's position in a [commitSequencer].
type commitTicket struct {
	predecessor *commitTicket
	// started is closed by markStarted, and finished when this delivery and all before it have ended.
	started, finished chan struct{}
	markStarted       func()
	// err is the first failure of this delivery or any before it. It may be read once finished is closed.
	err error
}

func newCommitSequencer() *commitSequencer {
	s := &commitSequencer{}
	first := s.issueTicket()
	first.markStarted()
	close(first.finished)
	return s
}

// issueTicket appends a delivery to the sequence.
func (s *commitSequencer) issueTicket() *commitTicket {
	ticket := &commitTicket{predecessor: s.last, started: make(chan struct{}), finished: make(chan struct{})}
	ticket.markStarted = sync.OnceFunc(func() { close(ticket.started) })
	s.last = ticket
	return ticket
}

// waitUntilStarted waits until the last delivery has started its run, or has ended. It returns a failure that is already known.
func (s *commitSequencer) waitUntilStarted(ctx context.Context) error {
	select {
	case <-s.last.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-s.last.finished:
		return s.last.err
	default:
		return nil
	}
}

// waitUntilFinished waits until all deliveries have ended, and returns the first failure.
func (s *commitSequencer) waitUntilFinished(ctx context.Context) error {
	return s.last.waitUntilFinished(ctx)
}

func (t *commitTicket) waitUntilFinished(ctx context.Context) error {
	select {
	case <-t.finished:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *commitTicket) waitForPredecessor(ctx context.Context) error {
	return t.predecessor.waitUntilFinished(ctx)
}

// finish ends the delivery with err, which may be nil, once its predecessor has ended.
func (t *commitTicket) finish(ctx context.Context, err error) {
	t.err = t.waitForPredecessor(ctx)
	if t.err == nil {
		t.err = err
	}
	// Dropping the link lets finished tickets be collected.
	t.predecessor = nil
	close(t.finished)
	t.markStarted()
}
