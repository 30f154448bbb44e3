package factload

import (
	"context"
	"time"

	"github.com/starload/starload/internal/pg"
)

const (
	// minStreamedBytes is the file size below which chunks are as fast.
	minStreamedBytes = 1 << 20
	// maxStreamDuration ends a COPY before it can reach a statement_timeout.
	maxStreamDuration = 2 * time.Second
)

// streamingCopy sends consecutive batches to the table of an [appendSink] in one COPY, without savepoints. Unlike chunks,
// the batches are not kept, and the server recycles a small ring of buffers for them instead of filling its cache.
type streamingCopy struct {
	sink *appendSink
	// copier is nil between two COPY statements. While it is set, the transaction can run nothing else.
	copier    *pg.Copier
	startedAt time.Time
}

// canStream reports whether a delivery of fileBytes suits a [streamingCopy]. It does not where refused rows are likely.
// It must be a file, which can be read again and does not stall.
func (t *factTable) canStream(fileBytes int64) bool {
	return t.isAppendOnly() && !t.Table.HasForeignKeys() && t.config.Partition == "" && fileBytes >= minStreamedBytes
}

// sendBatch sends b, which has no excluded row. It starts a COPY if none is open.
func (s *streamingCopy) sendBatch(ctx context.Context, b *batch) error {
	sink := s.sink
	if s.copier == nil {
		s.copier = sink.tx.StartCopy(ctx, sink.table.SQL(), sink.columns)
		s.startedAt = time.Now()
	}
	for piece, err := range sink.encoder.encodeRows(chunk{b}.iterateRows(0, b.Len()), sink.appendRow) {
		if err != nil || !s.copier.Send(piece) {
			return s.endCopy(err)
		}
	}
	sink.counts.Loaded += int64(b.Len())
	if time.Since(s.startedAt) < maxStreamDuration {
		return nil
	}
	return s.endCopy(nil)
}

// endCopy ends the open COPY, if there is one; s may be nil. If failure is not nil, it aborts the COPY and returns that.
func (s *streamingCopy) endCopy(failure error) error {
	if s == nil || s.copier == nil {
		return failure
	}
	err := s.copier.End(failure)
	s.copier = nil
	if _, isRefused := pg.AsDataError(err); isRefused && failure == nil {
		return errNeedsPlainCopy
	}
	return err
}
