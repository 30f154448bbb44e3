package identifier

import (
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
)

func TestNormalizeName(t *testing.T) {
	for name, expected := range map[string]string{
		"GICS Sub-Industry": "gics_sub_industry", " Price/Book ": "price_book", "a+b": "a_b",
		"Größe": "größe", "Cafe\u0301": "café", "a\u00a0b": "a_b", "顧客": "顧客",
	} {
		if got := NormalizeName(name); got != expected {
			t.Errorf("%q: got %q, expected %q", name, got, expected)
		}
	}
}

func TestClosestName(t *testing.T) {
	candidates := []string{"id", "Customer Name", "segment", "type1", "type2"}
	for name, expected := range map[string]string{
		"segmnet": "segment", "customer": "Customer Name", "type_2": "type2", "ab": "", "region": "", "": "",
	} {
		if got := ClosestName(name, candidates); got != expected {
			t.Errorf("%q: got %q, expected %q", name, got, expected)
		}
	}
}

func TestSplitTable(t *testing.T) {
	for name, expected := range map[string][2]string{
		"sales": {"", "sales"}, "DW.Order Lines": {"DW", "Order Lines"}, `"A.b"."c""d"`: {"A.b", `c"d`},
	} {
		if schema, table, err := SplitTable(name); err != nil || [2]string{schema, table} != expected {
			t.Errorf("%q: got %q, %q and %v, expected %q", name, schema, table, err, expected)
		}
	}
	for _, name := range []string{"", " ", "a.", ".a", " .a", "a.b.c", `"a`, `""`, `a"b`, "a\x00", strings.Repeat("a", 64)} {
		if _, _, err := SplitTable(name); !errors.Is(err, fault.ErrUsage) {
			t.Errorf("%q: got %v, expected a usage error", name, err)
		}
	}
}
