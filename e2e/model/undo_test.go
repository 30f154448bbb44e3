package model

import (
	"slices"
	"testing"

	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

func TestUndoRestoresTheTables(t *testing.T) {
	forEachSeed(t, 6, func(t *testing.T, d random) {
		w := newWarehouse(t, d, smallShape(d), pgtest.Database(t))
		for range 2 {
			w.undoAndRedo(dimloadName, w.nextDimload)
			// A load would first re-key and retry, which is no part of its run.
			w.runAndCheck(w.reprocessCommand())
			w.undoAndRedo(factloadName, w.nextFactload)
		}
		w.reprocessAndVerify()
	})
}

// undoAndRedo loads a few times, undoes each run, and reloads the deliveries.
func (w *warehouse) undoAndRedo(program string, next func() command) {
	w.t.Helper()
	type stage struct {
		rows dump
		runs []int
	}
	var stages []stage
	tables := w.tablesOf(program)
	// Placeholders stay, and so do the keys that they gave to earlier facts. Only the stages after that come back exactly.
	exactFrom := 0
	for range 1 + w.IntN(3) {
		s := stage{rows: w.dumpTables(w.writtenTableNames(program))}
		for _, t := range tables {
			s.runs = append(s.runs, len(t.loaded))
		}
		c := next()
		stages = append(stages, s)
		if slices.ContainsFunc(w.runAndCheck(c), func(r run.Result) bool { return r.Kind == run.Reprocess }) {
			exactFrom = len(stages)
		}
	}
	for n, s := range slices.Backward(stages) {
		for i, t := range tables {
			for len(t.loaded) > s.runs[i] {
				d := w.undoLatestRun(program, t)
				w.callUndo(program, d.run)
				// Of deliveries that shared a path, the file holds the last.
				if !slices.ContainsFunc(t.pending, func(p *delivery) bool { return p.path == d.path }) {
					t.addPending(d)
				}
			}
		}
		if n >= exactFrom {
			w.requireSame("after undo", w.dumpTables(w.writtenTableNames(program)), s.rows)
		}
	}
	again := w.loadCommand(program)
	w.script.addLine("%s", again)
	for _, r := range w.callLoader(w.loaders, again) {
		if r.Status != run.Skipped && r.Kind != run.Reprocess {
			w.t.Fatalf("%s was undone, and must stay skipped", r.Source)
		}
	}
	again.Reload = true
	w.runAndCheck(again)
}
