package pg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
)

// Quote returns name as a quoted SQL identifier.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// QuoteAll quotes each name.
func QuoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return quoted
}

// Literal returns text as an SQL string constant that is valid under either value of standard_conforming_strings.
func Literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

var tempNameCount atomic.Int64

// TempName returns a name that nothing else in this process uses.
func TempName(purpose string) string {
	return fmt.Sprintf("starload_%s_%d", purpose, tempNameCount.Add(1))
}

// Name is a relation's name, spelled as the catalogue does.
type Name struct{ Schema, Table string }

// SQL returns the name quoted.
func (n Name) SQL() string { return pgx.Identifier{n.Schema, n.Table}.Sanitize() }

func (n Name) String() string { return n.Schema + "." + n.Table }

// ResolveName finds a configured relation, as written or else ignoring case. For one
// that does not exist it returns where it would be created.
func (tx *Tx) ResolveName(ctx context.Context, configured string) (Name, error) {
	names, err := tx.ResolveNames(ctx, []string{configured})
	if err != nil {
		return Name{}, err
	}
	return names[0], nil
}

const resolveNamesSQL = `select located.* from unnest($1::text[], $2::text[]) with ordinality requested(schema, name, number), lateral (
	with schemas as (
		select oid, nspname, array_position(current_schemas(false), nspname) as path_index from pg_namespace
		where case when schema = '' then nspname = any(current_schemas(false)) else lower(nspname) = lower(schema) end
	), found as (
		select nspname, relname from pg_class c join schemas s on s.oid = c.relnamespace
		where lower(relname) = lower(name) and relkind in ('r', 'p', 'v', 'm', 'f', 'S')
		order by nspname = schema desc, relname = name desc, path_index limit 1
	)
	select coalesce((select nspname from found),
		(select nspname from schemas order by nspname = schema desc, path_index limit 1), schema)::text,
	       coalesce((select relname from found), name)::text
) located order by number`

// ResolveNames is [Tx.ResolveName] for several relations, in one query.
func (tx *Tx) ResolveNames(ctx context.Context, configured []string) (names []Name, err error) {
	schemas, tables := make([]string, len(configured)), make([]string, len(configured))
	for i := range configured {
		if schemas[i], tables[i], err = identifier.SplitTable(configured[i]); err != nil {
			return nil, err
		}
	}
	rows, _ := tx.Query(ctx, resolveNamesSQL, schemas, tables)
	names, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Name])
	if i := slices.IndexFunc(names, func(n Name) bool { return n.Schema == "" }); i >= 0 {
		return nil, fault.Usage(fmt.Errorf("table %s: the search path has no schema that this role may use; "+
			"write the table as schema.name", configured[i]))
	}
	return names, err
}
