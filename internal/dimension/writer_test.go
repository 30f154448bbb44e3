package dimension_test

import (
	"testing"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

func TestWriteSummaryPredictsFingerprint(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		reader := f.Layout.NewReader(f.Tx)
		before, err := reader.ReadFingerprint(t.Context())
		dimtest.RequireNoError(t, err)

		writer := f.NewWriter()
		dimtest.RequireNoError(t, writer.Write(t.Context(), []dimension.Edit{f.NewEdit("a", "York", 5), f.NewEdit("b", "Hull", 5)}))
		// This updates a row that the same writer has inserted.
		dimtest.RequireNoError(t, writer.Write(t.Context(), []dimension.Edit{f.NewEdit("b", "Ely", 6)}))
		summary, err := writer.Finish(t.Context())
		dimtest.RequireNoError(t, err)

		dimtest.RequireEqual(t, f.FormatRows(), "1:a:Leeds 2:a:York* 3:b:Hull 4:b:Ely*")
		dimtest.RequireEqual(t, writer.AllocatedKeys, metadata.KeyRange{First: 2, Last: 4})
		after, err := reader.ReadFingerprint(t.Context())
		dimtest.RequireNoError(t, err)
		dimtest.RequireEqual(t, before.Plus(summary.FingerprintDelta), after)
		dimtest.RequireEqual(t, summary.GenerationAfter != summary.GenerationBefore, true)
	})
}

func TestRefusedWriteConsumesNoKey(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Exec("alter table dim_person add check (city <> 'bad')")
		writer := f.NewWriter()
		err := f.Tx.Savepoint(t.Context(), func() error { return writer.Write(t.Context(), []dimension.Edit{f.NewEdit("a", "bad", 1)}) })
		if _, isDataError := pg.AsDataError(err); !isDataError || writer.HasWritten() {
			t.Fatalf("got %v and HasWritten %t, expected a data error and false", err, writer.HasWritten())
		}
		dimtest.RequireNoError(t, writer.Write(t.Context(), []dimension.Edit{f.NewEdit("b", "Hull", 1)}))
		_, err = writer.Finish(t.Context())
		dimtest.RequireNoError(t, err)

		f.Exec("insert into dim_person (id, valid_from, valid_to) values ('c', '2025-01-01', '2025-01-02')")
		dimtest.RequireEqual(t, f.FormatRows(), "1:b:Hull* 2:c:")
	})
}

func TestRestoreRevertsWrites(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		writer := f.NewWriter()
		writer.KeepsBeforeImages = true
		dimtest.RequireNoError(t, writer.Write(t.Context(), []dimension.Edit{f.NewEdit("a", "York", 5), f.NewEdit("b", "Hull", 5)}))
		f.Run.Keys = writer.AllocatedKeys

		dimtest.RequireNoError(t, f.NewWriter().Restore(t.Context(), true))
		dimtest.RequireEqual(t, f.FormatRows(), "1:a:Leeds*")
	})
}
