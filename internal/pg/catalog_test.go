package pg_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
)

// withTable runs ddl in a new database, and calls check with the description of public.t.
func withTable(t *testing.T, ddl string, check func(*pg.Tx, *pg.Table)) {
	t.Helper()
	err := pg.InTx(t.Context(), pgtest.Connect(t, pgtest.Database(t)), "UTC", func(tx *pg.Tx) error {
		if err := tx.Exec(t.Context(), ddl); err != nil {
			return err
		}
		table, err := tx.Describe(t.Context(), pg.Name{Schema: "public", Table: "t"})
		if err == nil {
			check(tx, table)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestDescribeFindsTriggersAndRules(t *testing.T) {
	t.Parallel()
	withTable(t, `create table t (id int) partition by list (id); create table t1 partition of t for values in (1);
		create function f() returns trigger language plpgsql as 'begin return new; end';
		create trigger a before insert on t1 for each row execute function f();
		create trigger b before update on t for each statement execute function f();
		alter table t1 add unique (id) deferrable;
		create rule r as on delete to t do instead nothing;
		create rule s as on update to t do instead nothing; alter table t disable rule s`, func(_ *pg.Tx, table *pg.Table) {
		if !table.IsLocalTable || !table.HasTriggers || !table.Partitioned || table.HasInheritors ||
			!table.BeforeInsertTriggers || table.BeforeUpdateTriggers || !table.HasDeferrable ||
			!slices.Equal(table.WriteRules, []string{"DELETE"}) {
			t.Errorf("unexpected description %+v", table)
		}
	})
}

func TestReferencedSQLCoversEveryForeignKey(t *testing.T) {
	t.Parallel()
	withTable(t, `create table t (id int primary key, parent int references t) partition by range (id);
		create table t1 partition of t for values from (0) to (4); create table t2 partition of t default;
		create table "Whole" ("T" int references t on delete cascade) partition by range ("T");
			create table w1 partition of "Whole" default;
		create table part (t int references t2 on delete set null deferrable);
		insert into t values (1, 1), (2, null), (3, null), (4, 3), (5, null); insert into "Whole" values (2); insert into part values (5)`,
		func(tx *pg.Tx, table *pg.Table) {
			if len(table.Referencing) != 3 || table.Referencing[1].OnDelete != pg.Cascade || !table.Referencing[0].SelfReferencing {
				t.Errorf("unexpected foreign keys %+v", table.Referencing)
			}
			for condition, expected := range map[string][]int{table.ReferencedSQL("x"): {2, 3, 5}, table.UnreferencedSQL("x"): {1, 4}} {
				rows, _ := tx.Query(t.Context(), "select id from t x where "+condition+" order by 1")
				if ids, err := pgx.CollectRows(rows, pgx.RowTo[int]); err != nil || !slices.Equal(ids, expected) {
					t.Errorf("%s selects %v (%v), expected %v", condition, ids, err, expected)
				}
			}
		})
}

func TestWideningAdviceAdmitsTheValue(t *testing.T) {
	t.Parallel()
	withTable(t, "create table t (a varchar(2), b smallint, c numeric(2, 1))", func(tx *pg.Tx, table *pg.Table) {
		for i, literal := range []string{"'long'", "70000", "123.45"} {
			column := table.Columns[i]
			insert := func() error { return tx.Exec(t.Context(), "insert into t ("+column.SQL()+") values ("+literal+")") }
			if serverErr, isDataError := pg.AsDataError(tx.Savepoint(t.Context(), insert)); !isDataError || !serverErr.ExceedsColumnType() {
				t.Errorf("%s in %s: expected a refusal that blames the table", literal, column.Type.Name)
			}
			_, statement, _ := strings.Cut(table.WideningAdvice(column), "widen it: ")
			requireNoError(t, tx.Exec(t.Context(), statement))
			requireNoError(t, insert())
		}
	})
}
