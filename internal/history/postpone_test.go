package history_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

func computeDigest(values history.Values) history.ValueDigest {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", values[historytest.Tier:historytest.Joined]))
	return history.ValueDigest{Layout: 1, Sum: [16]byte(sum[:])}
}

// generateDatedFeed returns deliveries by as-of time, and the observations that they amount to by time.
// Rows have even times and deliveries odd ones, so the only ties are between a row and the deletes that repeat it.
func generateDatedFeed(r *rand.Rand) (deliveries map[int64][]history.Observation, expected map[int64]history.Observation) {
	deliveries, expected = map[int64][]history.Observation{}, map[int64]history.Observation{}
	for _, row := range randomObservations(r, history.Present, history.Present, history.Present, history.DeleteWithValues,
		history.DeleteKeyOnly) {
		row.At *= 2
		asOf := row.At + 1 + 2*r.Int64N(4)
		deliveries[asOf], expected[row.At] = append(deliveries[asOf], row), row
		for row.Kind == history.Present && r.IntN(3) == 0 {
			asOf += 2 + 2*r.Int64N(8)
			deletion := row
			deletion.Kind = history.DeleteWithValues
			deliveries[asOf], expected[asOf] = append(deliveries[asOf], deletion), deletion
		}
	}
	return deliveries, expected
}

func TestPostponedDeletesInAnyOrder(t *testing.T) {
	for seed := range uint64(historyCount / 4) {
		r := rand.New(rand.NewPCG(seed, 4))
		rules := plainRules()
		rules.FromObserved = r.IntN(2) == 0
		deliveries, observed := generateDatedFeed(r)
		s := newFakeStore(rules)
		var records []history.SourcedRecord
		for _, index := range r.Perm(400) {
			asOf := int64(index)
			if deliveries[asOf] == nil {
				continue
			}
			delivery := history.ChangeDelivery{AsOf: asOf, ComputeDigest: computeDigest}
			observations, withdrawn := rules.PostponeDeletes(&s.member, records, slices.Clone(deliveries[asOf]), delivery)
			if _, err := s.apply(observations...); err != nil {
				t.Fatal(err)
			}
			for _, deletion := range withdrawn {
				records = slices.DeleteFunc(records, func(record history.SourcedRecord) bool {
					return record.Run == deletion.Run && record.At == deletion.At
				})
			}
			for _, o := range observations {
				records = append(records,
					history.SourcedRecord{ObservationRecord: o.ObservationRecord, AsOf: asOf, Digest: computeDigest(o.Values), Run: asOf})
			}
			slices.SortStableFunc(records, func(a, b history.SourcedRecord) int { return cmp.Compare(a.At, b.At) })
			s.member.Records = history.SelectRecords(records)
		}
		shown := []int{historytest.Tier, historytest.City, historytest.PreviousCity, historytest.CurrentCity}
		actual, expected := formatVersions(s.member.Versions, shown...), formatVersions(historytest.Replay(&rules, observed), shown...)
		if !slices.Equal(actual, expected) {
			t.Fatalf("seed %d: %v\n  actual %q\nexpected %q", seed, deliveries, actual, expected)
		}
	}
}
