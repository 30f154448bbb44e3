package dimension

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// hashSQL returns the hash of the row d in the fingerprint. Every write changes a row's ctid or xmin, so no trigger is needed to detect it.
func (l *Layout) hashSQL() string {
	if !l.Table.IsLocalTable {
		// Such rows have no ctid, so hash the columns that facts depend on.
		return "hashtextextended(row(" + l.newSelectList(RangesOnly, "").sql + ")::text, 0)"
	}
	seed := strconv.FormatInt(l.hashSeed, 10)
	if l.Table.HasChildren {
		seed += " # d.tableoid::bigint"
	}
	// An array is the fastest way from xmin to a number: text is slower, and age keeps the scan from running in parallel.
	return "hashtidextended(d.ctid, hash_array_extended(array[d.xmin], " + seed + "))"
}

// bindHashSeed makes the fingerprint depend on the expressions of virtual columns, since SET EXPRESSION changes their values
// without a write.
func (l *Layout) bindHashSeed(ctx context.Context, tx *pg.Tx) error {
	if !slices.ContainsFunc(l.columns, func(c *pg.Column) bool { return c.Generated }) {
		return nil
	}
	return tx.QueryRow(ctx, `with recursive family as (
			select $1::bigint::oid as oid union select inhrelid from pg_inherits join family on inhparent = family.oid
		) select coalesce(hashtextextended(string_agg(pg_get_expr(adbin, adrelid), ' ' order by adrelid, adnum), 0), 0)
		from family join pg_attrdef on adrelid = family.oid join pg_attribute on (attrelid, attnum) = (adrelid, adnum)
		where attgenerated = 'v'`, l.Table.OID).Scan(&l.hashSeed)
}

// ReadFingerprint computes the fingerprint of all rows, in one scan.
func (r Reader) ReadFingerprint(ctx context.Context) (metadata.Fingerprint, error) {
	return r.readFingerprintWhere(ctx, "true", false)
}

// readFingerprintOfKeys computes the fingerprint of the rows whose surrogate key is in keys.
func (r Reader) readFingerprintOfKeys(ctx context.Context, keys metadata.KeyRange) (metadata.Fingerprint, error) {
	l := r.Layout
	surrogate := l.Surrogate.Of("d")
	byIndex := l.Table.HasBtree(l.Surrogate) && keys.Last-keys.First < keys.First
	if !byIndex {
		// The range may cover most of the table, which the planner cannot know without statistics, so prevent an index scan.
		surrogate += " + 0"
	}
	return r.readFingerprintWhere(ctx, fmt.Sprintf("%s between %d and %d", surrogate, keys.First, keys.Last), byIndex)
}

func (r Reader) readFingerprintWhere(ctx context.Context, condition string, byIndex bool) (f metadata.Fingerprint, err error) {
	l := r.Layout
	sql := fmt.Sprintf("select count(*), coalesce(bit_xor(%s), 0) from %s d where %s", l.hashSQL(), l.Table.SQL(), condition)
	err = r.Tx.ForEachRawRow(ctx, pg.Statement{SQL: sql, ByIndex: byIndex}, func(row [][]byte) error {
		f = metadata.Fingerprint{Rows: pg.DecodeBigint(row[0]), Hash: pg.DecodeBigint(row[1])}
		return nil
	})
	return f, err
}
