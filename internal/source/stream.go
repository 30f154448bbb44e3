package source

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// minReadAheadBytes is the lower bound of Options.Ahead that keeps the parsers busy.
	minReadAheadBytes = 4 << 20
	// maxParsers is enough goroutines to saturate one COPY.
	maxParsers = 8
)

// Prepared is a batch with the state that the caller's prepare function computed for it.
type Prepared[S any] struct {
	*Batch
	// State is recycled as it was left, so that its buffers can be used again.
	State S

	pool   *sync.Pool
	parsed chan error
	// accountedBytes is what the batch counts against Options.Ahead.
	accountedBytes int64
}

// Release recycles the batch and its state. Neither may be used afterwards.
func (p *Prepared[S]) Release() {
	if p.Batch != nil {
		p.release()
		p.Batch = nil
		p.pool.Put(p)
	}
}

// Stream reads a bound input and yields its batches in order. Each has been
// passed to prepare, if that is not nil, on one of several goroutines. An error
// ends the stream, and no goroutine outlives it.
func (in *Input) Stream[S any](ctx context.Context, prepare func(*Batch, *S)) iter.Seq2[*Prepared[S], error] {
	return func(yield func(*Prepared[S], error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		s := newStream(in, prepare)
		defer s.workers.Wait()
		defer cancel()
		s.workers.Go(func() { s.readBlocks(ctx) })
		for {
			p, err := s.nextBatch(ctx)
			if p == nil {
				if err != nil {
					yield(nil, in.explainFailure(err))
				}
				return
			}
			if !yield(p, nil) {
				return
			}
		}
	}
}

type stream[S any] struct {
	in      *Input
	prepare func(*Batch, *S)
	pool    sync.Pool
	workers sync.WaitGroup
	// callerParser is the parser of the caller's goroutine.
	callerParser *parser
	// Every batch goes into both channels: ordered for the caller, unparsed for the parsers.
	ordered, unparsed chan *Prepared[S]
	// readErr is set before ordered is closed.
	readErr error
	// bufferedBytes counts the bytes that are read but not yet yielded. batchConsumed signals a decrease.
	bufferedBytes    atomic.Int64
	maxBufferedBytes int64
	batchConsumed    chan struct{}
}

func newStream[S any](in *Input, prepare func(*Batch, *S)) *stream[S] {
	ahead := max(in.options.ReadAheadBytes, minReadAheadBytes)
	return &stream[S]{
		in:               in,
		prepare:          prepare,
		maxBufferedBytes: ahead,
		ordered:          make(chan *Prepared[S], ahead/blockSize),
		unparsed:         make(chan *Prepared[S], 1),
		batchConsumed:    make(chan struct{}, 1),
	}
}

// nextBatch waits for the next batch in source order, and returns nil at the end.
func (s *stream[S]) nextBatch(ctx context.Context) (*Prepared[S], error) {
	p, more := <-s.ordered
	if !more {
		if s.readErr != nil {
			return nil, s.readErr
		}
		return nil, s.in.finishStream()
	}
	if err := s.waitUntilParsed(ctx, p); err != nil {
		return nil, err
	}
	s.bufferedBytes.Add(-p.accountedBytes)
	select {
	case s.batchConsumed <- struct{}{}:
	default:
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// waitUntilParsed parses other blocks until p is parsed. The parser goroutines leave one processor
// to the caller, so that the server need not wait while they are busy.
func (s *stream[S]) waitUntilParsed(ctx context.Context, p *Prepared[S]) error {
	for len(p.parsed) == 0 {
		select {
		case err := <-p.parsed:
			return err
		case other, more := <-s.unparsed:
			if !more {
				return <-p.parsed
			}
			if s.callerParser == nil {
				s.callerParser = s.in.newParser()
			}
			s.parseBatch(ctx, s.callerParser, other)
		}
	}
	return <-p.parsed
}

// readBlocks cuts the input into blocks, and starts a parser for each of the first few.
func (s *stream[S]) readBlocks(ctx context.Context) {
	defer close(s.ordered)
	defer close(s.unparsed)
	parsers := min(max(runtime.GOMAXPROCS(0)-1, 1), maxParsers)
	for n := 0; ; n++ {
		p, err := s.readBlock(ctx)
		if err != nil {
			if !errors.Is(err, errEndOfRows) {
				s.readErr = err
			}
			return
		}
		if n < parsers {
			s.workers.Go(func() {
				parser := s.in.newParser()
				for p := range s.unparsed {
					s.parseBatch(ctx, parser, p)
				}
			})
		}
		s.unparsed <- p
		select {
		case s.ordered <- p:
		case <-ctx.Done():
		}
	}
}

func (s *stream[S]) readBlock(ctx context.Context) (*Prepared[S], error) {
	for s.bufferedBytes.Load() > s.maxBufferedBytes && ctx.Err() == nil {
		select {
		case <-s.batchConsumed:
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	b := s.in.newBatch()
	if err := s.in.reader.readBlock(ctx, &b.block); err != nil {
		b.release()
		return nil, err
	}
	p, recycled := s.pool.Get().(*Prepared[S])
	if !recycled {
		p = &Prepared[S]{pool: &s.pool, parsed: make(chan error, 1)}
	}
	p.Batch, p.accountedBytes = b, 0
	s.accountBytes(p, int64(len(b.text)))
	return p, nil
}

// accountBytes sets the share of p in bufferedBytes to size.
func (s *stream[S]) accountBytes(p *Prepared[S], size int64) {
	s.bufferedBytes.Add(size - p.accountedBytes)
	p.accountedBytes = size
}

func (s *stream[S]) parseBatch(ctx context.Context, parser *parser, p *Prepared[S]) {
	err := ctx.Err()
	if err == nil {
		err = parser.parse(ctx, p.Batch)
	}
	if err == nil && s.prepare != nil {
		s.prepare(p.Batch, &p.State)
	}
	s.accountBytes(p, p.EstimateBytes())
	p.parsed <- err
}

// finishStream runs the checks that need every row: for missing JSON keys, and for a file that changed. It then sets in.digest.
func (in *Input) finishStream() error {
	if r, ok := in.reader.(*jsonReader); ok {
		if err := in.requireColumns(r.hasSeenColumn); err != nil {
			return err
		}
	}
	if in.file == nil {
		return nil
	}
	digest, err := in.file.computeDigest()
	if err != nil {
		return err
	}
	if err := in.file.checkContent(digest); err != nil {
		return err
	}
	in.digest = digest
	return nil
}
