package dimload

import (
	"testing"

	"github.com/starload/starload/internal/dimtest"
)

func TestAsyncWriterOwnsTransactionUntilWait(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		writer := newAsyncWriter(f.Tx, f.NewWriter())
		plan, err := planRecords(t, f, writer.tableWriter, newRowRecord("a", "Hull"))
		dimtest.RequireNoError(t, err)
		writer.startWrite(t.Context(), plan)
		hasPanicked := func() (hasPanicked bool) {
			defer func() { hasPanicked = recover() != nil }()
			writer.borrowTx()
			return false
		}()
		written, err := writer.waitUntilIdle()
		dimtest.RequireNoError(t, err)
		dimtest.RequireEqual(t, hasPanicked, true)
		dimtest.RequireEqual(t, written, plan)
		dimtest.RequireEqual(t, writer.borrowTx(), f.Tx)
		dimtest.RequireEqual(t, f.FormatRows(), "1:a:Hull*")
	})
}

func TestAsyncWriterRollsBackRefusedPlan(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Hull", 1)
		f.Exec("alter table dim_person add check (city <> 'bad')")
		writer := newAsyncWriter(f.Tx, f.NewWriter())
		// The update that closes the stored version succeeds, and then the insert fails.
		plan, err := planRecords(t, f, writer.tableWriter, newRowRecord("a", "bad"))
		dimtest.RequireNoError(t, err)
		writer.startWrite(t.Context(), plan)
		refused, err := writer.waitUntilIdle()
		dimtest.RequireEqual(t, isDataError(err), true)
		dimtest.RequireEqual(t, refused, plan)
		dimtest.RequireEqual(t, f.FormatRows(), "1:a:Hull*")
	})
}
