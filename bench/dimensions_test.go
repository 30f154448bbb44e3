package bench

import (
	"bufio"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
)

// nightlyLoad is a dimension whose source advances by one day in each round. Each candidate has its own database, so
// that no candidate sees another's writes.
type nightlyLoad struct {
	// warehouse keeps the initial state, for the candidates to clone.
	warehouse
	*sourceSystem
	path string
	// staged says that the snapshot arrives in a table.
	staged bool
}

func newNightlyLoad(w warehouse, d dimension, staged bool) nightlyLoad {
	w.tb.Helper()
	w.fillDimension(d)
	p := d.sourceSystem()
	return nightlyLoad{w, p, w.writeLines(d.fileName(), p.snapshotLines()), staged}
}

func (l nightlyLoad) newComparison(changes int, candidates ...candidate) comparison {
	return comparison{rows: l.members, quiesce: l.runCheckpoint, candidates: candidates, generateInput: func() {
		l.advanceOneDay(changes)
		l.writeLines(l.fileName(), l.snapshotLines())
	}}
}

func (l nightlyLoad) newCandidate(name string, own warehouse, run func() metrics) candidate {
	return candidate{
		name: name,
		prepare: func() {
			own.vacuumTable(l.tableName())
			l.stageSnapshot(own)
		},
		run:    run,
		result: func() string { return own.checksumVersions(l.dimension, l.tableName(), ranges) },
	}
}

func (l nightlyLoad) stageSnapshot(to warehouse) {
	if l.staged {
		to.createStagingTable("staged", l.sourceColumns(), l.path)
	}
}

// dimloadCandidate returns a candidate that has already loaded the previous snapshot. settings holds top-level settings.
func (l nightlyLoad) dimloadCandidate(name, settings string, args ...string) candidate {
	own, source := l.cloneDatabase(), pathSource(l.path)
	if l.staged {
		source = tableSource("staged")
	}
	configuration := own.writeConfig(sharedCache, settings, l.configBlock(source))
	load := func() metrics {
		return own.runLoader("dimload", configuration, append([]string{"load", "--as-of", l.asOf()}, args...)...)
	}
	l.stageSnapshot(own)
	load()
	return l.newCandidate(name, own, load)
}

func (l nightlyLoad) sqlCandidate() candidate {
	own := l.cloneDatabase()
	return l.newCandidate("sql", own, func() metrics {
		script := l.tunedSQL("staged")
		if !l.staged {
			script = copyToTemp(l.sourceColumns(), l.path) + l.tunedSQL("stage")
		}
		_, measurements := own.runPsql(script)
		return measurements
	})
}

func (l nightlyLoad) compareAll(changes int) comparison {
	c := l.newComparison(changes, l.dimloadCandidate("starload", ""), l.sqlCandidate())
	if duckDBProgram() != "" && !l.staged {
		own := l.cloneDatabase()
		own.execSQL(l.createDelta())
		c.candidates = append(c.candidates, l.newCandidate("duckdb", own, func() metrics { return own.duckDB(l.tunedDuckDB(l.path)) }))
	}
	return c
}

// BenchmarkNightly loads a snapshot of 1 million members against 2.5 million versions: 2% changed, 0.5% new, 0.2% deleted.
func BenchmarkNightly(b *testing.B) {
	runComparison(b, newNightlyLoad(newWarehouse(b), defaultCustomers(), false).compareAll(defaultChangeRate))
}

// BenchmarkStagedNightly is that night from a table in the same database.
func BenchmarkStagedNightly(b *testing.B) {
	runComparison(b, newNightlyLoad(newWarehouse(b), defaultCustomers(), true).compareAll(defaultChangeRate))
}

