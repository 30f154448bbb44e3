package dimload

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/keycache"
	"github.com/starload/starload/run"
)

// recordingSink is a chunkSink that writes nothing.
type recordingSink struct {
	idleTx
	chunks [][]record
}

func (s *recordingSink) submitChunk(_ context.Context, records []record) error {
	s.chunks = append(s.chunks, records)
	return nil
}

// formatChunks lists each record as "id@line", and separates chunks with " | ". A record without a source row has line 0.
func (s *recordingSink) formatChunks() string {
	var chunks []string
	for _, chunk := range s.chunks {
		var records []string
		for _, r := range chunk {
			id, _ := keycache.CutText(r.key)
			records = append(records, fmt.Sprintf("%s@%d", id, r.position.line))
		}
		chunks = append(chunks, strings.Join(records, " "))
	}
	return strings.Join(chunks, " | ")
}

// parseRows yields the batches of rows, each of which is "id,city".
func parseRows(t *testing.T, layout *dimension.Layout, rows ...string) iter.Seq2[*batch, error] {
	t.Helper()
	input, err := source.OpenRows(run.Rows{Columns: []string{"id", "city", "name"}, All: func(yield func([]*string, error) bool) {
		for _, row := range rows {
			if id, city, _ := strings.Cut(row, ","); !yield([]*string{&id, &city, nil}, nil) {
				return
			}
		}
	}}, source.Options{Zone: layout.Env.Zone, Server: layout.Env.Server})
	dimtest.RequireNoError(t, err)
	t.Cleanup(func() { _ = input.Close() })
	p := newParser(layout)
	_, err = input.Bind(p.columns)
	dimtest.RequireNoError(t, err)
	return func(yield func(*batch, error) bool) {
		for prepared, err := range input.Stream(t.Context(), p.parseBatch) {
			dimtest.RequireNoError(t, err)
			if !yield(&batch{source: prepared.Batch, parsed: &prepared.State, parser: p}, nil) {
				return
			}
			prepared.Release()
		}
	}
}

func newTestComparer(t *testing.T, f *dimtest.Fixture) *snapshotComparer {
	t.Helper()
	log, err := f.Target.ReadSnapshotLog(t.Context(), f.Tx)
	dimtest.RequireNoError(t, err)
	return &snapshotComparer{
		layout: f.Layout, delivery: &runner.Delivery{Name: "rows"}, filter: registerSnapshot(log, f.Layout, f.Run.Run, dimtest.Day(10)),
		rejects: newRejectLog(f.Layout, f.Run), presence: log.NewRecordBatch(f.Run.Run),
	}
}

func newTestHashDiffer(t *testing.T, f *dimtest.Fixture, comparer *snapshotComparer, rows ...string) *hashDiffer {
	t.Helper()
	cache, err := openOrBuildCache(t.Context(), f.Tx, f.Layout, f.Target, dimension.WithDigest, &dimcache.Builder{}, math.MaxInt64)
	dimtest.RequireNoError(t, err)
	return &hashDiffer{batches: parseRows(t, f.Layout, rows...), comparer: comparer, cache: cache.Members, budget: math.MaxInt64}
}

// runDiffer returns the formatted records that d queues.
func runDiffer(t *testing.T, f *dimtest.Fixture, d differ) (string, diffCounts, error) {
	t.Helper()
	sink := &recordingSink{idleTx: idleTx{f.Tx}}
	queue := &chunkQueue{sink: sink, asOf: dimtest.Day(10), maxRows: 100, maxBytes: 1 << 20}
	counts, err := d.diff(t.Context(), queue)
	dimtest.RequireNoError(t, queue.flush(t.Context()))
	return sink.formatChunks(), counts, err
}

