package factload

import (
	"context"
	"fmt"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// reprocessTrigger says why a table is reprocessed.
type reprocessTrigger uint8

const (
	// duringLoad reports only a run that changed something.
	duringLoad reprocessTrigger = iota
	// onRequest always reports a result, and lets --force accept stale keys.
	onRequest
)

func (l *tableLoader) reprocessDuringLoad(ctx context.Context) error {
	return l.reprocessTable(ctx, duringLoad)
}

// reprocessOnRequest checks the dimensions for external changes, and then reprocesses the table if it exists.
func (l *tableLoader) reprocessOnRequest(ctx context.Context) error {
	err := l.runner.DB.InTx(ctx, func(tx *pg.Tx) error {
		_, _, err := l.OpenTable(ctx, tx)
		return err
	})
	if err != nil || l.table == nil {
		return err
	}
	if len(l.table.missingColumns) > 0 {
		return fault.Usage(fmt.Errorf("table %s has no column %s yet; factload load adds it", l.tableName, l.table.missingColumns[0]))
	}
	for _, d := range l.dimensions {
		if err := l.registry.DetectExternalChanges(ctx, d); err != nil {
			return err
		}
	}
	defer l.analyzeTable(ctx)
	return l.reprocessTable(ctx, onRequest)
}

// reprocessTable re-keys stored facts and retries parked rows, in one transaction. A run is recorded only if it changed something.
func (l *tableLoader) reprocessTable(ctx context.Context, trigger reprocessTrigger) error {
	if err := l.registry.UpdateKeyMaps(ctx, l.dimensions); err != nil {
		return err
	}
	return l.runner.MaintainTable(ctx, l.entry, l.table.Table, l.listExclusiveLocks(), func(t *runner.Transaction) error {
		started, scope, err := l.startRun(ctx, t)
		if err != nil {
			return err
		}
		started.Kind, started.Source = run.Reprocess, "stored facts"
		if err := l.rekeyFacts(ctx, t, started, scope, trigger); err != nil {
			return err
		}
		retrier := &parkedRetrier{runner: l.runner, tx: t.Tx, table: l.table, target: t.Target, run: started, scope: scope}
		if err := retrier.retryRows(ctx); err != nil {
			return err
		}
		if err := scope.Finish(ctx); err != nil {
			return err
		}
		if started.Rekeyed > 0 || started.Read != started.Parked || started.Placeholders > 0 {
			return t.RecordRun(ctx, started)
		}
		if trigger == onRequest {
			started.Run, started.Status = 0, run.Skipped
			t.AddResult(started.Result)
		}
		return nil
	})
}

// rekeyFacts moves every lookup to its dimension's current key generation, and then re-keys those that allow it.
func (l *tableLoader) rekeyFacts(
	ctx context.Context, t *runner.Transaction, started *metadata.Run, scope *lookup.Scope, trigger reprocessTrigger,
) error {
	checkpoints, err := readCheckpoints(ctx, t.Tx, t.Target, scope.States)
	if err != nil {
		return err
	}
	guard := &keyGenerationGuard{
		finder:           staleKeyFinder{tx: t.Tx, table: l.table, target: t.Target},
		scope:            scope,
		acceptsStaleKeys: func() bool { return trigger == onRequest && l.runner.Overrides.PassesGuard() },
	}
	for _, bound := range l.table.lookups {
		if err := guard.adoptGeneration(ctx, bound, checkpoints.recorded[bound.column.Name]); err != nil {
			return err
		}
	}
	for _, bound := range l.table.lookups {
		if !*bound.config.Rekey {
			continue
		}
		r := &rekeyer{
			tx: t.Tx, env: l.runner.Env, table: l.table, target: t.Target, lookup: bound,
			resolver: bound.newResolver(scope), checkpoint: checkpoints.getCheckpoint(bound), setChecks: l.setChecks,
		}
		counts, err := r.rekeyFacts(ctx, scope.States[bound.dimension].Target.ChangeSeq, l.runner.Options.All)
		if err != nil {
			return fmt.Errorf("re-key %s: %w", bound.column.Name, err)
		}
		started.Rekeyed += counts.rekeyed
		if counts.orphaned > 0 {
			l.runner.Reporter.Logf("%s: %d facts have a %s that %s lacks, and no business key to find another by; "+
				"they were left as they are, "+
				"and factload verify lists them", l.config.Name, counts.orphaned, bound.column.Name, bound.layout.Table.Name)
		}
	}
	return nil
}
