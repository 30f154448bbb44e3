package factload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// tableLoader brings one fact table up to date. It implements [runner.TableLoader].
type tableLoader struct {
	runner    *runner.Runner
	registry  *lookup.Registry
	setChecks *setChecks
	config    *config.Fact
	entry     runner.Entry
	// dimensions has the dimension of each configured lookup.
	dimensions []*lookup.Dimension

	tableName pg.Name
	// table is nil until it exists. isTableNew is true in the transaction that creates it.
	table      *factTable
	isTableNew bool
	// mustIndexFirst is set when the first delivery starts over because an index of the filled table refused a value.
	mustIndexFirst bool

	plan *runner.Plan
	// needsReprocessing is true if stored facts may need other keys, or parked rows may be resolvable.
	needsReprocessing atomic.Bool
	// mayLackColumns is true if the rows of some run lack a column that is listed now.
	mayLackColumns bool

	// initialRowCount estimates the table's rows when it was opened. createdPartitions were committed since.
	initialRowCount   int64
	createdPartitions []pg.Name
}

func newTableLoader(r *runner.Runner, registry *lookup.Registry, checks *setChecks, fact *config.Fact) *tableLoader {
	return &tableLoader{
		runner:    r,
		registry:  registry,
		setChecks: checks,
		config:    fact,
		entry: runner.Entry{
			Kind: run.Fact, Name: fact.Name, Source: fact.Source, Grouping: runner.EachFile,
			SkipsCopies: len(fact.Key) == 0, HasFileDate: hasFileDate(fact),
		},
		dimensions: registry.ListDimensions(fact.Lookups),
	}
}

// loadTable loads the pending deliveries, and re-keys the rows that they restored.
func (l *tableLoader) loadTable(ctx context.Context) error {
	defer l.analyzeTable(ctx)
	if err := l.runner.LoadTable(ctx, l.entry, l); err != nil {
		return err
	}
	if l.needsReprocessing.Load() {
		if err := l.reprocessDuringLoad(ctx); err != nil {
			return err
		}
	}
	return l.reportUnfilledColumns(ctx)
}

// OpenTable also opens the dimensions. It describes all tables at once, since round trips are most of a small load's time.
func (l *tableLoader) OpenTable(ctx context.Context, tx *pg.Tx) (pg.Name, *pg.Table, error) {
	configured := []string{l.config.Table}
	for _, d := range l.dimensions {
		configured = append(configured, d.Config.Table)
	}
	names, err := tx.ResolveNames(ctx, configured)
	if err != nil {
		return pg.Name{}, nil, err
	}
	l.tableName = names[0]
	tables, err := tx.DescribeAll(ctx, names)
	if err != nil {
		return l.tableName, nil, err
	}
	if err := l.registry.Open(ctx, tx, l.dimensions, tables[1:]); err != nil {
		return l.tableName, nil, err
	}
	if tables[0] != nil {
		l.initialRowCount = tables[0].Rows
	}
	l.table, err = bindFactTable(ctx, tx, l.config, tables[0], l.dimensions, l.runner.Env.Zone)
	return l.tableName, tables[0], err
}

// reopenTable describes the table again, after it may have been created or altered.
func (l *tableLoader) reopenTable(ctx context.Context, tx *pg.Tx) (err error) {
	l.table, err = openFactTable(ctx, tx, l.config, l.tableName, l.dimensions, l.runner.Env.Zone)
	return err
}

// ReviewPlan finds out, without a lock, whether the stored facts need reprocessing.
func (l *tableLoader) ReviewPlan(ctx context.Context, tx *pg.Tx, plan *runner.Plan) error {
	l.plan = plan
	if l.table == nil {
		return nil
	}
	needsReprocessing, err := l.checkReprocessing(ctx, tx, plan.Target)
	if err != nil {
		return err
	}
	l.needsReprocessing.Store(needsReprocessing)
	if plan.NextRun == 1 && !l.runner.Env.IsDryRun {
		err = l.table.skipForeignRunNumbers(ctx, tx)
	} else if plan.Target != nil {
		var unfilled []string
		unfilled, _, err = plan.Target.FindUnfilledColumns(ctx, tx, l.table.listFilledByLoad())
		l.mayLackColumns = len(unfilled)+len(l.table.missingColumns) > 0
	}
	if err != nil {
		return err
	}
	return tx.ReportTypeMismatches(ctx, l.table.Table, l.config.Types)
}

// checkReprocessing reports whether stored facts may need other keys, or rows are parked.
func (l *tableLoader) checkReprocessing(ctx context.Context, tx *pg.Tx, target *metadata.Target) (bool, error) {
	if target == nil || len(l.table.missingColumns) > 0 {
		return true, nil
	}
	states, err := lookup.ReadStates(ctx, tx, l.dimensions)
	if err != nil {
		return false, err
	}
	checkpoints, err := readCheckpoints(ctx, tx, target, states)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(l.table.lookups, checkpoints.isOutdated) {
		return true, nil
	}
	return target.HasUnresolvedFacts(ctx, tx)
}

