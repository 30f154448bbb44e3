package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

// nameLoader is a minimal [TableLoader]: it inserts the name of each delivery into the table names.
type nameLoader struct {
	isConcurrent bool
	// afterWrite, if set, is called before the run is recorded.
	afterWrite func(*Transaction) error
	reviewPlan func(*Plan)
	isPrepared bool
}

func (l *nameLoader) OpenTable(ctx context.Context, tx *pg.Tx) (pg.Name, *pg.Table, error) {
	name, err := tx.ResolveName(ctx, "names")
	if err != nil {
		return name, nil, err
	}
	table, err := tx.Describe(ctx, name)
	return name, table, err
}

func (l *nameLoader) ReviewPlan(_ context.Context, _ *pg.Tx, plan *Plan) error {
	if l.reviewPlan != nil {
		l.reviewPlan(plan)
	}
	return nil
}

func (l *nameLoader) Prepare(context.Context, *Plan) error {
	l.isPrepared = true
	return nil
}

func (l *nameLoader) ListLocks(*Delivery) ([]pg.Lock, bool) {
	return []pg.Lock{{Name: "names", Shared: l.isConcurrent}}, l.isConcurrent
}

func (l *nameLoader) EnsureTable(ctx context.Context, t *Transaction) (*pg.Table, error) {
	_, table, err := l.OpenTable(ctx, t.Tx)
	return table, err
}

func (l *nameLoader) LoadDelivery(ctx context.Context, t *Transaction) error {
	started, err := t.StartRun(ctx)
	if err != nil {
		return err
	}
	if _, err := t.Delivery.Files[0].Digest(); err != nil {
		return err
	}
	if err := t.Tx.Exec(ctx, "insert into names values ($1)", t.Delivery.Name); err != nil {
		return err
	}
	if l.afterWrite != nil {
		if err := l.afterWrite(t); err != nil {
			return err
		}
	}
	started.Read, started.Loaded = 3, 1
	started.Files = t.Delivery.DescribeFiles()
	return t.RecordRun(ctx, started)
}

// fixture is a database with the table names, and a directory of source files.
type fixture struct {
	t     *testing.T
	pool  *pgxpool.Pool
	cfg   *config.Config
	entry Entry
}

func newFixture(t *testing.T, fileNames ...string) *fixture {
	t.Helper()
	source := config.Source{Path: "*.csv"}
	f := &fixture{t: t, pool: pgtest.Pool(t), entry: Entry{Kind: run.Fact, Name: "names", Source: source}}
	f.cfg = &config.Config{
		Dir:        t.TempDir(),
		Dimensions: []config.Dimension{{Name: "names", Key: []string{"name"}, Source: source}},
	}
	if _, err := f.pool.Exec(t.Context(), "create table names (name text)"); err != nil {
		t.Fatal(err)
	}
	for _, name := range fileNames {
		f.writeFile(name, name)
	}
	return f
}

