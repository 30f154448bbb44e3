package bench

import (
	"fmt"
	"testing"
)

// factLoad is a delivery of facts, and a warehouse that has their dimensions.
type factLoad struct {
	warehouse
	sales
	// blocks configure the dimensions.
	blocks string
	path   string
}

func newFactLoad(tb testing.TB, s sales) factLoad {
	tb.Helper()
	w := newWarehouse(tb)
	return factLoad{warehouse: w, blocks: w.fillAndCache(s.dimensions...)}.withSales(tb, s)
}

// withSales returns a load of the delivery s into the same dimensions.
func (l factLoad) withSales(tb testing.TB, s sales) factLoad {
	tb.Helper()
	l.warehouse, l.sales = l.withTB(tb), s
	l.path = l.writeLines("sales.csv", s.csvLines())
	return l
}

func (l factLoad) newComparison(candidates ...candidate) comparison {
	return comparison{rows: l.rows, quiesce: l.runCheckpoint, candidates: candidates}
}

// intoEmptyTable is intoNewTable for a table without an index or a foreign key.
func (l factLoad) intoEmptyTable(name string, plan func(table string) func() metrics) candidate {
	createTable := func() string { return l.factTable(l.sales) }
	checksumTable := func(table string) string { return l.checksumRows(table, l.resolvedColumns()) }
	return l.intoNewTable(name, createTable, checksumTable, plan)
}

// intoNewTable makes a candidate whose every run fills a new table. plan is not timed, but what it returns is.
func (l factLoad) intoNewTable(
	name string, createTable func() string, checksumTable func(table string) string, plan func(table string) func() metrics,
) candidate {
	var table string
	var load func() metrics
	return candidate{
		name: name,
		prepare: func() {
			if table != "" {
				l.execSQL("drop table " + table)
			}
			table = createTable()
			load = plan(table)
		},
		run:    func() metrics { return load() },
		result: func() string { return checksumTable(table) },
	}
}

// factOptions vary how factload is run.
type factOptions struct {
	// settings belong to the fact, and include its source.
	settings string
	// cold hides the cache files.
	cold bool
	args []string
}

func (l factLoad) factloadWith(name string, o factOptions) candidate {
	return l.intoEmptyTable(name, func(table string) func() metrics {
		cacheDir := sharedCache
		if o.cold {
			cacheDir = l.tb.TempDir()
		}
		configuration := l.writeConfig(cacheDir, l.blocks, l.configBlock(table, o.settings))
		return func() metrics { return l.runLoader("factload", configuration, append([]string{"load"}, o.args...)...) }
	})
}

func (l factLoad) factloadCandidate() candidate {
	return l.factloadWith("starload", factOptions{settings: pathSource(l.path)})
}

func (l factLoad) coldFactload() candidate {
	return l.factloadWith("starload-cold", factOptions{settings: pathSource(l.path), cold: true})
}

// bareCopy is the lower bound: the server's time for rows that are already resolved and encoded.
func (l factLoad) bareCopy() candidate {
	resolved := l.writeFile("sales.copy", l.writeResolved)
	return l.intoEmptyTable("copy", func(table string) func() metrics {
		return func() metrics {
			l.copyFrom(table, resolved, "binary")
			return nil
		}
	})
}

func (l factLoad) scriptCandidate(script func(table string) string) candidate {
	return l.intoEmptyTable("sql", func(table string) func() metrics {
		return func() metrics {
			_, measurements := l.runPsql(script(table))
			return measurements
		}
	})
}

func (l factLoad) rangeJoins() candidate { return l.scriptCandidate(l.rangeJoinScript) }

func (l factLoad) rangeJoinScript(table string) string {
	return copyToTemp(l.sourceColumns(), l.path) + "analyze stage;\n" + l.insertResolved(table, "stage")
}

func (l factLoad) duckDBScript(table, join string) string {
	source := "(select * replace (make_timestamptz(epoch_us(sold_at)) as sold_at) from " + readCSV(l.path, l.sourceColumns()) + ")"
	return "insert into pg." + table + " " + l.resolveSQL(source, join) + ";"
}