// Prepare adds newly listed columns, reprocesses the stored facts if they need it, and adds the missing indexes and foreign keys.
func (l *tableLoader) Prepare(ctx context.Context, plan *runner.Plan) error {
	if l.table == nil {
		return l.registry.UpdateKeyMaps(ctx, l.dimensions)
	}
	if len(l.table.missingColumns) > 0 && len(plan.Deliveries) > 0 {
		delivery := plan.Deliveries[len(plan.Deliveries)-1]
		if len(plan.Pending) > 0 {
			delivery = plan.Pending[0]
		}
		if err := l.addColumns(ctx, delivery); err != nil {
			return err
		}
	}
	needsReprocessing := l.needsReprocessing.Swap(false)
	if len(l.table.missingColumns) > 0 {
		return nil
	}
	if needsReprocessing {
		err := l.reprocessDuringLoad(ctx)
		if _, isStale := errors.AsType[*staleKeysError](err); isStale && l.runner.Overrides.IsRereading() {
			// Reading the deliveries again gives their facts new keys. Any that remain stale are found afterwards.
			l.needsReprocessing.Store(true)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return l.completeDesign(ctx)
}

// ListLocks lets deliveries load concurrently if none of them can change or conflict with another's rows, or create a partition.
func (l *tableLoader) ListLocks(delivery *runner.Delivery) (locks []pg.Lock, isConcurrent bool) {
	options := &l.runner.Options
	mayReplace := options.Replace || options.Reload || l.config.OnRepeat == config.RepeatReplace
	isConcurrent = l.table != nil && l.table.isAppendOnly() && !mayReplace && l.config.Partition == ""
	locks = l.listExclusiveLocks()
	locks[0].Shared = isConcurrent
	// A second process that loads the same delivery waits for this lock, and then skips it.
	return append(locks, pg.Lock{Name: fmt.Sprintf("the load of %s into %s", delivery.Name, l.tableName)}), isConcurrent
}

// listExclusiveLocks returns the table's exclusive lock, followed by the shared locks of its dimensions.
func (l *tableLoader) listExclusiveLocks() []pg.Lock {
	return append([]pg.Lock{runner.ExclusiveLock(run.Fact, l.tableName)}, lookup.ListSharedLocks(l.dimensions)...)
}

// EnsureTable also refuses a table that this role or this configuration cannot load.
func (l *tableLoader) EnsureTable(ctx context.Context, t *runner.Transaction) (*pg.Table, error) {
	if l.table == nil {
		// Another process may have created it while this one waited for the lock.
		if err := l.reopenTable(ctx, t.Tx); err != nil {
			return nil, err
		}
	}
	if l.table == nil {
		l.isTableNew = true
		t.OnCommit(func() { l.isTableNew = false })
		t.OnRollback(func() { l.table, l.isTableNew = nil, false })
		err := l.createTable(ctx, t.Tx, t.Delivery)
		if err == nil && (l.mustIndexFirst || !t.Delivery.IsReplayable()) {
			err = l.indexNewTable(ctx, t.Tx)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(l.table.missingColumns) > 0 {
		return nil, errors.New("another process has just created its table with other columns; run the command again")
	}
	return l.table.Table, l.table.requireWritable()
}

// LoadDelivery loads t.Delivery as one run.
func (l *tableLoader) LoadDelivery(ctx context.Context, t *runner.Transaction) error {
	if err := l.runner.Overrides.CheckAsOf(t.Delivery.Name, t.Delivery.AsOf); err != nil {
		return err
	}
	started, scope, err := l.startRun(ctx, t)
	if err != nil {
		return err
	}
	load := &deliveryLoad{
		runner: l.runner, transaction: t, table: l.table, isTableNew: l.isTableNew, run: started, scope: scope, setChecks: l.setChecks,
	}
	err = load.loadRows(ctx)
	if pg.HasCode(err, pg.ProgramLimitExceeded) && l.isTableNew && !l.mustIndexFirst && t.Delivery.IsReplayable() {
		// With the indexes in place, the server refuses only the rows whose values are too long for them.
		return runner.Restart(func(context.Context) error {
			l.mustIndexFirst = true
			return nil
		})
	}
	if err != nil {
		return err
	}
	t.OnCommit(func() {
		if load.hasRestoredRows {
			l.needsReprocessing.Store(true)
		}
		if load.partitions != nil {
			l.createdPartitions = append(l.createdPartitions, load.partitions.partitioner.ListCreated()...)
		}
	})
	if slices.Contains(started.WritePaths, run.PathNewTable) {
		// Later deliveries must see the new indexes and foreign keys.
		return l.reopenTable(ctx, t.Tx)
	}
	return nil
}

// startRun starts a run in t, and the scope of its lookups.
func (l *tableLoader) startRun(ctx context.Context, t *runner.Transaction) (*metadata.Run, *lookup.Scope, error) {
	if err := l.useSequentialMode(ctx, t.Tx); err != nil {
		return nil, nil, err
	}
	started, err := t.StartRun(ctx)
	if err != nil {
		return nil, nil, err
	}
	scope, err := l.registry.NewScope(ctx, t, started, l.dimensions)
	return started, scope, err
}

// reportUnfilledColumns logs which columns the rows of earlier deliveries lack, and how many deliveries could not be read again.
func (l *tableLoader) reportUnfilledColumns(ctx context.Context) error {
	target, isRereading := l.plan.Target, l.runner.Overrides.IsRereading()
	if target == nil || !isRereading && !l.mayLackColumns {
		return nil
	}
	return l.runner.DB.InTx(ctx, func(tx *pg.Tx) error {
		unfilled, runs, err := target.FindUnfilledColumns(ctx, tx, l.table.listFilledByLoad())
		if len(unfilled) > 0 {
			l.runner.Reporter.Logf("%s: the rows of %d earlier deliveries lack %s; "+
				"load --replace --reload reads those that still exist again, "+
				"and fills it", l.config.Name, len(runs), strings.Join(unfilled, ", "))
		}
		if err != nil || !isRereading {
			return err
		}
		runCount, err := target.CountStandingRuns(ctx, tx, l.plan.NextRun)
		if runCount > 0 {
			l.runner.Reporter.Logf("%s: %d loaded deliveries were not read again, since the source no longer has them; "+
				"they keep their rows",
				l.config.Name, runCount)
		}
		return err
	})
}
