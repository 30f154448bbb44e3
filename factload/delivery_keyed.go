package factload

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// loadKeyed stages the delivery of a fact with a key, and then writes the rows that are new or changed and not superseded.
func (d *deliveryLoad) loadKeyed(ctx context.Context) (copied *copiedRows, position metadata.Position, err error) {
	if err := d.checkStoredKeys(ctx); err != nil {
		return nil, position, err
	}
	p, encoder, rejects := d.newPipeline()
	sink := &upsertSink{
		tx: p.tx, table: d.table, target: p.target, encoder: encoder, rejects: rejects, runNumber: d.run.Run, counts: p.counts,
		setChecks: d.setChecks, lockMode: d.setChecks.finalLockMode,
	}
	if err := sink.createStage(ctx); err != nil {
		return nil, position, err
	}
	p.sink = d.partitions.wrapSink(sink)
	if copied, err = d.copyRows(ctx, p, rejects); err != nil {
		return nil, position, err
	}
	sink.sourceName = p.sourceName
	if err := d.lockMetadata(ctx); err != nil {
		return nil, position, err
	}
	classifier, err := d.transaction.NewClassifier(ctx)
	if err != nil {
		return nil, position, err
	}
	if err := d.transaction.SkipDuplicate(classifier.FindSameRows(copied.sketch.Content)); err != nil {
		return nil, position, err
	}
	if rejects.IsLimitExceeded() {
		return nil, position, d.checkThresholds(ctx, copied)
	}
	position, newer, err := d.findKeyedPosition(ctx)
	if err != nil {
		return nil, position, err
	}
	return copied, position, d.applyStagedRows(ctx, sink, copied, classifier, newer)
}

// checkStoredKeys deals with runs from before a column of the key was listed, whose rows no key can match.
// It removes those of the run that the delivery reads again, and refuses other deliveries while there are any.
func (d *deliveryLoad) checkStoredKeys(ctx context.Context) error {
	t := d.transaction
	unfilled, runs, err := t.Target.FindUnfilledColumns(ctx, t.Tx, listNames(d.table.listKeyColumns()))
	switch {
	case err != nil || len(runs) == 0:
		return err
	case t.Reread != nil && slices.Contains(runs, t.Reread.Run):
		return d.replaceRuns(ctx, t.Reread.Run)
	case t.Reread != nil || d.runner.Overrides.PassesGuard():
		return nil
	}
	return fault.Refused(fmt.Errorf("%s: the rows of %d earlier deliveries lack the key column %s, so its rows could not replace them; "+
		"nothing of it was written. Load with --replace --reload, which reads those deliveries again first; "+
		"or pass --force if it repeats none of their rows", d.run.Source, len(runs), unfilled[0]))
}

// findKeyedPosition returns the delivery's position among keyed deliveries, and the runs that come after it.
// A delivery without a stated as-of time comes after every other.
func (d *deliveryLoad) findKeyedPosition(ctx context.Context) (position metadata.Position, newer []metadata.KeyedRun, err error) {
	t := d.transaction
	if position, err = d.findPosition(ctx); err != nil {
		return position, nil, err
	}
	newer, err = t.Target.ListKeyedRuns(ctx, t.Tx, position, d.table.describeKey())
	if len(newer) > 0 && t.Reread == nil && t.Delivery.AsOf == metadata.NoAsOf {
		position.At = slices.MaxFunc(newer, func(a, b metadata.KeyedRun) int { return a.At.Compare(b.At) }).At
		return position, nil, err
	}
	return position, newer, err
}

// applyStagedRows writes the staged rows whose keys the runs newer do not have, and removes the rows that a correction lacks.
func (d *deliveryLoad) applyStagedRows(
	ctx context.Context, sink *upsertSink, copied *copiedRows, classifier *runner.Classifier, newer []metadata.KeyedRun,
) error {
	if err := sink.deduplicateRows(ctx); err != nil {
		return err
	}
	correction, err := d.planCorrection(ctx, sink, copied, classifier)
	if err != nil {
		return err
	}
	if err := sink.markSuperseded(ctx, newer, d.runner.Overrides.PassesGuard); err != nil {
		return err
	}
	if d.run.Superseded > 0 {
		d.runner.Reporter.Logf("%s: %s is older than run %d (%s), so %d rows whose keys a newer delivery has were not applied",
			d.run.Name, d.run.Source, newer[0].Run, newer[0].Source, d.run.Superseded)
	}
	if err := sink.writeChanges(ctx); err != nil {
		return err
	}
	if sink.isSetChecked {
		d.run.WritePaths = append(d.run.WritePaths, run.PathSetCheck)
	}
	if err := sink.displaceParked(ctx); err != nil {
		return err
	}
	if err := sink.saveUnchangedKeys(ctx); err != nil {
		return err
	}
	if err := d.checkThresholds(ctx, copied); err != nil {
		return err
	}
	if t := d.transaction; correction != nil {
		err = d.applyCorrection(ctx, correction)
	} else if t.Reread != nil {
		err = t.Target.MarkReread(ctx, t.Tx, d.run.Run, t.Reread.Run)
	}
	if err != nil {
		return err
	}
	return sink.dropTables(ctx)
}

// planCorrection returns what --replace or on_repeat makes the delivery correct, or nil. Call it before the staged rows are written.
func (d *deliveryLoad) planCorrection(
	ctx context.Context, sink *upsertSink, copied *copiedRows, classifier *runner.Classifier,
) (*keyedCorrection, error) {
	t, hasFlag := d.transaction, d.runner.Options.Replace
	predecessors, isCertain := classifier.ListKeyedPredecessors()
	isConfigured := isCertain && d.table.config.OnRepeat == config.RepeatReplace
	replacedBeforeUndo := t.Undone != nil && t.Undone.OnRepeat == config.RepeatReplace
	if !hasFlag && !isConfigured && !replacedBeforeUndo || len(predecessors) == 0 || t.Reread != nil {
		return nil, nil
	}
	if d.table.runColumn == nil {
		return nil, d.table.newNoRunColumnError("--replace")
	}
	correction := &keyedCorrection{
		tx: t.Tx, table: d.table, target: t.Target, run: d.run, stageName: sink.stageName, span: copied.sketch.Span,
	}
	if err := correction.findCorrectedRuns(ctx, predecessors, isCertain); err != nil || len(correction.corrected) == 0 {
		return nil, err
	}
	if hasFlag {
		d.runner.Reporter.ReportFlagUsed(run.FlagReplace)
	}
	return correction, nil
}

func (d *deliveryLoad) applyCorrection(ctx context.Context, correction *keyedCorrection) error {
	d.onRepeat = config.RepeatReplace
	outcome, err := correction.removeMissingRows(ctx)
	if outcome.keptCount > 0 {
		d.runner.Reporter.Logf("%s: %d rows that %s lacks were kept, since another loaded delivery has or may have their keys",
			d.run.Name, outcome.keptCount, d.run.Source)
	}
	if outcome.restoredCount > 0 {
		d.runner.Reporter.Logf("%s: %d rows that %s lacks have the values of an earlier delivery again",
			d.run.Name, outcome.restoredCount, d.run.Source)
		d.hasRestoredRows = true
	}
	return err
}
