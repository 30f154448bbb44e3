package lookup

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Registry has the dimensions that one call of a loader looks up, each opened and cached once. It is safe for concurrent use.
type Registry struct {
	runner *runner.Runner
	byName map[string]*Dimension
	// cachedBytes is the size of all dimensions' caches.
	cachedBytes atomic.Int64
}

// Dimension is a dimension that is looked up.
type Dimension struct {
	Config *config.Dimension
	// Layout and Target are set once, by [Registry.Open].
	Layout *dimension.Layout
	Target int32

	opening sync.Once
	isOpen  atomic.Bool

	// scanning guards isScanned, which is true once the table has been checked for external changes.
	scanning  sync.Mutex
	isScanned bool

	// hasNewInferred is true if inferred members were committed since the last [Registry.TakeChangedDimensions].
	hasNewInferred atomic.Bool
	cache          sharedCache
}

// NewRegistry returns a registry of the dimensions of r's configuration. It opens none of them.
func NewRegistry(r *runner.Runner) *Registry {
	registry := &Registry{runner: r, byName: map[string]*Dimension{}}
	for i := range r.Config.Dimensions {
		configured := &r.Config.Dimensions[i]
		registry.byName[configured.Name] = &Dimension{Config: configured}
	}
	return registry
}

// GetDimension returns the configured dimension with this name.
func (r *Registry) GetDimension(name string) *Dimension { return r.byName[name] }

// ListDimensions returns the dimension of each of lookups.
func (r *Registry) ListDimensions(lookups []config.Lookup) []*Dimension {
	dimensions := make([]*Dimension, len(lookups))
	for i := range lookups {
		dimensions[i] = r.byName[lookups[i].Dimension]
	}
	return dimensions
}

// Open opens dimensions, whose tables the caller has described in tx; a missing table is nil. It writes nothing in tx.
// If a table or its metadata must be created first, it returns a [runner.Restart] that does so.
func (r *Registry) Open(ctx context.Context, tx *pg.Tx, dimensions []*Dimension, tables []*pg.Table) error {
	if !slices.ContainsFunc(dimensions, func(d *Dimension) bool { return !d.isOpen.Load() }) {
		return nil
	}
	restart := runner.Restart(func(ctx context.Context) error { return r.registerAll(ctx, dimensions) })
	if slices.Contains(tables, nil) {
		return restart
	}
	targets, err := metadata.FindKnownTargets(ctx, tx, tables)
	if err != nil {
		return err
	}
	if slices.Contains(targets, nil) {
		return restart
	}
	for i, d := range dimensions {
		layout, err := dimension.Bind(ctx, tx, r.runner.Env, d.Config, tables[i])
		if err != nil {
			return err
		}
		d.setOpen(layout, targets[i].ID)
	}
	return nil
}

// OpenReadOnly opens dimensions, whose tables must exist, without their targets. They cannot be used in a [Scope].
func (r *Registry) OpenReadOnly(ctx context.Context, tx *pg.Tx, dimensions []*Dimension) error {
	for _, d := range dimensions {
		layout, err := r.runner.OpenDimension(ctx, tx, d.Config.Name)
		if err != nil {
			return err
		}
		d.setOpen(layout, 0)
	}
	return nil
}

// setOpen keeps the values of the first call.
func (d *Dimension) setOpen(layout *dimension.Layout, target int32) {
	d.opening.Do(func() {
		d.Layout = layout
		d.Target = target
		d.isOpen.Store(true)
	})
}

// registerAll creates the missing tables and targets of dimensions, each in a transaction of its own, and opens them.
func (r *Registry) registerAll(ctx context.Context, dimensions []*Dimension) error {
	for _, d := range dimensions {
		var layout *dimension.Layout
		var target *metadata.Target
		err := r.runner.DB.InLockedTx(ctx, nil, func(tx *pg.Tx) (err error) {
			if layout, err = r.ensureTable(ctx, tx, d.Config); err != nil {
				return err
			}
			target, err = metadata.EnsureTarget(ctx, tx, d.Config.Name, layout.Table)
			return err
		})
		if err != nil {
			return err
		}
		d.setOpen(layout, target.ID)
	}
	return nil
}

// ensureTable opens the table of a dimension. If facts arrive before the dimension's first delivery, it creates the table.
func (r *Registry) ensureTable(ctx context.Context, tx *pg.Tx, configured *config.Dimension) (*dimension.Layout, error) {
	name, err := tx.ResolveName(ctx, configured.Table)
	if err != nil {
		return nil, err
	}
	layout, err := dimension.Open(ctx, tx, r.runner.Env, configured, name)
	if layout != nil || err != nil {
		return layout, err
	}
	if !configured.Source.IsSet() {
		return nil, dimension.MissingTableError(configured, name)
	}
	if err := tx.Lock(ctx, runner.ExclusiveLock(run.Dimension, name)); err != nil {
		return nil, err
	}
	layout, isCreated, err := dimension.OpenOrCreate(ctx, tx, r.runner.Env, configured, name, func() (dimension.SourceTypes, error) {
		return r.readSourceTypes(ctx, configured), nil
	})
	if !isCreated {
		return layout, err
	}
	return layout.CreateKeyIndex(ctx, tx)
}

// readSourceTypes returns the column types of a dimension's first delivery, or none if that cannot be read yet.
func (r *Registry) readSourceTypes(ctx context.Context, configured *config.Dimension) dimension.SourceTypes {
	sources := r.runner.Sources
	if deliveries, err := sources.ListConfigured(configured.Source, runner.EachFile); err == nil && len(deliveries) > 0 {
		if types, err := sources.ReadColumnTypes(ctx, deliveries[0], dimension.SourceColumns(configured)); err == nil {
			return types
		}
	}
	return func(string) string { return "" }
}

// DetectExternalChanges scans d, once for all callers, and records whether it was changed outside Starload.
func (r *Registry) DetectExternalChanges(ctx context.Context, d *Dimension) error {
	d.scanning.Lock()
	defer d.scanning.Unlock()
	if d.isScanned {
		return nil
	}
	err := r.runner.DB.InLockedTx(ctx, d.listExclusiveLocks(), func(tx *pg.Tx) error {
		targets, err := metadata.ReadTargets(ctx, tx, []int32{d.Target})
		if err != nil {
			return err
		}
		actual, err := d.Layout.NewReader(tx).ReadFingerprint(ctx)
		if err != nil {
			return err
		}
		return r.runner.DetectExternalChanges(ctx, tx, d.Layout, targets[d.Target], actual)
	})
	d.isScanned = err == nil
	return err
}

func (d *Dimension) listExclusiveLocks() []pg.Lock {
	return []pg.Lock{runner.ExclusiveLock(run.Dimension, d.Layout.Table.Name)}
}

// TakeChangedDimensions returns the dimensions that have gained inferred members since the last call.
func (r *Registry) TakeChangedDimensions() (changed []*Dimension) {
	for _, d := range r.byName {
		if d.hasNewInferred.Swap(false) {
			changed = append(changed, d)
		}
	}
	return changed
}
