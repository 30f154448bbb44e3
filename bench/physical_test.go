package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// factIndexes are the key columns of the four indexes of a realistic fact table.
var factIndexes = []string{"order_id", "customer_sk", "product_sk", "store_sk, sold_at"}

// createPartitionedTable creates a fact table that is partitioned by its event time, and has no partition.
func (l factLoad) createPartitionedTable() string {
	l.tb.Helper()
	table := uniqueName("sales")
	l.execSQL(fmt.Sprintf("create table %s (%s, insert_run bigint) partition by range (sold_at)",
		table, l.resolvedColumns().definitionsSQL()))
	l.addIndexesAndForeignKeys(table, factIndexes)
	return table
}

// addIndexesAndForeignKeys gives table the indexes, and a foreign key for each lookup.
func (l factLoad) addIndexesAndForeignKeys(table string, indexes []string) {
	l.tb.Helper()
	for _, keyColumns := range indexes {
		l.execSQL(fmt.Sprintf("create index on %s (%s)", table, keyColumns))
	}
	for _, d := range l.dimensions {
		l.execSQL(fmt.Sprintf("alter table %s add foreign key (%s_sk) references %s", table, d.name, d.tableName()))
	}
}

// createMonthlyPartitions creates a partition of table for each month of the generated event times.
func (w warehouse) createMonthlyPartitions(table string) {
	w.tb.Helper()
	first := time.Unix(yearStart, 0).UTC()
	for month := first.AddDate(0, 0, 1-first.Day()); month.Unix() < yearEnd; month = month.AddDate(0, 1, 0) {
		w.execSQL(fmt.Sprintf("create table %[1]s_%[2]s partition of %[1]s for values from ('%[3]s') to ('%[4]s')",
			table, month.Format("200601"), month.Format(time.RFC3339), month.AddDate(0, 1, 0).Format(time.RFC3339)))
	}
}

// checksumDesignedTable returns a checksum of the rows of table, with the number of its partitions, valid indexes and
// valid foreign keys.
func (l factLoad) checksumDesignedTable(table string) string {
	l.tb.Helper()
	design, _ := l.runPsql(fmt.Sprintf(`with tree as (select relid from pg_partition_tree('%[1]s') union select '%[1]s'::regclass)
select format('%%s tables, %%s indexes, %%s foreign keys', (select count(*) from tree),
	(select count(*) from pg_index where indisvalid and indrelid in (table tree)),
	(select count(*) from pg_constraint where contype = 'f' and convalidated and conrelid in (table tree)))`, table))
	return l.checksumRows(table, l.resolvedColumns()) + " in " + design
}

// baselineLoad is a way other than factload to add the current delivery to a table.
type baselineLoad struct {
	name string
	load func(table string) metrics
}

// listBaselineLoads returns a bare COPY of the file resolvedPath, SQL, and DuckDB if it is installed.
func (l factLoad) listBaselineLoads(resolvedPath string) []baselineLoad {
	baselines := []baselineLoad{
		{"copy", func(table string) metrics {
			l.copyFrom(table, resolvedPath, "binary")
			return nil
		}},
		{"sql", func(table string) metrics {
			_, measurements := l.runPsql(l.rangeJoinScript(table))
			return measurements
		}},
	}
	if duckDBProgram() != "" {
		baselines = append(baselines, baselineLoad{"duckdb", func(table string) metrics {
			return l.duckDB(l.duckDBScript(table, duckDBRangeJoin))
		}})
	}
	return baselines
}

// compareNewPartitions loads the delivery into a table without rows. factload creates the partitions while it is timed,
// whereas those of the baselines are created beforehand.
func (l factLoad) compareNewPartitions() comparison {
	c := l.newComparison(l.intoPartitionedTable("starload", func(table string) func() metrics {
		configuration := l.writeConfig(sharedCache, l.blocks, l.configBlock(table, pathSource(l.path), `partition = "month"`))
		return func() metrics { return l.runLoader("factload", configuration, "load") }
	}))
	for _, baseline := range l.listBaselineLoads(l.writeFile("sales.copy", l.writeResolved)) {
		c.candidates = append(c.candidates, l.intoPartitionedTable(baseline.name, func(table string) func() metrics {
			l.createMonthlyPartitions(table)
			return func() metrics { return baseline.load(table) }
		}))
	}
	return c
}

