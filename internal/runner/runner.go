package runner

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/run"
)

// Runner is one call of a loader. It and its parts are safe for concurrent use.
type Runner struct {
	// Config is validated, and has its defaults.
	Config  *config.Config
	Options run.Options
	Env     dimension.Env
	Memory  MemoryPlan

	DB        *DB
	Reporter  *Reporter
	Sources   *Sources
	Overrides *Overrides

	// jobSlots holds one token for each delivery that is loading. Its capacity is the job count.
	jobSlots chan struct{}
}

// NewForOperation is [New] for an operation that takes options, which it validates.
func NewForOperation(db run.DB, cfg *config.Config, operation run.Operation, options run.Options) (*Runner, error) {
	if err := options.Validate(operation); err != nil {
		return nil, err
	}
	return newRunner(db, cfg, options)
}

// New validates cfg. It does not use the database. The caller must call [Runner.Close].
func New(db run.DB, cfg *config.Config, events run.Events) (*Runner, error) {
	return newRunner(db, cfg, run.Options{Events: events})
}

func newRunner(db run.DB, cfg *config.Config, options run.Options) (*Runner, error) {
	resolved, err := cfg.Resolve()
	if err != nil {
		return nil, err
	}
	jobCount := countJobs(db, options.Jobs)
	_, isDryRun := db.(run.Rehearsal)
	memory := NewMemoryPlan(int64(resolved.Memory), jobCount)
	env := dimension.Env{
		Zone:     value.NewZone(resolved.Zone()),
		Server:   pg.NewConverter(pg.Dialer(db), resolved.Zone().String()),
		CacheDir: resolved.CacheDir,
		IsDryRun: isDryRun,
		PageRows: int(memory.ChunkBytes / 2 / dimension.FetchedRowBytes),
	}
	reporter := &Reporter{events: options.Events, isDryRun: isDryRun}
	overrides := &Overrides{options: options, reporter: reporter, env: env}
	return &Runner{
		Config:    resolved,
		Options:   options,
		Env:       env,
		Memory:    memory,
		DB:        &DB{handle: db, timeZone: resolved.Zone().String(), isDryRun: isDryRun, reporter: reporter},
		Reporter:  reporter,
		Sources:   &Sources{warehouse: db, directory: resolved.Dir, options: options, env: env, memory: memory, overrides: overrides},
		Overrides: overrides,
		jobSlots:  make(chan struct{}, jobCount),
	}, nil
}

// countJobs returns how many transactions may be open at once. Only a pool allows more than one.
func countJobs(db run.DB, requested int) int {
	pool, isPool := db.(*pgxpool.Pool)
	if !isPool {
		return 1
	}
	if requested <= 0 {
		requested = runtime.GOMAXPROCS(0)
	}
	return min(requested, int(pool.Config().MaxConns))
}

// Close closes the connections that the runner opened itself.
func (r *Runner) Close(ctx context.Context) {
	_ = r.Env.Server.Close(context.WithoutCancel(ctx)) // The connection wrote nothing.
}

// JobCount returns how many transactions may be open at once.
func (r *Runner) JobCount() int { return cap(r.jobSlots) }

// ForEach calls work concurrently for each index below count, and joins the errors. A call that fails does not stop the others.
// Calls start in index order, so work may wait for a lower index, unless ctx is done.
func (r *Runner) ForEach(ctx context.Context, count int, work func(index int) error) error {
	failures := make([]error, count)
	var group errgroup.Group
	group.SetLimit(r.JobCount())
	for index := range count {
		group.Go(func() error {
			if ctx.Err() == nil {
				failures[index] = work(index)
			}
			return nil
		})
	}
	_ = group.Wait() // Errors are in failures.
	if err := ctx.Err(); err != nil {
		return err
	}
	return errors.Join(failures...)
}

// SelectEntries returns the entries that find returns for names, each once. Without names it returns all entries.
func SelectEntries[T config.Dimension | config.Fact](all []T, names []string, find func(name string) (*T, error)) ([]*T, error) {
	var selected []*T
	if len(names) == 0 {
		for i := range all {
			selected = append(selected, &all[i])
		}
	}
	for _, name := range names {
		entry, err := find(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(selected, entry) {
			selected = append(selected, entry)
		}
	}
	return selected, nil
}
