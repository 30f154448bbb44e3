package factload

import (
	"context"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/rowlimit"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/sketch"
	"github.com/starload/starload/internal/source"
)

// deliveryLoad is the run that loads one delivery into a fact table.
type deliveryLoad struct {
	runner      *runner.Runner
	transaction *runner.Transaction
	table       *factTable
	// isTableNew is true if this transaction has created the table.
	isTableNew bool
	run        *metadata.Run
	scope      *lookup.Scope
	setChecks  *setChecks

	// partitions is nil unless the fact has the setting partition.
	partitions *partitionWriter
	// hasher hashes all source columns.
	hasher *rowHasher
	// onRepeat is how the delivery treats the runs that it repeats, or empty.
	onRepeat config.OnRepeat
	// hasRestoredRows is true if rows were restored from undo data, whose keys may be outdated.
	hasRestoredRows bool
}

// copiedRows is a delivery whose rows are in the table or in its stage.
type copiedRows struct {
	pipeline *pipeline
	rejects  *runner.Rejects
	sketch   *sketch.Sketch
}

// loadRows loads the delivery and records its run.
func (d *deliveryLoad) loadRows(ctx context.Context) (err error) {
	var missing missingDesign
	if d.isTableNew {
		if missing, err = d.table.findMissingDesign(); err != nil {
			return err
		}
	}
	if d.partitions, err = d.table.openPartitionWriter(ctx, d.transaction.Tx, d.scope); err != nil {
		return err
	}
	delivery, isKeyed := d.transaction.Delivery, d.table.key != nil
	delivery.HashesUnlisted = !isKeyed
	d.hasher = d.table.newRowHasher(func(int) bool { return true })
	load := d.loadKeyless
	if isKeyed {
		load = d.loadKeyed
	}
	copied, position, err := load(ctx)
	if err != nil {
		return err
	}
	if err := copied.pipeline.saveBounds(ctx, d.isTableNew); err != nil {
		return err
	}
	if err := d.scope.Finish(ctx); err != nil {
		return err
	}
	if err := d.finishDesign(ctx, missing); err != nil {
		return err
	}
	d.run.Fact = &metadata.FactDetails{
		Sketch: copied.sketch, SketchColumns: d.hasher.describeColumns(), UnlistedHash: delivery.UnlistedHash(),
		FilledColumns: listNames(d.table.listWrittenColumns()), IsKeyed: isKeyed, Position: position, OnRepeat: d.onRepeat,
	}
	d.run.Files = delivery.DescribeFiles()
	if len(d.run.Files) == 0 {
		d.run.Files = []metadata.File{{Path: delivery.Name, AsOf: delivery.AsOf, Digest: copied.sketch.Content}}
	}
	return d.transaction.RecordRun(ctx, d.run)
}

// newPipeline returns a pipeline for the delivery's rows, still without a sink, and the encoder and reject handler for that.
func (d *deliveryLoad) newPipeline() (*pipeline, *rowEncoder, *runner.Rejects) {
	rejects := runner.NewRejects(d.table.config.MaxRejects, d.run, d.table.Table)
	p := &pipeline{
		tx: d.transaction.Tx, table: d.table, target: d.transaction.Target, scope: d.scope, resolvers: d.table.newResolvers(d.scope),
		rejects: rejects, reporter: d.runner.Reporter, chunkBytes: d.runner.Memory.ChunkBytes, counts: &d.run.Counts,
	}
	return p, newRowEncoder(d.table, p.resolvers, d.run.Run), rejects
}

// copyRows runs the delivery through p, which has its sink.
func (d *deliveryLoad) copyRows(ctx context.Context, p *pipeline, rejects *runner.Rejects) (*copiedRows, error) {
	rows := &deliveredRows{
		tx: p.tx, env: d.runner.Env, table: d.table, target: p.target, run: d.run, hasher: d.hasher, collector: sketch.NewCollector(),
	}
	p.origin = rows
	if err := d.readInput(ctx, func(in *source.Input) error { return p.loadInput(ctx, in) }); err != nil {
		return nil, err
	}
	return &copiedRows{pipeline: p, rejects: rejects, sketch: rows.collector.Build()}, nil
}

// readInput opens the delivery, binds it to the table's source columns, and passes it to read.
func (d *deliveryLoad) readInput(ctx context.Context, read func(*source.Input) error) error {
	delivery := d.transaction.Delivery
	in, err := d.runner.Sources.OpenInput(ctx, delivery, 0, d.run.Started, listSourceColumns(d.table.config))
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	if d.run.Ignored, err = in.Bind(d.table.sourceColumns); err != nil {
		return err
	}
	if err := read(in); err != nil {
		return err
	}
	delivery.FinishPart(0, in)
	return nil
}

// lockMetadata waits until every other delivery of the table has either committed or not yet been compared with the run log.
func (d *deliveryLoad) lockMetadata(ctx context.Context) error {
	if err := d.transaction.WaitForPredecessor(ctx); err != nil {
		return err
	}
	return d.transaction.Tx.Lock(ctx, pg.Lock{Name: "the record of " + d.table.Table.Name.String()})
}

// checkThresholds refuses a delivery that exceeds max_rejects or max_misses.
func (d *deliveryLoad) checkThresholds(ctx context.Context, copied *copiedRows) error {
	tx := d.transaction.Tx
	if err := copied.rejects.Finish(ctx, tx); err != nil {
		return err
	}
	for i, l := range d.table.lookups {
		misses := &copied.pipeline.misses[i]
		if misses.Count <= rowlimit.MaxRows(l.config.MaxMisses, d.run.Read) || d.runner.Overrides.PassesGuard() {
			continue
		}
		hint, err := misses.FindHint(ctx, tx, l.layout)
		if err != nil {
			return err
		}
		return fault.Refused(fmt.Errorf("%s: %d of %d rows have no version of %s for %s, and max_misses is %s; nothing of it was written. "+
			"Their keys include %q.%s\nLoad the dimension first, or check the keys and times (factload explain). "+
			"If they are right, raise max_misses, or pass --force, which passes the guards of every waiting delivery",
			copied.pipeline.sourceName, misses.Count, d.run.Read, l.config.Dimension, l.column.Name, l.config.MaxMisses,
			misses.SampleKeys, hint))
	}
	return nil
}

// findPosition returns the delivery's position in as-of order. One without a stated as-of time has the run's start.
func (d *deliveryLoad) findPosition(ctx context.Context) (metadata.Position, error) {
	t := d.transaction
	switch {
	case t.Reread != nil:
		return metadata.ReadPosition(ctx, t.Tx, t.Reread.Run)
	case t.Delivery.AsOf != metadata.NoAsOf:
		return metadata.Position{At: d.run.AsOf, Run: d.run.Run}, nil
	default:
		return metadata.Position{At: d.run.Started, Run: d.run.Run}, nil
	}
}

// replaceRuns removes the stored and parked rows of runs, and keeps them for undo.
func (d *deliveryLoad) replaceRuns(ctx context.Context, runs ...int64) error {
	tx, table := d.transaction.Tx, d.table
	if table.runColumn == nil {
		return table.newNoRunColumnError("--replace")
	}
	storedCount, err := table.saveBeforeImages(ctx, tx, d.run.Run, pg.Statement{SQL: "where " + table.ofRunsSQL(runs...)})
	if err != nil {
		return err
	}
	if err := table.deleteRunRows(ctx, tx, runs, "true"); err != nil {
		return err
	}
	parkedCount, err := d.transaction.Target.ReplaceRuns(ctx, tx, d.run.Run, runs)
	d.run.Replaced += storedCount + parkedCount
	return err
}
