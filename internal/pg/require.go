package pg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
)

// MissingColumnError is the error for a configured column that the table lacks.
func (t *Table) MissingColumnError(setting, name string) error {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	next := "its columns are " + strings.Join(names, ", ")
	if near := identifier.ClosestName(name, names); near != "" {
		next = fmt.Sprintf("did you mean %q?", near)
	}
	return fault.Usage(fmt.Errorf("table %s has no column %q for the setting %s; %s", t.Name, name, setting, next))
}

// RequirePrivileges refuses a role that lacks one of the privileges.
func (t *Table) RequirePrivileges(privileges ...string) error {
	missing := slices.DeleteFunc(slices.Clone(privileges), func(p string) bool { return slices.Contains(t.Privileges, p) })
	if len(missing) == 0 {
		return nil
	}
	list := strings.Join(missing, ", ")
	return fault.Usage(fmt.Errorf("permission denied: this role lacks the privilege %s on %s; nothing was written. "+
		"Run: GRANT %s ON %s TO <role>", list, t.Name, list, t.SQL()))
}

// RequireAllRowsVisible returns a usage error if row-level security can hide rows of the table from this role.
func (t *Table) RequireAllRowsVisible() error {
	if !t.RowSecurity {
		return nil
	}
	return fault.Usage(fmt.Errorf("table %s has row-level security, which can hide rows from this role, "+
		"and this command must see every row; nothing was written. "+
		"Connect as a role with BYPASSRLS, or as the table's owner unless the table has FORCE ROW LEVEL SECURITY", t.Name))
}

// readsAllRowsSQL is true if a policy lets this role select every row of the table $1, and no restrictive policy limits that.
const readsAllRowsSQL = `select coalesce(bool_or(polpermissive and is_true) and bool_and(polpermissive or is_true), false)
	from pg_policy, lateral (select pg_get_expr(polqual, polrelid) = 'true' as is_true) qualification
	where polrelid = $1::bigint::oid and polcmd in ('r', '*') and polqual is not null
		and exists (select from unnest(polroles) grantee where case when grantee = 0 then true else pg_has_role(grantee, 'USAGE') end)`

// RequireAllRowsReadable is [Table.RequireAllRowsVisible] for a command that only reads: it also accepts a policy USING (true).
func (tx *Tx) RequireAllRowsReadable(ctx context.Context, t *Table) error {
	if !t.RowSecurity {
		return nil
	}
	var readsAllRows bool
	if err := tx.QueryRow(ctx, readsAllRowsSQL, t.OID).Scan(&readsAllRows); err != nil || readsAllRows {
		return err
	}
	return fmt.Errorf("%w. To only read the table, a policy FOR SELECT USING (true) for this role is enough", t.RequireAllRowsVisible())
}

// RequireWritable refuses a table that COPY cannot write, or that has a required column outside written.
func (t *Table) RequireWritable(written []*Column) error {
	if err := t.RequireAllRowsVisible(); err != nil {
		return err
	}
	if !t.IsLocalTable {
		return fault.Usage(fmt.Errorf("%s is a view or a foreign table, so Starload cannot load it; name a plain table", t.Name))
	}
	for _, c := range t.Columns {
		switch listed := slices.Contains(written, c); {
		case listed && c.Generated:
			return fault.Usage(fmt.Errorf("column %s of %s is generated, so it cannot be loaded; "+
				"take it out of the configuration", c.Name, t.Name))
		case !listed && c.IsRequired():
			return fault.Usage(fmt.Errorf("column %s of %s is NOT NULL and has no default, "+
				"but nothing in the configuration fills it; list it, or give it a default", c.Name, t.Name))
		}
	}
	return nil
}

// IsRequired reports whether an insert must give the column a value.
func (c *Column) IsRequired() bool { return c.NotNull && c.Default == "" && !c.Generated }
