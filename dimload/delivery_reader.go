package dimload

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// deliveryReader reads and parses the parts of a delivery.
type deliveryReader struct {
	sources  *runner.Sources
	reporter *runner.Reporter
	delivery *runner.Delivery
	parser   *parser

	rowCount int64
	// unlistedColumns are the source columns read so far that the configuration does not list.
	unlistedColumns []string
}

func newDeliveryReader(scope deliveryScope) *deliveryReader {
	return &deliveryReader{
		sources: scope.runner.Sources, reporter: scope.runner.Reporter,
		delivery: scope.transaction.Delivery, parser: newParser(scope.table.layout),
	}
}

// errStopped ends readPart when the consumer of the batches has stopped.
var errStopped = errors.New("the consumer has stopped")

// readBatches yields the batches in source order, or a nil batch with an error. now is a query's @as_of unless the delivery states one.
func (r *deliveryReader) readBatches(ctx context.Context, now time.Time) iter.Seq2[*batch, error] {
	return func(yield func(*batch, error) bool) {
		for part := range r.delivery.CountParts() {
			if err := r.readPart(ctx, part, now, yield); err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, err)
				}
				return
			}
		}
	}
}

func (r *deliveryReader) readPart(ctx context.Context, part int, now time.Time, yield func(*batch, error) bool) error {
	configured := r.parser.layout.Config
	input, err := r.sources.OpenInput(ctx, r.delivery, part, now, dimension.SourceColumns(configured))
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	unlisted, err := input.Bind(r.parser.columns)
	if err != nil {
		return err
	}
	unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return slices.Contains(r.unlistedColumns, name) })
	r.unlistedColumns = append(r.unlistedColumns, unlisted...)
	hasOnlyDeletes := true
	for prepared, err := range input.Stream(ctx, r.parser.parseBatch) {
		if err != nil {
			return err
		}
		b := &batch{source: prepared.Batch, parsed: &prepared.State, parser: r.parser, part: part}
		hasOnlyDeletes = hasOnlyDeletes && !slices.ContainsFunc(b.parsed.rows, func(row parsedRow) bool {
			return !isFlaggedDelete(row.Kind)
		})
		if !yield(b, nil) {
			return errStopped
		}
		r.rowCount += b.countAllRows()
		r.reporter.ReportProgress(run.Progress{
			Name: configured.Name, Source: input.Name(), Rows: r.rowCount, Done: prepared.Done, Total: prepared.Total,
		})
		prepared.Release()
	}
	r.delivery.FinishPart(part, input)
	if hasOnlyDeletes {
		return nil
	}
	return input.RequireSparse()
}
