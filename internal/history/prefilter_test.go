package history_test

import (
	"testing"

	"github.com/starload/starload/internal/history"
)

func TestPrefilterCanChange(t *testing.T) {
	const asOf = 10
	ordinary := history.Prefilter{StoredAsOf: asOf}
	late := history.Prefilter{StoredAsOf: asOf, IsLate: true}
	correction := history.Prefilter{StoredAsOf: asOf, IsCorrection: true}
	equal := history.MemberSummary{Status: history.Live, HasObservedValues: true}
	seenEarlier := history.MemberSummary{Status: history.Live, HasObservedValues: true, IsSeenEarlier: true}
	removed := history.MemberSummary{Status: history.Live, HasObservedValues: true, IsRemoved: true}
	changedAtAsOf := history.MemberSummary{Status: history.Live, HasObservedValues: true, LastChange: asOf}
	ended := history.MemberSummary{Status: history.Ended}
	for name, c := range map[string]struct {
		filter   history.Prefilter
		member   history.MemberSummary
		kind     history.Kind
		expected bool
	}{
		"equal row":                    {ordinary, equal, history.Present, false},
		"different row":                {ordinary, history.MemberSummary{Status: history.Live}, history.Present, true},
		"equal row at the last change": {ordinary, changedAtAsOf, history.Present, true},
		"equal row with a new column":  {history.Prefilter{StoredAsOf: asOf, Refresh: true}, equal, history.Present, true},
		"removed member returns":       {ordinary, removed, history.Present, true},
		"late row may be the first":    {late, equal, history.Present, true},
		"late row is not the first":    {late, seenEarlier, history.Present, false},
		"late row with type 0": {history.Prefilter{StoredAsOf: asOf, IsLate: true, HasType0: true}, seenEarlier, history.Present,
			true},
		"live member is absent":       {ordinary, equal, history.Absent, true},
		"removed member is absent":    {ordinary, removed, history.Absent, false},
		"ended member is absent":      {ordinary, ended, history.Absent, false},
		"ended member is absent late": {late, ended, history.Absent, true},
		"inferred member is absent":   {late, history.MemberSummary{}, history.Absent, false},
		"unobserved":                  {late, equal, history.Unobserved, false},
		"unobserved in a correction":  {correction, equal, history.Unobserved, true},
		"delete of a live member":     {ordinary, equal, history.DeleteKeyOnly, true},
		"delete of an ended member":   {ordinary, ended, history.DeleteKeyOnly, false},
	} {
		if actual := c.filter.CanChange(&c.member, c.kind); actual != c.expected {
			t.Errorf("%s: got %t, expected %t", name, actual, c.expected)
		}
	}
}
