package factload

import (
	"errors"
	"fmt"
	"testing"

	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

func TestAppendSinkKeepsEqualRowsAndOmitsExcludedOnes(t *testing.T) {
	withSinkFixture(t, nil, "", func(f *sinkFixture) {
		s := f.newSink()
		f.writeRows(s, "1:10 2:20:parked | 3:30:rejected 4:40")
		f.writeRows(s, "1:10")
		f.expectRows("1:10* 1:10* 4:40*")
		dimtest.RequireEqual(t, f.run.Counts, run.Counts{Read: 5, Loaded: 3})
	})
}

func TestAppendSinkReportsRefusedRowsInOrder(t *testing.T) {
	withSinkFixture(t, nil, "", func(f *sinkFixture) {
		refused := f.writeRows(f.newSink(), "1:10:parked 2:-1 3:30 | 4:-1:rejected 5:50 6:-1")
		dimtest.RequireEqual(t, fmt.Sprint(refused), "[1 5]")
		f.expectRows("3:30* 5:50*")
		dimtest.RequireEqual(t, f.run.Counts, run.Counts{Read: 6, Loaded: 2})
	})
}

func TestAppendSinkCountsDroppedRowsOnceDespiteBisection(t *testing.T) {
	withSinkFixture(t, nil, dropZeroAmountsSQL, func(f *sinkFixture) {
		refused := f.writeRows(f.newSink(), "1:0 2:20 3:30:parked | 4:-1 5:0")
		dimtest.RequireEqual(t, fmt.Sprint(refused), "[3]")
		f.expectRows("2:20*")
		dimtest.RequireEqual(t, f.run.Counts, run.Counts{Read: 5, Loaded: 1, Filtered: 2})
	})
}

func TestAppendSinkStopsAtErrorOfOnRefused(t *testing.T) {
	withSinkFixture(t, nil, "", func(f *sinkFixture) {
		errAbort := errors.New("too many rejected rows")
		callCount := 0
		err := f.newSink().writeChunk(t.Context(), f.parseChunk("1:-1 2:-1"), func(int, pg.DataError) error {
			callCount++
			return errAbort
		})
		if !errors.Is(err, errAbort) || callCount != 1 {
			t.Errorf("writeChunk = %v after %d calls, expected %v after 1", err, callCount, errAbort)
		}
	})
}
