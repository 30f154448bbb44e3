package configgen

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// footer is the inferred source.footer_rows. A value that is too high would drop data rows without a message, so it is
// set only if every file that was read confirms it.
type footer struct {
	// rowCount is the value to set. suspectedCount is written commented out.
	rowCount, suspectedCount int
}

// fileEnd describes the last rows of one file.
type fileEnd struct {
	rowCount int
	// isLabelled distinguishes a trailer from a data row that was truncated.
	isLabelled bool
}

var trailerWords = regexp.MustCompile(`(?i)^\W*(` +
	`(grand |sub)?totals?|sum|count|(row|record)s?( ?_?count)?|\d+ (rows?|records?)|number of|` +
	`end of|eof|trailer|trl|footer|generated|exported|printed|copyright)\b`)

// recordBatch records the end of the file, if b has its last row.
func (e *fileEnd) recordBatch(b *source.Batch) {
	count := b.CountFooterRows()
	if count == 0 {
		return
	}
	// The count includes a valid row only if that has a total's label.
	badRows := slices.DeleteFunc(slices.Clone(b.Bad), func(bad source.BadRow) bool { return b.Len() > 0 && bad.Line < b.Line(b.Len()-1) })
	e.rowCount = count
	e.isLabelled = count > len(badRows) || trailerWords.Match(badRows[0].Raw)
}

// sampleFile returns a copy of s with the rows of named, except for a footer that the other files have too.
func (s *sample) sampleFile(ctx context.Context, named source.File, others []source.File) (*sample, error) {
	withFooter := *s
	err := withFooter.readFile(named, 0, func(in *source.Input) error { return withFooter.readInput(ctx, in) })
	if err != nil || withFooter.end.rowCount == 0 {
		return &withFooter, err
	}
	isConfirmed, err := withFooter.confirmFooter(ctx, others)
	if err != nil || !isConfirmed {
		withFooter.footer.suspectedCount = withFooter.end.rowCount
		return &withFooter, err
	}
	// Read the file again, so that the footer's values do not affect types and keys.
	withoutFooter := *s
	withoutFooter.footer.rowCount = withFooter.end.rowCount
	return &withoutFooter, withoutFooter.readFile(named, withoutFooter.footer.rowCount, func(in *source.Input) error {
		return withoutFooter.readInput(ctx, in)
	})
}

// confirmFooter reports whether s ends in a labelled footer, and the newest of others end in one of the same length.
func (s *sample) confirmFooter(ctx context.Context, others []source.File) (bool, error) {
	isConfirmed := s.end.isLabelled
	budget := int64(otherFilesBytes)
	for _, f := range slices.Backward(others) {
		budget -= f.Size
		if budget < 0 || !isConfirmed {
			break
		}
		var end fileEnd
		err := s.readFile(f, 0, func(in *source.Input) error { return end.readInput(ctx, in) })
		if err != nil && !errors.Is(err, fault.ErrRefused) { // profileOtherFiles reports a refused file
			return false, err
		}
		isConfirmed = end == s.end
	}
	return isConfirmed, nil
}

func (e *fileEnd) readInput(ctx context.Context, in *source.Input) error {
	var columns []source.Column
	for _, header := range in.Header() {
		columns = append(columns, source.Column{Name: header, Type: value.TextType})
	}
	if _, err := in.Bind(columns); err != nil {
		return err
	}
	for batch, err := range in.Stream[struct{}](ctx, nil) {
		if err != nil {
			return err
		}
		e.recordBatch(batch.Batch)
		batch.Release()
	}
	return nil
}

func (f footer) writeSetting(b *block) {
	switch {
	case f.rowCount > 0:
		b.writeSetting("source.footer_rows", strconv.Itoa(f.rowCount),
			"CHECK: a total or trailer; this number of last rows is skipped in every file. 0 loads them")
	case f.suspectedCount > 0:
		b.writeDisabledSetting("source.footer_rows", strconv.Itoa(f.suspectedCount),
			"CHECK: only if every file ends in this number of rows that are not data")
	}
}
