package factload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/run"
)

// rowOrigin is what differs between the rows of a delivery and parked rows that are retried.
type rowOrigin interface {
	// mayBeSorted reports whether the strategy merge may be used.
	mayBeSorted() bool
	// hashBatch fills state.hashes, given the lookups' event times. It is called on several goroutines at once.
	hashBatch(b *source.Batch, state *batchState)
	// sampleChunk is called once for each chunk, and excludeFromSample afterwards for each of its rejected rows.
	sampleChunk(c chunk)
	excludeFromSample(b *batch, row int)
	// parkRows takes the rows of c that refs address. parked describes them, without their cells.
	parkRows(ctx context.Context, c chunk, refs []lookup.RowRef, parked []metadata.Parked) error
}

// rejectHandler takes bad rows. [runner.Rejects] documents its methods.
type rejectHandler interface {
	Add(row fault.BadRow) error
	Flush(ctx context.Context, tx *pg.Tx) error
	SetEstimatedRowCount(rowCount int64)
	ShouldAbort(extraCount int64) bool
	IsLimitExceeded() bool
	IsBufferFull() bool
	KeepsRawRows() bool
}

// sink is where a [pipeline] writes resolved rows.
type sink interface {
	// writeChunk writes the rows of c that are not excluded. It calls onRefused, in order, for each row that the server refuses.
	writeChunk(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) error
	// encodeKey returns the bytes that identify a resolved row, or nil if the fact has no key.
	encodeKey(b *batch, row int) []byte
}

// pipeline takes rows from an input to a sink. Batches are parsed and looked up in the full caches concurrently;
// then each chunk is resolved and written while the next is parsed.
type pipeline struct {
	tx        *pg.Tx
	table     *factTable
	target    *metadata.Target
	scope     *lookup.Scope
	resolvers []*lookup.Resolver
	origin    rowOrigin
	rejects   rejectHandler
	sink      sink
	// stream, if not nil, takes the batches that need nothing else from the server.
	stream     *streamingCopy
	reporter   *runner.Reporter
	chunkBytes int64
	// counts receives Read, Misses and NullKeys.
	counts *run.Counts

	sourceName string
	// misses and bounds describe the rows so far, for each lookup.
	misses []lookup.MissCounter
	bounds []metadata.EventTimeBounds
}

