package dimload

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
)

// chunkProcessor is the [chunkSink] of a run. It takes each chunk through fetcher, planner and writer.
// If the server refuses a chunk, it bisects that to find and reject the rows at fault.
type chunkProcessor struct {
	fetcher *memberFetcher
	planner *planner
	writer  *asyncWriter
	// tableWriter belongs to writer while a write is in flight.
	tableWriter *dimension.Writer
	layout      *dimension.Layout
	delivery    *runner.Delivery
	rejects     *rejectLog

	// patch and counts cover the writes that have succeeded.
	patch     *dimcache.Patch
	counts    writeCounts
	refetches refetchCounter
}

// submitChunk fetches and plans records, and leaves their write in flight.
func (p *chunkProcessor) submitChunk(ctx context.Context, records []record) error {
	var plan *writePlan
	chunk, err := p.fetchChunk(ctx, records)
	if err == nil {
		plan, err = p.planner.planChunk(ctx, chunk, len(p.counts.samples))
	}
	switch {
	case isDataError(err):
		return p.bisectChunk(ctx, records)
	case err != nil:
		return err
	}
	previous, err := p.collectWrite(ctx)
	if err != nil {
		return err
	}
	p.writer.startWrite(ctx, plan)
	p.recordWrite(previous)
	return nil
}

func isDataError(err error) bool {
	_, ok := pg.AsDataError(err)
	return ok
}

// fetchChunk waits for the write in flight only if there can be something to fetch, so a first load plans while the server writes.
func (p *chunkProcessor) fetchChunk(ctx context.Context, records []record) (chunk *fetchedChunk, err error) {
	if p.fetcher.fetchesNothing() {
		return p.fetcher.fetchChunk(ctx, nil, records)
	}
	tx, err := p.acquireTxForFetch(ctx, records)
	if err != nil {
		return nil, err
	}
	err = tx.Savepoint(ctx, func() error {
		chunk, err = p.fetcher.fetchChunk(ctx, tx, records)
		return err
	})
	if err == nil && p.layout.Config.Feed == config.Changes {
		p.refetches.addChunk(chunk)
	}
	return chunk, err
}

// acquireTxForFetch is acquireTx, and creates any index that fetching records needs. A savepoint must not roll that back.
func (p *chunkProcessor) acquireTxForFetch(ctx context.Context, records []record) (*pg.Tx, error) {
	tx, err := p.acquireTx(ctx)
	if err != nil {
		return nil, err
	}
	return tx, p.fetcher.ensureKeyIndex(ctx, tx, records)
}

// waitForWrite returns once all submitted records are written and counted, or rejected.
func (p *chunkProcessor) waitForWrite(ctx context.Context) error {
	written, err := p.collectWrite(ctx)
	p.recordWrite(written)
	return err
}

func (p *chunkProcessor) acquireTx(ctx context.Context) (*pg.Tx, error) {
	if err := p.waitForWrite(ctx); err != nil {
		return nil, err
	}
	return p.writer.borrowTx(), nil
}

// collectWrite waits for the write in flight. It returns the plan if that succeeded, for the caller to pass to recordWrite.
func (p *chunkProcessor) collectWrite(ctx context.Context) (*writePlan, error) {
	plan, err := p.writer.waitUntilIdle()
	switch {
	case isDataError(err):
		return nil, p.bisectChunk(ctx, plan.records)
	case err != nil:
		return nil, err
	default:
		return plan, nil
	}
}

// recordWrite adds a plan that was written, or nil, to counts and patch. It may run concurrently with the next write.
func (p *chunkProcessor) recordWrite(plan *writePlan) {
	if plan != nil {
		p.counts.addPlan(plan, p.layout.Env)
		p.patch.Add(plan.edits)
	}
}

// bisectChunk writes records synchronously, and rejects those that the server refuses.
func (p *chunkProcessor) bisectChunk(ctx context.Context, records []record) error {
	tx, err := p.acquireTxForFetch(ctx, records)
	if err != nil {
		return err
	}
	writeRange := func(from, to int) error {
		chunk, err := p.fetcher.fetchChunk(ctx, tx, records[from:to])
		if err != nil {
			return err
		}
		return p.writeSync(ctx, chunk)
	}
	return tx.Bisect(ctx, 0, len(records), writeRange, func(i int, cause pg.DataError) error {
		return p.rejectRecord(ctx, &records[i], cause)
	})
}

func (p *chunkProcessor) writeSync(ctx context.Context, chunk *fetchedChunk) error {
	plan, err := p.planner.planChunk(ctx, chunk, len(p.counts.samples))
	if err != nil {
		return err
	}
	if err := p.writer.writeSync(ctx, plan); err != nil {
		return err
	}
	p.recordWrite(plan)
	return nil
}

// rejectRecord handles one record that the server has refused, or that a trigger has dropped.
func (p *chunkProcessor) rejectRecord(ctx context.Context, r *record, cause pg.DataError) error {
	if !r.hasSourceRow() {
		return fault.Refused(fmt.Errorf("%s: the table refuses to end a member that the snapshot lacks: %s; "+
			"nothing of this delivery was written",
			p.delivery.Name, cause.Cause()))
	}
	p.rejects.addRefusedKey(r.key)
	if cause.IsFiltered() {
		return p.tableWriter.CountFiltered(ctx)
	}
	bad := fault.BadRow{File: r.position.getFileName(p.delivery), Line: r.position.line, Cause: cause.Cause(), Raw: bytes.Clone(r.raw)}
	columnName := cause.Column(p.layout.Table)
	if index := slices.IndexFunc(p.layout.Values, func(v dimension.ValueColumn) bool { return v.Column.Name == columnName }); index >= 0 {
		env, column := p.layout.Env, p.layout.Values[index]
		texts, err := env.Server.FormatValues(ctx, column.Column.Type, env.Zone, 1, func(int) []byte { return r.Values[index] })
		if err != nil {
			return err
		}
		bad.Column = column.ConfigName
		bad.Value = string(texts[0])
	}
	return p.rejects.rows.Add(bad)
}

// rewriteAllMembers plans every stored member without an observation, and writes the derived columns that this fills.
func (p *chunkProcessor) rewriteAllMembers(ctx context.Context) error {
	tx, err := p.acquireTx(ctx)
	if err != nil {
		return err
	}
	p.tableWriter.FillsNulls = true
	scanner, err := p.layout.NewReader(tx).OpenScanner(ctx, dimension.AllColumns)
	if err != nil {
		return err
	}
	for {
		members, err := scanner.Next(ctx)
		if len(members) == 0 {
			return err
		}
		chunk := &fetchedChunk{members: members, observations: make([][]history.Observation, len(members))}
		if err := p.fetcher.fetchStates(ctx, tx, chunk); err != nil {
			return err
		}
		if err := p.writeSync(ctx, chunk); err != nil {
			return err
		}
	}
}
