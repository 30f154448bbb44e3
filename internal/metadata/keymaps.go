package metadata

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
)

// MemberKeys tells the key map how to read a dimension, whose table has the alias d.
type MemberKeys struct {
	Target int32
	Table  *pg.Table
	// SurrogateSQL is the surrogate key column. KeyHashSQL is an integer hash of the business key.
	// MemberSQL is true for the rows that are members.
	SurrogateSQL, KeyHashSQL, MemberSQL string
}

// KeyMap is the state of the stored map from a dimension's surrogate keys to its members. The map outlives the table,
// so it shows whether a replacement table has the same keys.
type KeyMap struct {
	// Generation is incremented whenever the table is replaced so that a recorded key identifies another member, or none.
	Generation int32
	// FirstRun is the first run whose facts hold keys of this generation.
	FirstRun int64
	// MayBeReplaced is true if the table was written outside Starload since the map was compared with it.
	MayBeReplaced bool
	// IsBehind is true if Starload may have added keys since.
	IsBehind bool

	lastKey int64
	// hasNewStorage is true if the table was recreated, truncated or rewritten.
	hasNewStorage bool
}

// storageSQL changes when the table is recreated, truncated or rewritten.
func (k *MemberKeys) storageSQL() string {
	return fmt.Sprintf(`concat_ws(' ', %[1]d, pg_relation_filenode(%[1]d::oid),
		(select sum(pg_relation_filenode(relid)::bigint) from pg_partition_tree(%[1]d::oid)))`, k.Table.OID)
}

// lastHashSQL is the key hash of the row whose surrogate key lastKeySQL gives, or 0. It shows most replacements by one probe.
func (k *MemberKeys) lastHashSQL(lastKeySQL string) string {
	return fmt.Sprintf("(select coalesce(min(%s), 0) from %s d where %s = %s)", k.KeyHashSQL, k.Table.SQL(), k.SurrogateSQL, lastKeySQL)
}

// ReadKeyMaps returns the state of each dimension's map, in one round trip.
func ReadKeyMaps(ctx context.Context, tx *pg.Tx, dimensions ...*MemberKeys) ([]KeyMap, error) {
	if len(dimensions) == 0 {
		return nil, nil
	}
	queries := make([]string, len(dimensions))
	for i, k := range dimensions {
		lastKey := fmt.Sprintf("(select last_key from starload.key_maps where target = %d)", k.Target)
		queries[i] = fmt.Sprintf(`select %d, coalesce(generation, 0), coalesce(first_run, 0), coalesce(last_key, %d),
				storage is distinct from %s, last_hash is distinct from %s, m.token is distinct from t.token
			from starload.targets t left join starload.key_maps m on target = id where id = %d`,
			i, 0, k.storageSQL(), k.lastHashSQL(lastKey), k.Target)
	}
	rows, _ := tx.Query(ctx, strings.Join(queries, " union all ")+" order by 1")
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (m KeyMap, err error) {
		err = row.Scan(nil, &m.Generation, &m.FirstRun, &m.lastKey, &m.hasNewStorage, &m.MayBeReplaced, &m.IsBehind)
		m.MayBeReplaced = m.MayBeReplaced || m.hasNewStorage
		return m, err
	})
}

// Update brings the map up to date with the table. The caller holds a lock that excludes other writers of the dimension.
func (k *MemberKeys) Update(ctx context.Context, tx *pg.Tx) error {
	maps, err := ReadKeyMaps(ctx, tx, k)
	if err != nil || !maps[0].MayBeReplaced && !maps[0].IsBehind {
		return err
	}
	m := maps[0]
	afterKey := m.lastKey
	if m.MayBeReplaced {
		if err := k.resetPages(ctx, tx, &m); err != nil {
			return err
		}
		afterKey = 0
	}
	const pageBits = 16
	// Only an append may use the index: without statistics the planner cannot tell that it reads few rows.
	err = tx.ForEachRawRow(ctx, pg.Statement{ByIndex: !m.MayBeReplaced, SQL: fmt.Sprintf(`insert into starload.key_map_pages
		select %d, %d, min(surrogate), array_agg(surrogate), array_agg(key_hash)
		from (select %[3]s::bigint as surrogate, %s as key_hash from %s d where %s and %[3]s > '%[7]d'::bigint offset 0) members
		group by surrogate >> %d`,
		k.Target, m.Generation, k.SurrogateSQL, k.KeyHashSQL, k.Table.SQL(), k.MemberSQL, afterKey, pageBits)}, nil)
	if err != nil {
		return err
	}
	lastKey := fmt.Sprintf(`greatest(%d, (select max(key) from unnest((select surrogates from starload.key_map_pages
		where target = %d and generation = %d order by first_key desc limit 1)) key))`, m.lastKey, k.Target, m.Generation)
	// Citus allows no subquery on the dimension in the VALUES of an INSERT.
	return tx.Exec(ctx, fmt.Sprintf(`insert into starload.key_maps
		select id, %d, %d, %s, token, %s, %s from starload.targets where id = %d on conflict (target) do update
		set (generation, first_run, last_key, token, storage, last_hash)
			= (excluded.generation, excluded.first_run, excluded.last_key, excluded.token, excluded.storage, excluded.last_hash)`,
		m.Generation, m.FirstRun, lastKey, k.storageSQL(), k.lastHashSQL(lastKey), k.Target))
}

