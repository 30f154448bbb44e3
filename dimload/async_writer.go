package dimload

import (
	"context"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
)

// asyncWriter executes one [writePlan] at a time in a goroutine. It owns the transaction from startWrite until waitUntilIdle returns.
type asyncWriter struct {
	tx          *pg.Tx
	tableWriter *dimension.Writer
	// inFlight is nil while the writer is idle. Otherwise its error will be sent to done.
	inFlight *writePlan
	done     chan error
}

func newAsyncWriter(tx *pg.Tx, tableWriter *dimension.Writer) *asyncWriter {
	return &asyncWriter{tx: tx, tableWriter: tableWriter, done: make(chan error, 1)}
}

func (w *asyncWriter) isBusy() bool { return w.inFlight != nil }

// borrowTx returns the transaction. It panics if a write is in flight.
func (w *asyncWriter) borrowTx() *pg.Tx {
	if w.isBusy() {
		panic("dimload: the transaction is used while a write is in flight")
	}
	return w.tx
}

// startWrite executes plan in the background, inside a savepoint that is rolled back if it fails. The writer must be idle.
func (w *asyncWriter) startWrite(ctx context.Context, plan *writePlan) {
	tx := w.borrowTx()
	w.inFlight = plan
	go func() { w.done <- tx.Savepoint(ctx, func() error { return w.executePlan(ctx, tx, plan) }) }()
}

// waitUntilIdle blocks until the writer is idle, and returns the plan that was in flight, or nil, with its error.
func (w *asyncWriter) waitUntilIdle() (*writePlan, error) {
	plan := w.inFlight
	if plan == nil {
		return nil, nil
	}
	w.inFlight = nil
	return plan, <-w.done
}

// abandonWrite is waitUntilIdle for a run that has failed.
func (w *asyncWriter) abandonWrite() { _, _ = w.waitUntilIdle() }

// writeSync executes plan in the caller's goroutine, without a savepoint. The writer must be idle.
func (w *asyncWriter) writeSync(ctx context.Context, plan *writePlan) error {
	return w.executePlan(ctx, w.borrowTx(), plan)
}

func (w *asyncWriter) executePlan(ctx context.Context, tx *pg.Tx, plan *writePlan) error {
	if err := plan.encodedLog.Write(ctx, tx); err != nil {
		return err
	}
	if err := plan.observations.Write(ctx, tx); err != nil {
		return err
	}
	return w.tableWriter.WritePrepared(ctx, plan.rows)
}