func (f *fixture) writeFile(name, content string) {
	f.t.Helper()
	if err := os.WriteFile(filepath.Join(f.cfg.Dir, name), []byte(content), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// loadTable returns each result as "source:status".
func (f *fixture) loadTable(loader TableLoader) (outcomes string, err error) {
	f.t.Helper()
	r, err := NewForOperation(f.pool, f.cfg, run.LoadFacts, run.Options{Jobs: 3})
	if err != nil {
		f.t.Fatal(err)
	}
	defer r.Close(f.t.Context())
	if err := r.DB.Migrate(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	err = r.LoadTable(f.t.Context(), f.entry, loader)
	var parts []string
	for _, result := range r.Reporter.ListResults(nil) {
		if result.Status == run.Loaded && result.Unchanged != 2 {
			f.t.Errorf("%s: Unchanged = %d, expected 2", result.Source, result.Unchanged)
		}
		parts = append(parts, fmt.Sprintf("%s:%s", result.Source, result.Status))
	}
	return strings.Join(parts, " "), err
}

func (f *fixture) expectLoad(loader TableLoader, expectedErr error, expectedOutcomes, expectedRows string) {
	f.t.Helper()
	outcomes, err := f.loadTable(loader)
	if !errors.Is(err, expectedErr) || outcomes != expectedOutcomes {
		f.t.Fatalf("LoadTable = %q, %v; expected %q, %v", outcomes, err, expectedOutcomes, expectedErr)
	}
	var rows string
	const query = "select coalesce(string_agg(name, ' ' order by name), '') from names"
	if err := f.pool.QueryRow(f.t.Context(), query).Scan(&rows); err != nil || rows != expectedRows {
		f.t.Fatalf("the table holds %q, %v; expected %q", rows, err, expectedRows)
	}
}

var errInjected = errors.New("injected failure")

func TestLoadTableSkipsLoadedFiles(t *testing.T) {
	f := newFixture(t, "a.csv", "b.csv")
	f.expectLoad(&nameLoader{}, nil, "a.csv:loaded b.csv:loaded", "a.csv b.csv")
	f.writeFile("c.csv", "a.csv")
	f.entry.SkipsCopies = true
	f.expectLoad(&nameLoader{}, nil, "a.csv:skipped b.csv:skipped c.csv:skipped", "a.csv b.csv")
}

func TestLoadTableReloadsWhatThePlanForces(t *testing.T) {
	f := newFixture(t, "a.csv")
	f.expectLoad(&nameLoader{}, nil, "a.csv:loaded", "a.csv")
	loader := &nameLoader{
		reviewPlan: func(plan *Plan) { plan.Reload(plan.Skipped[0].Delivery) },
		afterWrite: func(transaction *Transaction) error {
			if transaction.Reread == nil {
				return errors.New("the field Reread is nil")
			}
			return nil
		},
	}
	f.expectLoad(loader, nil, "a.csv:loaded", "a.csv a.csv")
}

func TestLoadTablePreparesDespiteMissingSource(t *testing.T) {
	loader := &nameLoader{}
	if _, err := newFixture(t).loadTable(loader); err == nil || !loader.isPrepared {
		t.Fatalf("err = %v, isPrepared = %t; expected an error after Prepare", err, loader.isPrepared)
	}
}

func TestFailureRollsBackLaterConcurrentDeliveries(t *testing.T) {
	f := newFixture(t, "a.csv", "b.csv", "c.csv")
	lastHasWritten := make(chan struct{})
	loader := &nameLoader{isConcurrent: true, afterWrite: func(transaction *Transaction) error {
		switch transaction.Delivery.Name {
		case "b.csv":
			<-lastHasWritten
			return errInjected
		case "c.csv":
			close(lastHasWritten)
		}
		return nil
	}}
	// The first load registers the table, for which concurrent transactions would wait.
	f.entry.Source.Path = "a.csv"
	f.expectLoad(loader, nil, "a.csv:loaded", "a.csv")
	f.entry.Source.Path = "*.csv"
	f.expectLoad(loader, errInjected, "a.csv:skipped", "a.csv")
}

func TestRestartRollsBackAndCallsHooks(t *testing.T) {
	var events []string
	isPrepared := false
	loader := &nameLoader{afterWrite: func(transaction *Transaction) error {
		transaction.OnCommit(func() { events = append(events, "commit") })
		transaction.OnRollback(func() { events = append(events, "rollback") })
		if isPrepared {
			return nil
		}
		return Restart(func(context.Context) error {
			isPrepared = true
			return nil
		})
	}}
	newFixture(t, "a.csv").expectLoad(loader, nil, "a.csv:loaded", "a.csv")
	if expected := []string{"rollback", "commit"}; !slices.Equal(events, expected) {
		t.Errorf("hooks = %v, expected %v", events, expected)
	}
}

func TestFailAfterCommitKeepsRowsAndStopsLaterDeliveries(t *testing.T) {
	loader := &nameLoader{afterWrite: func(transaction *Transaction) error {
		transaction.FailAfterCommit(errInjected)
		return nil
	}}
	newFixture(t, "a.csv", "b.csv").expectLoad(loader, errInjected, "a.csv:loaded", "a.csv")
}

func TestFileChangedDuringLoadIsRolledBack(t *testing.T) {
	f := newFixture(t, "a.csv")
	loader := &nameLoader{afterWrite: func(*Transaction) error {
		f.writeFile("a.csv", "longer content")
		return nil
	}}
	if outcomes, err := f.loadTable(loader); err == nil || outcomes != "" {
		t.Fatalf("LoadTable = %q, %v; expected only an error", outcomes, err)
	}
	f.expectLoad(&nameLoader{}, nil, "a.csv:loaded", "a.csv")
}
