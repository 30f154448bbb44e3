package factload

import (
	"bytes"
	"context"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/sketch"
	"github.com/starload/starload/internal/source"
)

// loadKeyless appends the delivery of a fact without a key, and deals with the runs whose rows it repeats.
func (d *deliveryLoad) loadKeyless(ctx context.Context) (copied *copiedRows, position metadata.Position, err error) {
	var decidedContent []byte
	if reread := d.transaction.Reread; reread != nil {
		err = d.replaceRuns(ctx, reread.Run)
	} else {
		decidedContent, err = d.classifyBeforeLoading(ctx)
	}
	if err != nil {
		return nil, position, err
	}
	if copied, err = d.appendRows(ctx); err != nil {
		return nil, position, err
	}
	if err := d.lockMetadata(ctx); err != nil {
		return nil, position, err
	}
	if err := d.classifyAfterLoading(ctx, copied, decidedContent); err != nil {
		return nil, position, err
	}
	position, err = d.findPosition(ctx)
	return copied, position, err
}

// classifyBeforeLoading classifies the delivery before its rows are written, if a unique index would refuse
// the repeated rows first. It returns the content hash that it decided on, or nil if it decided nothing.
func (d *deliveryLoad) classifyBeforeLoading(ctx context.Context) (content []byte, err error) {
	if !d.table.hasExclusiveIndex() || d.isTableNew || !d.transaction.Delivery.IsReplayable() {
		return nil, nil
	}
	collector := sketch.NewCollector()
	err = d.readInput(ctx, func(in *source.Input) error {
		return d.hasher.hashInput(ctx, in, func(hashes *sketch.Batch, unreadable []source.BadRow) error {
			addToSketch(collector, hashes, unreadable)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	rows := collector.Build()
	verdict, evidence, err := d.classifyRows(ctx, rows)
	if err != nil || verdict.Class == runner.NewRows {
		return nil, err
	}
	return rows.Content, d.applyVerdict(ctx, &verdict, evidence)
}

// classifyAfterLoading classifies the delivery, checks its thresholds, and then applies the verdict.
// decidedContent is the result of classifyBeforeLoading.
func (d *deliveryLoad) classifyAfterLoading(ctx context.Context, copied *copiedRows, decidedContent []byte) error {
	if decidedContent != nil && !bytes.Equal(decidedContent, copied.sketch.Content) && !copied.rejects.IsLimitExceeded() {
		return fmt.Errorf("%s changed while it was read; nothing of it was written. Load again", d.run.Source)
	}
	if decidedContent != nil || d.transaction.Reread != nil {
		return d.checkThresholds(ctx, copied)
	}
	// A duplicate is skipped whatever else is wrong with it.
	verdict, evidence, err := d.classifyRows(ctx, copied.sketch)
	if err != nil {
		return err
	}
	if err := d.checkThresholds(ctx, copied); err != nil {
		return err
	}
	return d.applyVerdict(ctx, &verdict, evidence)
}

// classifyRows compares rows, the delivery's sketch, with earlier runs. It returns [runner.ErrSkipped] for a duplicate that is not reread.
func (d *deliveryLoad) classifyRows(ctx context.Context, rows *sketch.Sketch) (runner.Verdict, *rowEvidence, error) {
	t := d.transaction
	classifier, err := t.NewClassifier(ctx)
	if err != nil {
		return runner.Verdict{}, nil, err
	}
	stored := storedRowReader{tx: t.Tx, env: d.runner.Env, table: d.table, target: t.Target}
	evidence := newRowEvidence(stored, rows, d.hasher.describeColumns())
	evidence.rehash = func(ctx context.Context, hasher *rowHasher, each func(hashedPage) error) error {
		if !t.Delivery.IsReplayable() {
			return stored.readRuns(ctx, []*metadata.SketchHeader{{Run: d.run.Run, Span: rows.Span}}, hasher, each)
		}
		return d.readInput(ctx, func(in *source.Input) error {
			return hasher.hashInput(ctx, in, func(hashes *sketch.Batch, _ []source.BadRow) error {
				return each(hashedPage{hashes: hashes})
			})
		})
	}
	verdict, err := classifier.ClassifyRows(ctx, rows, evidence, d.runner.Overrides.IsReloading())
	if err == nil {
		err = t.SkipDuplicate(verdict.Earlier)
	}
	return verdict, evidence, err
}

// applyVerdict refuses a delivery that repeats earlier ones, or lets it be appended, or removes the rows that it replaces.
func (d *deliveryLoad) applyVerdict(ctx context.Context, verdict *runner.Verdict, evidence *rowEvidence) (err error) {
	switch verdict.Class {
	case runner.NewRows:
		return nil
	case runner.Duplicate:
		return d.replaceRuns(ctx, verdict.Earlier.Run)
	}
	options, onRepeat := &d.runner.Options, d.table.config.OnRepeat
	if verdict.CanReplace() && !options.Append && onRepeat != config.RepeatAppend || options.Replace {
		// A sample is evidence for refusing, but not for deleting or for advising it.
		if err := evidence.checkContained(ctx, verdict); err != nil {
			return err
		}
	}
	d.onRepeat, err = d.runner.Overrides.DecideRepeat(d.run.Source, verdict, onRepeat)
	if err != nil || d.onRepeat == config.RepeatAppend {
		return err
	}
	var runs []int64
	for _, match := range verdict.ListRemovedRuns() {
		runs = append(runs, match.Header.Run)
	}
	return d.replaceRuns(ctx, runs...)
}
