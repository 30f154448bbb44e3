package bench

import (
	"slices"
	"strings"
	"testing"
)

// storedFacts is two tables with the same facts: one that factload maintains, and one for the baseline.
type storedFacts struct {
	load                         factLoad
	configuration                string
	starloadTable, baselineTable string
}

// storeTwice loads the delivery into both tables.
func (l factLoad) storeTwice(settings ...string) storedFacts {
	l.tb.Helper()
	s := storedFacts{load: l, starloadTable: l.factTable(l.sales), baselineTable: l.factTable(l.sales)}
	s.configuration = l.writeConfig(sharedCache, l.blocks, l.configBlock(s.starloadTable, append(settings, pathSource(l.path))...))
	if slices.Contains(settings, keyedByOrder) {
		l.execSQL("create unique index on " + s.starloadTable + " (order_id); create unique index on " + s.baselineTable + " (order_id)")
	}
	l.runLoader("factload", s.configuration, "load")
	l.copyFrom(s.baselineTable, l.writeFile("sales.copy", l.writeResolved), "binary")
	return s
}

const keyedByOrder = `key = ["order_id"]`

func (s storedFacts) newCandidate(name, table string, run func() metrics) candidate {
	return candidate{
		name:     name,
		prepare:  func() { s.load.vacuumTable(table) },
		run:      run,
		counters: func() metrics { return s.load.readRowCounters(table) },
		result:   func() string { return s.load.checksumRows(table, s.load.resolvedColumns()) },
	}
}

func (s storedFacts) starloadCandidate(command string) candidate {
	return s.newCandidate("starload", s.starloadTable, func() metrics { return s.load.runLoader("factload", s.configuration, command) })
}

func (s storedFacts) sqlCandidate(script func() string) candidate {
	return s.newCandidate("sql", s.baselineTable, func() metrics {
		_, measurements := s.load.runPsql(script())
		return measurements
	})
}

// changeFeed is the settings of a dimension that is fed by a file of changes.
func changeFeed(path string) string {
	return pathSource(path) + "\nfeed = \"changes\"\neffective = \"changed_at\""
}

func (d dimension) changeColumns() columns {
	return append(d.sourceColumns(), column{"changed_at", "timestamptz"})
}

// writeChanges gives one member in a thousand new values at a time. Each batch chooses other members.
func (w warehouse) writeChanges(d dimension, batch, at int) string {
	w.tb.Helper()
	return w.writeLines("changes.csv", csvLines(d.changeColumns(), max(1, d.members/1000), func(dst []byte, i int) []byte {
		return appendTime(append(d.appendRow(dst, (i*1000+batch)%d.members, d.maxVersions()+batch), ','), at)
	}))
}

// BenchmarkReprocess re-keys 10 million stored facts after 0.1% of the customers changed, and counts rows read in the facts.
func BenchmarkReprocess(b *testing.B) {
	w, facts := newWarehouse(b), newSales(applyScale(10_000_000), defaultCustomers())
	customer, batch := facts.dimensions[0], 0
	w.fillDimension(customer)
	blocks := w.fillAndCache(facts.dimensions[1:]...) + customer.configBlock(changeFeed(w.writeChanges(customer, batch, yearEnd)))
	w.runLoader("dimload", w.writeConfig(sharedCache, blocks), "load", customer.name)
	stored := factLoad{warehouse: w, blocks: blocks}.withSales(b, facts).storeTwice()

	for _, changes := range []struct {
		name string
		at   int
	}{{"back-dated", yearStart + year/2}, {"ordinary", yearEnd + day}} {
		b.Run("changes="+changes.name, func(b *testing.B) {
			stored.load.warehouse = w.withTB(b)
			l := stored.load
			c := l.newComparison(stored.starloadCandidate("reprocess"),
				stored.sqlCandidate(func() string { return customer.rekeySQL(stored.baselineTable) }))
			c.generateInput = func() {
				batch++
				l.writeChanges(customer, batch, changes.at)
				l.runLoader("dimload", stored.configuration, "load", customer.name)
			}
			runComparison(b, c)
		})
	}
}

// BenchmarkRedelivery loads 1 million keyed facts again, of which 1% changed, and counts rows read in the facts.
func BenchmarkRedelivery(b *testing.B) {
	l := newFactLoad(b, newSales(applyScale(1_000_000), defaultCustomers()))
	stored := l.storeTwice(keyedByOrder)
	c := l.newComparison(stored.starloadCandidate("load"), stored.sqlCandidate(func() string {
		return copyToTemp(l.sourceColumns(), l.path) + l.upsertResolved(stored.baselineTable)
	}))
	c.generateInput = func() {
		l.revision++
		l.writeLines("sales.csv", l.csvLines())
	}
	runComparison(b, c)
}

// BenchmarkVerify checks 10 million facts against their three dimensions.
func BenchmarkVerify(b *testing.B) {
	w, facts := newWarehouse(b), newSales(applyScale(10_000_000), defaultCustomers())
	var blocks strings.Builder
	for _, d := range facts.dimensions {
		w.fillDimension(d)
		blocks.WriteString(d.configBlock())
	}
	table := w.factTable(facts)
	w.copyFrom(table, w.writeFile("sales.copy", facts.writeResolved), "binary")
	w.vacuumTable(table)
	configuration := w.writeConfig(sharedCache, blocks.String(), facts.configBlock(table, pathSource("sales.csv")))

	// Each run fails if it finds a mismatched fact; verify does so by its exit code.
	noMismatches := func() string { return "no mismatches" }
	runComparison(b, comparison{rows: facts.rows, quiesce: w.runCheckpoint, candidates: []candidate{
		{name: "starload", result: noMismatches, run: func() metrics { return w.runLoader("factload", configuration, "verify") }},
		{name: "sql", result: noMismatches, run: func() metrics {
			mismatches, measurements := w.runPsql(facts.countMismatchesSQL(table))
			if mismatches != "0" {
				b.Fatalf("the join finds %s mismatched facts", mismatches)
			}
			return measurements
		}},
	}})
}
