package dimension_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/keycache"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeyLayout(t *testing.T, tx *pg.Tx) *dimension.Layout {
	t.Helper()
	table, err := tx.Describe(t.Context(), pg.Name{Schema: "public", Table: "t"})
	requireNoError(t, err)
	keys, err := dimension.NewKeys(t.Context(), tx, table.Columns[:1], true)
	requireNoError(t, err)
	return &dimension.Layout{Table: table, Keys: keys}
}

// generateKeys mixes the characters that have conditional or multi-character lower-case mappings.
func generateKeys() []string {
	alphabet := []rune("aAIiİıJĮÌÉΣσςΟẞǅⒶª1 .'’\u00ad\u0300\u0307\u0323\u0345\u02b0\U00010400")
	random := rand.New(rand.NewPCG(1, 2))
	keys := make([]string, 20_000)
	for i := range keys {
		key := make([]rune, 1+random.IntN(5))
		for j := range key {
			key[j] = alphabet[random.IntN(len(alphabet))]
		}
		keys[i] = string(key)
	}
	return keys
}

// forEachCollation runs check on a table t whose column k has each combination of database locale and collation.
func forEachCollation(t *testing.T, check func(*testing.T, *pg.Tx, bool)) {
	var hasICU bool
	var version int
	requireNoError(t, pgtest.Pool(t).QueryRow(t.Context(), `select exists (select from pg_collation where collprovider = 'i'),
		current_setting('server_version_num')::int`).Scan(&hasICU, &version))
	for _, c := range []struct{ icuLocale, collation string }{
		{"", "default"}, {"", "C"}, {"", "und-x-icu"}, {"", "tr-x-icu"}, {"", "lt-x-icu"},
		{"und", "default"}, {"tr", "default"}, {"lt", "default"}, {"und", "C"},
	} {
		t.Run(c.icuLocale+"_"+c.collation, func(t *testing.T) {
			if !hasICU && (c.icuLocale != "" || strings.HasSuffix(c.collation, "icu")) || c.icuLocale != "" && version < 150000 {
				t.Skip("the server lacks this locale")
			}
			database := pgtest.Database
			if c.icuLocale != "" {
				database = func(tb testing.TB) string { return pgtest.ICUDatabase(tb, c.icuLocale) }
			}
			requireNoError(t, pg.InTx(t.Context(), pgtest.Connect(t, database(t)), "UTC", func(tx *pg.Tx) error {
				requireNoError(t, tx.Exec(t.Context(), fmt.Sprintf("create table t (k text collate %q)", c.collation)))
				check(t, tx, c.collation == "default")
				return nil
			}))
		})
	}
}

func TestKeysFoldAsTheirSQL(t *testing.T) {
	t.Parallel()
	forEachCollation(t, func(t *testing.T, tx *pg.Tx, _ bool) {
		requireNoError(t, tx.Exec(t.Context(), "insert into t select unnest($1::text[])", generateKeys()))
		keys := newKeyLayout(t, tx).Keys
		rows, _ := tx.Query(t.Context(), "select k, "+keys.ComparedSQL("t")[0]+" from t")
		var key, expected string
		_, err := pgx.ForEachRow(rows, []any{&key, &expected}, func() error {
			if actual, _ := keycache.CutText(keys.AppendPart(nil, 0, []byte(key))); string(actual) != expected {
				return fmt.Errorf("%+q folds to %+q in Go, and to %+q in SQL", key, actual, expected)
			}
			return nil
		})
		requireNoError(t, err)
	})
}

func TestHasKeyIndexAgreesWithThePlanner(t *testing.T) {
	t.Parallel()
	forEachCollation(t, func(t *testing.T, tx *pg.Tx, hasDefaultCollation bool) {
		keys := newKeyLayout(t, tx).Keys
		// The first expression is the one that format version 1 indexed.
		isUsable := map[string]bool{"(lower(k::text))": hasDefaultCollation, keys.IndexColumnsSQL(): true, "k": false}
		for expression, expected := range isUsable {
			requireNoError(t, tx.Exec(t.Context(), "set local enable_seqscan = off; drop index if exists i; "+
				"create index i on t ("+expression+")"))
			rows, _ := tx.Query(t.Context(), "explain select k from t where "+keys.ComparedSQL("t")[0]+" = 'a'")
			plan, err := pgx.CollectRows(rows, pgx.RowTo[string])
			requireNoError(t, err)
			isUsed := strings.Contains(strings.Join(plan, " "), "Index Cond")
			isReported := newKeyLayout(t, tx).HasKeyIndex()
			if isUsed != expected || isReported != expected {
				t.Errorf("index on %s: the planner uses it: %t, HasKeyIndex: %t, expected %t", expression, isUsed, isReported, expected)
			}
		}
	})
}
