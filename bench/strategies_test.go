package bench

import (
	"fmt"
	"maps"
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

// maxQueriedRows is the largest delivery for which one query a row is timed.
const maxQueriedRows = 30_000

// BenchmarkStrategies loads facts with one lookup through factload, under each strategy. A cold candidate has no cache file.
func BenchmarkStrategies(b *testing.B) {
	for _, members := range appendIfHuge([]int{1000, 100_000, 1_000_000}, 10_000_000) {
		b.Run(fmt.Sprintf("members=%d", members), func(b *testing.B) {
			only := []dimension{newCustomers(applyScale(members))}
			base := newFactLoad(b, sales{dimensions: only})
			for _, s := range []sales{
				{rows: 1000, order: uniform, dates: late},
				{rows: 30_000, order: uniform, dates: late},
				{rows: 300_000, order: uniform, dates: nightly},
				{rows: 300_000, order: skewed, dates: nightly},
				{rows: 300_000, order: sorted, dates: late},
			} {
				b.Run(fmt.Sprintf("facts=%d/order=%s/dates=%s", s.rows, s.order, s.dates), func(b *testing.B) {
					queried := s.rows <= maxQueriedRows
					s.rows, s.dimensions = applyScale(s.rows), only
					runComparison(b, base.withSales(b, s).compareStrategies(queried))
				})
			}
		})
	}
}

func (l factLoad) compareStrategies(queried bool) comparison {
	c := l.newComparison()
	add := func(name, strategy string, cold bool) {
		o := factOptions{settings: pathSource(l.path), cold: cold, args: []string{"--strategy", strategy}}
		c.candidates = append(c.candidates, l.withRoundTripCount(func(l factLoad) candidate { return l.factloadWith(name, o) }))
	}
	add("auto", "auto", false)
	add("auto-cold", "auto", true)
	add("full", "full", false)
	add("full-cold", "full", true)
	add("partial", "partial", true)
	if l.order == sorted {
		add("merge", "merge", true)
	}
	if queried {
		c.candidates = append(c.candidates, l.withRoundTripCount(factLoad.queryPerRow))
	}
	c.candidates = append(c.candidates, l.withRoundTripCount(factLoad.rangeJoins))
	return c
}

func (l factLoad) queryPerRow() candidate {
	return l.intoEmptyTable("query-per-row", func(table string) func() metrics {
		return func() metrics {
			l.queryEachRow(l.sales, table)
			return nil
		}
	})
}

// withRoundTripCount adds a candidate's round trips to its metrics. They are counted in a separate run, so that the
// proxy does not slow the timed runs.
func (l factLoad) withRoundTripCount(newCandidate func(factLoad) candidate) candidate {
	timed := newCandidate(l)
	proxy := pgtest.NewProxy(l.tb, l.connString)
	l.connString = proxy.ConnString()
	counted := newCandidate(l)
	counted.counters = func() metrics { return metrics{"trips": float64(proxy.RoundTrips())} }
	counted.prepare()
	trips, run := counted.runOnce()["trips"], timed.run
	timed.run = func() metrics {
		measurements := metrics{"trips": trips}
		maps.Copy(measurements, run())
		return measurements
	}
	return timed
}

// BenchmarkNightStrategies loads an ordinary night through dimload, under each strategy.
func BenchmarkNightStrategies(b *testing.B) {
	l := newNightlyLoad(newWarehouse(b), defaultCustomers(), false)
	runComparison(b, l.newComparison(defaultChangeRate, l.dimloadCandidate("full", "", "--strategy", "full"),
		l.dimloadCandidate("merge", "", "--strategy", "merge")))
}
