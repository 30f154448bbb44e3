package factload

import (
	"strings"
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/run"
)

// sinkFixture is an open transaction with the table sales, which has no lookups and refuses a negative amount.
type sinkFixture struct {
	t           *testing.T
	runner      *runner.Runner
	transaction *runner.Transaction
	table       *factTable
	// run is the run of the sink that newSink returned last.
	run *metadata.Run
}

// withSinkFixture creates the table sales, executes setupSQL, and calls test. key is the fact's key, or nil.
func withSinkFixture(t *testing.T, key []string, setupSQL string, test func(*sinkFixture)) {
	t.Helper()
	ctx, pool := t.Context(), pgtest.Pool(t)
	const createSQL = "create table sales (id integer, amount integer check (amount >= 0), sold_on date, insert_run bigint);"
	_, err := pool.Exec(ctx, createSQL+setupSQL)
	dimtest.RequireNoError(t, err)
	r, err := runner.New(pool, &config.Config{
		Dimensions: []config.Dimension{{Name: "unused", Key: []string{"id"}}},
		Facts: []config.Fact{{
			Name: "sales", Table: "sales", Source: config.Source{Caller: true},
			Columns: []string{"id", "amount"}, EventTime: "sold_on", Key: key, MaxRejects: "10",
		}},
	}, run.Events{})
	dimtest.RequireNoError(t, err)
	defer r.Close(ctx)
	dimtest.RequireNoError(t, r.DB.Migrate(ctx))
	f := &sinkFixture{t: t, runner: r}
	dimtest.RequireNoError(t, r.DB.InTx(ctx, func(tx *pg.Tx) (err error) {
		f.table, err = openExistingTable(ctx, r, tx, "sales")
		return err
	}))
	entry := runner.Entry{Kind: run.Fact, Name: "sales"}
	dimtest.RequireNoError(t, r.MaintainTable(ctx, entry, f.table.Table, nil, func(transaction *runner.Transaction) error {
		f.transaction = transaction
		test(f)
		return nil
	}))
}

// newSink starts a run, and returns its sink: an [upsertSink] with its stage if the fact has a key, and otherwise an [appendSink].
func (f *sinkFixture) newSink() sink {
	f.t.Helper()
	var err error
	f.run, err = f.transaction.StartRun(f.t.Context())
	dimtest.RequireNoError(f.t, err)
	tx, encoder := f.transaction.Tx, newRowEncoder(f.table, nil, f.run.Run)
	if f.table.key == nil {
		return newAppendSink(tx, f.table, encoder, &f.run.Counts)
	}
	s := &upsertSink{
		tx: tx, table: f.table, target: f.transaction.Target, encoder: encoder, runNumber: f.run.Run, sourceName: "rows",
		rejects: runner.NewRejects(f.table.config.MaxRejects, f.run, f.table.Table), counts: &f.run.Counts,
	}
	dimtest.RequireNoError(f.t, s.createStage(f.t.Context()))
	return s
}

// parseChunk parses text, which lists rows as "id:amount", each optionally followed by ":parked" or ":rejected".
// "|" starts another batch. Lines are numbered from 1 in each batch.
func (f *sinkFixture) parseChunk(text string) (c chunk) {
	f.t.Helper()
	hasher := f.table.newRowHasher(func(int) bool { return true })
	for batchText := range strings.SplitSeq(text, "|") {
		var rows [][]*string
		var state batchState
		for index, rowText := range strings.Fields(batchText) {
			parts := strings.Split(rowText, ":")
			rows = append(rows, []*string{new("2025-01-05"), &parts[0], &parts[1]})
			if len(parts) > 2 {
				state.excludeRow(index, exclusion{isParked: parts[2] == "parked"})
			}
		}
		in, err := openTextRows("rows", f.table.sourceColumns, rows, f.runner.Env)
		dimtest.RequireNoError(f.t, err)
		f.t.Cleanup(func() { _ = in.Close() })
		for b, err := range in.Stream(f.t.Context(), func(b *source.Batch, s *batchState) { hasher.hashBatch(b, &s.hashes) }) {
			dimtest.RequireNoError(f.t, err)
			b.State.excluded = state.excluded
			c = append(c, b)
		}
	}
	return c
}

// writeRows writes the rows of text to s as one chunk, and returns the indexes of those that the server refused.
// Like a [pipeline], it counts the rows as read and excludes the refused ones.
func (f *sinkFixture) writeRows(s sink, text string) (refused []int) {
	f.t.Helper()
	c := f.parseChunk(text)
	f.run.Read += int64(c.countRows())
	dimtest.RequireNoError(f.t, s.writeChunk(f.t.Context(), c, func(chunkRow int, _ pg.DataError) error {
		refused = append(refused, chunkRow)
		for b, row := range c.iterateRows(chunkRow, chunkRow+1) {
			b.State.excludeRow(row, exclusion{})
		}
		return nil
	}))
	return refused
}

// expectRows compares the stored rows with expected, which lists them as "id:amount", with "*" after those of the latest run.
func (f *sinkFixture) expectRows(expected string) {
	f.t.Helper()
	const query = `select coalesce(string_agg(id || ':' || amount || case when insert_run = $1 then '*' else '' end,
		' ' order by id, amount), '') from sales`
	var actual string
	dimtest.RequireNoError(f.t, f.transaction.Tx.QueryRow(f.t.Context(), query, f.run.Run).Scan(&actual))
	dimtest.RequireEqual(f.t, actual, expected)
}

// dropZeroAmountsSQL adds a trigger that drops each row whose amount is 0.
const dropZeroAmountsSQL = `create function drop_row() returns trigger language plpgsql as 'begin return null; end';
	create trigger drop_zero before insert on sales for each row when (new.amount = 0) execute function drop_row()`
