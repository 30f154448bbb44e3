package physical

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// MaxNewPartitions is the most partitions that one [Partitioner] creates.
const MaxNewPartitions = 1000

// Partitioner extends a table that is partitioned by ranges of its event time, in one transaction.
// The caller holds the table's exclusive advisory lock.
type Partitioner struct {
	tx       *pg.Tx
	table    *pg.Table
	calendar calendar
	parent   parentInfo
	// partitions are in the order of their ranges. last is the result of the latest search.
	partitions []*Partition
	last       *Partition
	created    []*Partition
	// usesDefault is true once a value has belonged in the default partition.
	usesDefault bool
}

// Partition is a range partition.
type Partition struct {
	// Name is set only for a partition that the [Partitioner] has created.
	Name pg.Name
	// IsDetached is true until [Partitioner.AttachPartitions]. Rows must then be written to Name instead of to the parent.
	IsDetached bool
	from, to   bound
}

// parentInfo is the result of parentSQL.
type parentInfo struct {
	keyColumn, tablespace                                    string
	hasDefault, hasFullReplicaIdentity, isOwned, isPublished bool
}

// parentSQL describes the table $1. keyColumn is empty unless it is partitioned by the range of one column.
// isPublished is true if a publication may include it, which would not send the rows that a partition has before it is attached.
const parentSQL = `select
		coalesce((select attname from pg_attribute
			where attrelid = c.oid and attnum = partattrs[0] and partstrat = 'r' and partnatts = 1), '')::text,
		coalesce((select spcname from pg_tablespace where oid = reltablespace), '')::text,
		coalesce(partdefid <> 0, false), relreplident = 'f', pg_has_role(relowner, 'USAGE'),
		exists (select from pg_publication where puballtables) or exists (select from pg_publication_rel where prrelid = c.oid)
			or exists (select from pg_depend where classid = to_regclass('pg_catalog.pg_publication_namespace') and refobjid = relnamespace)
			or relispartition and exists (select from pg_publication)
	from pg_class c left join pg_partitioned_table on partrelid = c.oid where c.oid = $1::bigint::oid`

// boundsSQL selects the bounds of each range partition of the table %[1]d, as SQL and as values of the type %[2]s.
const boundsSQL = `select bounds[1], bounds[2],
		nullif(btrim(bounds[1], ''''), 'MINVALUE')::%[2]s, nullif(btrim(bounds[2], ''''), 'MAXVALUE')::%[2]s
	from (select regexp_match(pg_get_expr(relpartbound, oid), '^FOR VALUES FROM [(](.*)[)] TO [(](.*)[)]$') as bounds
		from pg_class join pg_inherits on inhrelid = oid where inhparent = %[1]d offset 0) partitions where bounds is not null`

// OpenPartitioner reads the partitions of table. It fails unless table is partitioned by ranges of eventTime.
func OpenPartitioner(ctx context.Context, tx *pg.Tx, table *pg.Table, eventTime *pg.Column, unit config.PartitionUnit, zone *value.Zone) (
	*Partitioner, error,
) {
	p := &Partitioner{tx: tx, table: table, calendar: newCalendar(unit, eventTime.Type, zone)}
	parent := &p.parent
	err := tx.QueryRow(ctx, parentSQL, table.OID).
		Scan(&parent.keyColumn, &parent.tablespace, &parent.hasDefault, &parent.hasFullReplicaIdentity, &parent.isOwned, &parent.isPublished)
	if err != nil {
		return nil, err
	}
	if parent.keyColumn != eventTime.Name {
		return nil, fault.Usage(fmt.Errorf("partition is set, but table %s is not partitioned by range (%s), and Starload does not rebuild a table; "+
			"nothing was written. Remove the setting, or move the rows to a table that is", table.Name, eventTime.Name))
	}
	err = tx.ForEachRawRow(ctx, pg.Statement{SQL: fmt.Sprintf(boundsSQL, table.OID, eventTime.Type.Name)}, func(row [][]byte) error {
		partition := &Partition{from: bound{math.MinInt64, string(row[0])}, to: bound{math.MaxInt64, string(row[1])}}
		if row[2] != nil {
			partition.from.ordinal = p.calendar.decodeBoundOrdinal(row[2])
		}
		if row[3] != nil {
			partition.to.ordinal = p.calendar.decodeBoundOrdinal(row[3])
		}
		p.partitions = append(p.partitions, partition)
		return nil
	})
	slices.SortFunc(p.partitions, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(a.from.ordinal, b.from.ordinal), cmp.Compare(a.to.ordinal, b.to.ordinal))
	})
	return p, err
}

// CanFillDetached reports whether rows written to a partition before it is attached end up as they would through the parent.
// Triggers, sequences, publications and Citus all treat them differently.
func (p *Partitioner) CanFillDetached() bool {
	hasSequence := slices.ContainsFunc(p.table.Columns, func(c *pg.Column) bool { return c.Sequence != "" || c.Default == "identity" })
	return !p.parent.hasDefault && !p.parent.isPublished && !hasSequence &&
		!p.table.HasTriggers && !p.table.Distributed && p.table.IsLocalTable
}

