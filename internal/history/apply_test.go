package history_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

const historyCount = 40_000

func keepTime(t int64) int64 { return t }

func truncateToDay(t int64) int64 { return t - t%4 }

func plainRules() history.Rules {
	return history.Rules{Columns: historytest.Columns(), Floor: keepTime}
}

func newPresent(at int64, texts ...string) history.Observation {
	return history.Observation{At: at, Kind: history.Present, Values: historytest.Row(texts...)}
}

func newDeleted(at int64) history.Observation {
	return history.Observation{At: at, Kind: history.Absent}
}

func pick[T comparable](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }

func randomObservations(r *rand.Rand, kinds ...history.Kind) []history.Observation {
	var all []history.Observation
	for _, at := range r.Perm(30)[:1+r.IntN(10)] {
		o := newPresent(int64(at+8), pick(r, "a", "a", "b"), pick(r, "x", "y", ""), pick(r, "m", "n", "o"), pick(r, "j", "k"))
		o.Kind, o.Order = pick(r, kinds...), len(all)
		all = append(all, o)
	}
	return all
}

func TestAnyOrderEqualsTimeOrder(t *testing.T) {
	for seed := range uint64(historyCount) {
		r := rand.New(rand.NewPCG(seed, 1))
		rules, snapshots := plainRules(), r.IntN(2) == 0
		rules.FromObserved = r.IntN(2) == 0
		shown := []int{historytest.Tier, historytest.City, historytest.PreviousCity, historytest.CurrentCity, historytest.Name,
			historytest.Joined}
		kinds := []history.Kind{history.Present, history.Present, history.Present, history.DeleteWithValues, history.DeleteKeyOnly}
		switch {
		case r.IntN(3) == 0:
			// A day's last observation hides the others, and with them what types 0 and 1 would take.
			rules.Floor, shown, kinds = truncateToDay, shown[:4], kinds[:3]
			deleteKind := history.DeleteKeyOnly
			if snapshots {
				deleteKind = history.Absent
			}
			kinds = append(kinds, deleteKind)
		case snapshots:
			kinds = append(kinds, history.Absent, history.Absent, history.Unobserved)
		}
		s, all := newFakeStore(rules), map[int64]history.Observation{}
		observations := randomObservations(r, kinds...)
		for rest := observations; len(rest) > 0; {
			n := 1
			if !snapshots {
				n += r.IntN(len(rest))
			}
			for _, o := range rest[:n] {
				all[o.At] = o
			}
			loadAndCheck(t, s, rest[:n], snapshots)
			rest = rest[n:]
			if got, expected := formatVersions(s.member.Versions, shown...), formatVersions(historytest.Replay(&rules, all),
				shown...); !slices.Equal(got, expected) {
				t.Fatalf("seed %d: %v\n got %q\nexpected %q", seed, observations[:len(all)], got, expected)
			}
			// Filling an inferred version keeps its start, which the model cannot know.
			if r.IntN(3) == 0 && (!rules.FromObserved || history.FirstObserved(s.member.Versions) != nil && rules.Floor(1) == 1) {
				if err := s.addInferredVersion(r.Int64N(45)); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

// loadAndCheck loads observations, checks the invariants, and loads them again to no effect.
func loadAndCheck(t *testing.T, s *fakeStore, observations []history.Observation, snapshot bool) {
	t.Helper()
	load := func() []history.Change {
		apply := func() ([]history.Change, error) { return s.apply(slices.Clone(observations)...) }
		if snapshot {
			apply = func() ([]history.Change, error) { return s.applySnapshot(observations[0]) }
		}
		changes, err := apply()
		if err != nil {
			t.Fatal(err)
		}
		return changes
	}
	before := fmt.Sprint(s.member.Versions)
	changes := load()
	after := fmt.Sprint(s.member.Versions)
	if before != after && len(changes) == 0 {
		t.Fatalf("%v: rows changed with no effect\n%s\n%s", observations, before, after)
	}
	end, current := int64(history.MinTime), 0
	for _, v := range s.member.Versions {
		if v.Current {
			current++
		}
		if v.IsEmpty() {
			continue
		}
		if v.From < end || current > 1 {
			t.Fatalf("%v: unsound history %s", observations, after)
		}
		end = v.To
	}
	if load(); fmt.Sprint(s.member.Versions) != after {
		t.Fatalf("%v: a repeat changed rows\n%s\n%v", observations, after, s.member.Versions)
	}
}

func TestCorrectedSnapshotsWithdrawTheEarlierOnes(t *testing.T) {
	for seed := range uint64(historyCount / 4) {
		r := rand.New(rand.NewPCG(seed, 2))
		rules := plainRules()
		rules.FromObserved = r.IntN(2) == 0
		s, all := newFakeStore(rules), map[int64]history.Observation{}
		for _, o := range randomObservations(r, history.Present, history.Present, history.Absent, history.Unobserved) {
			o.At = 8 + o.At%4
			all[o.At] = o
			loadAndCheck(t, s, []history.Observation{o}, true)
			if got, expected := formatVersions(s.member.Versions, historytest.Tier,
				historytest.City), formatVersions(historytest.Replay(&rules, all), historytest.Tier, historytest.City); !slices.Equal(got, expected) {
				t.Fatalf("seed %d: %v\n got %q\nexpected %q", seed, all, got, expected)
			}
		}
	}
}

func TestOneRowTakesTheLatestValuesInAnyOrder(t *testing.T) {
	for seed := range uint64(historyCount / 4) {
		r := rand.New(rand.NewPCG(seed, 3))
		rules := plainRules()
		rules.OneRow = true
		s, all := newFakeStore(rules), map[int64]history.Observation{}
		for _, o := range randomObservations(r, history.Present, history.Absent) {
			o.Values[historytest.Tier], o.Values[historytest.City] = nil, nil
			all[o.At] = o
			if _, err := s.applySnapshot(o); err != nil {
				t.Fatal(err)
			}
			expected, got := historytest.Replay(&rules, all), s.member.Versions
			if len(got) != min(len(expected), 1) || len(got) == 1 && !rules.Same(got[0].Values, expected[0].Values, history.Attributes) {
				t.Fatalf("seed %d: %v\n got %v\nexpected %v", seed, all, got, expected)
			}
		}
	}
}

// formatRows formats each row as "surrogate:tier[from,to)", with ~ for an inferred version and * for current.
func formatRows(s *fakeStore) string {
	var parts []string
	for _, v := range s.member.Versions {
		to := fmt.Sprint(v.To)
		if v.To == history.MaxTime {
			to = ""
		}
		flags := ""
		if v.Inferred {
			flags += "~"
		}
		if v.Current {
			flags += "*"
		}
		parts = append(parts, fmt.Sprintf("%d:%s[%d,%s)%s", v.Surrogate, v.Values[historytest.Tier], v.From, to, flags))
	}
	return fmt.Sprint(parts)
}

func TestWhichRowKeepsItsKey(t *testing.T) {
	fact := func(at int64) history.Observation { return history.Observation{At: at} }
	for name, c := range map[string]struct {
		steps    []history.Observation
		expected string
	}{
		"a split keeps it on the earliest piece": {[]history.Observation{newPresent(1, "A"), newPresent(3, "A"), newPresent(2, "B")},
			"[1:A[0,2) 2:B[2,3) 3:A[3,)*]"},
		"a moved start keeps it": {[]history.Observation{newPresent(3, "A"), newPresent(1, "B")}, "[2:B[0,3) 1:A[3,)*]"},
		"a correction is in place": {[]history.Observation{newPresent(1, "A"), newPresent(2, "B"), newPresent(2, "C")},
			"[1:A[0,2) 2:C[2,)*]"},
		"a withdrawn version stays, empty": {[]history.Observation{newPresent(1, "A"), newPresent(2, "B"), newPresent(2, "A")},
			"[1:A[0,)* 2:B[2,2)]"},
		"a placeholder is filled in place": {[]history.Observation{fact(5), newDeleted(6), newPresent(7, "A")}, "[1:A[0,)*]"},
		"a gap's placeholder copies and yields": {[]history.Observation{newPresent(1, "A"), newDeleted(2), fact(9), newPresent(5, "B")},
			"[1:A[0,2) 2:A[2,5)~ 3:B[5,)*]"},
		"a placeholder keeps its earliest piece": {[]history.Observation{newPresent(1, "A"), newDeleted(2), newDeleted(6), fact(9),
			newPresent(4, "B")}, "[1:A[0,2) 2:A[2,4)~ 3:B[4,6)]"},
	} {
		s := newFakeStore(plainRules())
		for _, step := range c.steps {
			var err error
			if step.Kind == 0 {
				err = s.addInferredVersion(step.At)
			} else {
				_, err = s.applySnapshot(step)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if got := formatRows(s); got != c.expected {
			t.Errorf("%s: got %s, expected %s", name, got, c.expected)
		}
	}
}

func TestRejectedCorrectionKeepsTheDaysEarlierObservation(t *testing.T) {
	rules := plainRules()
	rules.Floor = truncateToDay
	s, rejected := newFakeStore(rules), history.Observation{At: 10, Kind: history.Unobserved}
	for _, o := range []history.Observation{newPresent(4, "A"), newPresent(9, "B"), rejected, rejected} {
		if _, err := s.applySnapshot(o); err != nil {
			t.Fatal(err)
		}
	}
	if got, expected := formatRows(s), "[1:A[0,8) 2:B[8,)*]"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestSequenceDecidesTies(t *testing.T) {
	shut, busy := newPresent(5, "shut"), newPresent(5, "busy")
	shut.Sequence, busy.Sequence = []byte{10}, []byte{9}
	for _, deliveries := range [][][]history.Observation{{{shut, busy}}, {{busy, shut}}, {{shut}, {busy}}, {{busy}, {shut}}} {
		s := newFakeStore(plainRules())
		for _, delivery := range deliveries {
			loadAndCheck(t, s, delivery, false)
		}
		if got := formatRows(s); got != "[1:shut[0,)*]" {
			t.Errorf("%v: got %s", deliveries, got)
		}
	}
}

func TestEffectiveSnapshotsNeverEraseTheNewestState(t *testing.T) {
	s := newFakeStore(plainRules())
	for _, step := range []struct {
		asOf     int64
		row      history.Observation
		expected string
	}{
		{10, newPresent(1, "A"), "[1:A[0,)*]"},
		{20, newPresent(1, "B"), "[1:A[0,20) 2:B[20,)*]"},
		{30, newPresent(1, "B"), "[1:A[0,20) 2:B[20,)*]"},
		{40, newPresent(25, "C"), "[1:A[0,20) 2:B[20,25) 3:C[25,)*]"},
		{50, newDeleted(50), "[1:A[0,20) 2:B[20,25) 3:C[25,50)]"},
		{60, newPresent(49, "C"), "[1:A[0,20) 2:B[20,25) 3:C[25,50) 4:C[60,)*]"},
	} {
		outcome, err := s.ApplyEffective(&s.member, []history.Observation{step.row}, step.asOf)
		if err != nil {
			t.Fatal(err)
		}
		s.saveRows(outcome.Versions)
		s.member.FirstSeenAt = outcome.FirstSeenAt
		if formatRows(s) != step.expected {
			t.Fatalf("as of %d: got %s, expected %s", step.asOf, formatRows(s), step.expected)
		}
	}
}

func TestAdjacentStoredVersionsWithEqualValuesAreNotMerged(t *testing.T) {
	s := newFakeStore(plainRules())
	s.saveRows([]history.Version{{From: 2, To: 4, Values: historytest.Row("A")},
		{From: 4, To: history.MaxTime, Current: true, Values: historytest.Row("A")}})
	s.member.FirstSeenAt = 2
	loadAndCheck(t, s, []history.Observation{newPresent(3, "A"), newPresent(9, "B")}, false)
	if got, expected := formatRows(s), "[1:A[2,4) 2:A[4,9) 3:B[9,)*]"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestNothingStartsBeforeTheBeginning(t *testing.T) {
	s := newFakeStore(plainRules())
	if _, err := s.apply(newPresent(-1, "A")); !errors.Is(err, history.ErrBeforeBeginning) {
		t.Errorf("version: %v", err)
	}
	if _, err := s.InferVersion(nil, -1); !errors.Is(err, history.ErrBeforeBeginning) {
		t.Errorf("placeholder: %v", err)
	}
}
