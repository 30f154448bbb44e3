package pg

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/value"
)

// Table is the catalogue's description of a table or view.
type Table struct {
	Name
	OID         uint32
	Columns     []*Column
	Indexes     []Index
	Constraints []Constraint
	// IsLocalTable is true if all rows are stored in this database and visible: the relation is not a view or foreign
	// table, and has no row-level security for this role.
	IsLocalTable bool
	// HasChildren is true for a partitioned or inherited table.
	HasChildren bool
	// Partitioned is true for a declaratively partitioned table, and HasInheritors for one with plain inheritance children.
	Partitioned, HasInheritors bool
	// HasTriggers is true if the table has user-defined triggers or rules, so that a write may have other effects.
	HasTriggers bool
	// BeforeInsertTriggers is true if the table or a partition has an enabled row-level BEFORE INSERT trigger.
	// BeforeUpdateTriggers and BeforeDeleteTriggers are the same for UPDATE and DELETE.
	BeforeInsertTriggers, BeforeUpdateTriggers, BeforeDeleteTriggers bool
	// HasDeferrable is true if a write to the table or a partition can queue a deferred constraint check.
	HasDeferrable bool
	// WriteRules lists the commands, of INSERT, UPDATE and DELETE, that have an enabled rule.
	WriteRules []string
	// InsteadRules lists those of WriteRules that have a DO INSTEAD rule.
	InsteadRules []string
	// RowSecurity is true if row-level security applies to this role.
	RowSecurity bool
	// Referencing lists the foreign keys, of any table, that reference this table or one of its partitions.
	Referencing []ForeignKey
	// Distributed is true for any Citus table; DistributedBy is empty for a reference table.
	Distributed   bool
	DistributedBy string
	// Rows is the planner's row count, scaled by the table's growth since, or 0. Bytes is the size on disk.
	Rows, Bytes int64
	Privileges  []string
}

// Column is a column of a table.
type Column struct {
	Name      string
	Type      value.Type `json:"-"`
	Declared  typeNode
	NotNull   bool
	Generated bool
	// Default is the expression, or "identity".
	Default string
	// Sequence is the quoted name of the sequence that numbers it.
	Sequence string
	// LooseCollation is the name of its collation if that is nondeterministic.
	LooseCollation string
	// Collation is the quoted name of its collation, or "" if that is the database's default or the type has none.
	Collation string
	// Labels are the values of an enum.
	Labels []string
}

// SQL returns the column's name quoted.
func (c *Column) SQL() string { return Quote(c.Name) }

// Of returns the column's name quoted, after a table's alias unless that is empty.
func (c *Column) Of(alias string) string {
	if alias == "" {
		return c.SQL()
	}
	return alias + "." + c.SQL()
}

// Index is a valid index.
type Index struct {
	// Columns holds the expression where an index has one.
	Columns            []string
	Exclusive, Partial bool
	// Method is the access method, such as "btree".
	Method string
	// Collation is that of the first column, spelled as [Column.Collation] is.
	Collation string
}

// Constraint is a check, key or foreign key of the table, or a key or foreign key of a single partition.
type Constraint struct {
	Name, Definition    string
	Columns             []string
	Foreign, Deferrable bool
}

// triggerTypeSQL tests pg_trigger.tgtype, whose bits are ROW 1, BEFORE 2, INSERT 4, DELETE 8 and UPDATE 16.
const triggerTypeSQL = `select bool_or(not tgisinternal) as has_user_defined, bool_or(tgdeferrable) as has_deferrable,
		bool_or(tgtype & 7 = 7) as before_insert, bool_or(tgtype & 19 = 19) as before_update, bool_or(tgtype & 11 = 11) as before_delete
	from pg_trigger where tgrelid = any(tree.oids) and tgenabled <> 'D'`

const rulesSQL = `select array_agg(command) as commands, array_agg(command) filter (where is_instead) as replaced_commands
	from (select case ev_type when '2' then 'UPDATE' when '3' then 'INSERT' else 'DELETE' end as command, is_instead from pg_rewrite
		where ev_class = c.oid and ev_type <> '1'
			and ev_enabled::text in ('A', case current_setting('session_replication_role') when 'replica' then 'R' else 'O' end)) enabled`

