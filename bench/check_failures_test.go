package bench

import (
	"fmt"
	"testing"
)

// factloadWithCheck returns a candidate that loads into a table with the CHECK constraint condition.
// Its result is the checksum of the stored rows for which validCondition is true.
func (l factLoad) factloadWithCheck(name, condition, validCondition string, expectedRejectCount int) candidate {
	var loadedTable string
	c := l.intoEmptyTable(name, func(table string) func() metrics {
		loadedTable = table
		l.execSQL(fmt.Sprintf("alter table %s add check (%s)", table, condition))
		settings := fmt.Sprintf("%s\nmax_rejects = %d", pathSource(l.path), expectedRejectCount)
		configuration := l.writeConfig(sharedCache, l.blocks, l.configBlock(table, settings))
		return func() metrics { return l.runLoader("factload", configuration, "load") }
	})
	c.result = func() string { return l.checksumRows(loadedTable+" where "+validCondition, l.resolvedColumns()) }
	return c
}

// BenchmarkCheckFailures loads 100,000 facts of which a tenth violate a CHECK constraint, and the same facts with no violation.
func BenchmarkCheckFailures(b *testing.B) {
	const validCondition = "order_id % 10 <> 9"
	l := newFactLoad(b, newSales(applyScale(100_000), newCustomers(applyScale(100_000))))
	runComparison(b, l.newComparison(
		l.factloadWithCheck("clean", "order_id % 10 <> 10", validCondition, 0),
		l.factloadWithCheck("failing", validCondition, "true", l.rows/10)))
}
