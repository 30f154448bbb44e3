package factload

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Load brings the named fact tables, or all, up to date: it re-keys the stored facts that
// dimension changes affect, retries parked rows and loads new deliveries. A
// delivery that fails stops the later ones of its table; other tables go on.
// The results are returned even with an error.
func Load(ctx context.Context, db run.DB, cfg *config.Config, options run.Options) ([]run.Result, error) {
	return runOperation(ctx, db, cfg, run.LoadFacts, options, (*tableLoader).loadTable)
}

// Reprocess only re-keys stored facts and retries parked rows. Unlike [Load] it
// first scans the dimensions, to detect ranges that were changed outside Starload.
func Reprocess(ctx context.Context, db run.DB, cfg *config.Config, options run.Options) ([]run.Result, error) {
	return runOperation(ctx, db, cfg, run.ReprocessFacts, options, (*tableLoader).reprocessOnRequest)
}

// tableOperation is the work on one fact table.
type tableOperation func(*tableLoader, context.Context) error

// runOperation calls work for each selected fact, and then reprocesses the tables that new inferred members affect.
func runOperation(
	ctx context.Context, db run.DB, cfg *config.Config, operation run.Operation, options run.Options, work tableOperation,
) ([]run.Result, error) {
	r, err := runner.NewForOperation(db, cfg, operation, options)
	if err != nil {
		return nil, err
	}
	defer r.Close(ctx)
	facts, err := runner.SelectEntries(r.Config.Facts, options.Names, r.Config.Fact)
	if err != nil {
		return nil, err
	}
	if err := r.DB.Migrate(ctx); err != nil {
		return nil, err
	}
	registry := lookup.NewRegistry(r)
	defer registry.PublishCaches()
	checks := newSetChecks(r)
	var names []string
	var loaders []*tableLoader
	for _, fact := range facts {
		names = append(names, fact.Name)
		loaders = append(loaders, newTableLoader(r, registry, checks, fact))
	}
	err = forEachTable(ctx, r, loaders, work)
	// One lookup's inferred members may resolve rows that another has parked, and loading those may infer more.
	for err == nil {
		affected := listAffectedTables(loaders, registry.TakeChangedDimensions())
		if len(affected) == 0 {
			break
		}
		err = forEachTable(ctx, r, affected, (*tableLoader).reprocessDuringLoad)
	}
	return r.Reporter.ListResults(names), err
}

func forEachTable(ctx context.Context, r *runner.Runner, loaders []*tableLoader, work tableOperation) error {
	return r.ForEach(ctx, len(loaders), func(index int) error {
		if err := work(loaders[index], ctx); err != nil {
			return fmt.Errorf("fact %s: %w", loaders[index].config.Name, err)
		}
		return nil
	})
}

// listAffectedTables returns those of loaders whose tables look up one of changed without inferring.
func listAffectedTables(loaders []*tableLoader, changed []*lookup.Dimension) []*tableLoader {
	isAffected := func(l *boundLookup) bool { return l.policy != lookup.Infer && slices.Contains(changed, l.dimension) }
	return slices.DeleteFunc(slices.Clone(loaders), func(loader *tableLoader) bool {
		return loader.table == nil || !slices.ContainsFunc(loader.table.lookups, isAffected)
	})
}
