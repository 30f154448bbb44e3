package physical

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/pg"
)

// Write is a set of commands, in the bits of pg_trigger.tgtype.
type Write int16

// The writes that a [ForeignKeyChecker] can cover.
const (
	Insert Write = 4
	Update Write = 16
	// Upsert is any mix of INSERT, UPDATE and DELETE.
	Upsert = Insert | Update | 8
)

// LockMode says how a [ForeignKeyChecker] keeps the referenced rows from being deleted until the commit.
type LockMode uint8

const (
	// LockRows locks each referenced row, as the server's own check does.
	LockRows LockMode = iota
	// LockTables locks the referenced tables against writers if that takes no waiting, which is several times faster.
	// The transaction must afterwards wait for no lock that a writer of those tables may hold.
	LockTables
)

// ErrNotPermitted means that a table's foreign keys could be checked as a set, if the role could set session_replication_role.
var ErrNotPermitted = errors.New("permission denied to set session_replication_role")

// ForeignKeyChecker checks the foreign keys of a table for a set of rows, so that these can be written without the server's triggers.
type ForeignKeyChecker struct {
	tx   *pg.Tx
	keys []foreignKey
}

// foreignKey is an element of the result of foreignKeysSQL.
type foreignKey struct {
	// ReferencedSQL names the referenced table as the server's check reads it: with ONLY, unless it is partitioned.
	ReferencedSQL      string
	ReferencedRowCount float64
	Columns            []pg.ColumnPair
	// IsCheckable is false if this role or a plain anti-join cannot check the key.
	IsCheckable bool
}

// foreignKeysSQL lists the foreign keys of the table $1. It returns NULL if the commands $2 would fire any trigger besides
// the checks of these keys, or would not fire one of those. Citus has its own checks, on the workers.
const foreignKeysSQL = `with tree as (select $1::bigint::oid as oid union select relid from pg_partition_tree($1::bigint::oid))
	select json_agg(json_build_object(
		'ReferencedSQL', case r.relkind when 'p' then '' else 'only ' end || (pg_identify_object('pg_class'::regclass, r.oid, 0)).identity,
		'ReferencedRowCount', greatest(r.reltuples, pg_relation_size(r.oid) / 200),
		'IsCheckable', k.conrelid = $1::bigint::oid and r.oid not in (table tree) and (k.confmatchtype = 's' or cardinality(k.conkey) = 1)
			and to_jsonb(k) ->> 'conperiod' is distinct from 'true' and to_jsonb(k) ->> 'conenforced' is distinct from 'false'
			and has_schema_privilege(r.relnamespace, 'USAGE') and has_table_privilege(r.oid, 'SELECT')
			and has_table_privilege(r.oid, 'UPDATE') and not row_security_active(r.oid)
			and not exists (select from unnest(k.conkey, k.confkey) pair(own_number, other_number)
				join pg_attribute own on (own.attrelid, own.attnum) = (k.conrelid, own_number)
				join pg_attribute other on (other.attrelid, other.attnum) = (k.confrelid, other_number)
				where own.attcollation <> other.attcollation),
		'Columns', (select json_agg(json_build_object('Referencing', own.attname, 'Referenced', other.attname,
				'Operator', (select oprnamespace::regnamespace || '.' || oprname from pg_operator where oid = k.conpfeqop[n])) order by n)
			from generate_subscripts(k.conkey, 1) n
			join pg_attribute own on (own.attrelid, own.attnum) = (k.conrelid, k.conkey[n])
			join pg_attribute other on (other.attrelid, other.attnum) = (k.confrelid, k.confkey[n]))) order by k.oid)
	from pg_constraint k join pg_class r on r.oid = k.confrelid
	where k.contype = 'f' and k.conrelid in (table tree)
		and not exists (select from pg_constraint parent where parent.oid = k.conparentid and parent.conrelid in (table tree))
		and current_setting('session_replication_role') = 'origin' and to_regclass('pg_catalog.pg_dist_partition') is null
		and not exists (select from pg_trigger where tgrelid in (table tree) and tgtype & $2::smallint <> 0 and not (tgisinternal
			and tgenabled = 'O' and tgfoid in ('pg_catalog."RI_FKey_check_ins"'::regproc, 'pg_catalog."RI_FKey_check_upd"'::regproc)))`

