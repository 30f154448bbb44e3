package starload_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload"
	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWarehouse returns an empty database and an unresolved configuration. The sources of store and region have a bad row.
// The fact sales looks up product, and visits looks up store.
func newWarehouse(t *testing.T) (*pgxpool.Pool, *config.Config) {
	t.Helper()
	cfg := &config.Config{Dir: t.TempDir(), CacheDir: t.TempDir()}
	writeSource := func(name, content string) config.Source {
		requireNoError(t, os.WriteFile(filepath.Join(cfg.Dir, name+".csv"), []byte(content), 0o600))
		return config.Source{Path: name + ".csv"}
	}
	for _, d := range [][2]string{{"product", "id\n1\n"}, {"store", "id\nx\n"}, {"region", "id\ny\n"}} {
		cfg.Dimensions = append(cfg.Dimensions, config.Dimension{
			Name: d[0], Source: writeSource(d[0], d[1]), Key: []string{"id"}, Types: map[string]string{"id": "integer"},
		})
	}
	for _, f := range [][2]string{{"sales", "PRODUCT"}, {"visits", "STORE"}} {
		cfg.Facts = append(cfg.Facts, config.Fact{
			Name: f[0], Source: writeSource(f[0], "id,at\n1,2025-01-01\n"), EventTime: "at", Lookups: []config.Lookup{{Dimension: f[1]}},
		})
	}
	return pgtest.Pool(t), cfg
}

func checkLoadedNames(t *testing.T, results []run.Result, expected ...string) {
	t.Helper()
	var names []string
	for _, r := range results {
		if r.Status == run.Loaded {
			names = append(names, r.Name)
		}
	}
	if !slices.Equal(names, expected) {
		t.Errorf("loaded %q, expected %q", names, expected)
	}
}

func TestLoadOmitsTheFactsOfFailedDimensions(t *testing.T) {
	pool, cfg := newWarehouse(t)
	var messages []string
	var dimensionResults []run.Result
	results, err := starload.Load(t.Context(), pool, cfg, run.Options{
		OnMessage:        func(message string) { messages = append(messages, message) },
		OnDimensionsDone: func(results []run.Result) { dimensionResults = results },
	})
	if failed := dimload.Failed(err); !errors.Is(err, fault.ErrRefused) || !slices.Equal(failed, []string{"store", "region"}) {
		t.Errorf("failed dimensions %q in: %v", failed, err)
	}
	checkLoadedNames(t, dimensionResults, "product")
	checkLoadedNames(t, results, "product", "sales")
	if !slices.Contains(messages, "visits: not loaded, because dimension store failed") {
		t.Errorf("messages: %q", messages)
	}
}

func TestLoadOfOneFactLoadsOnlyItsDimensions(t *testing.T) {
	pool, cfg := newWarehouse(t)
	results, err := starload.Load(t.Context(), pool, cfg, run.Options{Names: []string{"sales"}, Strategy: config.Partial, Replace: true})
	requireNoError(t, err)
	checkLoadedNames(t, results, "product", "sales")

	pruned, err := starload.Prune(t.Context(), pool, time.Now().Add(time.Hour))
	requireNoError(t, err)
	records, err := starload.ListRuns(t.Context(), pool, 10)
	requireNoError(t, err)
	if pruned.Runs != 2 || len(records) != 2 || records[0].Name != "sales" {
		t.Errorf("pruned %+v, and listed %+v", pruned, records)
	}
}

func TestUsageErrorsLoadNothing(t *testing.T) {
	pool, cfg := newWarehouse(t)
	_, optionErr := starload.Load(t.Context(), pool, cfg, run.Options{All: true})
	_, nameErr := starload.Load(t.Context(), pool, cfg, run.Options{Names: []string{"product"}})
	_, limitErr := starload.ListRuns(t.Context(), pool, 0)
	_, runErr := starload.GetRun(t.Context(), pool, 1)
	for i, err := range []error{optionErr, nameErr, limitErr, runErr} {
		if !errors.Is(err, fault.ErrUsage) {
			t.Errorf("call %d: got %v, expected a usage error", i+1, err)
		}
	}
	if records, err := starload.ListRuns(t.Context(), pool, 1); err != nil || len(records) > 0 {
		t.Errorf("got runs %+v and error %v", records, err)
	}
}
