package model

import (
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pgtest"
)

// stepCount is the number of commands in a random scenario.
const stepCount = 12

func TestAnyOrderEqualsTimeOrder(t *testing.T) {
	forEachSeed(t, 20, func(t *testing.T, d random) {
		newWarehouse(t, d, smallShape(d), pgtest.Database(t)).runRandomScenario()
	})
}

// Each member has an independent history, so many members cover rare orders of events.
func TestAnyOrderWithManyMembers(t *testing.T) {
	forEachSeed(t, 2, func(t *testing.T, d random) {
		newWarehouse(t, d, shape{members: 200, ticks: pickOne(d, 4, 12), sales: 200}, pgtest.Database(t)).runRandomScenario()
	})
}

// With little memory these deliveries take several chunks, and a member's changes fall into more than one.
func TestAnyOrderInManyChunks(t *testing.T) {
	forEachSeed(t, 1, func(t *testing.T, d random) {
		w := newWarehouse(t, d, shape{members: 6000, ticks: 12, sales: 25_000}, pgtest.Database(t))
		w.config.Memory = pickOne[config.Bytes](d, 1<<20, 12<<20)
		w.runAndCheck(w.nextDimload())
		w.runAndCheck(w.nextFactload())
		w.runAndCheck(w.nextDimload())
		w.reprocessAndVerify()
	})
}

func (w *warehouse) pruneRuns() {
	w.t.Helper()
	w.script.addLine("dimload prune --older-than 0s")
	_, err := metadata.Prune(w.t.Context(), w.loaders, time.Now().Add(time.Hour))
	requireNoError(w.t, err)
	for _, t := range w.allTables() {
		t.pruned = len(t.loaded)
	}
}

// runRandomScenario loads random deliveries in any order, and repeats or undoes some of them.
func (w *warehouse) runRandomScenario() {
	w.t.Helper()
	for range stepCount {
		c := w.nextCommand()
		w.runAndCheck(c)
		if w.oneIn(4) {
			before := w.dumpTables(w.starTableNames())
			w.runAndCheck(c)
			w.requireSame("after repeating the command", w.dumpTables(w.starTableNames()), before)
		}
		if w.oneIn(15) {
			w.pruneRuns()
		}
		program := pickOne(w.random, dimloadName, factloadName)
		for t := pickOne(w.random, w.tablesOf(program)...); len(t.loaded) > t.pruned && w.oneIn(6); {
			w.undoLatestRun(program, t)
		}
	}
	w.reprocessAndVerify()
}