// BenchmarkLateNight loads that snapshot after the next night's, beside the two in their order. The second of each pair is timed.
func BenchmarkLateNight(b *testing.B) {
	l := newNightlyLoad(newWarehouse(b), defaultCustomers(), false)
	var nights [2][]string
	inOrder := func(name string, first, second int) candidate {
		own := l.cloneDatabase()
		configuration := own.writeConfig(sharedCache, l.configBlock(pathSource(l.path)))
		own.runLoader("dimload", configuration, "load", "--as-of", l.asOf())
		c := l.newCandidate(name, own, func() metrics { return own.runLoader("dimload", configuration, nights[second]...) })
		c.prepare = func() {
			own.runLoader("dimload", configuration, nights[first]...)
			own.vacuumTable(l.tableName())
		}
		return c
	}
	c := l.newComparison(defaultChangeRate, inOrder("late", 1, 0), inOrder("in-order", 0, 1))
	c.generateInput = func() {
		for i := range nights {
			l.advanceOneDay(defaultChangeRate)
			nights[i] = []string{"load", l.name, "--as-of", l.asOf(), "--source",
				l.writeLines(fmt.Sprintf("night%d.csv", i), l.snapshotLines())}
		}
	}
	runComparison(b, c)
}

// BenchmarkNightShapes is a fifth of that work, in other shapes.
func BenchmarkNightShapes(b *testing.B) {
	for _, shape := range []struct {
		key              keyKind
		fillers, changes int
	}{{intKey, 0, defaultChangeRate}, {uuidKey, 0, defaultChangeRate}, {compoundKey, 0, defaultChangeRate},
		{textKey, 20, defaultChangeRate}, {textKey, 0, 300}} {
		b.Run(fmt.Sprintf("key=%s/fillers=%d/changed=%dpct", shape.key, shape.fillers, shape.changes/10), func(b *testing.B) {
			d := newCustomers(applyScale(200_000))
			d.key, d.fillers = shape.key, shape.fillers
			runComparison(b, newNightlyLoad(newWarehouse(b), d, false).compareAll(shape.changes))
		})
	}
}

// firstLoad is a dimension's first snapshot.
type firstLoad struct {
	warehouse
	dimension
	path string
}

func newFirstLoad(tb testing.TB, members int) firstLoad {
	tb.Helper()
	w, d := newWarehouse(tb), newCustomers(members)
	d.versions = 1
	return firstLoad{w, d, w.writeLines(d.fileName(), d.sourceSystem().snapshotLines())}
}

// intoEmptyDatabase makes a candidate whose every run has a new database, set up by ddl.
func (l firstLoad) intoEmptyDatabase(name, ddl string, run func(warehouse) metrics) candidate {
	var own warehouse
	return candidate{
		name: name,
		prepare: func() {
			if own.database != "" {
				l.execSQL("drop database " + own.database)
			}
			own = l.cloneDatabase()
			own.execSQL(ddl)
		},
		run:    func() metrics { return run(own) },
		result: func() string { return own.checksumVersions(l.dimension, l.tableName(), ranges) },
	}
}

func (l firstLoad) indexedTable() string {
	return l.createTable(l.tableName()) + l.createIndexes(l.tableName())
}

func (l firstLoad) dimloadCandidate(name, ddl, settings string) candidate {
	configuration := l.writeConfig(sharedCache, settings, l.configBlock(pathSource(l.path)))
	return l.intoEmptyDatabase(name, ddl, func(own warehouse) metrics {
		return own.runLoader("dimload", configuration, "load", "--as-of", timeText(yearEnd))
	})
}

func (l firstLoad) bareCopy() candidate {
	scratch := l.cloneDatabase()
	scratch.fillDimension(l.dimension)
	encoded := l.writeFile("members.copy", func(out *bufio.Writer) error {
		scratch.withConn(func(conn *pgx.Conn) error {
			_, err := conn.PgConn().CopyTo(l.tb.Context(), out, "copy "+l.tableName()+" to stdout binary")
			return err
		})
		return nil
	})
	return l.intoEmptyDatabase("copy", l.indexedTable(), func(own warehouse) metrics {
		own.copyFrom(l.tableName(), encoded, "binary")
		return nil
	})
}

// BenchmarkFirstLoad loads 1 million members into an empty indexed table, or into one that dimload creates.
func BenchmarkFirstLoad(b *testing.B) {
	l := newFirstLoad(b, applyScale(1_000_000))
	runComparison(b, comparison{rows: l.members, quiesce: l.runCheckpoint, candidates: []candidate{
		l.dimloadCandidate("starload", l.indexedTable(), ""), l.dimloadCandidate("starload-create", "", ""), l.bareCopy(),
	}})
}
