package dimload

import (
	"cmp"
	"context"
	"errors"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// tableLoader is the [runner.TableLoader] of one dimension. It holds the state that outlives a delivery.
type tableLoader struct {
	runner *runner.Runner
	config *config.Dimension
	// cacheMemory divides [runner.MemoryPlan.CacheBytes] among concurrent loaders. This one holds reservedBytes of it.
	cacheMemory   *semaphore.Weighted
	reservedBytes int64
	caches        *cacheManager

	tableName pg.Name
	// layout is nil until the table exists and is committed.
	layout *dimension.Layout
	// table is that of the current transaction.
	table *openTable
	// deliveryToSort is the delivery whose transaction was restarted because of errNeedsSorting.
	deliveryToSort *runner.Delivery
	// hasWritten and hasAddedColumns are set once this loader has committed a change of the table, and of its columns.
	hasWritten, hasAddedColumns bool
	// hasIndexes is set once the table is known to have those of the setting indexes.
	hasIndexes bool
	// initialRowCount estimates the table's rows when it was opened.
	initialRowCount int64
}

func newTableLoader(r *runner.Runner, configured *config.Dimension, cacheMemory *semaphore.Weighted) *tableLoader {
	l := &tableLoader{runner: r, config: configured, cacheMemory: cacheMemory}
	l.caches = &cacheManager{runner: r, budget: r.Memory.CacheBytes}
	if l.selectStrategy() == config.Full {
		l.caches.budget = math.MaxInt64
	}
	return l
}

func (l *tableLoader) selectStrategy() config.Strategy {
	return cmp.Or(l.runner.Options.Strategy, l.config.Strategy)
}

// loadTable loads all pending deliveries, and publishes the key cache.
func (l *tableLoader) loadTable(ctx context.Context) error {
	options := &l.runner.Options
	if !l.config.Source.IsSet() && (options.Path != "" || options.Reader != nil || options.Rows != nil) {
		return fault.Usage(errors.New("it has no source, so Starload only reads its table; give it one to load it"))
	}
	defer func() {
		l.caches.publishCache(l.config.Name)
		l.cacheMemory.Release(l.reservedBytes)
	}()
	entry := runner.Entry{Kind: run.Dimension, Name: l.config.Name, Source: l.config.Source, Grouping: selectGrouping(l.config)}
	defer func() { l.runner.AnalyzeChanged(ctx, entry, l.tableName, l.initialRowCount) }()
	if err := l.runner.LoadTable(ctx, entry, l); err != nil {
		return err
	}
	if err := l.completeIndexes(ctx, entry); err != nil {
		return err
	}
	if l.layout == nil || !l.caches.needsRefresh() {
		return nil
	}
	return l.runner.MaintainTable(ctx, entry, l.layout.Table, l.listTableLocks(), func(t *runner.Transaction) error {
		return l.caches.loadCache(ctx, t.Tx, l.layout, t.Target)
	})
}

func selectGrouping(d *config.Dimension) runner.Grouping {
	switch {
	case d.Source.AsOf != "":
		return runner.AllFiles
	case d.Feed == config.Snapshot:
		return runner.ByAsOf
	default:
		return runner.EachFile
	}
}

func (l *tableLoader) listTableLocks() []pg.Lock {
	return []pg.Lock{runner.ExclusiveLock(run.Dimension, l.tableName)}
}

// OpenTable implements [runner.TableLoader].
func (l *tableLoader) OpenTable(ctx context.Context, tx *pg.Tx) (_ pg.Name, _ *pg.Table, err error) {
	if l.tableName, err = tx.ResolveName(ctx, l.config.Table); err != nil {
		return l.tableName, nil, err
	}
	switch l.layout, err = dimension.Open(ctx, tx, l.runner.Env, l.config, l.tableName); {
	case l.layout != nil:
		l.initialRowCount = l.layout.Table.Rows
		return l.tableName, l.layout.Table, nil
	case err == nil && !l.config.Source.IsSet():
		return l.tableName, nil, dimension.MissingTableError(l.config, l.tableName)
	default:
		return l.tableName, nil, err
	}
}

// ReviewPlan reloads the last snapshot if nothing else would fill newly listed columns.
func (l *tableLoader) ReviewPlan(_ context.Context, _ *pg.Tx, plan *runner.Plan) error {
	if len(plan.Pending) > 0 || len(plan.Skipped) == 0 {
		return nil
	}
	if last := plan.Skipped[len(plan.Skipped)-1]; !last.Earlier.Undone && hasUnfilledColumns(l.layout, plan.Target) {
		plan.Reload(last.Delivery)
	}
	return nil
}

// Prepare waits for the memory that the load may need. It must hold no lock, since the memory's holder may be waiting for one.
func (l *tableLoader) Prepare(ctx context.Context, plan *runner.Plan) error {
	var neededBytes int64
	if l.layout != nil {
		neededBytes = dimcache.EstimateBuildBytes(l.layout, plan.Target)
	}
	if len(plan.Pending) > 0 {
		neededBytes += 2 * plan.Pending[0].Size()
	}
	neededBytes = min(neededBytes, l.runner.Memory.CacheBytes)
	if err := l.cacheMemory.Acquire(ctx, neededBytes); err != nil {
		return err
	}
	l.reservedBytes = neededBytes
	return nil
}

// ListLocks implements [runner.TableLoader]. A dimension's deliveries never load concurrently.
func (l *tableLoader) ListLocks(*runner.Delivery) (locks []pg.Lock, isConcurrent bool) {
	return l.listTableLocks(), false
}

// EnsureTable creates the table or adds its missing columns, if necessary.
func (l *tableLoader) EnsureTable(ctx context.Context, t *runner.Transaction) (_ *pg.Table, err error) {
	readTypes := func() (dimension.SourceTypes, error) {
		return l.runner.Sources.ReadColumnTypes(ctx, t.Delivery, dimension.SourceColumns(l.config))
	}
	if l.layout != nil && len(l.layout.MissingColumns) > 0 && !l.hasAddedColumns {
		return nil, runner.Restart(func(ctx context.Context) error { return l.addMissingColumns(ctx, readTypes) })
	}
	t.OnRollback(l.caches.forgetCheck)
	table := &openTable{layout: l.layout}
	if table.layout == nil {
		t.OnRollback(l.caches.dropCache)
		table.layout, table.lacksKeyIndex, err = dimension.OpenOrCreate(ctx, t.Tx, l.runner.Env, l.config, l.tableName, readTypes)
		if err != nil {
			return nil, err
		}
	}
	if len(table.layout.MissingColumns) > 0 {
		return nil, errors.New("another process has just created its table with other columns; run the command again")
	}
	isCreated := table.lacksKeyIndex
	t.OnCommit(func() {
		l.layout = table.layout
		l.hasWritten = l.hasWritten || isCreated
	})
	l.table = table
	return table.layout.Table, table.layout.RequireWritable()
}

// addMissingColumns uses a transaction of its own, because ALTER TABLE blocks readers until the commit.
func (l *tableLoader) addMissingColumns(ctx context.Context, readTypes func() (dimension.SourceTypes, error)) error {
	// Reading the source first keeps a mistyped name from becoming a column.
	types, err := readTypes()
	if err != nil {
		return err
	}
	var layout *dimension.Layout
	var isAltered bool
	err = l.runner.DB.InLockedTx(ctx, l.listTableLocks(), func(tx *pg.Tx) (err error) {
		// Another process may have added the columns meanwhile.
		if layout, err = l.runner.OpenDimension(ctx, tx, l.config.Name); err != nil || len(layout.MissingColumns) == 0 {
			return err
		}
		isAltered = true
		if err := addColumns(ctx, tx, layout, types); err != nil {
			return err
		}
		layout, err = l.runner.OpenDimension(ctx, tx, l.config.Name)
		return err
	})
	if err != nil {
		return err
	}
	l.layout = layout
	l.hasAddedColumns = isAltered
	l.hasWritten = l.hasWritten || isAltered
	return nil
}

// LoadDelivery loads t.Delivery as one run, or as one run for each snapshot if source.as_of is set.
func (l *tableLoader) LoadDelivery(ctx context.Context, t *runner.Transaction) (err error) {
	if t.Reread != nil && !hasUnfilledColumns(l.table.layout, t.Target) {
		// Another process has filled the columns since ReviewPlan.
		t.AddSkipped(t.Delivery.AsOf, t.Reread)
		return nil
	}
	generationBefore := t.Target.Generation
	t.OnCommit(func() { l.hasWritten = l.hasWritten || t.Target.Generation != generationBefore })
	scope := deliveryScope{runner: l.runner, transaction: t, table: l.table, caches: l.caches}
	if l.config.Source.AsOf != "" {
		err = loadMultiSnapshot(ctx, scope)
	} else {
		err = loadSingleRun(ctx, scope, l.mustSort(t.Delivery))
	}
	if errors.Is(err, errNeedsSorting) {
		return runner.Restart(func(context.Context) error {
			l.deliveryToSort = t.Delivery
			return nil
		})
	}
	if err != nil {
		return err
	}
	if err := l.table.ensureKeyIndex(ctx, t.Tx); err != nil {
		return err
	}
	return l.ensureIndexes(ctx, t)
}

// mustSort reports whether a snapshot needs the strategy merge even if the cache fits its budget.
func (l *tableLoader) mustSort(delivery *runner.Delivery) bool {
	// With effective times, a repeated key causes errNeedsSorting, and rows that can be read only once cannot start over.
	cannotRestart := !delivery.IsReplayable() && l.config.Effective != ""
	return l.selectStrategy() == config.Merge || delivery == l.deliveryToSort || cannotRestart
}
