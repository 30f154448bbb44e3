package pg

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// rowConstraints describes the CHECK, NOT NULL and domain constraints of a COPY's target, which depend on a single row.
type rowConstraints struct {
	// IsPredictable is true if the values of a row determine which of these constraints it violates first,
	// and no other error depends on which rows share a COPY.
	IsPredictable bool
	// Columns holds the copied and the generated columns. Definitions declares them without constraints or domains.
	Columns, Definitions []string
	// Violations holds one SQL condition for each constraint that applies to all rows.
	Violations []string
	// Partitions holds the leaf partitions, or the table itself if it is not partitioned.
	Partitions []partitionConstraints
}

// partitionConstraints holds the SQL conditions of one leaf partition.
type partitionConstraints struct {
	// Bound is true for the rows that belong to the partition.
	Bound string
	// Violations holds one condition for each constraint that the COPY's target does not have.
	Violations []string
}

// rowConstraintsSQL returns a [rowConstraints] as JSON for a COPY into the columns $2 of the table $1.
// It finds the functions of an expression in its parse tree, because pg_depend omits built-in ones.
const rowConstraintsSQL = `with recursive target as (
		select $1::text::regclass::oid as oid
	), tree as materialized (
		select oid, relkind from pg_class where oid = any(array(select oid from target union select relid from target, pg_partition_tree(oid)))
	), attributes as materialized (
		select attrelid, attnum, attname, atttypid, atttypmod, attcollation, attnotnull, pg_get_expr(adbin, adrelid) as generation, adbin
		from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum) and attgenerated <> ''
		where attrelid = any(array(select oid from tree)) and not attisdropped and (attname = any($2::text[]) or attgenerated <> '')
	), type_chain as (
		select attname, atttypid as type_oid, atttypmod as modifier from attributes where attrelid = (select oid from target)
		union all
		select attname, typbasetype, typtypmod from type_chain,
			lateral (select * from pg_type where oid = type_oid and typtype = 'd' offset 0) domain_type
	), column_types as materialized (
		select * from type_chain, lateral (select typtype, typnotnull, typbasetype from pg_type where oid = type_oid offset 0) t
	), checks as materialized (
		select conrelid, conbin, conkey, format('(%s) is false', pg_get_expr(conbin, conrelid)) as violation from pg_constraint
		where conrelid = any(array(select oid from tree)) and contype = 'c' and to_jsonb(pg_constraint) -> 'conenforced' is distinct from 'false'
		union all
		select (select oid from target), conbin, null, format('(select %s from (select %I %s) domain_value(value)) is false',
			pg_get_expr(conbin, 0), attname,
			(select 'collate ' || nullif(typcollation, 0)::regcollation from pg_type where oid = column_types.typbasetype))
		from column_types, lateral (select conbin from pg_constraint where contypid = type_oid and contype = 'c' offset 0) c
	), violations as materialized (
		select conrelid as table_oid, violation from checks
		union select attrelid, format('num_nulls(%I) = 1', attname) from attributes where attnotnull
		union select (select oid from target), format('num_nulls(%I) = 1', attname) from column_types where typnotnull
	), common as materialized (
		select array(select violation from violations where table_oid = (select oid from target)) as violations
	), functions as (
		select p.* from (
			select distinct (regexp_matches(parse_tree::text, ':(?:op)?funcid (\d+)', 'g'))[1]::oid as function_oid
			from (select conbin from checks union all select adbin from attributes) expressions(parse_tree)
		) called, lateral (select * from pg_proc where oid = function_oid offset 0) p
	)
	select json_build_object(
		'IsPredictable', (select bool_and(relkind in ('r', 'p')) from tree)
			and not exists (select from pg_trigger
				where tgrelid = any(array(select oid from tree)) and not tgisinternal and tgenabled <> 'D' and tgtype & 4 = 4)
			and not exists (select from pg_constraint where conrelid = any(array(select oid from tree)) and contype = 'f'
				and coalesce(pg_partition_root(confrelid), confrelid) = coalesce(pg_partition_root(conrelid), conrelid))
			and not exists (select from checks where 0 >= any(conkey))
			and not exists (select from attributes group by attname having count(distinct generation) > 1 or bool_or(generation ~ 'tableoid'))
			and not exists (select from functions where case when pronamespace = 'pg_catalog'::regnamespace
				then provolatile = 'v' or proname in ('statement_timestamp', 'pg_typeof')
				else provolatile <> 'i' or exists (select from pg_type where oid = any(proargtypes) and typtype = 'd') end),
		'Columns', array(select attname from attributes where attrelid = target.oid),
		'Definitions', array(select format('%I %s %s %s', attname, format_type(type_oid, modifier),
				'collate ' || nullif(attcollation, 0)::regcollation, 'generated always as (' || generation || ') stored')
			from attributes join column_types using (attname) where attrelid = target.oid and typtype <> 'd'),
		'Violations', common.violations,
		'Partitions', (select json_agg(json_build_object('Bound', coalesce(pg_get_partition_constraintdef(tree.oid), 'true'),
				'Violations', array(select violation from violations where table_oid = tree.oid and violation <> all(common.violations))))
			from tree where relkind = 'r'))
	from target, common`

func (tx *Tx) describeRowConstraints(ctx context.Context, table string, columns []string) (constraints rowConstraints, err error) {
	err = tx.QueryRow(ctx, rowConstraintsSQL, table, columns).Scan(&constraints)
	return constraints, err
}

// listViolations returns a condition for each constraint, including those of single partitions.
func (c rowConstraints) listViolations() []string {
	violations := slices.Clone(c.Violations)
	for _, partition := range c.Partitions {
		for _, violation := range partition.Violations {
			violations = append(violations, fmt.Sprintf("(%s) and %s", partition.Bound, violation))
		}
	}
	return violations
}

// groupViolatorsSQL returns a query for the rows of stage that violate a constraint. Each result row is the array of
// rowColumn for the rows that belong to the same partition and violate the same constraints.
func (c rowConstraints) groupViolatorsSQL(stage, rowColumn string) string {
	violations := c.listViolations()
	var partitionCases strings.Builder
	for i, partition := range c.Partitions {
		fmt.Fprintf(&partitionCases, " when %s then %d", partition.Bound, i)
	}
	return fmt.Sprintf("select array_agg(%s) from %s where %s group by case%s end, array[%s]",
		rowColumn, stage, strings.Join(violations, " or "), &partitionCases, strings.Join(violations, ", "))
}