// describeSQL returns a JSON object for each table name in $1. Its keys are the field names of [Table] and of its parts.
const describeSQL = `select (with recursive family as (
		select to_regclass(requested.name)::oid as oid union select inhrelid from pg_inherits join family on inhparent = family.oid
	), tree as materialized (
		select array_agg(oid) as oids, bool_and(relkind in ('r', 'p', 'm')) as is_local, bool_or(relhastriggers) as has_triggers,
			sum(greatest(reltuples, 0) * pg_relation_size(oid) / current_setting('block_size')::int / nullif(relpages, 0))
				filter (where relkind <> 'p') as row_count, sum(pg_relation_size(oid)) as byte_count
		from pg_class where oid = any(array(select oid from family))
	)
	select json_build_object('OID', c.oid::bigint,
		'IsLocalTable', tree.is_local and not row_security_active(c.oid), 'RowSecurity', row_security_active(c.oid),
		'HasChildren', c.relkind = 'p' or cardinality(tree.oids) > 1,
		'Partitioned', c.relkind = 'p', 'HasInheritors', c.relkind <> 'p' and cardinality(tree.oids) > 1,
		'HasTriggers', c.relhasrules or triggers.has_user_defined, 'HasDeferrable', triggers.has_deferrable,
		'BeforeInsertTriggers', triggers.before_insert, 'BeforeUpdateTriggers', triggers.before_update,
		'BeforeDeleteTriggers', triggers.before_delete,
		'WriteRules', rules.commands, 'InsteadRules', rules.replaced_commands,
		'Referencing', ` + referencingSQL + `,
		'Distributed', to_regclass('pg_catalog.pg_dist_partition') is not null,
		'Rows', coalesce(tree.row_count, 0)::bigint, 'Bytes', tree.byte_count,
		'Privileges', array(select p from unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p where has_table_privilege(c.oid, p)),
		'Columns', (select json_agg(json_build_object('Name', attname, 'NotNull', attnotnull or typnotnull, 'Generated', attgenerated <> '',
				'Declared', json_build_object('OID', atttypid::bigint, 'Mod', atttypmod, 'Name', format_type(atttypid, atttypmod),
				'ShortName', typname, 'Class', ` + typeClassSQL + `),
				'Default', case when attidentity <> '' then 'identity' else coalesce(pg_get_expr(adbin, adrelid), typdefault) end,
				'Sequence', coalesce(pg_get_serial_sequence(c.oid::regclass::text, attname),
				(select min(refobjid::regclass::text) from pg_depend
					join pg_sequence on seqrelid = refobjid
				where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass and objid = d.oid)),
				'LooseCollation', (select collname from pg_collation where oid = attcollation and not collisdeterministic),
				'Collation', case when attcollation not in (0, 100) then attcollation::regcollation::text end,
				'Labels', array(select enumlabel from pg_enum where enumtypid = atttypid)) order by attnum)
			from pg_attribute cross join lateral (select * from pg_type where oid = atttypid offset 0) t
			left join pg_attrdef d on (adrelid, adnum) = (attrelid, attnum) where attrelid = c.oid and attnum > 0 and not attisdropped),
		'Indexes', (select json_agg(json_build_object('Exclusive', indisunique or indisexclusion,
			'Partial', indpred is not null or indrelid <> c.oid,
				'Method', (select (pg_identify_object('pg_am'::regclass, relam, 0)).name from pg_class where oid = indexrelid),
				'Collation', case when indcollation[0] not in (0, 100) then indcollation[0]::regcollation::text end,
				'Columns', array(select coalesce(attname::text, pg_get_indexdef(indexrelid, n, true)) from generate_series(1, indnkeyatts) n
					left join pg_attribute on attrelid = indrelid and attnum = indkey[n - 1] order by n)))
			from pg_index where indisvalid and indrelid = any(tree.oids) and (indrelid = c.oid or indisunique)),
		'Constraints', (select json_agg(json_build_object('Name', conname, 'Definition', pg_get_constraintdef(oid),
			'Foreign', contype = 'f', 'Deferrable', condeferrable,
				'Columns', array(select attname from pg_attribute where attrelid = conrelid and attnum = any(conkey))))
			from pg_constraint where conrelid = any(tree.oids)
				and (conrelid = c.oid or conparentid = 0 and contype in ('f', 'p', 'u', 'x'))))
	from pg_class c, tree, lateral (` + triggerTypeSQL + `) triggers, lateral (` + rulesSQL + `) rules
	where c.oid = to_regclass(requested.name))
	from unnest($1::text[]) with ordinality requested(name, number) order by number`

// Describe reads a table from the catalogue. It returns nil if there is none.
func (tx *Tx) Describe(ctx context.Context, name Name) (*Table, error) {
	tables, err := tx.DescribeAll(ctx, []Name{name})
	if err != nil {
		return nil, err
	}
	return tables[0], nil
}

