package bench

import (
	"testing"

	"github.com/starload/starload/internal/pgtest"
)

// BenchmarkCitusFacts loads 1 million facts into a distributed table, on the cluster that STARLOAD_TEST_CITUS names.
func BenchmarkCitusFacts(b *testing.B) {
	if !pgtest.Citus() {
		b.Skip("it needs a Citus cluster")
	}
	requireNoError(b, buildLoaders())
	w := warehouse{tb: b, connString: pgtest.Database(b), dir: b.TempDir(), citus: true}
	s := newSales(applyScale(1_000_000), newCustomers(applyScale(200_000)))
	l := factLoad{warehouse: w, blocks: w.fillAndCache(s.dimensions...)}.withSales(b, s)
	// The baseline distributes its stage, so that each worker joins its own share.
	joins := l.scriptCandidate(func(table string) string {
		return "create unlogged table stage (" + l.sourceColumns().definitionsSQL() +
			"); select create_distributed_table('stage', 'order_id');\n" +
			"\\copy stage from '" + l.path + "' csv header\nanalyze stage;\n" + l.insertResolved(table, "stage") + "drop table stage;"
	})
	runComparison(b, l.newComparison(l.factloadCandidate(), l.bareCopy(), joins))
}