func (l factLoad) duckDBJoins(name, join string) candidate {
	return l.intoEmptyTable(name, func(table string) func() metrics {
		return func() metrics { return l.duckDB(l.duckDBScript(table, join)) }
	})
}

// compareAll compares every implementation.
func (l factLoad) compareAll() comparison {
	c := l.newComparison(l.factloadCandidate(), l.coldFactload(), l.bareCopy(), l.rangeJoins())
	if duckDBProgram() != "" {
		c.candidates = append(c.candidates, l.duckDBJoins("duckdb", duckDBRangeJoin), l.duckDBJoins("duckdb-asof", duckDBAsOfJoin))
	}
	return c
}

func defaultCustomers() dimension { return newCustomers(applyScale(1_000_000)) }

func defaultSales() sales { return newSales(applyScale(5_000_000), defaultCustomers()) }

// TestCandidatesAgree runs the main comparisons once on a tiny warehouse.
func TestCandidatesAgree(t *testing.T) {
	load := newFactLoad(t, newSales(2000, newCustomers(1000)))
	night := newNightlyLoad(load.warehouse, dimension{name: "vendor", members: 1000, versions: 2.5, key: compoundKey}, false)
	for _, c := range []comparison{load.compareAll(), night.compareAll(defaultChangeRate)} {
		c.runRound(0, samples{})
		c.requireEqualResults(t)
	}
}

// BenchmarkFacts loads 5 million facts with three lookups, into 2.5 million, 250,000 and 2,500 versions.
func BenchmarkFacts(b *testing.B) { runComparison(b, newFactLoad(b, defaultSales()).compareAll()) }

// BenchmarkFactShapes is a fifth of that work, in other shapes.
func BenchmarkFactShapes(b *testing.B) {
	for _, shape := range []struct {
		key     keyKind
		fillers int
	}{{intKey, 0}, {uuidKey, 0}, {compoundKey, 0}, {textKey, 20}} {
		b.Run(fmt.Sprintf("key=%s/fillers=%d", shape.key, shape.fillers), func(b *testing.B) {
			customer := newCustomers(applyScale(200_000))
			customer.key = shape.key
			s := newSales(applyScale(1_000_000), customer)
			s.fillers = shape.fillers
			runComparison(b, newFactLoad(b, s).compareAll())
		})
	}
}

// BenchmarkStagedFacts loads the 5 million facts from a table in the same database.
func BenchmarkStagedFacts(b *testing.B) {
	l := newFactLoad(b, defaultSales())
	l.createStagingTable("staged", l.sourceColumns(), l.path)
	runComparison(b, l.newComparison(
		l.factloadWith("starload", factOptions{settings: tableSource("staged")}),
		l.scriptCandidate(func(table string) string { return l.insertResolved(table, "staged") })))
}

// BenchmarkLateFacts adds 1,000 facts to a table in use, and counts rows read in the largest dimension.
func BenchmarkLateFacts(b *testing.B) {
	l := newFactLoad(b, newSales(1000, defaultCustomers()))
	stored := l.storeTwice()
	c := l.newComparison(stored.starloadCandidate("load"), stored.sqlCandidate(func() string { return l.rangeJoinScript(stored.baselineTable) }))
	c.generateInput = func() {
		l.first += l.rows
		l.writeLines("sales.csv", l.csvLines())
	}
	for i := range c.candidates {
		c.candidates[i].counters = func() metrics { return l.readRowCounters(l.dimensions[0].tableName()) }
	}
	runComparison(b, c)
}

// BenchmarkFactCount shows how time and memory grow with the number of facts.
func BenchmarkFactCount(b *testing.B) {
	base := newFactLoad(b, newSales(1, defaultCustomers()))
	for _, rows := range appendIfHuge([]int{1_000_000, 5_000_000}, 50_000_000) {
		b.Run(fmt.Sprintf("facts=%d", rows), func(b *testing.B) {
			l := base.withSales(b, newSales(applyScale(rows), defaultCustomers()))
			runComparison(b, l.newComparison(l.factloadCandidate(), l.bareCopy()))
		})
	}
}
