package dimension

import (
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/metadata"
)

// TableStats is an estimate of a table's contents.
type TableStats struct {
	// RowCount counts versions. MemberCount excludes deleted members.
	RowCount, MemberCount int64
	// KeyBytes is the size of the business keys of all rows.
	KeyBytes int64
}

// EstimateStats reads a sample of a table's rows, or all of a view's. target may be nil.
func (r Reader) EstimateStats(ctx context.Context, target *metadata.Target) (stats TableStats, err error) {
	l := r.Layout
	const sampledRows = 100_000
	from := l.Table.SQL() + " d"
	scale := int64(1)
	isOpenSQL := "true"
	keySizes := make([]string, l.Keys.Len())
	if l.Table.IsLocalTable {
		scale += l.EstimateRowCount(target) / sampledRows
		from += fmt.Sprintf(" tablesample system (100.0 / %d) repeatable (0)", scale)
	}
	if l.HasRanges() {
		isOpenSQL = "not " + l.isClosedSQL(l.Housekeeping(ValidTo).Of("d"))
	}
	for i := range keySizes {
		keySizes[i] = "pg_column_size(" + l.Keys.Column(i).Of("d") + ")"
	}
	err = r.Tx.QueryRow(ctx, fmt.Sprintf("select count(*), count(*) filter (where %s), coalesce(sum(%s), 0) from %s",
		isOpenSQL, strings.Join(keySizes, " + "), from)).Scan(&stats.RowCount, &stats.MemberCount, &stats.KeyBytes)
	return TableStats{RowCount: stats.RowCount * scale, MemberCount: stats.MemberCount * scale, KeyBytes: stats.KeyBytes * scale}, err
}