// OpenForeignKeyChecker returns a checker for write, which sets columns of table. It returns nil if there is nothing to check, or if
// writing without triggers would skip more than the checks that it can make. It returns [ErrNotPermitted] if only the role prevents it.
func OpenForeignKeyChecker(ctx context.Context, tx *pg.Tx, table *pg.Table, write Write, columns []*pg.Column) (*ForeignKeyChecker, error) {
	if !table.HasForeignKeys() || table.HasTriggers || table.HasInheritors || table.Distributed || !table.IsLocalTable {
		return nil, nil
	}
	// This lock, which the write takes anyway, keeps others from adding a trigger or a foreign key after they are read.
	if err := tx.Exec(ctx, "lock table "+table.SQL()+" in row exclusive mode"); err != nil {
		return nil, err
	}
	var keys []foreignKey
	if err := tx.QueryRow(ctx, foreignKeysSQL, table.OID, int16(write)).Scan(&keys); err != nil {
		return nil, err
	}
	isWritten := func(pair pg.ColumnPair) bool { return slices.Contains(columns, table.Column(pair.Referencing)) }
	isUnwritten := func(pair pg.ColumnPair) bool { return !isWritten(pair) }
	mayChange := func(pair pg.ColumnPair) bool {
		column := table.Column(pair.Referencing)
		return write != Update || column == nil || column.Generated || isWritten(pair)
	}
	keys = slices.DeleteFunc(keys, func(key foreignKey) bool { return !slices.ContainsFunc(key.Columns, mayChange) })
	isUncheckable := func(key foreignKey) bool { return !key.IsCheckable || slices.ContainsFunc(key.Columns, isUnwritten) }
	if len(keys) == 0 || slices.ContainsFunc(keys, isUncheckable) {
		return nil, nil
	}
	// Managed services permit the setting in ways that the catalogue does not show, so it is tried.
	checker := &ForeignKeyChecker{tx: tx, keys: keys}
	err := tx.Savepoint(ctx, func() error { return tx.Exec(ctx, disableTriggersSQL+"; "+enableTriggersSQL) })
	if pg.HasCode(err, pg.InsufficientPrivilege) {
		return nil, ErrNotPermitted
	}
	return checker, err
}

const (
	disableTriggersSQL = "set local session_replication_role = replica"
	enableTriggersSQL  = "set local session_replication_role = origin"
)

// WriteUnchecked calls write with the triggers of all tables disabled. The caller must check the written rows before the commit.
// If write fails, the triggers stay disabled until the transaction, or a savepoint from before the call, is rolled back.
func (c *ForeignKeyChecker) WriteUnchecked(ctx context.Context, write func() error) error {
	if err := c.tx.Exec(ctx, disableTriggersSQL); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return c.tx.Exec(ctx, enableTriggersSQL)
}

// CheckRows reports whether the rowCount rows that the query rows selects, under the table's column names, satisfy every foreign key.
// If so, the referenced rows stay until the commit.
func (c *ForeignKeyChecker) CheckRows(ctx context.Context, rows pg.Statement, rowCount int64, mode LockMode) (bool, error) {
	mode, err := c.lockTables(ctx, mode)
	if err != nil {
		return false, err
	}
	for _, key := range c.keys {
		distinct := rows
		distinct.SQL = fmt.Sprintf("select distinct %s from (%s) written", key.listColumnsSQL(), rows.SQL)
		if isValid, err := c.checkKey(ctx, key, distinct, rowCount, mode); err != nil || !isValid {
			return false, err
		}
	}
	return true, nil
}

// lockTables returns mode, or LockRows if the tables cannot be locked at once.
func (c *ForeignKeyChecker) lockTables(ctx context.Context, mode LockMode) (LockMode, error) {
	if mode == LockRows {
		return LockRows, nil
	}
	tables := make([]string, len(c.keys))
	for i, key := range c.keys {
		tables[i] = key.ReferencedSQL
	}
	err := c.tx.Savepoint(ctx, func() error { return c.tx.Exec(ctx, "lock table "+strings.Join(tables, ", ")+" in share mode nowait") })
	if pg.HasCode(err, pg.LockNotAvailable) {
		return LockRows, nil
	}
	return LockTables, err
}

// checkKey reports whether each of the about rowCount rows that values selects has a NULL in the key, or references a row.
func (c *ForeignKeyChecker) checkKey(
	ctx context.Context, key foreignKey, values pg.Statement, rowCount int64, mode LockMode,
) (bool, error) {
	// An index probe costs about as much as hashing this many rows.
	const rowsPerProbe = 8
	var notNull, matches []string
	for _, pair := range key.Columns {
		own := "s." + pg.Quote(pair.Referencing)
		notNull = append(notNull, fmt.Sprintf("num_nulls(%s) = 0", own))
		matches = append(matches, fmt.Sprintf("r.%s operator(%s) %s", pg.Quote(pair.Referenced), pair.Operator, own))
	}
	match := fmt.Sprintf("select from %s r where %s", key.ReferencedSQL, strings.Join(matches, " and "))
	if mode == LockRows {
		match += " for key share"
	}
	values.SQL = fmt.Sprintf("select count(*) from (%s) s where %s and not exists (%s)", values.SQL, strings.Join(notNull, " and "), match)
	values.ByIndex = mode == LockRows || float64(rowCount*rowsPerProbe) < key.ReferencedRowCount
	values.NoNestedLoop = true
	var violationCount int64
	err := c.tx.ForEachRawRow(ctx, values, func(row [][]byte) error {
		violationCount = pg.DecodeBigint(row[0])
		return nil
	})
	return violationCount == 0, err
}

func (key *foreignKey) listColumns() []string {
	names := make([]string, len(key.Columns))
	for i, pair := range key.Columns {
		names[i] = pair.Referencing
	}
	return names
}

func (key *foreignKey) listColumnsSQL() string {
	return strings.Join(pg.QuoteAll(key.listColumns()), ", ")
}
