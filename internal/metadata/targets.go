package metadata

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
)

// Target is the metadata of one dimension or fact table.
type Target struct {
	ID int32
	// Columns are those that deliveries have observed; nil before the first.
	Columns []string
	// Generation is a random value that each write replaces.
	Generation int64
	// Fingerprint is nil until the table has been scanned.
	Fingerprint *Fingerprint
	// ChangeSeq is the sequence number of the last [RangeChange] batch.
	ChangeSeq int64

	name, table string
	oid         uint32
}

// Fingerprint is the row count and the XOR of the row version hashes of a table. Any write changes it.
type Fingerprint struct{ Rows, Hash int64 }

// Add includes the row version with this hash.
func (f *Fingerprint) Add(hash int64) { f.Rows, f.Hash = f.Rows+1, f.Hash^hash }

// Remove excludes the row version with this hash.
func (f *Fingerprint) Remove(hash int64) { f.Rows, f.Hash = f.Rows-1, f.Hash^hash }

// Plus returns f with the changes in delta applied.
func (f Fingerprint) Plus(delta Fingerprint) Fingerprint {
	return Fingerprint{f.Rows + delta.Rows, f.Hash ^ delta.Hash}
}

// FindTarget returns a table's target, or nil. A table keeps its target when it
// is renamed, and when it is dumped and restored.
func FindTarget(ctx context.Context, tx *pg.Tx, table *pg.Table) (*Target, error) {
	found, err := queryTargets(ctx, tx, "not retired and table_name = $1", table.Name.String())
	if len(found) == 0 && err == nil {
		found, err = queryTargets(ctx, tx, `not retired and table_oid = $1::bigint::oid and not exists (
			select from pg_class c join pg_namespace n on n.oid = relnamespace where nspname || '.' || relname = table_name)`, table.OID)
	}
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// FindKnownTargets returns the target of each table for which [EnsureTarget] would write nothing, and nil for the others.
func FindKnownTargets(ctx context.Context, tx *pg.Tx, tables []*pg.Table) ([]*Target, error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name.String()
	}
	found, err := queryTargets(ctx, tx, "not retired and table_name = any($1::text[])", names)
	known := make([]*Target, len(tables))
	for i, table := range tables {
		if index := slices.IndexFunc(found, func(t *Target) bool { return t.matchesTable(table) }); index >= 0 {
			known[i] = found[index]
		}
	}
	return known, err
}

func (t *Target) matchesTable(table *pg.Table) bool {
	return t.table == table.Name.String() && t.oid == table.OID
}

// ReadTargets returns the current state of the targets with these ids.
func ReadTargets(ctx context.Context, tx *pg.Tx, ids []int32) (map[int32]*Target, error) {
	found, err := queryTargets(ctx, tx, "id = any($1::int[])", ids)
	byID := map[int32]*Target{}
	for _, t := range found {
		byID[t.ID] = t
	}
	return byID, err
}

func queryTargets(ctx context.Context, tx *pg.Tx, where string, args ...any) ([]*Target, error) {
	rows, _ := tx.Query(ctx, `select id, name, table_name, table_oid, columns, token, row_count, row_hash, moves
		from starload.targets where `+where, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Target, error) {
		var t Target
		var rows, hash *int64
		err := row.Scan(&t.ID, &t.name, &t.table, &t.oid, &t.Columns, &t.Generation, &rows, &hash, &t.ChangeSeq)
		if rows != nil {
			t.Fingerprint = &Fingerprint{*rows, *hash}
		}
		return &t, err
	})
}

// FindTargetIfSchemaExists is [FindTarget] for a database that may lack the schema starload.
func FindTargetIfSchemaExists(ctx context.Context, tx *pg.Tx, table *pg.Table) (*Target, error) {
	if found, err := SchemaExists(ctx, tx); err != nil || !found {
		return nil, err
	}
	return FindTarget(ctx, tx, table)
}

// EnsureTarget returns the target of table. It inserts one if there is none, and updates its names and OID if they changed.
func EnsureTarget(ctx context.Context, tx *pg.Tx, name string, table *pg.Table) (*Target, error) {
	t, err := FindTarget(ctx, tx, table)
	if err != nil {
		return nil, err
	}
	if t != nil && t.matchesTable(table) && t.name == name {
		return t, nil
	}
	if t != nil {
		return t, tx.Exec(ctx, "update starload.targets set name = $2, table_name = $3, table_oid = $4::bigint::oid where id = $1",
			t.ID, name, table.Name.String(), table.OID)
	}
	err = tx.Exec(ctx, "insert into starload.targets (name, table_name, table_oid) values ($1, $2, $3::bigint::oid) on conflict do nothing",
		name, table.Name.String(), table.OID)
	if err != nil {
		return nil, err
	}
	return FindTarget(ctx, tx, table)
}

// ArchiveTarget retires the target of table, so that a new table of that name starts without metadata.
func ArchiveTarget(ctx context.Context, tx *pg.Tx, table pg.Name) error {
	return tx.Exec(ctx, "update starload.targets set retired = true where table_name = $1 and not retired", table.String())
}

// RecordWrite records a write to the table, which changed its fingerprint by delta.
func (t *Target) RecordWrite(ctx context.Context, tx *pg.Tx, delta Fingerprint) error {
	t.Generation = rand.Int64()
	if t.Fingerprint != nil {
		*t.Fingerprint = t.Fingerprint.Plus(delta)
	}
	return tx.Exec(ctx, "update starload.targets set token = $2, row_count = row_count + $3, row_hash = row_hash # $4 where id = $1",
		t.ID, t.Generation, delta.Rows, delta.Hash)
}

// DetectExternalChanges stores actual as the table's fingerprint. If it differs from the stored one, every fact is
// marked for a recheck. The result is true if a stored fingerprint existed and differed.
func (t *Target) DetectExternalChanges(ctx context.Context, tx *pg.Tx, actual Fingerprint) (bool, error) {
	if t.Fingerprint != nil && *t.Fingerprint == actual {
		return false, nil
	}
	hasChanged := t.Fingerprint != nil
	t.Fingerprint = &actual
	err := tx.Exec(ctx, `with key_map as (update starload.key_maps set last_hash = null where target = $1)
		update starload.targets set row_count = $2, row_hash = $3 where id = $1`, t.ID, actual.Rows, actual.Hash)
	if err != nil {
		return false, err
	}
	return hasChanged, t.insertRangeChanges(ctx, tx, minEventTime, nil)
}

// SetColumns records which columns deliveries have observed.
func (t *Target) SetColumns(ctx context.Context, tx *pg.Tx, columns []string) error {
	t.Columns = columns
	return tx.Exec(ctx, "update starload.targets set columns = $2 where id = $1", t.ID, columns)
}

// IsTruncated reports whether table is empty although a run that was neither undone nor replaced loaded rows.
func (t *Target) IsTruncated(ctx context.Context, tx *pg.Tx, table *pg.Table) (bool, error) {
	var hasLoadedRows bool
	// Read the run log before the table, so that a load that commits in between is not mistaken for a truncation.
	err := tx.QueryRow(ctx, `select exists (select from starload.run_log where target = $1 and kind <> 'reprocess'
		and undone_at is null and replaced_by is null and (counts ->> 'loaded')::bigint > 0)
		and not exists (select from starload.parked_rows where target = $1 and removed_by is null)`, t.ID).Scan(&hasLoadedRows)
	if err != nil || !hasLoadedRows {
		return false, err
	}
	return tx.IsEmpty(ctx, table)
}