func TestSnapshotDiffersAgree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rows    []string
		badRows []badRow
		// expected is the queued records, or the start of the error.
		expected               string
		expectedSuspendedCount int64
	}{
		"unchanged":               {rows: []string{"c,Hull", "b,Hull", "a,Hull"}},
		"changed, new and absent": {rows: []string{"z,Ely", "b,York"}, expected: "z@1 b@2 a@0 c@0"},
		"equal duplicate":         {rows: []string{"a,York", "b,Hull", "c,Hull", "a,York"}, expected: "a@1"},
		"different duplicate":     {rows: []string{"z,Ely", "a,Hull", "z,York"}, expected: `rows line 1 and line 3 have the same key, "z"`},
		"rejected key":            {rows: []string{"a,Hull"}, badRows: []badRow{{key: dimtest.Key("b")}}, expected: "c@0"},
		"unreadable key":          {rows: []string{"a,York"}, badRows: []badRow{{}}, expected: "a@1", expectedSuspendedCount: 2},
	} {
		t.Run(name, func(t *testing.T) {
			dimtest.WithDimension(t, func(f *dimtest.Fixture) {
				for _, id := range []string{"c", "a", "b"} {
					f.Observe(id, "Hull", 1)
				}
				newComparer := func() *snapshotComparer {
					comparer := newTestComparer(t, f)
					for _, row := range c.badRows {
						dimtest.RequireNoError(t, comparer.rejects.addBadRow(row))
					}
					return comparer
				}
				for strategy, d := range map[config.Strategy]differ{
					config.Full:  newTestHashDiffer(t, f, newComparer(), c.rows...),
					config.Merge: &sortingDiffer{batches: parseRows(t, f.Layout, c.rows...), comparer: newComparer()},
				} {
					actual, counts, err := runDiffer(t, f, d)
					if err != nil {
						actual, _, _ = strings.Cut(err.Error(), ", but differ")
					} else {
						dimtest.RequireEqual(t, counts,
							diffCounts{strategy: strategy, population: 3, suspendedDeleteCount: c.expectedSuspendedCount})
					}
					dimtest.RequireEqual(t, actual, c.expected)
				}
			})
		})
	}
}

func TestHashDifferAsksForSortingBeyondItsBudget(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		d := newTestHashDiffer(t, f, newTestComparer(t, f), "a,Hull", "b,Hull")
		d.budget = 100
		d.isReplayable = true
		if _, _, err := runDiffer(t, f, d); !errors.Is(err, errNeedsSorting) {
			t.Errorf("got %v, expected errNeedsSorting", err)
		}
	})
}

func TestChangeFeedDifferSortsOnlyAfterRefetches(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		for _, c := range []struct {
			refetches refetchCounter
			expected  string
		}{{refetchCounter{}, "b@1 a@2 b@3"}, {refetchCounter{exceedsChunk: true}, "a@2 b@1 b@3"}} {
			batches := parseRows(t, f.Layout, "b,Hull", "a,Hull", "b,York")
			actual, _, err := runDiffer(t, f, &changeFeedDiffer{batches: batches, valueCount: len(f.Layout.Values),
				refetches: &c.refetches})
			dimtest.RequireNoError(t, err)
			dimtest.RequireEqual(t, actual, c.expected)
		}
	})
}

func TestChunkQueueEndsChunksAtItsBoundary(t *testing.T) {
	for boundary, expected := range map[chunkBoundary]string{
		betweenKeys: "a@1 a@2 a@3 | b@4", betweenTimes: "a@1 a@2 | a@3 | b@4", betweenRows: "a@1 | a@2 | a@3 | b@4",
	} {
		sink := &recordingSink{}
		// Every record exceeds maxBytes.
		queue := &chunkQueue{sink: sink, boundary: boundary, maxRows: 100, maxBytes: 1}
		for i, id := range []string{"a", "a", "a", "b"} {
			r := record{key: dimtest.Key(id), At: int64(i / 2), position: sourcePosition{line: int64(i + 1)}}
			dimtest.RequireNoError(t, queue.addRecord(t.Context(), r))
		}
		dimtest.RequireNoError(t, queue.flush(t.Context()))
		dimtest.RequireEqual(t, sink.formatChunks(), expected)
	}
}
