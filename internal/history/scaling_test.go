package history_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

// countOperations loads a history of rowCount rows and then a second delivery, and counts the value comparisons and time roundings.
func countOperations(t *testing.T, rowCount int, floor func(int64) int64, second func(i int) history.Observation) (count int) {
	t.Helper()
	rules := plainRules()
	rules.Floor = func(at int64) int64 { count++; return floor(at) }
	for i := range rules.Columns {
		rules.Columns[i].Equal = func(_, _ []byte) bool { count++; return false }
	}
	s := newFakeStore(rules)
	first := func(i int) history.Observation { return newPresent(int64(2*i+2), fmt.Sprint("a", i), "x", "m") }
	for _, generate := range []func(int) history.Observation{first, second} {
		observations := make([]history.Observation, rowCount)
		for i := range observations {
			observations[i] = generate(i)
		}
		slices.Reverse(observations)
		if _, err := s.apply(observations...); err != nil {
			t.Fatal(err)
		}
	}
	return count
}

func TestLongHistoriesTakeLinearWork(t *testing.T) {
	interleaved := func(i int) history.Observation { return newPresent(int64(2*i+1), fmt.Sprint("b", i), "x", "m") }
	for name, c := range map[string]struct {
		floor  func(int64) int64
		second func(int) history.Observation
	}{
		"late rows":           {keepTime, interleaved},
		"all rows in one day": {func(int64) int64 { return 0 }, interleaved},
		"corrections":         {keepTime, func(i int) history.Observation { return newPresent(int64(2*i+2), fmt.Sprint("b", i), "y", "n") }},
	} {
		small, large := countOperations(t, 200, c.floor, c.second), countOperations(t, 2000, c.floor, c.second)
		if large > 20*small {
			t.Errorf("%s: 200 rows take %d operations and 2000 take %d; expected a ratio of about 10", name, small, large)
		}
	}
}

func TestLongCorrectionLogsEveryOverwrittenValueOnce(t *testing.T) {
	const rowCount = 100
	s := newFakeStore(plainRules())
	var changes []history.Change
	for _, prefix := range []string{"a", "b"} {
		var observations []history.Observation
		for i := range rowCount {
			observations = append(observations, newPresent(int64(i+1), fmt.Sprint(prefix, i)))
		}
		var err error
		if changes, err = s.apply(observations...); err != nil {
			t.Fatal(err)
		}
	}
	if len(changes) != rowCount {
		t.Fatalf("got %d effects, expected %d", len(changes), rowCount)
	}
	for i, e := range changes {
		if actual, expected := string(e.Old[historytest.Tier]), fmt.Sprint("a", i); actual != expected {
			t.Errorf("effect %d overwrites %q, expected %q", i, actual, expected)
		}
	}
}
