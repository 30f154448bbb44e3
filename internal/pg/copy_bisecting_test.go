package pg_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
)

const (
	plainTable  = "create table t (id bigint, n bigint, note text);"
	rangeTables = `create table t (id bigint, n bigint check (n >= 0), note text) partition by range (id);
		create table t1 partition of t for values from (0) to (50);`
	positiveCheck = "alter table t add check (n >= 0);"
)

// bisectingCase is a table t with the columns id, n and note.
type bisectingCase struct {
	name, ddl string
	// target is the table that the COPY writes, if that is not t.
	target string
	// isPredicted is true if some seed must use a prediction, and false if none may.
	isPredicted bool
	needsICU    bool
}

var bisectingCases = []bisectingCase{
	{name: "checks", isPredicted: true, ddl: `create table t (id bigint check (id % 17 <> 0), n bigint not null check (n >= 0),
		note text check (note <> 'B') no inherit, serial_id serial, check (n < 18 or now() < '2000-01-01'));
		create table child (check (n > 5)) inherits (t); alter table t add check (n <> 3) not valid`},
	{name: "domains", isPredicted: true, ddl: `create domain natural_number bigint check (value >= 0);
		create domain small natural_number not null check (value < 18); create domain label varchar(9) check (value <> 'B');
		create table t (id bigint, n small check (n <> 4), note label)`},
	{name: "collation", isPredicted: true, needsICU: true,
		ddl: `create table t (id bigint, n bigint, note text collate "und-x-icu" check (note >= 'b'))`},
	{name: "keys", isPredicted: true, ddl: `create table parent as select generate_series(-5, 17)::bigint n; alter table parent add unique (n);
		create table t (id bigint unique, n bigint references parent (n) deferrable initially deferred check (n >= 0), note text)`},
	{name: "generated", isPredicted: true,
		ddl: plainTable + "alter table t add doubled bigint not null generated always as (n * 2) stored check (doubled < 30)"},
	{name: "partitions", isPredicted: true, ddl: rangeTables + `alter table t1 add constraint a check (note <> 'B');
		create table t2 partition of t default partition by hash (id); alter table t2 alter note set not null;
		create table t3 partition of t2 for values with (modulus 2, remainder 0);
		create table t4 partition of t2 for values with (modulus 2, remainder 1)`},
	{name: "missing partition", isPredicted: true, ddl: rangeTables + "create table t2 partition of t for values from (50) to (990)"},
	{name: "standalone", isPredicted: true, target: "standalone",
		ddl: rangeTables + "create table standalone (like t including all, check (id < 900))"},
	{name: "immutable function", isPredicted: true, ddl: plainTable +
		"create function f(n bigint) returns boolean immutable return n >= 0; alter table t add check (f(n))"},
	{name: "stable function", ddl: plainTable + `create function f(n bigint) returns boolean stable
		return n >= 0 or (select count(*) > 50 from t); alter table t add check (f(n))`},
	{name: "volatile function", ddl: plainTable + "alter table t add check (n + random() >= 0)"},
	{name: "trigger", ddl: plainTable + positiveCheck + `create function f() returns trigger language plpgsql as
		'begin new.n = new.n + 1; return new; end'; create trigger f before insert on t for each row execute function f()`},
	{name: "self reference", ddl: "create table t (id bigint unique, n bigint check (n >= 0) references t (id), note text)"},
	{name: "default", ddl: plainTable + "alter table t add minimum bigint default 2, add check (n >= minimum)"},
	{name: "system column", ddl: plainTable + "alter table t add check (n >= 0 and tableoid = 't'::regclass)"},
	{name: "failing expression", ddl: plainTable + "alter table t add check (n >= 0), add check (1 / (least(n, 0) + 1) < 5)"},
	{name: "long value", ddl: "create table t (id bigint, n bigint check (n >= 0), note varchar(1))"},
	{name: "no temp privilege", ddl: plainTable + positiveCheck + `grant all on t to pg_monitor;
		do $$ begin execute format('revoke temp on database %I from public', current_database()); end $$; set local role pg_monitor`},
}