// resetPages clears the pages of m, so that the whole table is recorded again. If the table was replaced, it starts a new generation.
func (k *MemberKeys) resetPages(ctx context.Context, tx *pg.Tx, m *KeyMap) error {
	var changed ChangedKeys
	// Without a first run there is no map yet to compare the table with.
	if m.FirstRun != 0 {
		var err error
		if changed, err = k.FindChangedKeys(ctx, tx, k.Target, m.Generation); err != nil {
			return err
		}
	}
	isReplaced := changed.IsReplacement(m)
	if isReplaced {
		m.Generation++
		m.lastKey = 0
	}
	if isReplaced || m.FirstRun == 0 {
		if err := tx.QueryRow(ctx, "select coalesce(max(run), 0) + 1 from starload.run_log").Scan(&m.FirstRun); err != nil {
			return err
		}
	}
	return tx.Exec(ctx, `delete from starload.key_map_pages p where target = $1 and (generation = $2
		or not exists (select from starload.lookups l where l.dimension = $1 and l.generation = p.generation))`, k.Target, m.Generation)
}

// ChangedKeys are the recorded surrogate keys that now name another member, or none.
type ChangedKeys struct {
	Reassigned, Missing []int64
	recordedCount       int64
	// hasSwap is true if a member has lost one key and gained another.
	hasSwap bool
}

// IsReplacement reports whether the table was dropped, truncated or replaced since m was recorded, as opposed to
// having some rows deleted or some business keys corrected.
func (c *ChangedKeys) IsReplacement(m *KeyMap) bool {
	changedCount := int64(len(c.Reassigned) + len(c.Missing))
	return changedCount > 0 && (m.hasNewStorage || c.hasSwap || 2*changedCount > c.recordedCount)
}

// FindChangedKeys compares the table with a generation of the map of target, which may be an earlier table of the dimension.
func (k *MemberKeys) FindChangedKeys(ctx context.Context, tx *pg.Tx, target, generation int32) (changed ChangedKeys, err error) {
	// A swap shows as a hash that is both lost under one surrogate key and gained under another.
	statement := pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(`with
		pages as (select * from starload.key_map_pages where target = %d and generation = %d),
		differences as (
			select surrogate, recorded.key_hash as lost, members.key_hash as gained
			from (select unnest(surrogates) as surrogate, unnest(key_hashes) as key_hash from pages) recorded
			full join (select %s::bigint as surrogate, %s as key_hash from %s d where %s offset 0) members using (surrogate)
			where recorded.key_hash is distinct from members.key_hash)
		select surrogate, gained is null, (select sum(cardinality(surrogates)) from pages)::bigint,
			exists (select lost from differences where lost is not null intersect select gained from differences)
		from differences where lost is not null`, target, generation, k.SurrogateSQL, k.KeyHashSQL, k.Table.SQL(), k.MemberSQL)}
	err = tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		keys := &changed.Reassigned
		if row[1][0] == 1 {
			keys = &changed.Missing
		}
		*keys = append(*keys, pg.DecodeBigint(row[0]))
		changed.recordedCount = pg.DecodeBigint(row[2])
		changed.hasSwap = row[3][0] == 1
		return nil
	})
	return changed, err
}

// HasKeyMap reports whether the keys of target were ever recorded. It is false for a table last loaded under schema version 1.
func HasKeyMap(ctx context.Context, tx *pg.Tx, target int32) (found bool, err error) {
	err = tx.QueryRow(ctx, "select exists (select from starload.key_maps where target = $1)", target).Scan(&found)
	return found, err
}
