package runner

import (
	"cmp"
	"context"
	"slices"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/sketch"
)

// minOverlapRows is the fewest shared rows that make an overlap. One equal row may be a coincidence.
const minOverlapRows = 2

// rowComparison applies rules 3 to 5 of [Classifier]. It holds one earlier sketch at a time.
type rowComparison struct {
	evidence RowEvidence
	// remaining has, for each sketch of the delivery, the rows that no replaced run has matched yet.
	remaining map[*sketch.Sketch]*sketch.Sketch
	verdict   Verdict
}

func (c *rowComparison) classifyDelivery(ctx context.Context, d *Delivery, p predecessors) (Verdict, error) {
	var corrected []int64
	if d.AsOf != metadata.NoAsOf {
		corrected = p.sameIdentity
	}
	runs, err := c.evidence.ListRuns(ctx, corrected)
	if err != nil || len(runs) == 0 {
		return Verdict{}, err
	}
	if len(d.Files) == 0 && len(p.sameIdentity) > 0 {
		latest := selectRuns(runs, p.sameIdentity[len(p.sameIdentity)-1:])
		if err := c.findUnchangedTable(ctx, latest); err != nil || c.verdict.Class == Duplicate {
			return c.verdict, err
		}
	}
	if len(corrected) > 0 {
		err = c.matchCorrected(ctx, selectRuns(runs, corrected), nil, Correction)
	} else {
		err = c.matchCorrected(ctx, selectRuns(runs, p.suspected), p.goneParts, SuspectedCorrection)
	}
	if err != nil {
		return Verdict{}, err
	}
	runs = slices.DeleteFunc(runs, func(h *metadata.SketchHeader) bool { return hasRun(c.verdict.Corrected, h) })
	sharing, err := c.evidence.FindSharingRuns(ctx, runs)
	if err == nil {
		err = c.matchSharing(ctx, selectRuns(runs, sharing), p.sameIdentity)
	}
	switch {
	case err != nil:
	case len(c.verdict.Contained) > 0:
		err = c.findChangedRuns(ctx, runs)
	case c.verdict.Class == SuspectedCorrection:
		// A path may hold several of its earlier deliveries at once, of which only one was matched.
		err = c.findChangedRuns(ctx, selectRuns(runs, p.suspected))
	}
	return c.verdict, err
}

func selectRuns(runs []*metadata.SketchHeader, numbers []int64) []*metadata.SketchHeader {
	return slices.DeleteFunc(slices.Clone(runs), func(h *metadata.SketchHeader) bool { return !slices.Contains(numbers, h.Run) })
}

func hasRun(matches []RunMatch, h *metadata.SketchHeader) bool {
	return slices.ContainsFunc(matches, func(m RunMatch) bool { return m.Header == h })
}

// readSketches returns a run's sketch, and what remains of the delivery's.
func (c *rowComparison) readSketches(ctx context.Context, h *metadata.SketchHeader) (earlier, remaining *sketch.Sketch, err error) {
	earlier, delivery, err := c.evidence.ReadSketches(ctx, h)
	if err != nil {
		return nil, nil, err
	}
	if c.remaining[delivery] == nil {
		clone := *delivery
		clone.Rows = delivery.Rows.Clone()
		clone.Shapes = delivery.Shapes.Clone()
		c.remaining[delivery] = &clone
	}
	return earlier, c.remaining[delivery], nil
}

func newRunMatch(h *metadata.SketchHeader, earlier *sketch.Sketch, o sketch.Overlap) RunMatch {
	shared := min(o.Estimate(o.Shared), earlier.RowCount)
	if o.ContainsRight() && o.Level > 0 {
		shared = earlier.RowCount
	}
	return RunMatch{Header: h, RowCount: earlier.RowCount, SharedCount: shared, IsEstimate: o.Level > 0}
}

// findUnchangedTable applies rule 1 to a table whose content hash differs only because the listed columns or their types do.
func (c *rowComparison) findUnchangedTable(ctx context.Context, latest []*metadata.SketchHeader) error {
	for _, h := range latest {
		earlier, delivery, err := c.evidence.ReadSketches(ctx, h)
		if err != nil {
			return err
		}
		o := delivery.Rows.Match(earlier.Rows)
		hasSameRows := o.Level == 0 && o.Shared == earlier.RowCount && o.Shared == delivery.RowCount && !delivery.HasBadRows
		if hasSameRows || slices.Equal(delivery.Content, earlier.Content) {
			c.verdict = Verdict{Class: Duplicate, Earlier: &metadata.File{Run: h.Run}}
		}
	}
	return nil
}

// matchCorrected finds the candidates that the delivery corrects. A Correction needs no matching row.
func (c *rowComparison) matchCorrected(ctx context.Context, candidates []*metadata.SketchHeader, goneParts []int64, class Class) error {
	if len(candidates) == 0 {
		return nil
	}
	matched, share, err := c.matchShapes(ctx, candidates, goneParts)
	if err != nil {
		return err
	}
	switch {
	case class == Correction && (len(matched) == 0 || share <= 0.5):
		matched = candidates[len(candidates)-1:]
	case share <= 0.5:
		clear(c.remaining)
		return nil
	}
	clear(c.remaining)
	c.verdict.Class = class
	for _, h := range matched {
		earlier, remaining, err := c.readSketches(ctx, h)
		if err != nil {
			return err
		}
		remaining.Shapes.Subtract(earlier.Shapes)
		c.verdict.Corrected = append(c.verdict.Corrected, newRunMatch(h, earlier, remaining.Rows.Subtract(earlier.Rows)))
		if class == SuspectedCorrection && len(matched) == 1 && earlier.Span.Precedes(remaining.Span) {
			c.verdict.IsMovedWindow = true
		}
	}
	return nil
}

