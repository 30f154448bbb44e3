package starload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/run"
)

// Load loads the dimensions and then the facts, as "factload load --with-dimensions" does.
//
// o.Names names facts, and only the dimensions that they look up are loaded. If it is empty, all tables are loaded.
// o.Path, o.Reader, o.Rows, o.Replace, o.Append and the strategy partial apply only to the facts.
//
// A fact that looks up a failed dimension is not loaded, and o.OnMessage says so; the other facts are.
// [dimload.Failed] names the failed dimensions. The results are returned even with an error, the dimensions' first.
func Load(ctx context.Context, db run.DB, cfg *config.Config, o run.Options) ([]run.Result, error) {
	if err := o.Validate(run.LoadFacts); err != nil {
		return nil, err
	}
	cfg, err := cfg.Resolve()
	if err != nil {
		return nil, err
	}
	facts, err := selectFacts(cfg, o.Names)
	if err != nil {
		return nil, err
	}

	results, dimensionErr := loadDimensions(ctx, db, cfg, facts, o)
	if o.OnDimensionsDone != nil {
		o.OnDimensionsDone(results)
	}
	failed := dimload.Failed(dimensionErr)
	if dimensionErr != nil && (len(failed) == 0 || ctx.Err() != nil) {
		return results, dimensionErr
	}

	o.Names = listLoadableFacts(facts, failed, o.OnMessage)
	if len(o.Names) == 0 {
		return results, dimensionErr
	}
	factResults, factErr := factload.Load(ctx, db, cfg, o)
	return slices.Concat(results, factResults), joinErrors(dimensionErr, factErr)
}

// selectFacts returns the named facts, or all if names is empty.
func selectFacts(cfg *config.Config, names []string) ([]config.Fact, error) {
	if len(names) == 0 {
		return cfg.Facts, nil
	}
	facts := make([]config.Fact, len(names))
	for i, name := range names {
		fact, err := cfg.Fact(name)
		if err != nil {
			return nil, err
		}
		facts[i] = *fact
	}
	return facts, nil
}

// loadDimensions loads the dimensions that facts look up, or all if o.Names is empty, with the options that apply to dimensions.
// It includes the dimensions without a source, so that changes by other programs are detected.
func loadDimensions(ctx context.Context, db run.DB, cfg *config.Config, facts []config.Fact, o run.Options) ([]run.Result, error) {
	dimensionOptions := run.Options{
		AsOf:     o.AsOf,
		Strategy: o.Strategy,
		Force:    o.Force,
		Reload:   o.Reload && !o.Replace, // with Replace, Reload is about the deliveries of facts
		Jobs:     o.Jobs,
		Events:   o.Events,
	}
	if o.Strategy == config.Partial {
		dimensionOptions.Strategy = config.Auto
	}
	for _, d := range cfg.Dimensions {
		if len(o.Names) == 0 || slices.ContainsFunc(facts, func(f config.Fact) bool { return f.LooksUp(d.Name) }) {
			dimensionOptions.Names = append(dimensionOptions.Names, d.Name)
		}
	}
	if len(dimensionOptions.Names) == 0 {
		return nil, nil
	}
	return dimload.Load(ctx, db, cfg, dimensionOptions)
}

// listLoadableFacts returns the names of the facts that look up none of failedDimensions.
// It reports each other fact to onMessage, which may be nil.
func listLoadableFacts(facts []config.Fact, failedDimensions []string, onMessage func(string)) []string {
	var names []string
	for _, fact := range facts {
		i := slices.IndexFunc(failedDimensions, fact.LooksUp)
		if i < 0 {
			names = append(names, fact.Name)
		} else if onMessage != nil {
			onMessage(fmt.Sprintf("%s: not loaded, because dimension %s failed", fact.Name, failedDimensions[i]))
		}
	}
	return names
}

// joinErrors keeps each dimension's error at the top level of the result, where [dimload.Failed] looks for it.
func joinErrors(dimensionErr, factErr error) error {
	causes := []error{dimensionErr}
	if joined, ok := dimensionErr.(interface{ Unwrap() []error }); ok {
		causes = slices.Clone(joined.Unwrap())
	}
	return errors.Join(append(causes, factErr)...)
}
