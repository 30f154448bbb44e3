package model

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/starload/starload/internal/pgtest"
)

// soak is a server with durable commits, on which concurrent loaders run under a series of injected failures.
type soak struct {
	server *pgtest.Server
	// disk is nil if the test may not mount one.
	disk     *disk
	counters map[string]int
}

// failure is a fault that is injected while loaders run.
type failure struct {
	name   string
	inject func(*round)
}

// round is one start of all the loaders.
type round struct {
	soak      *soak
	warehouse *warehouse
	proxy     *pgtest.Proxy
	processes []*process
}

var failures = []failure{
	{"kills of one process", func(r *round) { r.processes[0].kill() }},
	{"kills of all processes", func(r *round) {
		for _, p := range r.processes {
			p.kill()
		}
	}},
	{"cuts of all connections", func(r *round) { r.proxy.CloseConnections() }},
	{"server restarts", func(r *round) { r.soak.server.Restart(r.warehouse.t) }},
	{"server crashes", func(r *round) {
		r.soak.server.Crash(r.warehouse.t)
		r.soak.server.Restart(r.warehouse.t)
	}},
}

func TestSoak(t *testing.T) {
	if pgtest.Citus() || pgtest.PgBouncer() {
		t.Skip("it needs a server of its own, which it restarts")
	}
	t.Parallel()
	warehouses, rounds, size := 1, len(failures), shape{members: 30, ticks: 24, sales: 500, isConcurrent: true}
	if os.Getenv("STARLOAD_SOAK") == "long" {
		warehouses, rounds, size = 8, 4*len(failures), shape{members: 300, ticks: 60, sales: 2000, isConcurrent: true}
	}
	s := &soak{disk: mountDisk(t), counters: map[string]int{}}
	s.server = pgtest.StartServer(t, map[string]string{"max_connections": "200"})
	for i := range uint64(warehouses) {
		d := newRandom(t, *firstSeed+i)
		t.Run(fmt.Sprint("seed=", *firstSeed+i), func(t *testing.T) { s.runWarehouse(t, d, size, rounds, i == 0 && s.disk != nil) })
	}
	t.Log(strings.ReplaceAll(formatPairs(s.counters, "\n%s: %d"), ", ", ""))
}

func (s *soak) runWarehouse(t *testing.T, d random, size shape, rounds int, fillDisk bool) {
	name, admin := fmt.Sprint("soak_", s.counters["warehouses"]), pgtest.Connect(t, s.server.ConnString())
	statements := []string{"create database " + name}
	s.counters["warehouses"]++
	if fillDisk {
		statements = s.disk.createDatabase(name)
	}
	for _, statement := range statements {
		_, err := admin.Exec(t.Context(), statement)
		requireNoError(t, err)
	}
	database := s.server.ConnStringOf(name)
	r := &round{soak: s, warehouse: newWarehouse(t, d, size, database), proxy: pgtest.NewProxy(t, database)}
	for i := range rounds {
		r.warehouse.deliverToAll()
		r.injectFailure(failures[i%len(failures)])
		if fillDisk && i == rounds/2 {
			r.injectFullDisk()
		}
		if r.warehouse.oneIn(3) || i == rounds-1 {
			r.warehouse.runAndCheck(r.warehouse.loadCommand(dimloadName))
			r.warehouse.runAndCheck(r.warehouse.loadCommand(factloadName))
		}
	}
	r.warehouse.reprocessAndVerify()
	for _, t := range r.warehouse.allTables() {
		s.counters["deliveries"] += len(t.loaded)
		for _, d := range t.loaded {
			s.counters["dimension rows read"] += len(d.observations)
			s.counters["fact rows read"] += len(d.sales)
		}
	}
}

// injectFailure starts the loaders, waits for a random number of round trips, and injects d.
func (r *round) injectFailure(d failure) {
	r.warehouse.t.Helper()
	// A round takes about this many round trips, so some failures come after the loaders have finished.
	const maxRoundTrips = 600
	var left atomic.Int64
	left.Store(1 + r.warehouse.Int64N(maxRoundTrips))
	due := make(chan struct{})
	r.proxy.SetFault(&pgtest.Fault{Choose: func([]byte) pgtest.Action {
		if left.Add(-1) == 0 {
			close(due)
		}
		return pgtest.Pass
	}})
	r.processes = r.warehouse.startAll(r.proxy.ConnString())
	for _, p := range r.processes {
		select {
		case <-due:
		case <-p.ended:
		}
	}
	// The delay makes the failure fall inside statements, as well as between them.
	time.Sleep(time.Duration(r.warehouse.IntN(5000)) * time.Microsecond)
	r.warehouse.script.addLine("# %s", d.name)
	d.inject(r)
	r.soak.counters[d.name]++
	r.waitAndCheck()
}

// waitAndCheck waits for the processes, and checks that the tables hold whole deliveries only.
func (r *round) waitAndCheck() {
	r.warehouse.t.Helper()
	for _, p := range r.processes {
		r.soak.counters["processes"]++
		if r.warehouse.waitForProcess(p, failureExitCode, killedExitCode()) != 0 {
			r.soak.counters["processes that were interrupted"]++
		}
	}
	r.warehouse.pool.Reset()
	r.warehouse.waitUntilIdle()
	r.warehouse.checkTables()
}

func (r *round) injectFullDisk() {
	r.warehouse.t.Helper()
	for range 3 {
		r.warehouse.deliverToAll()
	}
	free := r.soak.disk.fillFreeSpace(r.warehouse.t)
	r.processes = r.warehouse.startAll(r.proxy.ConnString())
	noticed := false
	for _, p := range r.processes {
		<-p.ended
		noticed = noticed || strings.Contains(p.output.String(), "No space left")
	}
	free()
	if r.soak.counters["full disks"]++; !noticed {
		r.warehouse.t.Error("no loader said that the disk was full")
	}
	r.waitAndCheck()
}