// matchShapes matches the delivery's rows one for one with those of candidates, by event time and lookup keys, best run first.
// It returns the runs that contribute, and the share of the delivery's rows that they match. A path holds one
// delivery at a time, so only goneParts, whose rows may have been partitioned differently, can contribute beside the best run.
func (c *rowComparison) matchShapes(ctx context.Context, candidates []*metadata.SketchHeader, goneParts []int64) (
	matched []*metadata.SketchHeader, share float64, err error,
) {
	shares := map[*metadata.SketchHeader]float64{}
	for _, h := range candidates {
		earlier, remaining, err := c.readSketches(ctx, h)
		if err != nil {
			return nil, 0, err
		}
		for _, o := range []sketch.Overlap{remaining.Shapes.Match(earlier.Shapes), remaining.Rows.Match(earlier.Rows)} {
			// Dividing by the larger side ranks a run of the same size above one that merely includes the delivery.
			shares[h] += float64(o.Shared) / float64(max(o.Left, o.Right, 1))
		}
	}
	ranked := slices.DeleteFunc(slices.Clone(candidates), func(h *metadata.SketchHeader) bool { return shares[h] == 0 })
	slices.SortFunc(ranked, func(a, b *metadata.SketchHeader) int {
		return cmp.Or(cmp.Compare(shares[b], shares[a]), cmp.Compare(b.Run, a.Run))
	})
	for _, h := range ranked {
		earlier, remaining, err := c.readSketches(ctx, h)
		if err != nil {
			return nil, 0, err
		}
		// A further run counts only if two rows and a tenth of it are matched, so that no coincidence removes it.
		const minShareDivisor = 10
		o := remaining.Shapes.Match(earlier.Shapes)
		isFurtherPart := slices.Contains(goneParts, h.Run) && o.Shared >= min(minOverlapRows, o.Right) &&
			o.Shared*minShareDivisor >= o.Right
		if o.Shared > 0 && (len(matched) == 0 || isFurtherPart) {
			remaining.Shapes.Subtract(earlier.Shapes)
			matched = append(matched, h)
			share += (1 - share) * float64(o.Shared) / float64(o.Left)
		}
	}
	return matched, share, nil
}

// matchSharing divides runs, which share rows with the delivery, into [Verdict.Contained] and [Verdict.Doubled].
// If the delivery contains one of sameIdentity, even a single row is an overlap.
func (c *rowComparison) matchSharing(ctx context.Context, runs []*metadata.SketchHeader, sameIdentity []int64) error {
	var all, notContained sharedRows
	var partial, unexplained []RunMatch
	hasGrown := false
	for _, h := range runs {
		earlier, remaining, err := c.readSketches(ctx, h)
		if err != nil {
			return err
		}
		o := remaining.Rows.Match(earlier.Rows)
		if o.Shared == 0 {
			continue
		}
		all.add(o)
		match := newRunMatch(h, earlier, o)
		if match.SharedCount == match.RowCount && o.ContainsRight() {
			remaining.Rows.Subtract(earlier.Rows)
			remaining.Shapes.Subtract(earlier.Shapes)
			c.verdict.Contained = append(c.verdict.Contained, match)
			hasGrown = hasGrown || slices.Contains(sameIdentity, h.Run) && o.SharedByChance() == 0
			continue
		}
		notContained.add(o)
		partial = append(partial, match)
		if o.Shared > o.SharedByChance() {
			unexplained = append(unexplained, match)
		}
	}
	v := &c.verdict
	if v.Class == NewRows && !all.isOverlap() && !hasGrown {
		v.Contained = nil
		return nil
	}
	v.Class = cmp.Or(v.Class, Overlap)
	switch {
	case len(v.Contained) > 0:
		// A delivery that repeats whole runs is no coincidence, so here one shared row counts.
		v.Doubled = unexplained
	case notContained.isOverlap():
		v.Doubled = partial
	}
	return nil
}

// sharedRows sums up the rows that a delivery shares with several runs beyond what chance explains.
type sharedRows struct{ total, largest int64 }

func (s *sharedRows) add(o sketch.Overlap) {
	excess := o.Estimate(o.Shared - o.SharedByChance())
	s.total += excess
	s.largest = max(s.largest, excess)
}

func (s *sharedRows) isOverlap() bool { return max(s.total, s.largest) >= minOverlapRows }

// findChangedRuns handles a delivery that combines earlier ones. It adds to Doubled each further one of
// runs that the delivery repeats with other values, as a week's file does a day that was repriced.
func (c *rowComparison) findChangedRuns(ctx context.Context, runs []*metadata.SketchHeader) error {
	for _, h := range runs {
		if hasRun(c.verdict.Contained, h) || hasRun(c.verdict.Doubled, h) {
			continue
		}
		earlier, remaining, err := c.readSketches(ctx, h)
		if err != nil {
			return err
		}
		if o := remaining.Shapes.Match(earlier.Shapes); 2*o.Shared > o.Right {
			c.verdict.Doubled = append(c.verdict.Doubled, newRunMatch(h, earlier, o))
		}
	}
	return nil
}