func (l factLoad) intoPartitionedTable(name string, plan func(table string) func() metrics) candidate {
	return l.intoNewTable(name, l.createPartitionedTable, l.checksumDesignedTable, plan)
}

// appendCase is a variant of an append to a filled table with foreign keys.
type appendCase struct {
	indexes []string
	// isPrivileged is true if factload's role may set session_replication_role.
	isPrivileged bool
}

// compareAppends gives each candidate a table that holds the delivery. Each round appends rowCount further facts.
func (l factLoad) compareAppends(rowCount int, variant appendCase) comparison {
	l.tb.Helper()
	var tables []string
	newCandidate := func(name, table string, load func() metrics) candidate {
		tables = append(tables, table)
		return candidate{
			name: name, run: load,
			prepare: func() { l.vacuumTable(table) },
			result:  func() string { return l.checksumDesignedTable(table) },
		}
	}

	starloadTable := l.factTable(l.sales)
	configuration := l.writeConfig(sharedCache, l.blocks, l.configBlock(starloadTable, pathSource(l.path)))
	l.runLoader("factload", configuration, "load")
	loader := l.warehouse
	if !variant.isPrivileged {
		loader = l.connectAsOwner(starloadTable)
	}
	c := l.newComparison(newCandidate("starload", starloadTable, func() metrics {
		return loader.runLoader("factload", configuration, "load")
	}))
	resolvedPath := l.writeFile("sales.copy", l.writeResolved)
	for _, baseline := range l.listBaselineLoads(resolvedPath) {
		table := l.factTable(l.sales)
		l.copyFrom(table, resolvedPath, "binary")
		c.candidates = append(c.candidates, newCandidate(baseline.name, table, func() metrics { return baseline.load(table) }))
	}
	for _, table := range tables {
		l.addIndexesAndForeignKeys(table, variant.indexes)
	}

	delivery := l.sales
	c.rows = rowCount
	c.generateInput = func() {
		delivery.first, delivery.rows = delivery.first+delivery.rows, rowCount
		l.writeLines("sales.csv", delivery.csvLines())
		l.writeFile("sales.copy", delivery.writeResolved)
	}
	return c
}

// connectAsOwner returns w with the connection string of a new role that owns table and may read and write all others.
// The role may not set session_replication_role.
func (w warehouse) connectAsOwner(table string) warehouse {
	w.tb.Helper()
	role := uniqueName("loader")
	w.execSQL(fmt.Sprintf("create role %[1]s login in role pg_read_all_data, pg_write_all_data; alter table %[2]s owner to %[1]s",
		role, table))
	w.connString = strings.Replace(w.connString, "user=postgres", "user="+role, 1)
	return w
}

// TestDesignedTablesAgree runs the comparisons of this file once on a tiny warehouse.
func TestDesignedTablesAgree(t *testing.T) {
	load := newFactLoad(t, newSales(500, newCustomers(1000)))
	for _, compare := range []func() comparison{
		load.compareNewPartitions,
		func() comparison { return load.compareAppends(250, appendCase{indexes: factIndexes}) },
	} {
		c := compare()
		c.runRound(0, samples{})
		c.requireEqualResults(t)
	}
}

// BenchmarkNewPartitions loads 2 million facts into 12 new monthly partitions, with 3 foreign keys and 4 indexes.
func BenchmarkNewPartitions(b *testing.B) {
	runComparison(b, newFactLoad(b, newSales(applyScale(2_000_000), defaultCustomers())).compareNewPartitions())
}

// BenchmarkAppend adds 1 million facts in each round to a table with 3 foreign keys, which starts with 2 million.
func BenchmarkAppend(b *testing.B) {
	base := newFactLoad(b, newSales(1, defaultCustomers()))
	for _, variant := range []appendCase{{nil, true}, {factIndexes, true}, {factIndexes, false}} {
		b.Run(fmt.Sprintf("indexes=%d/privilege=%t", len(variant.indexes), variant.isPrivileged), func(b *testing.B) {
			l := base.withSales(b, newSales(applyScale(2_000_000), defaultCustomers()))
			runComparison(b, l.compareAppends(applyScale(1_000_000), variant))
		})
	}
}
