package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
)

// describeCitus sets t.Distributed and t.DistributedBy, and rejects a database encoding that Citus would corrupt.
func (tx *Tx) describeCitus(ctx context.Context, t *Table) error {
	err := tx.QueryRow(ctx, `select coalesce(column_to_column_name(logicalrelid, partkey), '')
		from pg_dist_partition where logicalrelid = $1::bigint::oid and (partmethod <> 'n' or repmodel = 't')`,
		t.OID).Scan(&t.DistributedBy)
	if errors.Is(err, pgx.ErrNoRows) {
		t.Distributed = false
		return nil
	}
	// Citus passes binary text between nodes in the client's encoding, and they read it in the database's.
	if encoding := tx.serverEncoding(); err == nil && !tx.IsUTF8() && encoding != "SQL_ASCII" {
		return fault.Usage(fmt.Errorf("table %s is a Citus table in a database with the encoding %s, "+
			"in which Citus would garble text that is not ASCII; "+
			"nothing was written. Use a database created with ENCODING 'UTF8'", t.Name, encoding))
	}
	return err
}

// HasCitus reports whether the database has the Citus extension.
func (tx *Tx) HasCitus(ctx context.Context) (has bool, err error) {
	err = tx.QueryRow(ctx, "select to_regclass('pg_catalog.pg_dist_partition') is not null").Scan(&has)
	return has, err
}

// CreateReferenceTable makes a new table a reference table, if the database has Citus.
func (tx *Tx) CreateReferenceTable(ctx context.Context, name Name) error {
	if citus, err := tx.HasCitus(ctx); err != nil || !citus {
		return err
	}
	return tx.Exec(ctx, "select create_reference_table($1)", name.SQL())
}

// CreateDistributedTable spreads a new table over the nodes of Citus.
func (tx *Tx) CreateDistributedTable(ctx context.Context, name Name, column string) error {
	citus, err := tx.HasCitus(ctx)
	if err != nil {
		return err
	}
	if !citus {
		return fault.Usage(fmt.Errorf("table %s: distribute_by needs the Citus extension, which this database lacks; "+
			"create it, or remove the setting", name))
	}
	return tx.Exec(ctx, "select create_distributed_table($1, $2)", name.SQL(), column)
}

// UseSequentialMode lets a transaction write a reference table after a distributed one that refers to it.
func (tx *Tx) UseSequentialMode(ctx context.Context) error {
	return tx.Exec(ctx, "set local citus.multi_shard_modify_mode = 'sequential'")
}
