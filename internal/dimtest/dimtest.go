// Package dimtest gives a test a new dimension table in an open transaction on a real PostgreSQL.
package dimtest

import (
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/keycache"
)

// Fixture is the dimension person, with the text columns id (key), city (type 2) and name (type 1).
type Fixture struct {
	Tx     *pg.Tx
	Layout *dimension.Layout
	Target *metadata.Target
	Run    *metadata.Run

	t *testing.T
}

// WithDimension calls test with an empty table that has its index. The package's TestMain must call [pgtest.Main].
func WithDimension(t *testing.T, test func(*Fixture)) {
	t.Helper()
	ctx := t.Context()
	cfg, err := (&config.Config{Dimensions: []config.Dimension{{
		Name: "person", Source: config.Source{Caller: true}, Key: []string{"id"}, Type2: []string{"city"}, Type1: []string{"name"},
	}}}).Resolve()
	RequireNoError(t, err)
	pool := pgtest.Pool(t)
	// A page of two rows makes scans split members.
	env := dimension.Env{Zone: value.NewZone(time.UTC), Server: pg.NewConverter(pg.Dialer(pool), "UTC"), CacheDir: t.TempDir(), PageRows: 2}
	defer func() { RequireNoError(t, env.Server.Close(ctx)) }()
	RequireNoError(t, pg.InTx(ctx, pool, "UTC", func(tx *pg.Tx) error {
		RequireNoError(t, metadata.Migrate(ctx, tx, false))
		readTypes := func() (dimension.SourceTypes, error) { return func(string) string { return "" }, nil }
		layout, _, err := dimension.OpenOrCreate(ctx, tx, env, &cfg.Dimensions[0], pg.Name{Schema: "public", Table: "dim_person"},
			readTypes)
		RequireNoError(t, err)
		f := &Fixture{Tx: tx, t: t}
		f.Layout, err = layout.CreateKeyIndex(ctx, tx)
		RequireNoError(t, err)
		f.Target, err = metadata.EnsureTarget(ctx, tx, "person", f.Layout.Table)
		RequireNoError(t, err)
		f.Run, err = metadata.StartRun(ctx, tx, false)
		RequireNoError(t, err)
		test(f)
		return nil
	}))
}

// RequireNoError ends the test if err is not nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// RequireEqual ends the test if actual differs from expected.
func RequireEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("got %v, expected %v", actual, expected)
	}
}

// Day returns the start of a day of January 2025, in microseconds.
func Day(day int) int64 { return time.Date(2025, time.January, day, 0, 0, 0, 0, time.UTC).UnixMicro() }

// Key returns the encoded business key for id.
func Key(id string) []byte { return keycache.AppendText(nil, []byte(id)) }

// Exec runs sql in the transaction.
func (f *Fixture) Exec(sql string) {
	f.t.Helper()
	RequireNoError(f.t, f.Tx.Exec(f.t.Context(), sql))
}

// NewWriter returns a writer for the fixture's run.
func (f *Fixture) NewWriter() *dimension.Writer { return f.Layout.NewWriter(f.Tx, f.Target, f.Run) }

// NewEdit returns the edit for observing the member id in city on [Day] day.
func (f *Fixture) NewEdit(id, city string, day int) dimension.Edit {
	f.t.Helper()
	members, err := f.Layout.NewReader(f.Tx).FetchMembers(f.t.Context(), [][]byte{Key(id)}, dimension.AllColumns)
	RequireNoError(f.t, err)
	applier := history.Applier{Rules: f.Layout.Rules}
	observation := history.Observation{At: Day(day), Kind: history.Present, Values: history.Values{[]byte(id), []byte(city), nil}}
	outcome, err := applier.Apply(&history.Member{Versions: members[0].Versions}, []history.Observation{observation})
	RequireNoError(f.t, err)
	return dimension.Edit{Member: &members[0], After: outcome.Versions}
}

// Observe writes the result of [Fixture.NewEdit] with a writer of its own.
func (f *Fixture) Observe(id, city string, day int) {
	f.t.Helper()
	writer := f.NewWriter()
	RequireNoError(f.t, writer.Write(f.t.Context(), []dimension.Edit{f.NewEdit(id, city, day)}))
	_, err := writer.Finish(f.t.Context())
	RequireNoError(f.t, err)
}

// FormatRows lists the stored rows as "surrogate:id:city", with "*" after a current one.
func (f *Fixture) FormatRows() (rows string) {
	f.t.Helper()
	RequireNoError(f.t, f.Tx.QueryRow(f.t.Context(), `select coalesce(string_agg(
		concat(person_sk, ':', id, ':', city, case when is_current then '*' end), ' ' order by person_sk), '')
		from dim_person`).Scan(&rows))
	return rows
}
