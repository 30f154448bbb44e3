package rowlimit

import "testing"

func TestMaxRows(t *testing.T) {
	for _, test := range []struct {
		limit                          string
		total, expectedExact, expected int64
	}{
		{"0", 100, 0, 0}, {"5", 100, 5, 5}, {"0%", 100, 0, 10}, {"20%", 14, 2, 10},
		{"20%", 104, 20, 20}, {"0.57%", 10_000, 57, 57}, {"100%", 1 << 62, 1 << 62, 1 << 62}, {"many", 100, 0, 0},
	} {
		exact, got := MaxRowsExactly(test.limit, test.total), MaxRows(test.limit, test.total)
		if exact != test.expectedExact || got != test.expected {
			t.Errorf("%+v: got %d exactly, and %d", test, exact, got)
		}
	}
}
