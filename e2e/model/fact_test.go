package model

import (
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pgtest"
)

// fact is a random fact table: its settings, and what was delivered to it.
type fact struct {
	table
	keyed, partitioned bool
	// timeType is that of sold_at.
	timeType string
	lookups  []*lookup
	// These give the settings partition, indexes and foreign_keys of a table that Starload creates.
	partitionUnit              config.PartitionUnit
	hasIndexes, hasForeignKeys bool

	// written are all the deliveries that were generated.
	written []*delivery
	// stored holds the amounts that the last check found in the table.
	stored map[int]bool
}

type lookup struct {
	dimension *dimension
	// role starts the names of its columns.
	role     string
	onMiss   config.OnMiss
	strategy config.Strategy
	// shipped is true if the lookup's event time is shipped_at, which may be NULL, instead of sold_at.
	shipped bool
}

func newFact(d random, name string, dimensions []*dimension, s shape) *fact {
	f := &fact{
		name: name, sqlName: "fact_" + name, existing: s.existing || d.oneIn(3),
		keyed: d.oneIn(2), partitioned: d.oneIn(2), timeType: pickOne(d, "timestamptz", "timestamptz", "timestamp", "date"),
	}
	for _, role := range []string{"buyer_", "payer_", "agent_"}[:pickOne(d, 1, 1, 2, 2, 3)] {
		l := &lookup{
			dimension: pickOne(d, dimensions...), role: role, shipped: d.oneIn(4),
			onMiss: pickOne(d, config.Infer, config.Infer, config.Infer, config.Park, config.Park, config.Unknown, config.Null,
				config.Fail),
			strategy: pickOne(d, config.Auto, config.Full, config.Partial),
		}
		if l.onMiss == config.Infer && !l.dimension.canInfer() || l.onMiss == config.Fail && s.isConcurrent {
			l.onMiss = config.Park
		}
		// Rows can be sorted by one key only.
		if len(f.lookups) == 0 && d.oneIn(4) {
			l.strategy = config.Merge
		}
		f.lookups = append(f.lookups, l)
	}
	if !f.existing {
		f.partitionUnit = pickOne(d, "", config.PartitionDay, config.PartitionWeek, config.PartitionMonth)
		f.hasIndexes, f.hasForeignKeys = d.oneIn(2), d.oneIn(2)
		// The existing dimensions are local tables, which a distributed table cannot reference.
		if pgtest.Citus() && slices.ContainsFunc(f.lookups, func(l *lookup) bool { return l.dimension.existing }) {
			f.hasForeignKeys = false
		}
	}
	return f
}

func (f *fact) columnTypes() map[string]string {
	types := map[string]string{"order_id": "bigint", "amount": "integer", "sold_at": f.timeType, "date_key": "integer"}
	for _, l := range f.lookups {
		if l.shipped {
			types["shipped_at"] = "timestamptz"
		}
	}
	return types
}

func (f *fact) createStatements() []string {
	types := f.columnTypes()
	types["insert_run"], types["amount"] = "bigint", "integer check (amount > 0)"
	for _, l := range f.lookups {
		types[l.role+"sk"] = "bigint"
		if l.dimension.existing && l.dimension.has["constraints"] {
			types[l.role+"sk"] = l.dimension.surrogateType + " references " + l.dimension.sqlName
		}
		for i, name := range l.dimension.key.columnNames(l.role) {
			if l.onMiss != config.Infer || f.keyed {
				types[name] = l.dimension.key.types[i]
			}
		}
	}
	create := fmt.Sprintf("create table %s (%s)", f.sqlName, formatPairs(types, "%s %s"))
	if !f.partitioned {
		return []string{create}
	}
	const partition = "create table %s_%d partition of %[1]s for values with (modulus 2, remainder %[2]d)"
	return []string{create + " partition by hash (order_id)", fmt.Sprintf(partition, f.sqlName, 0), fmt.Sprintf(partition, f.sqlName, 1)}
}

func (f *fact) formatTOML() string {
	var b lines
	b.addLine("[[fact]]\nname = %q\nsource.path = \"%[1]s_{date}.csv\"", f.name)
	b.addLine(`event_time = "sold_at"` + "\n" + `columns = ["order_id", "amount"]` + "\n" + `date_keys = { date_key = "sold_at" }`)
	b.addLine("max_rejects = %d", unlimited)
	b.addLineIf(f.keyed, `key = ["order_id"]`)
	b.addLineIf(!f.existing, "types = { %s }", formatPairs(f.columnTypes(), "%s = %q"))
	b.addLineIf(!f.existing && pgtest.Citus(), `distribute_by = "order_id"`)
	b.addLineIf(f.partitionUnit != "", "partition = %q", f.partitionUnit)
	b.addLineIf(f.hasIndexes, `indexes = ["buyer_sk", ["amount", "sold_at"]]`)
	b.addLineIf(f.hasForeignKeys, "foreign_keys = true")
	for _, l := range f.lookups {
		b.addLine("[[fact.lookup]]\ndimension = %q\nkey = %s\ncolumn = %q", l.dimension.name,
			formatTOMLArray(l.dimension.key.columnNames(l.role)), l.role+"sk")
		b.addLine("on_miss = %q\nstrategy = %q\nmax_misses = %d", l.onMiss, l.strategy, unlimited)
		b.addLineIf(l.shipped, `event_time = "shipped_at"`)
	}
	return b.String()
}
