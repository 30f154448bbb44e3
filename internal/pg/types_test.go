package pg_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
)

func poolWithTypes(t *testing.T) *pgxpool.Pool {
	t.Helper()
	pool := pgtest.Pool(t)
	_, err := pool.Exec(t.Context(), `
		CREATE EXTENSION citext;
		CREATE EXTENSION hstore;
		CREATE SCHEMA "Odd $$ place";
		CREATE TYPE "Odd $$ place"."it's\%s" AS ENUM ('a', '');
		CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'no');
		CREATE DOMAIN needed_code AS code NOT NULL;
		CREATE DOMAIN codes AS varchar(3)[];
		CREATE DOMAIN document AS jsonb;
		CREATE TYPE stay AS (gone int, guest code, nights daterange);
		ALTER TYPE stay DROP ATTRIBUTE gone`)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func describeType(t value.Type) string {
	words := []string{fmt.Sprintf("%s kind %d mod %d", t.Name, t.Kind, t.Mod)}
	if t.Elem != nil {
		words = append(words, "of", describeType(*t.Elem))
	}
	for _, field := range t.Fields {
		words = append(words, "with", describeType(field))
	}
	return strings.Join(words, " ")
}

func TestTypeByName(t *testing.T) {
	pool := poolWithTypes(t)
	varchar := value.Type{Name: "character varying(3)", Kind: value.Text, Mod: 7}
	code := value.Type{Name: "code", Kind: value.Text, Mod: 7}
	days := value.Type{Name: "daterange", Kind: value.Range, Mod: -1, Elem: &value.Type{Name: "date", Kind: value.Date, Mod: -1}}
	var names []string
	var expectedTypes []value.Type
	for name, expected := range map[string]value.Type{
		"INT8":                     value.Int8Type,
		"text -- or ') AS x":       value.TextType,
		"timestamptz":              value.TimestamptzType,
		"decimal(12, 2)":           {Name: "numeric(12,2)", Kind: value.Numeric, Mod: 12<<16 | 2 + 4},
		"char":                     {Name: "character(1)", Kind: value.Char, Mod: 5},
		"bpchar":                   {Name: "bpchar", Kind: value.Char, Mod: -1},
		"citext":                   {Name: "citext", Kind: value.Citext, Mod: -1},
		"point":                    {Name: "point", Kind: value.Other, Mod: -1},
		"public.mood":              {Name: "mood", Kind: value.Enum, Mod: -1},
		`"Odd $$ place"."it's\%s"`: {Name: `"Odd $$ place"."it's\%s"`, Kind: value.Enum, Mod: -1},
		"needed_code":              {Name: "needed_code", Kind: value.Text, Mod: 7},
		"varchar(3)[]":             {Name: "character varying(3)[]", Kind: value.Array, Mod: 7, Elem: &varchar},
		"codes":                    {Name: "codes", Kind: value.Array, Mod: 7, Elem: &varchar},
		"datemultirange":           {Name: "datemultirange", Kind: value.Multirange, Mod: -1, Elem: &days},
		"stay":                     {Name: "stay", Kind: value.Composite, Mod: -1, Fields: []value.Type{code, days}},
	} {
		names, expectedTypes = append(names, name, name), append(expectedTypes, expected, expected)
	}
	types, err := pg.TypeByName(t.Context(), pool, names)
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range expectedTypes {
		if got := types[i]; describeType(got) != describeType(expected) || got.OID == 0 || expected.OID != 0 && got.OID != expected.OID {
			t.Errorf("%s is %s (OID %d), expected %s", names[i], describeType(got), got.OID, describeType(expected))
		}
	}
}

func TestBadTypeNamesAreUsageErrors(t *testing.T) {
	pool := pgtest.Pool(t)
	for _, name := range []string{
		"", "-", "23", "texxt", "nowhere.text", "a.b.c", "numeric(0)", "int(3)", "void", "record", "serial", "setof int",
		"text not null", "text); CREATE TABLE made (); --", "int /* open", "te\x00xt",
	} {
		_, err := pg.TypeByName(t.Context(), pool, []string{"text", name})
		if !errors.Is(err, fault.ErrUsage) || !strings.Contains(err.Error(), fmt.Sprintf("%q", name)) {
			t.Errorf("%q: got %v, expected a usage error that names it", name, err)
		}
	}
}

func TestTypeByOIDRefusesAMissingType(t *testing.T) {
	if types, err := pg.TypeByOID(t.Context(), pgtest.Pool(t), []pg.TypeRef{{OID: 25, Mod: -1}, {OID: 4e9, Mod: -1}}); err == nil {
		t.Errorf("got %v, expected an error", types)
	}
}