// generateRows returns encoded rows, of which some are omitted and some have NULLs.
func generateRows(random *rand.Rand) [][]byte {
	rows := make([][]byte, 100+random.IntN(50))
	for i := range rows {
		if random.IntN(20) == 0 {
			continue
		}
		row := pg.AppendBigint(pg.AppendRow(nil, 3), random.Int64N(1000))
		if random.IntN(30) == 0 {
			row = pg.AppendField(row, nil)
		} else {
			row = pg.AppendBigint(row, random.Int64N(22)-2)
		}
		notes := [][]byte{nil, []byte("a"), []byte("B"), []byte("long"), []byte("c")}
		rows[i] = pg.AppendField(row, notes[min(random.IntN(20), len(notes)-1)])
	}
	return rows
}

// copyOutcome is the observable result of a bisected COPY.
type copyOutcome struct {
	rejections []string
	// result is the error, or else the stored rows.
	result string
	// isPredicted is true if two rejections shared one server error.
	isPredicted bool
}

type rejectFunc = func(row int, dataErr pg.DataError) error

// observeCopy runs load, whose reject fails after rejectLimit rejections, and rolls it back.
func observeCopy(t *testing.T, tx *pg.Tx, table *pg.Table, target string, rejectLimit int, load func(rejectFunc) error) copyOutcome {
	t.Helper()
	var outcome copyOutcome
	seen := map[pg.DataError]bool{}
	errRollback := errors.New("rollback")
	err := tx.Savepoint(t.Context(), func() error {
		err := load(func(row int, e pg.DataError) error {
			outcome.rejections = append(outcome.rejections, fmt.Sprintln(row, e.Code, e.Column(table), e.Cause(), e.ConstraintName, e.Where))
			outcome.isPredicted = outcome.isPredicted || seen[e]
			seen[e] = true
			if len(outcome.rejections) > rejectLimit {
				return errors.New("too many rejections")
			}
			return nil
		})
		if err != nil {
			outcome.result = err.Error()
			return errRollback
		}
		query := "select coalesce(string_agg((id, n, note)::text, '' order by id, n, note), '') from " + target
		if err := tx.QueryRow(t.Context(), query).Scan(&outcome.result); err != nil {
			return err
		}
		return errRollback
	})
	if !errors.Is(err, errRollback) {
		t.Fatal(err)
	}
	return outcome
}

// compareWithBisect fails unless CopyBisecting and Bisect agree on the rows of seed. It reports whether a prediction was used.
func compareWithBisect(t *testing.T, tx *pg.Tx, table *pg.Table, target string, seed uint64) bool {
	t.Helper()
	columns := []string{"id", "n", "note"}
	rows := generateRows(rand.New(rand.NewPCG(seed, 0)))
	rejectLimit := []int{len(rows), 5}[seed%2]
	pieces := func(from, to int) iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			for piece := range slices.Chunk(slices.Concat(rows[from:to]...), 20*max(to-from, 1)) {
				if !yield(piece, nil) {
					return
				}
			}
		}
	}
	expected := observeCopy(t, tx, table, target, rejectLimit, func(reject rejectFunc) error {
		return tx.Bisect(t.Context(), 0, len(rows), func(from, to int) error {
			if err := tx.Copy(t.Context(), target, columns, pieces(from, to)); err != nil {
				return err
			}
			return tx.CheckDeferred(t.Context(), table)
		}, reject)
	})
	actual := observeCopy(t, tx, table, target, rejectLimit, func(reject rejectFunc) error {
		return tx.CopyBisecting(t.Context(), target, columns, table, len(rows), pieces, reject)
	})
	if !slices.Equal(actual.rejections, expected.rejections) || actual.result != expected.result {
		t.Errorf("seed %d: got %v, expected %v", seed, actual, expected)
	}
	return actual.isPredicted
}

func TestCopyBisectingEqualsBisect(t *testing.T) {
	t.Parallel()
	for _, c := range bisectingCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if c.needsICU {
				skipWithoutICU(t)
			}
			withTable(t, c.ddl, func(tx *pg.Tx, table *pg.Table) {
				isPredicted := false
				for seed := range uint64(6) {
					isPredicted = compareWithBisect(t, tx, table, cmp.Or(c.target, "t"), seed) || isPredicted
				}
				if isPredicted != c.isPredicted {
					t.Errorf("isPredicted is %t, expected %t", isPredicted, c.isPredicted)
				}
			})
		})
	}
}

func skipWithoutICU(t *testing.T) {
	t.Helper()
	var hasICU bool
	err := pgtest.Pool(t).QueryRow(t.Context(), "select exists (select from pg_collation where collprovider = 'i')").Scan(&hasICU)
	if err != nil {
		t.Fatal(err)
	}
	if !hasICU {
		t.Skip("the server was built without ICU")
	}
}
