package factload

import (
	"cmp"
	"context"
	"slices"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
)

// parkedPageRows is how many parked rows are retried at once.
const parkedPageRows = runner.ChunkRows / 4

// parkedRetrier loads the parked rows of a table that can now be resolved.
type parkedRetrier struct {
	runner *runner.Runner
	tx     *pg.Tx
	table  *factTable
	target *metadata.Target
	// run receives the counts.
	run   *metadata.Run
	scope *lookup.Scope

	// partitions is nil until a row is retried, and unless the fact has the setting partition.
	partitions *partitionWriter
}

// retryRows tries every parked row once. A row that the table refuses stays parked.
func (r *parkedRetrier) retryRows(ctx context.Context) error {
	for lastID := int64(0); ; {
		rows, err := r.target.ListParked(ctx, r.tx, lastID, parkedPageRows)
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := r.retryPage(ctx, &parkedPage{rows: rows, staysParked: map[int64]bool{}}); err != nil || len(rows) < parkedPageRows {
			return err
		}
		lastID = rows[len(rows)-1].ID
	}
}

func (r *parkedRetrier) retryPage(ctx context.Context, page *parkedPage) error {
	if err := r.table.requireWritable(); err != nil {
		return err
	}
	if r.partitions == nil {
		var err error
		if r.partitions, err = r.table.openPartitionWriter(ctx, r.tx, r.scope); err != nil {
			return err
		}
	}
	p := &pipeline{
		tx: r.tx, table: r.table, target: r.target, scope: r.scope, resolvers: r.table.newResolvers(r.scope), origin: page, rejects: page,
		reporter: r.runner.Reporter, chunkBytes: r.runner.Memory.ChunkBytes, counts: &r.run.Counts,
	}
	if err := r.writePage(ctx, p, page); err != nil {
		return err
	}
	r.run.Parked += int64(len(page.staysParked))
	if r.partitions != nil {
		r.run.Partitions = int64(len(r.partitions.partitioner.ListCreated()))
	}
	if len(page.refused) > 0 {
		r.runner.Reporter.Logf("%s: %d parked rows stay parked because the table refuses them, such as %s",
			r.run.Name, len(page.refused), page.refused[0])
	}
	if err := metadata.SetParkedKeys(ctx, r.tx, page.rekeyedIDs, page.newKeys); err != nil {
		return err
	}
	loadedIDs := page.listLoadedIDs()
	if err := metadata.Unpark(ctx, r.tx, loadedIDs); err != nil || len(loadedIDs) == 0 {
		return err
	}
	return p.saveBounds(ctx, false)
}

// writePage gives p the table's sink, and runs page through it.
func (r *parkedRetrier) writePage(ctx context.Context, p *pipeline, page *parkedPage) error {
	const sourceName = "starload.parked"
	columns := r.table.listCellColumns()
	in, err := openTextRows(sourceName, columns, page.listTexts(r.table.sourceColumns, columns), r.runner.Env)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	// A parked row keeps its delivery's run number, so that undoing or replacing that run removes it too.
	encoder := newRowEncoderByLine(r.table, p.resolvers, page.listRunNumbers())
	if r.table.key == nil {
		p.sink = r.partitions.wrapSink(newAppendSink(r.tx, r.table, encoder, p.counts))
		return p.loadInput(ctx, in)
	}
	sink := &upsertSink{
		tx: r.tx, table: r.table, target: r.target, encoder: encoder, rejects: page,
		runNumber: r.run.Run, sourceName: sourceName, counts: p.counts,
	}
	p.sink = r.partitions.wrapSink(sink)
	if err := sink.createStage(ctx); err != nil {
		return err
	}
	if err := p.loadInput(ctx, in); err != nil {
		return err
	}
	if err := sink.deduplicateRows(ctx); err != nil {
		return err
	}
	if err := sink.writeChanges(ctx); err != nil {
		return err
	}
	return sink.dropTables(ctx)
}

// parkedPage is the [rowOrigin] and the [rejectHandler] of parked rows that are retried. A row's line is its index in rows plus 1.
type parkedPage struct {
	rows []metadata.Parked
	// staysParked has the lines of the rows that were not loaded.
	staysParked map[int64]bool
	// refused are the rows that are now resolved, but that the table refuses.
	refused []fault.BadRow
	// rekeyedIDs are the rows that stay parked under a key other than the stored one, and newKeys are those keys.
	rekeyedIDs []int64
	newKeys    [][]byte
}

// listTexts returns each row's text for sourceColumns, whose cells have the names of cellColumns.
func (p *parkedPage) listTexts(sourceColumns, cellColumns []source.Column) [][]*string {
	texts := make([][]*string, len(p.rows))
	for row, parked := range p.rows {
		texts[row] = make([]*string, len(sourceColumns))
		for i := range sourceColumns {
			texts[row][i] = cmp.Or(parked.Cells[cellColumns[i].Name], parked.Cells[sourceColumns[i].Name])
		}
	}
	return texts
}

func (p *parkedPage) listRunNumbers() []int64 {
	numbers := make([]int64, len(p.rows))
	for i := range p.rows {
		numbers[i] = p.rows[i].Run
	}
	return numbers
}

func (p *parkedPage) listLoadedIDs() (ids []int64) {
	for i := range p.rows {
		if !p.staysParked[int64(i+1)] {
			ids = append(ids, p.rows[i].ID)
		}
	}
	return ids
}

func (p *parkedPage) parkRows(_ context.Context, _ chunk, _ []lookup.RowRef, parked []metadata.Parked) error {
	for _, row := range parked {
		p.staysParked[row.Line] = true
		if stored := &p.rows[row.Line-1]; !slices.Equal(stored.Key, row.Key) {
			p.rekeyedIDs = append(p.rekeyedIDs, stored.ID)
			p.newKeys = append(p.newKeys, row.Key)
		}
	}
	return nil
}

// Add keeps a refused row parked, and notes it under the file and line that it was delivered in.
func (p *parkedPage) Add(row fault.BadRow) error {
	p.staysParked[row.Line] = true
	stored := &p.rows[row.Line-1]
	row.File, row.Line = stored.File, stored.Line
	p.refused = append(p.refused, row)
	return nil
}

// Parked rows are in the sketch of their delivery already.

func (*parkedPage) mayBeSorted() bool                    { return false }
func (*parkedPage) hashBatch(*source.Batch, *batchState) {}
func (*parkedPage) sampleChunk(chunk)                    {}
func (*parkedPage) excludeFromSample(*batch, int)        {}

// No limit applies to refused rows, since none is lost.

func (*parkedPage) Flush(context.Context, *pg.Tx) error { return nil }
func (*parkedPage) SetEstimatedRowCount(int64)          {}
func (*parkedPage) ShouldAbort(int64) bool              { return false }
func (*parkedPage) IsLimitExceeded() bool               { return false }
func (*parkedPage) IsBufferFull() bool                  { return false }
func (*parkedPage) KeepsRawRows() bool                  { return false }
