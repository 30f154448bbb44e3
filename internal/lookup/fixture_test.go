package lookup_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/run"
)

// fixture is a database with the table facts, and the configuration of the dimension person: the key id and the type 2 column city.
type fixture struct {
	t    *testing.T
	pool *pgxpool.Pool
	cfg  *config.Config
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, pool: pgtest.Pool(t), cfg: &config.Config{
		Dir: t.TempDir(), CacheDir: t.TempDir(),
		Dimensions: []config.Dimension{{
			Name: "person", Key: []string{"id"}, Type2: []string{"city"}, Source: config.Source{Path: "{date}.csv"},
		}},
	}}
	_, err := f.pool.Exec(t.Context(), "create table facts (person_key bigint)")
	dimtest.RequireNoError(t, err)
	return f
}

// newLoadedFixture has the member A, in Leeds and from January 10 in York, and B, which is in Bath and deleted from January 10 to 20.
func newLoadedFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.writeSnapshot(1, "A,Leeds", "B,Bath")
	f.writeSnapshot(10, "A,York")
	f.writeSnapshot(20, "A,York", "B,Bath")
	f.loadSnapshots()
	return f
}

// writeSnapshot writes the snapshot of a day of January 2025. Each of lines is "id,city".
func (f *fixture) writeSnapshot(day int, lines ...string) {
	f.t.Helper()
	path := filepath.Join(f.cfg.Dir, fmt.Sprintf("2025-01-%02d.csv", day))
	dimtest.RequireNoError(f.t, os.WriteFile(path, []byte("id,city\n"+strings.Join(lines, "\n")+"\n"), 0o600))
}

func (f *fixture) loadSnapshots() {
	f.t.Helper()
	_, err := dimload.Load(f.t.Context(), f.pool, f.cfg, run.Options{Force: true})
	dimtest.RequireNoError(f.t, err)
}

func (f *fixture) newRunner() *runner.Runner {
	f.t.Helper()
	r, err := runner.New(f.pool, f.cfg, run.Events{})
	dimtest.RequireNoError(f.t, err)
	f.t.Cleanup(func() { r.Close(f.t.Context()) })
	dimtest.RequireNoError(f.t, r.DB.Migrate(f.t.Context()))
	return r
}

// openPerson opens the dimension person in registry, and counts the transactions that this took.
func (f *fixture) openPerson(r *runner.Runner, registry *lookup.Registry) (attemptCount int, err error) {
	err = r.DB.InTx(f.t.Context(), func(tx *pg.Tx) error {
		attemptCount++
		dimensions := []*lookup.Dimension{registry.GetDimension("person")}
		return registry.Open(f.t.Context(), tx, dimensions, []*pg.Table{f.describeTable(tx, "dim_person")})
	})
	return attemptCount, err
}

func (f *fixture) describeTable(tx *pg.Tx, table string) *pg.Table {
	f.t.Helper()
	name, err := tx.ResolveName(f.t.Context(), table)
	dimtest.RequireNoError(f.t, err)
	described, err := tx.Describe(f.t.Context(), name)
	dimtest.RequireNoError(f.t, err)
	return described
}

// factRow has one business key for each lookup. An empty key and the day 0 stand for NULL.
type factRow struct {
	day  int
	keys []string
}

func newRow(day int, keys ...string) factRow { return factRow{day, keys} }

// request is one call of [lookup.ResolveRows], with a lookup of person for each of policies.
type request struct {
	policies []lookup.MissPolicy
	strategy config.Strategy
	rows     []factRow
	// areStored makes the rows ignore exclusions.
	areStored bool
}

// response is the effect of a request.
type response struct {
	// rows has for each row "parked", "rejected", or its versions joined by "+".
	// A version is "id:city", "id:inferred", "unknown" or "null".
	rows          []string
	outcomes      []lookup.Outcome
	inferredCount int64
	strategy      config.Strategy
}

// testRows implements [lookup.Rows].
type testRows struct {
	batchesByLookup [][]*lookup.Batch
	areStored       bool
	exclusions      map[lookup.RowRef]lookup.Exclusion
}

func (r *testRows) ListBatches(lookupIndex int) []*lookup.Batch {
	return r.batchesByLookup[lookupIndex]
}

func (r *testRows) Exclude(_ int, rows []lookup.RowRef, exclusion lookup.Exclusion) {
	if r.areStored {
		return
	}
	for _, ref := range rows {
		r.exclusions[ref] = exclusion
	}
}

func (r *testRows) DropExcluded(rows []lookup.RowRef) []lookup.RowRef {
	return slices.DeleteFunc(rows, func(ref lookup.RowRef) bool {
		_, isExcluded := r.exclusions[ref]
		return isExcluded
	})
}

// batchRowCount is small, so that every request has several batches.
const batchRowCount = 3

// encodeBatch returns the input of the lookup lookupIndex for rows.
func (f *fixture) encodeBatch(person *lookup.Dimension, rows []factRow, lookupIndex int) *lookup.Batch {
	f.t.Helper()
	batch := &lookup.Batch{}
	var cells [][]*string
	for _, row := range rows {
		eventTime := int64(history.MinTime)
		if row.day != 0 {
			eventTime = dimtest.Day(row.day)
		}
		batch.Times = append(batch.Times, eventTime)
		var cell *string
		if row.keys[lookupIndex] != "" {
			cell = &row.keys[lookupIndex]
		}
		cells = append(cells, []*string{cell})
	}
	in, err := source.OpenRows(run.Rows{Columns: []string{"id"}, All: func(yield func([]*string, error) bool) {
		for _, row := range cells {
			if !yield(row, nil) {
				return
			}
		}
	}}, source.Options{Zone: person.Layout.Env.Zone, Server: person.Layout.Env.Server})
	dimtest.RequireNoError(f.t, err)
	f.t.Cleanup(func() { _ = in.Close() })
	_, err = in.Bind([]source.Column{{Name: "id", Type: value.TextType}})
	dimtest.RequireNoError(f.t, err)
	for parsed, err := range in.Stream(f.t.Context(), func(*source.Batch, *struct{}) {}) {
		dimtest.RequireNoError(f.t, err)
		batch.EncodeKeys(person.Layout.Keys, parsed.Batch, []int{0})
	}
	return batch
}

