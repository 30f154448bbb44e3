package dimload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Load loads the new deliveries of the named dimensions, or of all, and
// publishes their key caches. A delivery that fails stops the later ones of its
// dimension; other dimensions go on, unless their source reads its table. A dimension
// whose source is a table or query of the warehouse loads after those listed before it.
// The results are returned even with an error.
func Load(ctx context.Context, db run.DB, cfg *config.Config, options run.Options) ([]run.Result, error) {
	r, err := runner.NewForOperation(db, cfg, run.LoadDimensions, options)
	if err != nil {
		return nil, err
	}
	defer r.Close(ctx)
	dimensions, err := runner.SelectEntries(r.Config.Dimensions, options.Names, r.Config.Dimension)
	if err != nil {
		return nil, err
	}
	if err := r.DB.Migrate(ctx); err != nil {
		return nil, err
	}
	names := make([]string, len(dimensions))
	for i, d := range dimensions {
		names[i] = d.Name
	}
	cacheMemory := semaphore.NewWeighted(r.Memory.CacheBytes)
	// Jobs start in the order of the configuration, so a job only waits for jobs that have started.
	var jobs []*job
	for i := range r.Config.Dimensions {
		if d := &r.Config.Dimensions[i]; slices.Contains(names, d.Name) {
			jobs = append(jobs, &job{runner: r, config: d, loader: newTableLoader(r, d, cacheMemory), done: make(chan struct{})})
		}
	}
	err = r.ForEach(ctx, len(jobs), func(i int) error {
		j := jobs[i]
		defer close(j.done)
		j.err = j.waitForPredecessors(ctx, jobs[:i])
		if j.err == nil && !j.isOmitted {
			j.err = j.loader.loadTable(ctx)
		}
		if j.err != nil {
			return &dimensionError{name: j.config.Name, cause: j.err}
		}
		return nil
	})
	return r.Reporter.ListResults(names), err
}

// dimensionError is the failure of one dimension's load.
type dimensionError struct {
	name  string
	cause error
}

func (e *dimensionError) Error() string { return fmt.Sprintf("dimension %s: %v", e.name, e.cause) }
func (e *dimensionError) Unwrap() error { return e.cause }

// Failed names the dimensions that an error from [Load] is about. It is empty
// for an error that stopped them all.
func Failed(err error) (names []string) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return nil
	}
	for _, err := range joined.Unwrap() {
		if failure, ok := errors.AsType[*dimensionError](err); ok {
			names = append(names, failure.name)
		}
	}
	return names
}
