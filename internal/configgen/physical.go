package configgen

import (
	"slices"

	"github.com/starload/starload/config"
)

// minPartitionedRowCount is the size of a source from which its table is partitioned. The partitions of a smaller one
// may hold a few rows each.
const minPartitionedRowCount = 100_000

// writePhysicalDesign writes the settings partition, indexes and foreign_keys.
func (p *factPlan) writePhysicalDesign(b *block) {
	unit := quoteString(string(config.PartitionMonth))
	if p.readCount >= minPartitionedRowCount {
		b.writeSetting("partition", unit, `by event time; or "day", "week", "year"`)
	} else {
		b.writeDisabledSetting("partition", unit, "for a large table; set it before the first load")
	}
	if len(p.lookups) == 0 {
		return
	}
	columns := make([]string, len(p.lookups))
	for i, l := range p.lookups {
		columns[i] = l.column
	}
	b.writeSetting("indexes", formatList(columns...), "one index each; a nested list is a compound index")
	// A table that another program maintains may lack a unique surrogate key, or be truncated by that program.
	if slices.ContainsFunc(p.lookups, func(l lookup) bool { return !l.dimension.Source.IsSet() }) {
		b.writeDisabledSetting("foreign_keys", "true", "one for each lookup, also to dimensions that Starload does not load")
	} else {
		b.writeSetting("foreign_keys", "true", "one for each lookup")
	}
}
