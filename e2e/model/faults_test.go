package model

import (
	"flag"
	"sync"
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

var stride = flag.Int("stride", 24, "the most round trips between two points at which a load is interrupted")

func TestKilledLoadsGiveSameResult(t *testing.T) {
	forEachSeed(t, 1, func(t *testing.T, d random) { interruptEverywhere(t, d, true) })
}

func TestDisconnectedLoadsGiveSameResult(t *testing.T) {
	forEachSeed(t, 1, func(t *testing.T, d random) { interruptEverywhere(t, d, false) })
}

// interruptEverywhere runs one scenario on two warehouses, injects faults into one, and requires equal results.
func interruptEverywhere(t *testing.T, d random, kill bool) {
	s, database := smallShape(d), pgtest.Database(t)
	one, other := d.newIdenticalPair()
	reference, w := newWarehouse(t, one, s, pgtest.Database(t)), newWarehouse(t, other, s, database)
	interruptions := &faultInjector{warehouse: w, faultRandom: d, proxy: pgtest.NewProxy(t, database), kill: kill}
	for range 2 {
		for _, next := range []func(*warehouse) command{(*warehouse).nextDimload, (*warehouse).nextFactload} {
			c := next(reference)
			// With concurrent jobs, the placeholders' keys depend on timing.
			c.Jobs = 1
			reference.runAndCheck(c)
			next(w)
			interruptions.runWithFaults(c)
			w.checkAfter(c)
			// On Citus a load that fails at its commit consumes key numbers, so only the model's checks apply.
			if !pgtest.Citus() {
				w.requireSame("against an undisturbed load", w.dumpDeterministic(), reference.dumpDeterministic())
			}
		}
	}
	w.reprocessAndVerify()
	t.Logf("%d interruptions, %d of them next to a commit", interruptions.faultCount, interruptions.commits)
	if interruptions.commits == 0 {
		t.Error("no commit was seen")
	}
}

// dumpDeterministic omits run numbers, which failed runs consume, and write times.
func (w *warehouse) dumpDeterministic() dump {
	return w.dumpTables(append(w.starTableNames(), "starload.changes", "starload.rejects"), "run", "insert_run", "update_run", "written_at")
}

// faultInjector reruns a command, and interrupts it at a later round trip each time.
type faultInjector struct {
	warehouse   *warehouse
	faultRandom random
	proxy       *pgtest.Proxy
	// kill selects SIGKILL instead of closing the connection.
	kill                bool
	faultCount, commits int
}

// point is a round trip of a process, counted from 1.
type point struct {
	trip int
	// opened is where its transaction began.
	opened int
	commit bool
}

// runWithFaults interrupts c just before and just after every commit, and at random points between, until c completes.
func (s *faultInjector) runWithFaults(c command) {
	s.warehouse.t.Helper()
	s.warehouse.script.addLine("%s", c)
	for passed := 0; ; {
		runs := len(s.warehouse.seenRuns)
		due, action := passed+1+s.faultRandom.IntN(*stride), pickOne(s.faultRandom, pgtest.LoseRequest, pgtest.LoseReply)
		at, injected := s.runUntilFault(c, func(at point) pgtest.Action {
			if at.commit && at.trip > passed {
				return pgtest.LoseRequest
			}
			return actionIf(at.trip == due, action)
		})
		if !injected {
			return
		}
		if at.commit {
			s.runUntilFault(c, func(p point) pgtest.Action { return actionIf(p.commit && p.trip > passed, pgtest.LoseReply) })
		}
		// Committed deliveries are skipped from now on, so the next delivery starts at the same round trip.
		passed = at.trip
		if len(s.warehouse.seenRuns) > runs {
			passed = at.opened
		}
	}
}

func actionIf(due bool, action pgtest.Action) pgtest.Action {
	if due {
		return action
	}
	return pgtest.Pass
}

// runUntilFault runs the command until choose loses a round trip, and checks what is left.
func (s *faultInjector) runUntilFault(c command, choose func(point) pgtest.Action) (at point, injected bool) {
	s.warehouse.t.Helper()
	var mutex sync.Mutex
	p := s.warehouse.newProcess(c, s.proxy.ConnString())
	fault := &pgtest.Fault{Choose: func(request []byte) pgtest.Action {
		mutex.Lock()
		defer mutex.Unlock()
		if injected {
			return pgtest.Pass
		}
		if at.commit {
			at.opened = at.trip
		}
		at.trip, at.commit = at.trip+1, pgtest.IsCommit(request)
		action := choose(at)
		injected = action != pgtest.Pass
		return action
	}}
	interrupted := failureExitCode
	if s.kill {
		fault.BeforeCut, interrupted = p.kill, killedExitCode()
	}
	s.proxy.SetFault(fault)
	s.warehouse.startProcess(p)
	code := s.warehouse.waitForProcess(p, interrupted)
	mutex.Lock()
	defer mutex.Unlock()
	if !injected && code != 0 {
		s.warehouse.t.Fatalf("%s failed by itself:\n%s", c, &p.output)
	}
	if injected {
		s.faultCount++
		if at.commit {
			s.commits++
		}
		s.warehouse.waitUntilIdle()
		s.warehouse.checkTables()
	}
	return at, injected
}
