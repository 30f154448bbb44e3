package model

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

var latency = flag.Duration("latency", 0, "added to each round trip that is counted")

// The interval is a type that the server converts.
const tripSettings = `cache_dir = "cache"
[[dimension]]
name = "customer"
source.path = "customer_{date}.csv"
key = ["id"]
type2 = ["city", "terms"]
types = { id = "integer", terms = "interval" }
max_rejects = "100%"
max_changes = "100%"
[[dimension]]
name = "account"
source.path = "account_{date}.csv"
feed = "changes"
key = ["id"]
type2 = ["city"]
types = { id = "integer" }
layout.next = "next"
`

const tripFact = `[[fact]]
name = "%[1]s"
source.path = "%[1]s_{date}.csv"
event_time = "file_date"
columns = ["id", "city", "terms"]
types = { id = "integer", terms = "interval" }
max_rejects = "100%%"
%[3]s
lookup = [{ dimension = "customer", on_miss = "%[2]s", max_misses = "100%%" }]
`

// workload is a kind of load. run returns the number of rows that it processed.
type workload struct {
	name string
	run  func(*roundTripFixture) int64
}

// workloads build on each other. Blocks of members are numbered; customer has block 0 from the start.
var workloads = []workload{
	{"first load", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 1, "", x.formatBlock(0, "York,1 day")).Inserted
	}},
	{"nightly snapshot", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 10, "", x.formatBlock(0, "Hull,1 day")).Type2
	}},
	{"snapshot by merge", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 12, config.Merge, x.formatBlock(0, "Bath,1 day")).Type2
	}},
	{"change feed", func(x *roundTripFixture) int64 {
		return x.loadDimension("account", 10, "", x.formatBlock(0, "York,")).Inserted
	}},
	{"late changes", func(x *roundTripFixture) int64 {
		return x.loadDimension("account", 5, "", x.formatBlock(0, "Hull,")).Loaded
	}},
	{"dimension rejects", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 13, "", x.formatBlock(0, "Bath,soon")).Rejected
	}},
	{"facts", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 6, "", x.formatBlock(0, "a,1 day")).Loaded
	}},
	{"facts by partial", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 7, config.Partial, x.formatBlock(0, "b,1 day")).Loaded
	}},
	{"facts by merge", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 8, config.Merge, x.formatBlock(0, "c,1 day")).Loaded
	}},
	{"fact rejects", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 9, "", x.formatBlock(0, "d,soon")).Rejected
	}},
	{"placeholders", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 10, "", x.formatBlock(1, "e,1 day")).Placeholders
	}},
	{"parked rows", func(x *roundTripFixture) int64 {
		return x.loadFacts("waiting", 20, "", x.formatBlock(2, "f,1 day")).Parked
	}},
	{"unknown members", func(x *roundTripFixture) int64 {
		return x.loadFacts("keyed", 20, "", x.formatBlock(2, "g,1 day")).Misses
	}},
	{"keyed redelivery", func(x *roundTripFixture) int64 {
		return x.loadFacts("keyed", 21, "", x.formatBlock(2, "h,1 day")).Replaced
	}},
	{"undo of facts", func(x *roundTripFixture) int64 { return x.undoLastRun(factload.Undo).Replaced }},
	{"late snapshot", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 5, "", x.formatBlock(0, "Ely,1 day")).Loaded
	}},
	{"re-keying", func(x *roundTripFixture) int64 { return x.reprocessFacts("sales").Rekeyed }},
	{"new and deleted members", func(x *roundTripFixture) int64 {
		return x.loadDimension("customer", 15, "", x.formatBlock(2, "Ely,1 day")).Deleted
	}},
	{"retry of parked rows", func(x *roundTripFixture) int64 { return x.reprocessFacts("waiting").Loaded }},
	{"re-keying of unknown members", func(x *roundTripFixture) int64 { return x.reprocessFacts("keyed").Rekeyed }},
	{"undo of a dimension", func(x *roundTripFixture) int64 { return x.undoLastRun(dimload.Undo).Deleted }},
}

// TestRefusedRowsAreFoundByBisection bounds the round trips for rows that only the server rejects, the one cost that
// grows with rows.
func TestRefusedRowsAreFoundByBisection(t *testing.T) {
	t.Parallel()
	const rows, refused, bisectionDepth = 10_000, 10, 14
	// A half costs a savepoint, a write and a release, and each halving tries both halves.
	const allowed = refused * bisectionDepth * 2 * 4
	x := newRoundTripFixture(t, rows)
	x.loadDimension("customer", 1, "", x.formatBlock(0, "York,"))
	x.loadFacts("sales", 1, "", x.formatBlock(0, "a,"))
	_, err := x.db.Exec(t.Context(), fmt.Sprintf("alter table fact_sales add check (city = 'a' or id %% %d <> 0)", rows/refused))
	requireNoError(t, err)
	tripCount, took := x.countRoundTrips(workload{"refused rows", func(x *roundTripFixture) int64 {
		return x.loadFacts("sales", 2, "", x.formatBlock(0, "b,")).Rejected * rows / refused
	}})
	t.Logf("%d round trips for %d refused rows of %d, in %.2f s", tripCount, refused, rows, took.Seconds())
	if tripCount > allowed {
		t.Errorf("expected at most %d", allowed)
	}
}

