package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

type sizeAndBudget struct{ members, megabytes int }

// BenchmarkBudget loads a dimension that is larger than the memory setting: first, then for a night, then its facts.
func BenchmarkBudget(b *testing.B) {
	// The cache of a million members fits 256MB, but only if the server sorts them for its building.
	for _, size := range appendIfHuge([]sizeAndBudget{{1_000_000, 64}, {1_000_000, 256}}, sizeAndBudget{10_000_000, 256}) {
		members, megabytes := size.members, size.megabytes
		budget := fmt.Sprintf("memory = \"%dMB\"\n", megabytes)
		name := fmt.Sprintf("members=%d/memory=%dMB/load=", members, megabytes)
		b.Run(name+"first", func(b *testing.B) {
			l := newFirstLoad(b, applyScale(members))
			runComparison(b, comparison{rows: l.members, quiesce: l.runCheckpoint,
				candidates: []candidate{l.dimloadCandidate("starload", l.indexedTable(), budget), l.bareCopy()}})
		})
		b.Run(name+"night", func(b *testing.B) {
			l := newNightlyLoad(newWarehouse(b), newCustomers(applyScale(members)), false)
			runComparison(b, l.newComparison(defaultChangeRate, l.dimloadCandidate("starload", budget), l.sqlCandidate()))
		})
		b.Run(name+"facts", func(b *testing.B) {
			l := newFactLoad(b, newSales(applyScale(1_000_000), newCustomers(applyScale(members))))
			l.blocks = budget + l.blocks
			runComparison(b, l.newComparison(l.factloadCandidate(), l.coldFactload(), l.bareCopy()))
		})
	}
}

// BenchmarkNightCount loads an ordinary night of 10,000 members, after so many earlier ones whose files are all still there.
func BenchmarkNightCount(b *testing.B) {
	for _, nights := range appendIfHuge([]int{10, 100}, 1000) {
		b.Run(fmt.Sprintf("nights=%d", nights), func(b *testing.B) {
			l := newNightlyLoad(newWarehouse(b), newCustomers(applyScale(10_000)), false)
			starloadDB, baselineDB := l.cloneDatabase(), l.cloneDatabase()
			configuration := starloadDB.writeConfig(sharedCache, l.configBlock(pathSource("night_{date}.csv")))
			dimload := func() metrics { return starloadDB.runLoader("dimload", configuration, "load") }
			sql := func() metrics {
				_, measurements := baselineDB.runPsql(copyToTemp(l.sourceColumns(), l.path) + l.tunedSQL("stage"))
				return measurements
			}
			c := l.newComparison(defaultChangeRate, l.newCandidate("starload", starloadDB, dimload), l.newCandidate("sql", baselineDB, sql))
			c.generateInput = func() {
				l.advanceOneDay(defaultChangeRate)
				l.path = l.writeLines("night_"+l.asOf()[:len("2006-01-02")]+".csv", l.snapshotLines())
			}
			for range applyScale(nights) {
				c.generateInput()
				sql()
			}
			dimload()
			runComparison(b, c)
		})
	}
}

// BenchmarkSmallFiles loads files of 100 facts, each its own delivery, beside the same facts in one file.
func BenchmarkSmallFiles(b *testing.B) {
	const fileRows = 100
	customer := newCustomers(applyScale(100_000))
	base := newFactLoad(b, newSales(0, customer))
	for _, files := range appendIfHuge([]int{100, 1000}, 10_000) {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) {
			l, directory := base.withSales(b, newSales(applyScale(files)*fileRows, customer)), uniqueName("files")
			requireNoError(b, os.Mkdir(filepath.Join(l.dir, directory), 0o700))
			part := newSales(fileRows, customer)
			for ; part.first < l.rows; part.first += fileRows {
				l.writeLines(fmt.Sprintf("%s/sales_%09d.csv", directory, part.first), part.csvLines())
			}
			many := pathSource(directory + "/sales_*.csv")
			runComparison(b, l.newComparison(
				l.factloadWith("starload", factOptions{settings: many}),
				l.factloadWith("one-job", factOptions{settings: many, args: []string{"--jobs", "1"}}),
				l.factloadWith("one-file", factOptions{settings: pathSource(l.path)})))
		})
	}
}

// BenchmarkLongHistory loads a feed of changes to one member, oldest first and newest first.
func BenchmarkLongHistory(b *testing.B) {
	for _, versions := range appendIfHuge([]int{1000, 10_000}, 100_000) {
		b.Run(fmt.Sprintf("versions=%d", versions), func(b *testing.B) {
			l, n := newFirstLoad(b, 1), applyScale(versions)
			feed := func(name string, revision func(i int) int) candidate {
				path := l.writeLines(name+".csv", csvLines(l.changeColumns(), n, func(dst []byte, i int) []byte {
					return appendTime(append(l.appendRow(dst, 0, revision(i)), ','), yearStart+60*revision(i))
				}))
				configuration := l.writeConfig(sharedCache, l.configBlock(changeFeed(path)))
				return l.intoEmptyDatabase(name, "", func(own warehouse) metrics { return own.runLoader("dimload", configuration, "load") })
			}
			runComparison(b, comparison{rows: n, quiesce: l.runCheckpoint, candidates: []candidate{
				feed("oldest-first", func(i int) int { return i }), feed("newest-first", func(i int) int { return n - 1 - i }),
			}})
		})
	}
}