// DescribeAll is [Tx.Describe] for several tables. Planning its query takes longer than running it.
func (tx *Tx) DescribeAll(ctx context.Context, names []Name) ([]*Table, error) {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = name.SQL()
	}
	rows, _ := tx.Query(ctx, describeSQL, quoted)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[*Table])
	if err != nil {
		return nil, err
	}
	var columns []*Column
	for i, t := range tables {
		if t == nil {
			continue
		}
		t.Name = names[i]
		columns = append(columns, t.Columns...)
		if t.Distributed {
			if err := tx.describeCitus(ctx, t); err != nil {
				return nil, err
			}
		}
	}
	return tables, tx.describeTypes(ctx, columns)
}

// describeTypes sets the Type of columns. It queries the server only for domains and container types.
func (tx *Tx) describeTypes(ctx context.Context, columns []*Column) error {
	var compound []*Column
	var refs []TypeRef
	for _, c := range columns {
		if c.Declared.isPlain() {
			c.Type = c.Declared.buildType(nil)
		} else {
			compound = append(compound, c)
			refs = append(refs, TypeRef{c.Declared.OID, c.Declared.Mod})
		}
	}
	if len(refs) == 0 {
		return nil
	}
	types, err := TypeByOID(ctx, tx, refs)
	for i := range types {
		compound[i].Type = types[i]
	}
	return err
}

// Column finds a column by exact name, else ignoring case, else by normalized name. It returns nil if there is none.
func (t *Table) Column(name string) *Column {
	for _, same := range []func(a, b string) bool{
		func(a, b string) bool { return a == b },
		strings.EqualFold,
		func(a, b string) bool { return identifier.NormalizeName(a) == identifier.NormalizeName(b) },
	} {
		if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return same(c.Name, name) }); i >= 0 {
			return t.Columns[i]
		}
	}
	return nil
}

// HasForeignKeys reports whether the table or one of its partitions references another.
func (t *Table) HasForeignKeys() bool {
	return slices.ContainsFunc(t.Constraints, func(constraint Constraint) bool { return constraint.Foreign })
}

// HasRule reports whether an enabled rule rewrites command, which is "INSERT", "UPDATE" or "DELETE".
func (t *Table) HasRule(command string) bool {
	return slices.Contains(t.WriteRules, strings.ToUpper(command))
}

// LookupIndexes returns the indexes in which an equality on the first column finds every matching row of the table.
func (t *Table) LookupIndexes() []Index {
	if t.HasInheritors {
		// Inheritance children do not inherit indexes.
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Indexes), func(i Index) bool {
		return i.Partial || i.Method != "btree" && i.Method != "hash" && i.Method != "gist"
	})
}

// IsIndexed reports whether an index over all rows starts with the column, and serves its = operator.
func (t *Table) IsIndexed(column *Column) bool {
	return slices.ContainsFunc(t.LookupIndexes(), func(i Index) bool { return i.startsWith(column) })
}

// HasBtree is [Table.IsIndexed] for a B-tree, which also serves ranges.
func (t *Table) HasBtree(column *Column) bool {
	return slices.ContainsFunc(t.LookupIndexes(), func(i Index) bool { return i.Method == "btree" && i.startsWith(column) })
}

func (i Index) startsWith(column *Column) bool {
	return i.Columns[0] == column.Name && i.Collation == column.Collation
}

// IsUnique reports whether a unique or exclusion index guarantees that no two rows are equal in columns.
func (t *Table) IsUnique(columns ...*Column) bool {
	return !t.HasInheritors && slices.ContainsFunc(t.Indexes, func(i Index) bool {
		return i.Exclusive && !i.Partial && !slices.ContainsFunc(i.Columns, func(name string) bool {
			return !slices.ContainsFunc(columns, func(c *Column) bool { return c.Name == name })
		})
	})
}

// CheckDeferred checks deferred constraints now, so that the violating rows can still be identified.
func (tx *Tx) CheckDeferred(ctx context.Context, t *Table) error {
	if sql := t.checkDeferredSQL(); sql != "" {
		return tx.Exec(ctx, sql)
	}
	return nil
}

func (t *Table) checkDeferredSQL() string {
	if !t.HasDeferrable {
		return ""
	}
	return "set constraints all immediate; set constraints all deferred"
}

// IsEmpty reports whether a table has no rows.
func (tx *Tx) IsEmpty(ctx context.Context, t *Table) (empty bool, err error) {
	err = tx.QueryRow(ctx, "select count(*) = 0 from (select 1 from "+t.SQL()+" limit 1) one").Scan(&empty)
	return empty, err
}
