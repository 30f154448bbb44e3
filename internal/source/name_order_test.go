package source

import (
	"cmp"
	"testing"
)

func TestCompareNames(t *testing.T) {
	ordered := []string{"", "9/b", "10/a", "c", "c_.csv", "c_0", "c_09.csv", "c_9.csv", "c_9a.csv", "c_10.csv",
		"c_99999999999999999999999", "c_a", "d"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := CompareNames(a, b); got != cmp.Compare(i, j) {
				t.Errorf("CompareNames(%q, %q) = %d", a, b, got)
			}
		}
	}
}

func TestStripCompression(t *testing.T) {
	for name, expected := range map[string]string{"in/A.csv.GZ": "in/A.csv", "a.zstd": "a", "a.gz/b.csv": "a.gz/b.csv"} {
		if got := StripCompression(name); got != expected {
			t.Errorf("%q gives %q, expected %q", name, got, expected)
		}
	}
}

func TestUsesAsOf(t *testing.T) {
	for query, expected := range map[string]bool{
		"select @AS_OF": true, "select '@as_of' -- @as_of": false, `/* @as_of */ select "@as_of", $$@as_of$$, @as_of_day`: false,
	} {
		if UsesAsOf(query) != expected {
			t.Errorf("%q: expected %v", query, expected)
		}
	}
}
