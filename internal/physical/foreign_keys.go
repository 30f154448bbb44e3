package physical

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
)

// Reference is a foreign key of one column that a table should have.
type Reference struct {
	Column           *pg.Column
	Referenced       *pg.Table
	ReferencedColumn *pg.Column
}

// ListMissingReferences returns those of references whose column has no foreign key of its own in table.
func ListMissingReferences(table *pg.Table, references []Reference) []Reference {
	return slices.DeleteFunc(slices.Clone(references), func(reference Reference) bool {
		return slices.ContainsFunc(table.Constraints, func(constraint pg.Constraint) bool {
			return constraint.Foreign && slices.Equal(constraint.Columns, []string{reference.Column.Name})
		})
	})
}

// AddForeignKeys adds references to table, and validates its rows. Until the commit, others cannot write the referenced tables.
func AddForeignKeys(ctx context.Context, tx *pg.Tx, table *pg.Table, references []Reference) error {
	for _, reference := range references {
		referenced, column := reference.Referenced, reference.ReferencedColumn
		if !referenced.IsUnique(column) {
			return fault.Usage(fmt.Errorf("foreign_keys needs a unique index on %s of %s, which must be a table; "+
				"create one, or remove the setting", column.Name, referenced.Name))
		}
		if table.Distributed && !referenced.Distributed {
			return fault.Usage(fmt.Errorf("foreign_keys needs %s to be a Citus reference table, since %s is distributed; "+
				"run SELECT create_reference_table(%s), or remove the setting", referenced.Name, table.Name, pg.Literal(referenced.SQL())))
		}
		// Citus sends a foreign key without a name to the shards as NOT VALID.
		name, err := findFreeName(table.Name.Table+"_"+reference.Column.Name, "_fkey", func(name string) (isFree bool, err error) {
			err = tx.QueryRow(ctx, "select not exists (select from pg_constraint where conrelid = $1::bigint::oid and conname = $2)",
				table.OID, name).Scan(&isFree)
			return isFree, err
		})
		if err != nil {
			return err
		}
		err = tx.Exec(ctx, fmt.Sprintf("alter table %s add constraint %s foreign key (%s) references %s (%s)",
			table.SQL(), pg.Quote(name), reference.Column.SQL(), referenced.SQL(), column.SQL()))
		if violation, isViolation := pg.AsDataError(err); isViolation {
			return fault.Refused(fmt.Errorf("the foreign key on %s of %s cannot be added: %s. factload verify lists such facts; "+
				"correct them, or remove foreign_keys", reference.Column.Name, table.Name, strings.TrimSuffix(violation.Cause(), ".")))
		}
		if pg.HasCode(err, pg.InsufficientPrivilege) {
			return fmt.Errorf("foreign_keys needs ownership of %s and the privilege REFERENCES on %s: %w", table.Name, referenced.Name, err)
		}
		if err != nil {
			return fmt.Errorf("add the foreign key on %s of %s: %w", reference.Column.Name, table.Name, err)
		}
	}
	return nil
}
