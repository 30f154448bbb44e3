package pg

import (
	"cmp"
	"context"
	"strings"
)

// ColumnDefinition describes a column to create.
type ColumnDefinition struct {
	Name string
	// Type is the user's text, or "" for text.
	Type string
	// Constraints is SQL that is appended to the type unchanged.
	Constraints string
}

// columnClauses returns the SQL definition of each column. Types are resolved first, so no user text reaches the SQL.
func (tx *Tx) columnClauses(ctx context.Context, columns []ColumnDefinition) ([]string, error) {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = cmp.Or(c.Type, "text")
	}
	types, err := TypeByName(ctx, tx, names)
	if err != nil {
		return nil, err
	}
	clauses := make([]string, len(columns))
	for i, c := range columns {
		clauses[i] = Quote(c.Name) + " " + types[i].Name + " " + c.Constraints
	}
	return clauses, nil
}

// CreateTable creates a table, and its schema if that is missing too.
func (tx *Tx) CreateTable(ctx context.Context, name Name, columns []ColumnDefinition) error {
	return tx.createTable(ctx, name, columns, "")
}

// CreatePartitionedTable is [Tx.CreateTable] for a table that is partitioned by ranges of the column key.
func (tx *Tx) CreatePartitionedTable(ctx context.Context, name Name, columns []ColumnDefinition, key string) error {
	return tx.createTable(ctx, name, columns, " partition by range ("+Quote(key)+")")
}

func (tx *Tx) createTable(ctx context.Context, name Name, columns []ColumnDefinition, optionsSQL string) error {
	clauses, err := tx.columnClauses(ctx, columns)
	if err != nil {
		return err
	}
	if err := tx.CreateSchema(ctx, name.Schema); err != nil {
		return err
	}
	return tx.Exec(ctx, "create table "+name.SQL()+" ("+strings.Join(clauses, ", ")+")"+optionsSQL)
}

// CreateSchema creates a schema unless it exists, in which case it needs no privilege.
func (tx *Tx) CreateSchema(ctx context.Context, schema string) error {
	exists := func() (found bool, err error) {
		err = tx.QueryRow(ctx, "select exists (select from pg_namespace where nspname = $1)", schema).Scan(&found)
		return found, err
	}
	if found, err := exists(); err != nil || found {
		return err
	}
	if err := tx.Lock(ctx, Lock{Name: "the creation of schemas"}); err != nil {
		return err
	}
	if found, err := exists(); err != nil || found {
		return err
	}
	return tx.Exec(ctx, "create schema "+Quote(schema))
}

// AddColumns adds columns to a table.
func (tx *Tx) AddColumns(ctx context.Context, t *Table, columns []ColumnDefinition) error {
	clauses, err := tx.columnClauses(ctx, columns)
	if err != nil {
		return err
	}
	return tx.Alter(ctx, t.Name.String(), "alter table "+t.SQL()+" add "+strings.Join(clauses, ", add "))
}
