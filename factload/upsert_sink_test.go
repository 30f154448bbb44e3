package factload

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/run"
)

var idKey = []string{"id"}

// upsertRows takes the rows of text through a new sink, as one run. The runs newer supersede it.
func (f *sinkFixture) upsertRows(text string, newer ...metadata.KeyedRun) error {
	f.t.Helper()
	ctx := f.t.Context()
	s := f.newSink().(*upsertSink)
	f.writeRows(s, text)
	if err := s.deduplicateRows(ctx); err != nil {
		return err
	}
	if err := s.markSuperseded(ctx, newer, func() bool { return false }); err != nil {
		return err
	}
	if err := s.writeChanges(ctx); err != nil {
		return err
	}
	return s.dropTables(ctx)
}

// expectUpsert calls upsertRows, and compares the stored rows and the run's counts.
func (f *sinkFixture) expectUpsert(text, expectedRows string, expectedCounts run.Counts, newer ...metadata.KeyedRun) {
	f.t.Helper()
	dimtest.RequireNoError(f.t, f.upsertRows(text, newer...))
	f.expectRows(expectedRows)
	dimtest.RequireEqual(f.t, f.run.Counts, expectedCounts)
}

func (f *sinkFixture) expectRefusal(text, phrase string, newer ...metadata.KeyedRun) {
	f.t.Helper()
	if err := f.upsertRows(text, newer...); !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), phrase) {
		f.t.Fatalf("err = %v, expected a refusal with %q", err, phrase)
	}
}

func TestUpsertSinkWritesOnlyNewAndChangedRows(t *testing.T) {
	withSinkFixture(t, idKey, "", func(f *sinkFixture) {
		f.expectUpsert("1:10 2:20 3:30", "1:10* 2:20* 3:30*", run.Counts{Read: 3, Loaded: 3})
		f.expectUpsert("1:10 2:21 4:40", "1:10 2:21* 3:30 4:40*", run.Counts{Read: 3, Loaded: 2, Replaced: 1})
	})
}

func TestUpsertSinkKeepsOneOfEqualRowsAndRefusesDifferingOnes(t *testing.T) {
	withSinkFixture(t, idKey, "", func(f *sinkFixture) {
		f.expectUpsert("1:10 2:20 1:10", "1:10* 2:20*", run.Counts{Read: 3, Loaded: 2})
		f.expectRefusal("3:30 4:40 3:31", `line 1 and line 3 have the same key, "3"`)
		f.expectRows("1:10 2:20")
	})
}

func TestUpsertSinkDeletesStoredRowForParkedRowOnly(t *testing.T) {
	withSinkFixture(t, idKey, "insert into sales values (1, 10), (2, 20)", func(f *sinkFixture) {
		f.expectUpsert("1:11:parked 2:21:rejected 3:30:parked", "2:20", run.Counts{Read: 3, Replaced: 1})
	})
}

func TestUpsertSinkRejectsRefusedRowAndKeepsStoredOne(t *testing.T) {
	withSinkFixture(t, idKey, "insert into sales values (1, 10), (2, 20)", func(f *sinkFixture) {
		f.expectUpsert("1:11 2:-1 3:30", "1:11* 2:20 3:30*", run.Counts{Read: 3, Loaded: 2, Replaced: 1, Rejected: 1})
		dimtest.RequireEqual(t, f.run.Rejects[0].Line, 2)
	})
}

func TestUpsertSinkCountsDroppedRows(t *testing.T) {
	withSinkFixture(t, idKey, dropZeroAmountsSQL, func(f *sinkFixture) {
		f.expectUpsert("1:0 2:20", "2:20*", run.Counts{Read: 2, Loaded: 1, Filtered: 1})
	})
}

func TestUpsertSinkRefusesKeyOfSeveralStoredRows(t *testing.T) {
	withSinkFixture(t, idKey, "insert into sales values (1, 10), (1, 11)", func(f *sinkFixture) {
		f.expectRefusal("1:12", `several rows with the key "1"`)
	})
}

func TestUpsertSinkSkipsKeysOfNewerRun(t *testing.T) {
	withSinkFixture(t, idKey, "insert into sales values (1, 10, '2025-01-05')", func(f *sinkFixture) {
		f.expectUpsert("2:20", "1:10 2:20*", run.Counts{Read: 1, Loaded: 1})
		newer := metadata.KeyedRun{Run: f.run.Run}
		f.expectUpsert("2:19 3:30", "1:10 2:20 3:30*", run.Counts{Read: 2, Loaded: 1, Superseded: 1}, newer)
		newer.HasUnknownKeys = true
		newer.Span.Earliest, newer.Span.Latest = dimtest.Day(5), dimtest.Day(5)
		f.expectRefusal("1:9", "would change 1 stored rows", newer)
	})
}

func TestUpsertSinkEncodesKeyByValue(t *testing.T) {
	withSinkFixture(t, idKey, "", func(f *sinkFixture) {
		s, b := f.newSink(), f.parseChunk("1:10 01:11 2:10")[0]
		dimtest.RequireEqual(t, bytes.Equal(s.encodeKey(b, 0), s.encodeKey(b, 1)), true)
		dimtest.RequireEqual(t, bytes.Equal(s.encodeKey(b, 0), s.encodeKey(b, 2)), false)
	})
}
