package model

import (
	"fmt"
	"testing"

	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

func TestDryRunCountsEquallyAndWritesNothing(t *testing.T) {
	forEachSeed(t, 4, func(t *testing.T, d random) {
		w := newWarehouse(t, d, smallShape(d), pgtest.Database(t))
		for range stepCount / 2 {
			c := w.nextCommand()
			// With concurrent jobs, timing decides which of two fact tables inserts a placeholder that both need.
			c.Jobs = 1
			before := w.dumpAll()
			dryRunResults := w.dryRun(c)
			w.requireSame("after a dry run", w.dumpAll(), before)
			w.requireSame("the counts of a dry run", formatCounts(dryRunResults), formatCounts(w.runAndCheck(c)))
		}
		w.reprocessAndVerify()
	})
}

func (w *warehouse) dryRun(c command) (results []run.Result) {
	w.t.Helper()
	w.script.addLine("%s --dry-run", c)
	requireNoError(w.t, run.Rehearse(w.t.Context(), w.loaders, func(db run.DB) error {
		results = w.callLoader(db, c)
		return nil
	}))
	return results
}

func formatCounts(results []run.Result) (all dump) {
	for i, r := range results {
		all = append(all, fmt.Sprintf("%03d %s %s %s %s %+v", i, r.Kind, r.Name, r.Source, r.Status, r.Counts))
	}
	return all
}
