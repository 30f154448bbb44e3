package runner

import (
	"bytes"
	"context"
	"slices"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
)

// Class says how a delivery relates to those loaded before.
type Class uint8

// The classes of a delivery.
const (
	NewRows Class = iota
	// Duplicate has the content of an earlier delivery.
	Duplicate
	Correction
	SuspectedCorrection
	Overlap
)

// Classifier decides the [Class] of one delivery. The first rule that matches decides:
//
//  1. Duplicate: it has the content of the latest delivery with its identity, or is that file moved or compressed.
//  2. Duplicate: it has the content of a loaded delivery under any name.
//  3. Correction: it is dated, with the identity of a loaded delivery.
//  4. SuspectedCorrection: it is an undated path or table read again, or a new file for a date whose
//     files are gone, and most of its rows match that delivery's in event time and lookup keys.
//  5. Overlap: it shares two or more rows with loaded deliveries, beyond what chance explains.
//
// Rules 2 to 5 apply only to facts without a key.
type Classifier struct {
	tx       *pg.Tx
	target   *metadata.Target
	delivery *Delivery
	index    *FileIndex
}

// Verdict is a delivery's class, and what replacing the earlier rows would do.
type Verdict struct {
	Class Class
	// Earlier is the load that a Duplicate repeats. For other classes it is nil, or an undone load of the same content.
	Earlier *metadata.File
	// Corrected are the runs that the delivery corrects, and Contained the others whose every row it has.
	Corrected, Contained []RunMatch
	// Doubled are the runs of which some rows would be in the table twice after replacing those.
	Doubled []RunMatch
	// IsMovedWindow is true if a suspected correction starts and ends later than the run that it matches.
	IsMovedWindow bool
}

// RunMatch counts the rows of an earlier run, and those of them that the delivery has too.
type RunMatch struct {
	Header                *metadata.SketchHeader
	RowCount, SharedCount int64
	// IsEstimate is true if SharedCount comes from a sample.
	IsEstimate bool
}

// RowEvidence gives the sketches that rules 4 and 5 compare.
type RowEvidence interface {
	// ListRuns returns the standing runs whose event times intersect the delivery's, and those of alsoRuns.
	ListRuns(ctx context.Context, alsoRuns []int64) ([]*metadata.SketchHeader, error)
	// FindSharingRuns returns the numbers of those of runs that share a sampled row with the delivery.
	FindSharingRuns(ctx context.Context, runs []*metadata.SketchHeader) ([]int64, error)
	// ReadSketches returns the sketches of a run and of the delivery, over the same columns.
	// For the same columns it returns the same delivery, which the caller must not change.
	ReadSketches(ctx context.Context, run *metadata.SketchHeader) (earlier, delivery *sketch.Sketch, err error)
}

// FindSameRows applies rule 1 to a delivery without files, whose rows have the hash content. It returns the earlier load, or nil.
func (c *Classifier) FindSameRows(content []byte) *metadata.File {
	d := c.delivery
	latest, exists := c.index.byIdentity[c.index.newIdentity(d.Name, d.AsOf)]
	if len(d.Files) > 0 || !exists || !bytes.Equal(latest.Digest, content) {
		return nil
	}
	return &latest
}

// ClassifyRows applies all rules to a delivery of a fact without a key, once its rows are read.
// With isReloading, an undone load of the same content does not make it a Duplicate.
func (c *Classifier) ClassifyRows(ctx context.Context, rows *sketch.Sketch, evidence RowEvidence, isReloading bool) (Verdict, error) {
	same := c.FindSameRows(rows.Content)
	if same != nil && (!same.Undone || !isReloading) {
		return Verdict{Class: Duplicate, Earlier: same}, nil
	}
	same, err := c.target.FindContent(ctx, c.tx, c.delivery.newContent(rows.Content))
	if err != nil {
		return Verdict{}, err
	}
	predecessors := c.findPredecessors((*metadata.File).IsStanding)
	// A file may be corrected to have no rows, or back to content that was replaced or undone.
	mayCorrect := len(predecessors.sameIdentity) > 0 && (rows.RowCount == 0 || same != nil && !same.IsStanding())
	isSkipped := same != nil && (!same.Undone || !isReloading)
	if isSkipped && !mayCorrect {
		return Verdict{Class: Duplicate, Earlier: same}, nil
	}
	comparison := rowComparison{evidence: evidence, remaining: map[*sketch.Sketch]*sketch.Sketch{}}
	verdict, err := comparison.classifyDelivery(ctx, c.delivery, predecessors)
	switch {
	case verdict.Class == NewRows && isSkipped:
		verdict = Verdict{Class: Duplicate, Earlier: same}
	case verdict.Class != Duplicate && same != nil && same.Undone && isReloading:
		verdict.Earlier = same
	}
	return verdict, err
}

// predecessors are the runs that a delivery may correct, oldest first.
type predecessors struct {
	// sameIdentity were loaded under the delivery's identity.
	sameIdentity []int64
	// suspected are those that rule 4 names. goneParts are those of them whose files, of the delivery's date, are gone.
	suspected, goneParts []int64
}

// findPredecessors considers only the file records for which isCandidate is true.
func (c *Classifier) findPredecessors(isCandidate func(*metadata.File) bool) (p predecessors) {
	d := c.delivery
	id := c.index.newIdentity(d.Name, d.AsOf)
	hasDateInName := len(d.Files) > 0 && d.Files[0].Dated
	var sameDate, present []int64
	for _, record := range c.index.records {
		isSameAsOf := record.AsOf == id.asOf
		switch {
		case !isCandidate(&record):
		case record.Path == id.path:
			if isSameAsOf && !record.IsCopy {
				p.sameIdentity = append(p.sameIdentity, record.Run)
			}
			if !hasDateInName || record.IsCopy {
				p.suspected = append(p.suspected, record.Run)
			}
		case !isSameAsOf || id.asOf == metadata.NoAsOf || record.Size == 0:
		case c.index.isGone(record.Path):
			sameDate = append(sameDate, record.Run)
		default:
			present = append(present, record.Run)
		}
	}
	p.goneParts = slices.DeleteFunc(sameDate, func(run int64) bool { return slices.Contains(present, run) })
	p.suspected = append(p.suspected, p.goneParts...)
	return p
}

// ListKeyedPredecessors returns the runs that a delivery of a keyed fact corrects for certain, or else those that it may.
// They include replaced runs, whose unchanged rows keep their run numbers.
func (c *Classifier) ListKeyedPredecessors() (runs []int64, isCertain bool) {
	p := c.findPredecessors(func(record *metadata.File) bool { return !record.Undone })
	if c.delivery.AsOf != metadata.NoAsOf && len(p.sameIdentity) > 0 {
		return p.sameIdentity, true
	}
	return p.suspected, false
}