var errRollback = errors.New("roll back the test's transaction")

// resolveRows executes req with a new registry, in a transaction that it rolls back.
func (f *fixture) resolveRows(req request) (result response, err error) {
	f.t.Helper()
	ctx, r := f.t.Context(), f.newRunner()
	registry := lookup.NewRegistry(r)
	defer registry.PublishCaches()
	_, err = f.openPerson(r, registry)
	dimtest.RequireNoError(f.t, err)
	person := registry.GetDimension("person")
	dimensions := slices.Repeat([]*lookup.Dimension{person}, len(req.policies))
	var facts *pg.Table
	dimtest.RequireNoError(f.t, r.DB.InTx(ctx, func(tx *pg.Tx) error {
		facts = f.describeTable(tx, "facts")
		return nil
	}))
	rows := &testRows{areStored: req.areStored, exclusions: map[lookup.RowRef]lookup.Exclusion{}}
	for i := range req.policies {
		var batches []*lookup.Batch
		for part := range slices.Chunk(req.rows, batchRowCount) {
			batches = append(batches, f.encodeBatch(person, part, i))
		}
		rows.batchesByLookup = append(rows.batchesByLookup, batches)
	}
	entry := runner.Entry{Kind: run.Fact, Name: "facts"}
	err = r.MaintainTable(ctx, entry, facts, lookup.ListSharedLocks(dimensions), func(t *runner.Transaction) error {
		started, err := t.StartRun(ctx)
		dimtest.RequireNoError(f.t, err)
		scope, err := registry.NewScope(ctx, t, started, dimensions)
		dimtest.RequireNoError(f.t, err)
		var resolvers []*lookup.Resolver
		for _, policy := range req.policies {
			configured := &config.Lookup{Dimension: "person", Key: []string{"id"}, EventTime: "at", Strategy: req.strategy}
			resolver := scope.NewResolver(configured, policy, facts.Column("person_key"))
			dimtest.RequireNoError(f.t, resolver.SelectStrategy(ctx, int64(len(req.rows)), true))
			resolvers = append(resolvers, resolver)
		}
		if result.outcomes, err = lookup.ResolveRows(ctx, resolvers, rows); err != nil {
			return err
		}
		for _, resolver := range resolvers {
			dimtest.RequireNoError(f.t, resolver.Close(ctx))
		}
		dimtest.RequireNoError(f.t, scope.Finish(ctx))
		result.rows = f.formatRows(t.Tx, person, resolvers, rows, len(req.rows))
		result.inferredCount = started.Placeholders
		result.strategy = started.Strategies["person_key"]
		return errRollback
	})
	if errors.Is(err, errRollback) {
		return result, nil
	}
	return result, err
}

// formatRows returns the value of response.rows. It reads each version from the table, by the field that a COPY would get.
func (f *fixture) formatRows(tx *pg.Tx, person *lookup.Dimension, resolvers []*lookup.Resolver, rows *testRows, rowCount int) []string {
	f.t.Helper()
	versions := map[int64]string{}
	query := fmt.Sprintf(`select %[1]s::bigint,
		case when %[1]s < 0 then 'unknown' when is_inferred then id || ':inferred' else id || ':' || city end from dim_person`,
		person.Layout.Surrogate.SQL())
	dimtest.RequireNoError(f.t, tx.ForEachRawRow(f.t.Context(), pg.Statement{SQL: query}, func(row [][]byte) error {
		versions[pg.DecodeBigint(row[0])] = string(row[1])
		return nil
	}))
	formatted := make([]string, rowCount)
	for index := range formatted {
		ref := lookup.RowRef{Batch: int32(index / batchRowCount), Row: int32(index % batchRowCount)}
		var parts []string
		for i, resolver := range resolvers {
			field, _, fits := resolver.AppendSurrogate(nil, rows.ListBatches(i)[ref.Batch].Surrogates[ref.Row])
			dimtest.RequireEqual(f.t, fits, true)
			if wire, _ := pg.CutField(field); wire == nil {
				parts = append(parts, "null")
			} else {
				parts = append(parts, versions[pg.DecodeBigint(wire)])
			}
		}
		switch exclusion, isExcluded := rows.exclusions[ref]; {
		case exclusion.IsParked:
			formatted[index] = "parked"
		case isExcluded:
			formatted[index] = "rejected"
		default:
			formatted[index] = strings.Join(parts, "+")
		}
	}
	return formatted
}

// expectRows executes req, and compares its rows, joined by spaces, with expected.
func (f *fixture) expectRows(req request, expected string) response {
	f.t.Helper()
	result, err := f.resolveRows(req)
	if actual := strings.Join(result.rows, " "); err != nil || actual != expected {
		f.t.Fatalf("policies %v, strategy %q, areStored %t: rows = %q, %v; expected %q",
			req.policies, req.strategy, req.areStored, actual, err, expected)
	}
	return result
}
