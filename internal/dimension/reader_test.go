package dimension_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/keycache"
)

func TestFetchMembersReturnsSortedVersionsInKeyOrder(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		f.Observe("b", "Hull", 1)
		f.Observe("a", "York", 5)
		keys := [][]byte{dimtest.Key("b"), dimtest.Key("missing"), dimtest.Key("a")}
		members, err := f.Layout.NewReader(f.Tx).FetchMembers(t.Context(), keys, dimension.AllColumns)
		dimtest.RequireNoError(t, err)
		dimtest.RequireEqual(t, [3]int{len(members[0].Versions), len(members[1].Versions), len(members[2].Versions)}, [3]int{1, 0, 2})
		first, second := members[2].Versions[0], members[2].Versions[1]
		dimtest.RequireEqual(t, [3]int64{first.To, second.From, second.To}, [3]int64{dimtest.Day(5), dimtest.Day(5), history.MaxTime})
		dimtest.RequireEqual(t, string(second.Values[1]), "York")
	})
}

func TestFetchMembersRefusesOverlappingVersions(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		f.Observe("a", "York", 5)
		f.Exec("update dim_person set valid_to = '2025-01-07' where city = 'Leeds'")
		_, err := f.Layout.NewReader(f.Tx).FetchMembers(t.Context(), [][]byte{dimtest.Key("a")}, dimension.RangesOnly)
		if !errors.Is(err, fault.ErrRefused) || !strings.Contains(err.Error(), "overlap") {
			t.Errorf("got %v, expected a refusal of the overlap", err)
		}
	})
}

func TestScannerJoinsMembersAcrossPages(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		for day := 1; day <= 5; day++ {
			f.Observe("b", strconv.Itoa(day), day)
		}
		f.Observe("c", "Hull", 1)
		f.Observe("a", "Leeds", 1)
		dimtest.RequireNoError(t, f.NewWriter().InsertUnknownMember(t.Context()))
		scanner, err := f.Layout.NewReader(f.Tx).OpenScanner(t.Context(), dimension.RangesOnly)
		dimtest.RequireNoError(t, err)
		var actual []string
		for {
			members, err := scanner.Next(t.Context())
			dimtest.RequireNoError(t, err)
			if len(members) == 0 {
				break
			}
			for _, m := range members {
				id, _ := keycache.CutText(m.Key)
				actual = append(actual, fmt.Sprintf("%s:%d", id, len(m.Versions)))
			}
		}
		dimtest.RequireEqual(t, strings.Join(actual, " "), "a:1 b:5 c:1")
	})
}

func TestEstimateStatsCountsSmallTableExactly(t *testing.T) {
	t.Parallel()
	dimtest.WithDimension(t, func(f *dimtest.Fixture) {
		f.Observe("a", "Leeds", 1)
		f.Observe("a", "York", 5)
		stats, err := f.Layout.NewReader(f.Tx).EstimateStats(t.Context(), f.Target)
		dimtest.RequireNoError(t, err)
		dimtest.RequireEqual(t, [2]int64{stats.RowCount, stats.MemberCount}, [2]int64{2, 1})
	})
}