// UsesDefaultPartition reports whether a partition was needed, but was not created because the table has a default partition.
func (p *Partitioner) UsesDefaultPartition() bool { return p.usesDefault }

// ListCreated returns the names of the partitions that p has created.
func (p *Partitioner) ListCreated() []pg.Name {
	names := make([]pg.Name, len(p.created))
	for i, partition := range p.created {
		names[i] = partition.Name
	}
	return names
}

// EnsurePartition returns the partition for the event time wire. If there is none, it creates a detached one.
// It returns nil where it cannot: beside a default partition, and for a time outside the calendar. The server then decides on the row.
func (p *Partitioner) EnsurePartition(ctx context.Context, wire []byte) (*Partition, error) {
	ordinal, isValid := p.calendar.decodeOrdinal(wire)
	if !isValid {
		return nil, nil
	}
	if last := p.last; last != nil && last.from.ordinal <= ordinal && ordinal < last.to.ordinal {
		return last, nil
	}
	// index is that of the first partition that ends after ordinal.
	index, _ := slices.BinarySearchFunc(p.partitions, ordinal, func(partition *Partition, ordinal int64) int {
		if partition.to.ordinal <= ordinal {
			return -1
		}
		return 1
	})
	if index < len(p.partitions) && p.partitions[index].from.ordinal <= ordinal {
		p.last = p.partitions[index]
		return p.last, nil
	}
	if p.parent.hasDefault {
		p.usesDefault = true
		return nil, nil
	}
	period, isValid := p.calendar.findPeriod(ordinal)
	if !isValid {
		return nil, nil
	}
	return p.createPartition(ctx, period, index)
}

// createPartition creates a detached partition for the part of period that its neighbours leave, and inserts it in partitions at index.
func (p *Partitioner) createPartition(ctx context.Context, period period, index int) (*Partition, error) {
	if !p.parent.isOwned {
		return nil, fault.Usage(fmt.Errorf("table %s needs a partition from %s, but only its owner may attach one; nothing was written. "+
			"Connect as a member of the owning role, or create the partition", p.table.Name, strings.TrimPrefix(period.from.sql, "E")))
	}
	if len(p.created) == MaxNewPartitions {
		return nil, fault.Refused(fmt.Errorf("the rows need more than %d new partitions of %s; nothing was written. "+
			"Check their event times, or choose a longer unit than partition = %q, or split the delivery",
			MaxNewPartitions, p.table.Name, p.calendar.unit))
	}
	partition := &Partition{IsDetached: true, from: period.from, to: period.to}
	if index > 0 && p.partitions[index-1].to.ordinal >= partition.from.ordinal {
		partition.from = p.partitions[index-1].to
	}
	if index < len(p.partitions) && p.partitions[index].from.ordinal <= partition.to.ordinal {
		partition.to = p.partitions[index].from
	}
	var err error
	if partition.Name, err = p.choosePartitionName(ctx, period.suffix); err != nil {
		return nil, err
	}
	create := fmt.Sprintf("create table %s (like %s including all excluding indexes excluding identity excluding statistics excluding comments)",
		partition.Name.SQL(), p.table.SQL())
	if p.parent.tablespace != "" {
		create += " tablespace " + pg.Quote(p.parent.tablespace)
	}
	if p.parent.hasFullReplicaIdentity {
		create += "; alter table " + partition.Name.SQL() + " replica identity full"
	}
	p.partitions = slices.Insert(p.partitions, index, partition)
	p.created = append(p.created, partition)
	return partition, p.tx.Exec(ctx, create)
}

// choosePartitionName returns an unused name in the table's schema, made of the table's name and suffix.
func (p *Partitioner) choosePartitionName(ctx context.Context, suffix string) (pg.Name, error) {
	schema := p.table.Name.Schema
	name, err := findFreeName(p.table.Name.Table, "_"+suffix, func(name string) (isFree bool, err error) {
		qualified := pg.Name{Schema: schema, Table: name}
		err = p.tx.QueryRow(ctx, "select to_regclass($1) is null and to_regtype($1) is null", qualified.SQL()).Scan(&isFree)
		return isFree, err
	})
	return pg.Name{Schema: schema, Table: name}, err
}

// HasDetached reports whether a partition waits to be attached.
func (p *Partitioner) HasDetached() bool {
	return len(p.created) > 0 && p.created[len(p.created)-1].IsDetached
}

// AttachPartitions attaches the detached partitions. The server builds their indexes and validates their foreign keys, and fails with a
// [pg.DataError] if their rows violate one. Until the commit, others cannot write the tables that the foreign keys reference.
func (p *Partitioner) AttachPartitions(ctx context.Context) error {
	for _, partition := range p.created {
		if !partition.IsDetached {
			continue
		}
		partition.IsDetached = false
		err := p.tx.Exec(ctx, fmt.Sprintf("alter table %s attach partition %s for values from (%s) to (%s)",
			p.table.SQL(), partition.Name.SQL(), partition.from.sql, partition.to.sql))
		if err != nil {
			return err
		}
	}
	return nil
}
