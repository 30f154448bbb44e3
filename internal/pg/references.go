package pg

import (
	"fmt"
	"strings"
)

// Action is a referential action, as pg_constraint encodes it.
type Action string

// The referential actions.
const (
	NoAction   Action = "a"
	Restrict   Action = "r"
	Cascade    Action = "c"
	SetNull    Action = "n"
	SetDefault Action = "d"
)

// ModifiesRows reports whether the action deletes or updates the referencing rows instead of raising an error.
func (a Action) ModifiesRows() bool { return a != NoAction && a != Restrict }

// ForeignKey is a foreign key that references a [Table] or one of its partitions.
type ForeignKey struct {
	Name string
	// Table is the quoted, schema-qualified name of the referencing table.
	Table              string
	Columns            []ColumnPair
	OnDelete, OnUpdate Action
	Deferrable         bool
	// SelfReferencing is true if the referencing table is the referenced table or one of its partitions.
	SelfReferencing bool
	// Period is true if the last column pair is the PERIOD of a temporal foreign key.
	Period bool
	// Readable is true if this role can select every row of the referencing table.
	Readable bool
	// PartitionOID is the only referenced partition, or 0 if the key references the whole table.
	PartitionOID uint32
}

// ColumnPair is one column of a foreign key and the column that it references. The names are unquoted.
type ColumnPair struct {
	Referencing, Referenced string
	// Operator is the schema-qualified operator that compares Referenced with Referencing.
	Operator string
}

// referencingSQL lists the foreign keys that reference the relations in tree.oids. It omits the copies that partitions inherit.
const referencingSQL = `(select json_agg(json_build_object('Name', k.conname,
	'Table', (pg_identify_object('pg_class'::regclass, k.conrelid, 0)).identity,
		'OnDelete', k.confdeltype, 'OnUpdate', k.confupdtype, 'Deferrable', k.condeferrable, 'SelfReferencing', k.conrelid = any(tree.oids),
		'Period', coalesce((to_jsonb(k) ->> 'conperiod')::boolean, false),
		'Readable', has_table_privilege(k.conrelid, 'SELECT') and not row_security_active(k.conrelid)
			and has_schema_privilege(k.connamespace, 'USAGE'),
		'PartitionOID', nullif(k.confrelid, c.oid)::bigint,
		'Columns', (select json_agg(json_build_object(
				'Referencing', (pg_identify_object_as_address('pg_class'::regclass, k.conrelid, k.conkey[n])).object_names[3],
				'Referenced', (pg_identify_object_as_address('pg_class'::regclass, k.confrelid, k.confkey[n])).object_names[3],
				'Operator', (select oprnamespace::regnamespace || '.' || oprname from pg_operator where oid = k.conpfeqop[n])) order by n)
			from generate_subscripts(k.conkey, 1) n)) order by k.oid)
	from pg_constraint k where tree.has_triggers and k.confrelid = any(tree.oids)
		and coalesce((select confrelid from pg_constraint where oid = k.conparentid), 0) <> all(tree.oids))`

// ReferencedSQL is true for the rows of alias that another row references by this key.
// It is "true" if the key is not Readable, because any row may then be referenced.
func (k *ForeignKey) ReferencedSQL(alias string) string {
	if !k.Readable {
		return "true"
	}
	var conditions, theirKey, ownKey []string
	for _, pair := range k.Columns {
		referenced := alias + "." + Quote(pair.Referenced)
		conditions = append(conditions, fmt.Sprintf("%s operator(%s) referencing.%s", referenced, pair.Operator, Quote(pair.Referencing)))
		theirKey, ownKey = append(theirKey, "referencing."+Quote(pair.Referenced)), append(ownKey, referenced)
	}
	if k.SelfReferencing {
		// The referenced columns are unique, so equal values identify the row itself.
		conditions = append(conditions, fmt.Sprintf("(%s) is distinct from (%s)", strings.Join(theirKey, ", "), strings.Join(ownKey, ", ")))
	}
	if k.PartitionOID != 0 {
		conditions = append(conditions, fmt.Sprintf(
			"%s.tableoid = any(%[2]d::oid || array(select relid::oid from pg_partition_tree(%[2]d::oid)))",
			alias, k.PartitionOID))
	}
	return fmt.Sprintf("exists (select from %s referencing where %s)", k.Table, strings.Join(conditions, " and "))
}

// ReferencedSQL is true for the rows of alias that another row references by any foreign key.
func (t *Table) ReferencedSQL(alias string) string {
	if len(t.Referencing) == 0 {
		return "false"
	}
	conditions := make([]string, len(t.Referencing))
	for i := range t.Referencing {
		conditions[i] = t.Referencing[i].ReferencedSQL(alias)
	}
	return "(" + strings.Join(conditions, " or ") + ")"
}

// UnreferencedSQL negates [Table.ReferencedSQL] in a form that the planner turns into one anti-join for each foreign key.
func (t *Table) UnreferencedSQL(alias string) string {
	conditions := []string{"true"}
	for i := range t.Referencing {
		conditions = append(conditions, "not "+t.Referencing[i].ReferencedSQL(alias))
	}
	return "(" + strings.Join(conditions, " and ") + ")"
}
