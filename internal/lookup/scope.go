package lookup

import (
	"context"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
)

// Scope is the state of a table's lookups in one transaction, which holds the locks of [ListSharedLocks].
type Scope struct {
	// States are as of the locks.
	States   map[*Dimension]State
	Inferred *InferredWriter

	registry    *Registry
	tx          *pg.Tx
	run         *metadata.Run
	lookupCount int
	// strategies has the strategy that was selected for each lookup, by its column.
	strategies map[string]config.Strategy
}

// NewScope returns the scope of the lookups in dimensions, one entry for each. The inferred members that it inserts belong to started.
func (r *Registry) NewScope(ctx context.Context, t *runner.Transaction, started *metadata.Run, dimensions []*Dimension) (*Scope, error) {
	states, err := ReadStates(ctx, t.Tx, dimensions)
	if err != nil {
		return nil, err
	}
	return &Scope{
		States:      states,
		Inferred:    newInferredWriter(t, started, r.runner.Memory.ChunkBytes),
		registry:    r,
		tx:          t.Tx,
		run:         started,
		lookupCount: len(dimensions),
		strategies:  map[string]config.Strategy{},
	}, nil
}

// NewResolver returns a resolver for configured, which treats misses by policy and whose keys are stored in column.
func (s *Scope) NewResolver(configured *config.Lookup, policy MissPolicy, column *pg.Column) *Resolver {
	d := s.registry.byName[configured.Dimension]
	return &Resolver{scope: s, config: configured, dimension: d, layout: d.Layout, policy: policy, column: column}
}

// Finish records what was written to the dimensions, and sets the run's Strategies and Placeholders.
func (s *Scope) Finish(ctx context.Context) error {
	s.run.Strategies = s.strategies
	s.run.Placeholders = s.Inferred.insertedCount
	return s.Inferred.finishWriters(ctx, s.States)
}