// loadInput reads in, which is bound to the table's source columns, to its end.
func (p *pipeline) loadInput(ctx context.Context, in *source.Input) error {
	p.sourceName = in.Name()
	p.misses = make([]lookup.MissCounter, len(p.resolvers))
	p.bounds = make([]metadata.EventTimeBounds, len(p.resolvers))
	for i := range p.bounds {
		p.bounds[i] = metadata.EmptyBounds()
	}
	if err := p.stream.endCopy(p.loadBatches(ctx, in)); err != nil {
		return err
	}
	for _, resolver := range p.resolvers {
		if err := resolver.Close(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) loadBatches(ctx context.Context, in *source.Input) error {
	var pending chunk
	var pendingRows, pendingBytes int64
	for b, err := range in.Stream(ctx, p.prepareBatch) {
		if err != nil {
			return err
		}
		if err := p.countBatch(ctx, b); err != nil {
			return err
		}
		if len(pending) == 0 && p.canStream(b) {
			if err := p.streamBatch(ctx, b); err != nil {
				return err
			}
			continue
		}
		pending = append(pending, b)
		pendingRows += int64(b.Len())
		pendingBytes += b.EstimateBytes()
		if pendingRows >= runner.ChunkRows || pendingBytes >= p.chunkBytes {
			if err := p.processChunk(ctx, pending, lookup.UnknownRowCount); err != nil {
				return err
			}
			pending, pendingRows, pendingBytes = pending[:0], 0, 0
		}
	}
	return p.processChunk(ctx, pending, p.counts.Read)
}

// prepareBatch encodes the lookups' keys, looks them up in the full caches, and hashes the rows. It runs on several goroutines at once.
func (p *pipeline) prepareBatch(b *source.Batch, state *batchState) {
	lookups := p.table.lookups
	state.excluded = nil
	state.lookups = resizeSlice(state.lookups, len(lookups))
	for i, l := range lookups {
		input := &state.lookups[i]
		if first := slices.IndexFunc(lookups, func(other *boundLookup) bool { return other.timeIndex == l.timeIndex }); first < i {
			input.Times = append(input.Times[:0], state.lookups[first].Times...)
		} else {
			input.Times = p.decodeEventTimes(b, l.timeIndex, state, input.Times)
		}
		input.EncodeKeys(l.layout.Keys, b, l.keyIndexes)
		p.resolvers[i].LookUpInCache(input)
	}
	p.origin.hashBatch(b, state)
}

// decodeEventTimes reuses times for the values of a source column, with [history.MinTime] for NULL. It rejects invalid ones.
func (p *pipeline) decodeEventTimes(b *source.Batch, columnIndex int, state *batchState, times []int64) []int64 {
	const cause = "invalid event time: expected a finite timestamp, date or yyyymmdd integer"
	times = resizeSlice(times, b.Len())
	kind, zone := p.table.sourceColumns[columnIndex].Type.Kind, p.table.zone
	for row, wire := range b.Values(columnIndex) {
		eventTime, isValid := kind.Instant(wire, zone)
		if !isValid || eventTime == history.MinTime {
			eventTime = history.MinTime
			if wire != nil {
				state.excludeRow(row, exclusion{columnIndex: columnIndex, cause: cause})
			}
		}
		times[row] = eventTime
	}
	return times
}

// countBatch counts the rows of b and reports the progress.
func (p *pipeline) countBatch(ctx context.Context, b *batch) error {
	p.counts.Read += int64(b.Len() + len(b.Bad))
	p.reporter.ReportProgress(run.Progress{
		Name: p.table.config.Name, Source: p.sourceName, Rows: p.counts.Read, Done: b.Done, Total: b.Total,
	})
	estimate := runner.EstimateRowCount(p.counts.Read, b.Batch)
	if estimate == 0 {
		return nil
	}
	p.rejects.SetEstimatedRowCount(estimate)
	// The sooner a full cache is selected, the more batches the parsing goroutines look up themselves.
	return p.selectStrategies(ctx, estimate)
}

func (p *pipeline) selectStrategies(ctx context.Context, rowCount int64) error {
	for _, resolver := range p.resolvers {
		if err := resolver.SelectStrategy(ctx, rowCount, p.origin.mayBeSorted()); err != nil {
			return err
		}
	}
	return nil
}

// canStream reports whether b needs nothing from the server but a COPY.
func (p *pipeline) canStream(b *batch) bool {
	if p.stream == nil || b.State.excluded != nil || p.rejects.IsLimitExceeded() || p.rejects.IsBufferFull() {
		return false
	}
	for i, resolver := range p.resolvers {
		resolver.LookUpInCache(&b.State.lookups[i])
		if !b.State.lookups[i].IsComplete() {
			return false
		}
	}
	// A refused row starts the delivery over, which must not skip values of a sequence.
	return !p.scope.Inferred.HasUsedNextval()
}

// streamBatch sends b through the streaming COPY, and releases it.
func (p *pipeline) streamBatch(ctx context.Context, b *batch) error {
	defer b.Release()
	if err := p.stream.sendBatch(ctx, b); err != nil {
		return err
	}
	p.observeChunk(chunk{b})
	return p.reportRejected(chunk{b})
}

// processChunk writes, parks or rejects each row of c, and releases its batches. The input has about rowCount rows.
func (p *pipeline) processChunk(ctx context.Context, c chunk, rowCount int64) error {
	defer c.releaseBatches()
	if err := p.stream.endCopy(nil); err != nil {
		return err
	}
	if p.rejects.IsLimitExceeded() || len(c) == 0 {
		// The delivery will be refused. It is read on only to show its first bad rows.
		p.origin.sampleChunk(c)
	} else if err := p.storeChunk(ctx, c, rowCount); err != nil {
		return err
	}
	if err := p.reportRejected(c); err != nil {
		return err
	}
	return p.rejects.Flush(ctx, p.tx)
}

func (p *pipeline) storeChunk(ctx context.Context, c chunk, rowCount int64) error {
	if err := p.selectStrategies(ctx, rowCount); err != nil {
		return err
	}
	if err := p.resolveKeys(ctx, c); err != nil {
		return err
	}
	// Running this during the COPY keeps the server from waiting for it.
	var observing sync.WaitGroup
	defer observing.Wait()
	observing.Go(func() { p.observeChunk(c) })
	rejectedCount := c.countRejected()
	err := p.sink.writeChunk(ctx, c, func(chunkRow int, refusal pg.DataError) error {
		for b, row := range c.iterateRows(chunkRow, chunkRow+1) {
			b.State.excludeRow(row, exclusion{columnIndex: p.table.findRefusedColumn(refusal), cause: refusal.Cause()})
		}
		rejectedCount++
		if !p.rejects.ShouldAbort(rejectedCount) {
			return nil
		}
		observing.Wait()
		return p.reportRejected(c)
	})
	if err != nil {
		return err
	}
	return p.parkRows(ctx, c)
}

// resolveKeys gives every row of c its surrogate keys, or excludes it.
func (p *pipeline) resolveKeys(ctx context.Context, c chunk) error {
	rows := chunkRows{c, p.table.lookups}
	outcomes, err := lookup.ResolveRows(ctx, p.resolvers, rows)
	if unsorted, isUnsorted := errors.AsType[*lookup.UnsortedError](err); isUnsorted {
		return fault.Refused(fmt.Errorf("%s line %d: its %s is less than the row's before, "+
			"but the strategy merge needs facts sorted by that key "+
			`(text by its bytes); nothing of this delivery was written. Sort the source, or use the strategy "auto"`,
			p.sourceName, c[unsorted.Row.Batch].Line(int(unsorted.Row.Row)), strings.Join(unsorted.Lookup.Key, ", ")))
	}
	if err != nil {
		return err
	}
	for i, outcome := range outcomes {
		l, batches := p.table.lookups[i], rows.ListBatches(i)
		p.counts.Misses += int64(len(outcome.Misses))
		p.counts.NullKeys += outcome.NullKeyCount
		if err := p.misses[i].AddMisses(ctx, l.layout, batches, outcome.Misses); err != nil {
			return err
		}
		// The versions are not at hand, so each member gets one interval. Re-keying splits it.
		findGap := func([]byte, int64) int64 { return 0 }
		if err := recordUnresolved(ctx, p.tx, p.target, l, batches, outcome.Unresolved, findGap); err != nil {
			return err
		}
	}
	return nil
}

// observeChunk adds the resolved rows of c to the sample and to the bounds.
func (p *pipeline) observeChunk(c chunk) {
	p.origin.sampleChunk(c)
	for _, b := range c {
		for i := range p.bounds {
			p.bounds[i].Add(b.State.lookups[i].Surrogates, b.State.lookups[i].Times)
		}
	}
}

func (p *pipeline) parkRows(ctx context.Context, c chunk) error {
	var refs []lookup.RowRef
	var parked []metadata.Parked
	for i, b := range c {
		for row, e := range b.State.iterateExcluded() {
			if e.isParked {
				refs = append(refs, lookup.RowRef{Batch: int32(i), Row: int32(row)})
				parked = append(parked, metadata.Parked{
					File: p.sourceName, Line: b.Line(row), Key: p.sink.encodeKey(b, row), Reason: e.cause,
				})
			}
		}
	}
	if len(parked) == 0 {
		return nil
	}
	return p.origin.parkRows(ctx, c, refs, parked)
}

// reportRejected passes the unreadable and the rejected rows of c to the reject handler.
func (p *pipeline) reportRejected(c chunk) error {
	for _, b := range c {
		badRows := make([]fault.BadRow, 0, len(b.Bad))
		for _, unreadable := range b.Bad {
			badRows = append(badRows, unreadable.BadRow)
		}
		for row, e := range b.State.iterateExcluded() {
			if !e.isParked {
				badRows = append(badRows, b.Reject(row, e.columnIndex, e.cause))
				p.origin.excludeFromSample(b, row)
			}
		}
		for _, badRow := range badRows {
			if err := p.rejects.Add(badRow); err != nil {
				return err
			}
		}
	}
	return nil
}

// saveBounds extends the lookups' checkpoints by the rows that were loaded.
func (p *pipeline) saveBounds(ctx context.Context, isTableNew bool) error {
	checkpoints, err := readCheckpoints(ctx, p.tx, p.target, p.scope.States)
	if err != nil {
		return err
	}
	return checkpoints.extendBounds(ctx, p.tx, p.table.lookups, p.bounds, isTableNew)
}
