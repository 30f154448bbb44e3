package dimload

import (
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// newRowRecord returns the record of a source row on day 10.
func newRowRecord(id, city string) record {
	values := history.Values{[]byte(id), []byte(city), nil}
	return record{key: dimtest.Key(id), At: dimtest.Day(10), Kind: history.Present, Values: values, position: sourcePosition{line: 1}}
}

// planRecords fetches and plans records as a snapshot of day 10.
func planRecords(t *testing.T, f *dimtest.Fixture, tableWriter *dimension.Writer, records ...record) (*writePlan, error) {
	t.Helper()
	log, err := f.Target.ReadSnapshotLog(t.Context(), f.Tx)
	dimtest.RequireNoError(t, err)
	fetcher := &memberFetcher{table: &openTable{layout: f.Layout}, snapshotLog: log}
	chunk, err := fetcher.fetchChunk(t.Context(), f.Tx, records)
	dimtest.RequireNoError(t, err)
	p := &planner{
		layout: f.Layout, tableWriter: tableWriter, delivery: &runner.Delivery{Name: "rows"}, runNumber: f.Run.Run,
		observer: &observer{layout: f.Layout, applier: newApplier(f.Layout, nil), snapshotLog: log, asOf: dimtest.Day(10)},
	}
	return p.planChunk(t.Context(), chunk, 0)
}

func TestPlannerLogsChangesAndWritesNothing(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		for _, id := range []string{"a", "b", "c"} {
			f.Observe(id, "Hull", 1)
		}
		absent := newKeyOnlyRecord(dimtest.Key("c"), dimtest.Day(10), history.Absent)
		plan, err := planRecords(t, f, f.NewWriter(), newRowRecord("a", "York"), newRowRecord("b", "Hull"), newRowRecord("z", "Ely"),
			absent)
		dimtest.RequireNoError(t, err)
		dimtest.RequireEqual(t, f.FormatRows(), "1:a:Hull* 2:b:Hull* 3:c:Hull*")

		var counts writeCounts
		var result run.Result
		counts.addPlan(plan, f.Layout.Env)
		counts.copyTo(&result)
		dimtest.RequireEqual(t, result.Counts, run.Counts{Loaded: 2, Inserted: 1, Type2: 1, Deleted: 1})
		dimtest.RequireEqual(t, strings.Join(counts.guarded.changed.examples, "\n"), `"a" {"city":"Hull"} -> {"city":"York"}`)
		dimtest.RequireEqual(t, counts.guarded.absentCount, 1)
	})
}

func TestPlannerRefusesVersionBeforeBeginning(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Hull", 1)
		early := newRowRecord("a", "York")
		early.At = f.Layout.Rules.Beginning - 1
		if _, err := planRecords(t, f, f.NewWriter(), early); !errors.Is(err, fault.ErrRefused) ||
			!strings.Contains(err.Error(), "rows line 1") {
			t.Errorf("got %v, expected a refusal of line 1", err)
		}
	})
}
