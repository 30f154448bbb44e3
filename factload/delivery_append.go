package factload

import (
	"context"
	"errors"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/run"
)

// errNeedsPlainCopy means that the server has refused rows in bulk. The delivery starts over with plain COPY, which finds each of them.
var errNeedsPlainCopy = errors.New("a bulk write was refused")

// appendPlan says which shortcuts an append takes. The zero value is plain COPY in chunks. Each shortcut may fail with errNeedsPlainCopy.
type appendPlan struct {
	// isStreaming uses a [streamingCopy].
	isStreaming bool
	// fillsDetached fills new partitions before they are attached.
	fillsDetached bool
	// checker, if set, checks the foreign keys as a set.
	checker *physical.ForeignKeyChecker
}

// appendRows copies the rows into the table of a fact without a key, with the shortcuts that give the same result as plain COPY.
func (d *deliveryLoad) appendRows(ctx context.Context) (copied *copiedRows, err error) {
	plan, err := d.planAppend(ctx)
	if err != nil {
		return nil, err
	}
	if plan == (appendPlan{}) {
		return d.runAppend(ctx, plan)
	}
	resultBefore := d.run.Result
	err = d.transaction.Tx.Savepoint(ctx, func() (err error) {
		copied, err = d.runAppend(ctx, plan)
		return err
	})
	if !errors.Is(err, errNeedsPlainCopy) {
		return copied, err
	}
	d.run.Result = resultBefore
	d.scope.Inferred.Reset()
	if d.partitions, err = d.table.openPartitionWriter(ctx, d.transaction.Tx, d.scope); err != nil {
		return nil, err
	}
	return d.runAppend(ctx, appendPlan{})
}

func (d *deliveryLoad) planAppend(ctx context.Context) (plan appendPlan, err error) {
	t := d.transaction
	if !t.Delivery.IsReplayable() {
		return plan, nil
	}
	plan.isStreaming = d.table.canStream(t.Delivery.Size())
	plan.fillsDetached = d.partitions != nil && d.partitions.partitioner.CanFillDetached()
	plan.checker, err = d.setChecks.openChecker(ctx, t.Tx, d.table.Table, physical.Insert, d.table.listWrittenColumns())
	return plan, err
}

// runAppend reads the delivery once, and leaves the table with every partition attached and every foreign key checked.
func (d *deliveryLoad) runAppend(ctx context.Context, plan appendPlan) (*copiedRows, error) {
	p, encoder, rejects := d.newPipeline()
	sink := newAppendSink(p.tx, d.table, encoder, p.counts)
	p.sink = d.partitions.wrapSink(sink)
	if plan.isStreaming {
		p.stream = &streamingCopy{sink: sink}
	}
	if plan.fillsDetached {
		p.sink = &detachedPartitionSink{partitions: d.partitions, parent: sink}
	}
	if plan.checker != nil {
		sink.checker = plan.checker
		sink.keys = plan.checker.NewKeyCollector(d.table.Table, d.table.listWrittenColumns(), p.chunkBytes)
	}
	copied, err := d.copyRows(ctx, p, rejects)
	if err != nil || rejects.IsLimitExceeded() {
		// Such a delivery is refused or skipped, so nothing of it is committed.
		return copied, err
	}
	if plan.fillsDetached && d.partitions.partitioner.HasDetached() {
		err := d.partitions.attachPartitions(ctx)
		if _, isRefused := pg.AsDataError(err); isRefused {
			return nil, errNeedsPlainCopy
		}
		if err != nil {
			return nil, err
		}
		if !d.isTableNew {
			d.run.WritePaths = append(d.run.WritePaths, run.PathNewPartitions)
		}
	}
	if sink.hasUncheckedRows {
		return copied, d.checkForeignKeys(ctx, sink.keys)
	}
	return copied, nil
}

// checkForeignKeys checks the rows that were copied without triggers.
func (d *deliveryLoad) checkForeignKeys(ctx context.Context, keys *physical.KeyCollector) error {
	// An earlier delivery may yet have to write a dimension that the check locks.
	if err := d.transaction.WaitForPredecessor(ctx); err != nil {
		return err
	}
	isValid, err := keys.CheckKeys(ctx, d.setChecks.finalLockMode)
	if err != nil {
		return err
	}
	if !isValid {
		return errNeedsPlainCopy
	}
	d.run.WritePaths = append(d.run.WritePaths, run.PathSetCheck)
	return nil
}
