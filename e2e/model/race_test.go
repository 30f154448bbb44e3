package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

func TestConcurrentLoaders(t *testing.T) {
	forEachSeed(t, 3, func(t *testing.T, d random) {
		database := pgtest.Database(t)
		w := newWarehouse(t, d, shape{members: 20, ticks: 24, sales: 300, isConcurrent: true}, database)
		proxy := pgtest.NewProxy(t, database)
		// At its commit a transaction holds every lock that it ever takes.
		proxy.SetFault(&pgtest.Fault{Choose: func(request []byte) pgtest.Action {
			if pgtest.IsCommit(request) {
				w.requireReadable()
			}
			return pgtest.Pass
		}})
		for range 3 {
			w.deliverToAll()
			for _, p := range w.startAll(proxy.ConnString()) {
				w.waitForProcess(p)
			}
			w.checkAfter(w.loadCommand(dimloadName))
			w.runAndCheck(w.loadCommand(factloadName))
		}
		w.reprocessAndVerify()
	})
}

func (w *warehouse) deliverToAll() {
	for _, dim := range w.dimensions {
		for range 1 + w.IntN(2) {
			w.deliverTo(dim)
		}
	}
	for _, f := range w.facts {
		for range 1 + w.IntN(3) {
			w.deliverSales(f)
		}
	}
}

// startAll starts several processes that compete for the same deliveries.
func (w *warehouse) startAll(database string) (started []*process) {
	w.t.Helper()
	loadAll := w.loadCommand(factloadName)
	loadAll.withDimensions = true
	commands := []command{w.loadCommand(dimloadName), w.loadCommand(dimloadName), w.loadCommand(factloadName),
		w.loadCommand(factloadName), pickOne(w.random, loadAll, w.reprocessCommand())}
	for _, i := range w.Perm(len(commands)) {
		w.script.addLine("exec %s &", commands[i])
		p := w.newProcess(commands[i], database)
		w.startProcess(p)
		started = append(started, p)
	}
	w.script.addLine("wait")
	return started
}

// requireReadable asks, without waiting, for the lock that a query takes on each table. Any goroutine may call it.
func (w *warehouse) requireReadable() {
	var locks []string
	for _, table := range append(w.starTableNames(), "starload.runs") {
		locks = append(locks, fmt.Sprintf("if to_regclass('%s') is not null then lock %[1]s in access share mode nowait; end if;", table))
	}
	if _, err := w.pool.Exec(w.t.Context(), "do $$ begin "+strings.Join(locks, " ")+" end $$"); err != nil {
		w.t.Errorf("a reader would be blocked: %v", err)
	}
}
