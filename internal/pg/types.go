package pg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/value"
)

// Querier is a connection, a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// TypeRef is a type as pg_attribute or a result's description gives it.
type TypeRef struct {
	OID uint32
	Mod int32
}

// typeTreeSQL lists the requested types and, recursively, their parts: a domain's base, an array's element, a range's
// bound, a multirange's range and a composite's fields. A path is the requested type's number and then each part's, so
// every type comes directly before its parts. Multiranges are found through to_jsonb because older servers lack the
// column.
//
// Multiranges are found through to_jsonb because older servers lack the column.
const typeTreeSQL = `
WITH RECURSIVE tree(path, oid, mod) AS (
	SELECT ARRAY[n::int], oid, mod FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS requested(oid, mod, n)
	UNION ALL
	SELECT tree.path || part.n, part.oid, part.mod
	FROM tree, LATERAL (SELECT * FROM pg_catalog.pg_type WHERE oid = tree.oid OFFSET 0) t, LATERAL (
		SELECT 1, t.typbasetype, t.typtypmod WHERE t.typtype = 'd'
		UNION ALL SELECT 1, t.typelem, tree.mod WHERE t.typinput = 'pg_catalog.array_in'::regproc
		UNION ALL SELECT 1, rngsubtype, -1 FROM pg_catalog.pg_range WHERE t.typtype = 'r' AND rngtypid = t.oid
		UNION ALL SELECT 1, rngtypid, -1 FROM pg_catalog.pg_range r
			WHERE t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
		UNION ALL SELECT attnum::int, atttypid, atttypmod FROM pg_catalog.pg_attribute
			WHERE t.typtype = 'c' AND attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
	) AS part(n, oid, mod)
)
SELECT cardinality(path), tree.oid, mod, pg_catalog.format_type(tree.oid, mod), t.typname::text, ` + typeClassSQL + `
FROM tree, LATERAL (SELECT * FROM pg_catalog.pg_type WHERE oid = tree.oid OFFSET 0) t
ORDER BY path`

const typeClassSQL = `CASE WHEN t.typinput = 'pg_catalog.array_in'::regproc THEN 'a' ELSE t.typtype::text END`

// typeNode is a row of typeTreeSQL.
type typeNode struct {
	Depth     int
	OID       uint32
	Mod       int32
	Name      string
	ShortName string
	// Class is pg_type.typtype, or "a" for an array.
	Class string
}

// isPlain is true of base types and enums, which have no parts.
func (n typeNode) isPlain() bool { return n.Class == "b" || n.Class == "e" }

var containerKinds = map[string]value.Kind{"a": value.Array, "r": value.Range, "m": value.Multirange}

// TypeByOID describes types, in the order given, in one query.
func TypeByOID(ctx context.Context, q Querier, refs []TypeRef) ([]value.Type, error) {
	oids, mods := make([]uint32, len(refs)), make([]int32, len(refs))
	for i, ref := range refs {
		oids[i], mods[i] = ref.OID, ref.Mod
	}
	rows, _ := q.Query(ctx, typeTreeSQL, oids, mods) // CollectRows reports the error
	nodes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[typeNode])
	if err != nil {
		return nil, fmt.Errorf("looking up column types: %w", err)
	}
	types, _ := cutTypes(nodes, 1)
	if len(types) != len(refs) {
		return nil, fmt.Errorf("looking up column types: one of the OIDs %v names no type", oids)
	}
	return types, nil
}

// cutTypes builds the sibling types of the given depth that nodes starts with.
func cutTypes(nodes []typeNode, depth int) (types []value.Type, rest []typeNode) {
	for len(nodes) > 0 && nodes[0].Depth == depth {
		node := nodes[0]
		var parts []value.Type
		parts, nodes = cutTypes(nodes[1:], depth+1)
		types = append(types, node.buildType(parts))
	}
	return types, nodes
}

func (n typeNode) buildType(parts []value.Type) value.Type {
	t := value.Type{Mod: n.Mod}
	switch n.Class {
	case "d":
		t = parts[0]
	case "a", "r", "m":
		t.Kind, t.Elem = containerKinds[n.Class], &parts[0]
	case "c":
		t.Kind, t.Fields = value.Composite, parts
	case "e":
		t.Kind = value.Enum
	default:
		t.Kind = value.KindOf(n.OID, n.ShortName)
	}
	t.OID, t.Name = n.OID, n.Name
	return t
}

// TypeByName describes types as a user wrote them, such as "numeric(12,2)". A
// name that is no column type is a [fault.Usage] error, and may abort q's transaction.
func TypeByName(ctx context.Context, q Querier, names []string) ([]value.Type, error) {
	refs := make([]TypeRef, len(names))
	known := map[string]TypeRef{}
	for i, name := range names {
		if _, ok := known[name]; !ok {
			ref, err := resolveTypeName(ctx, q, name)
			if err != nil {
				return nil, err
			}
			known[name] = ref
		}
		refs[i] = known[name]
	}
	return TypeByOID(ctx, q, refs)
}

func resolveTypeName(ctx context.Context, q Querier, name string) (TypeRef, error) {
	// The cast to regtype accepts one type name and nothing else, which makes the name safe to splice.
	rows, _ := q.Query(ctx, `SELECT oid, typtype::text FROM pg_catalog.pg_type WHERE oid = $1::text::regtype`, name)
	ref := TypeRef{Mod: -1}
	var class string
	if _, err := pgx.ForEachRow(rows, []any{&ref.OID, &class}, func() error { return nil }); err != nil {
		return ref, typeNameError(name, err)
	}
	if class == "" || class == "p" {
		return ref, fault.Usage(fmt.Errorf("type %q: no column can have this type", name))
	}
	if class == "d" { // a domain takes no modifier, and a result would describe its base
		return ref, nil
	}
	// The line break ends a comment in the name.
	rows, _ = q.Query(ctx, "SELECT CAST(NULL AS "+name+"\n)")
	if rows.Next() {
		ref.Mod = rows.FieldDescriptions()[0].TypeModifier
	}
	rows.Close()
	if rows.Err() != nil {
		return ref, typeNameError(name, rows.Err())
	}
	return ref, nil
}

// typeNameError returns a usage error for the SQLSTATE classes of data (22), features (0A), schemas (3F) and syntax (42).
func typeNameError(name string, err error) error {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"22", "0A", "3F", "42"}, pgErr.Code[:2]) {
		return fault.Usage(fmt.Errorf("type %q: %s; name a PostgreSQL type, such as text, bigint or numeric(12,2)", name, pgErr.Message))
	}
	return fmt.Errorf("looking up type %q: %w", name, err)
}