func TestRoundTripsDoNotGrowWithRows(t *testing.T) {
	t.Parallel()
	// Chunks and pages add a few. One for each row would add 9,900.
	const few, many, allowance = 100, 10_000, 60
	small, large := newRoundTripFixture(t, few), newRoundTripFixture(t, many)
	for _, workload := range workloads {
		base, _ := small.countRoundTrips(workload)
		grown, took := large.countRoundTrips(workload)
		t.Logf("%-30s %3d round trips for %d rows, %3d for %d in %.2f s", workload.name, base, few, grown, many, took.Seconds())
		if grown > base+allowance {
			t.Errorf("%s: round trips grow from %d to %d", workload.name, base, grown)
		}
	}
}

// roundTripFixture is a warehouse behind a proxy, whose deliveries all have one size.
type roundTripFixture struct {
	t      *testing.T
	rows   int
	proxy  *pgtest.Proxy
	db     *pgxpool.Pool
	config *config.Config
	// last is the latest run that loaded a file.
	last int64
}

func newRoundTripFixture(t *testing.T, rows int) *roundTripFixture {
	path := filepath.Join(t.TempDir(), "starload.toml")
	requireNoError(t, os.WriteFile(path, []byte(tripSettings+fmt.Sprintf(tripFact, "sales", config.Infer, "")+
		fmt.Sprintf(tripFact, "waiting", config.Park, "")+fmt.Sprintf(tripFact, "keyed", config.Unknown, `key = ["id"]`)), 0o600))
	settings, err := config.Read(path)
	requireNoError(t, err)
	proxy := pgtest.NewProxy(t, pgtest.Database(t))
	proxy.SetLatency(*latency)
	return &roundTripFixture{t: t, rows: rows, proxy: proxy, db: pgtest.Connect(t, proxy.ConnString()), config: settings}
}

func (x *roundTripFixture) countRoundTrips(w workload) (int64, time.Duration) {
	before, start := x.proxy.RoundTrips(), time.Now()
	if done := w.run(x); done < int64(x.rows) {
		x.t.Fatalf("%s worked on %d rows of %d", w.name, done, x.rows)
	}
	return x.proxy.RoundTrips() - before, time.Since(start)
}

// formatBlock is a file of one block's members, all with the same city and terms.
func (x *roundTripFixture) formatBlock(n int, values string) string {
	var file lines
	file.addLine("id,city,terms")
	for i := range x.rows {
		file.addLine("%d,%s", n*x.rows+i, values)
	}
	return file.String()
}

type loader func(context.Context, run.DB, *config.Config, run.Options) ([]run.Result, error)

func (x *roundTripFixture) loadDimension(name string, day int, strategy config.Strategy, file string) run.Result {
	return x.loadFile(dimload.Load, name, day, strategy, file)
}

func (x *roundTripFixture) loadFacts(name string, day int, strategy config.Strategy, file string) run.Result {
	return x.loadFile(factload.Load, name, day, strategy, file)
}

func (x *roundTripFixture) loadFile(load loader, name string, day int, strategy config.Strategy, file string) run.Result {
	requireNoError(x.t, os.WriteFile(filepath.Join(x.config.Dir, fmt.Sprintf("%s_2025-01-%02d.csv", name, day)), []byte(file), 0o600))
	r := x.callLoader(load, run.Options{Names: []string{name}, Strategy: strategy, Force: true})
	x.last = r.Run
	return r
}

func (x *roundTripFixture) reprocessFacts(name string) run.Result {
	return x.callLoader(factload.Reprocess, run.Options{Names: []string{name}})
}

// callLoader returns the result of the run that came last.
func (x *roundTripFixture) callLoader(load loader, o run.Options) run.Result {
	results, err := load(x.t.Context(), x.db, x.config, o)
	requireNoError(x.t, err)
	return slices.MaxFunc(results, func(a, b run.Result) int { return int(a.Run - b.Run) })
}

func (x *roundTripFixture) undoLastRun(undo func(context.Context, run.DB, *config.Config, int64, run.Events) (run.Result,
	error)) run.Result {
	r, err := undo(x.t.Context(), x.db, x.config, x.last, run.Events{})
	requireNoError(x.t, err)
	return r
}
