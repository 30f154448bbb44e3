package runner

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/rowlimit"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// Rejects counts a run's bad rows against max_rejects, and stores them while they are within it.
type Rejects struct {
	limit config.Limit
	run   *metadata.Run
	table *pg.Table
	// abortCount is a count that the limit cannot allow however many rows follow, or -1 while that is unknown.
	abortCount    int64
	buffered      []fault.BadRow
	bufferedBytes int
}

// NewRejects returns a counter of the bad rows of run, which loads table. It keeps the first ones in run.Rejects.
func NewRejects(limit config.Limit, run *metadata.Run, table *pg.Table) *Rejects {
	r := &Rejects{limit: limit, run: run, table: table, abortCount: -1}
	if !rowlimit.IsPercent(limit) || rowlimit.MaxRowsExactly(limit, 1<<40) == 0 {
		r.abortCount = rowlimit.MaxRowsExactly(limit, 0) + 1
	}
	return r
}

// KeepsRawRows reports whether any bad row could be stored, and so whether rows must keep their raw text.
func (r *Rejects) KeepsRawRows() bool { return r.abortCount != 1 }

// Add counts a bad row. It fails once the limit is exceeded and enough rows are known to show why.
func (r *Rejects) Add(row fault.BadRow) error {
	r.run.Rejected++
	const rowOverheadBytes = 200
	r.buffered = append(r.buffered, row)
	r.bufferedBytes += rowOverheadBytes + len(row.Raw) + len(row.Value)
	// Rows are found out of order, as some only the server refuses.
	first := r.run.Rejects
	index, _ := slices.BinarySearchFunc(first, row, func(a, b fault.BadRow) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if index < fault.MaxListedRows {
		r.run.Rejects = slices.Insert(first, index, row)[:min(len(first)+1, fault.MaxListedRows)]
	}
	if r.ShouldAbort(0) {
		return r.newRefusal(true)
	}
	return nil
}

// ShouldAbort reports whether adding extraCount more rows would fail.
func (r *Rejects) ShouldAbort(extraCount int64) bool {
	return r.abortCount >= 0 && r.run.Rejected+extraCount >= max(r.abortCount, fault.MaxListedRows)
}

// IsLimitExceeded reports whether the delivery will be refused.
func (r *Rejects) IsLimitExceeded() bool { return r.abortCount >= 0 && r.run.Rejected >= r.abortCount }

// SetEstimatedRowCount lets a percentage limit refuse the delivery before its end.
// estimatedRowCount is the latest result of [EstimateRowCount], and may be 0.
func (r *Rejects) SetEstimatedRowCount(estimatedRowCount int64) {
	// Below this, reading to the end is fast, and gives the exact count.
	const minRejectedCount = 10_000
	// Later rows may be shorter than those so far.
	const safetyFactor = 2
	if rowlimit.IsPercent(r.limit) && estimatedRowCount > 0 && r.run.Rejected >= minRejectedCount && !r.IsLimitExceeded() {
		r.abortCount = rowlimit.MaxRowsExactly(r.limit, safetyFactor*estimatedRowCount) + 1
	}
}

func (r *Rejects) newRefusal(isIncomplete bool) error {
	refusal := &fault.BadRows{Rows: r.run.Rejects, Count: r.run.Rejected, IsIncomplete: isIncomplete, Limit: string(r.limit)}
	var advice []string
	for _, row := range refusal.Rows {
		if c := r.table.Column(row.Column); c != nil && value.IsCapacityCause(row.Cause) {
			if widening := r.table.WideningAdvice(c); widening != "" && !slices.Contains(advice, widening) {
				advice = append(advice, widening)
			}
		}
	}
	refusal.Advice = strings.Join(advice, "\n")
	return refusal
}

// IsBufferFull reports whether the caller should call Flush.
func (r *Rejects) IsBufferFull() bool { return r.bufferedBytes > 2<<20 }

// Flush stores the bad rows so far.
func (r *Rejects) Flush(ctx context.Context, tx *pg.Tx) error {
	buffered := r.buffered
	r.buffered = nil
	r.bufferedBytes = 0
	if r.IsLimitExceeded() {
		return nil
	}
	return metadata.WriteRejects(ctx, tx, r.run.Run, buffered)
}

// Finish checks the limit against the final row count, and stores the remaining bad rows.
func (r *Rejects) Finish(ctx context.Context, tx *pg.Tx) error {
	if r.IsLimitExceeded() || r.run.Rejected > rowlimit.MaxRowsExactly(r.limit, r.run.Read) {
		// Once the limit is exceeded, rows are no longer sent to the server, which might refuse more.
		return r.newRefusal(r.IsLimitExceeded() && r.run.Read > ChunkRows)
	}
	return r.Flush(ctx, tx)
}

// EstimateRowCount extrapolates the row count of a source from rows, the count up to the end of b. It returns 0 if the size is unknown.
func EstimateRowCount(rows int64, b *source.Batch) int64 {
	if b.Total <= 0 || b.Done <= 0 {
		return 0
	}
	return int64(float64(rows) * float64(b.Total) / float64(b.Done))
}
