package value_test

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/value"
)

const numberBytes = "0123456789+-.eE_ x,"

func generateInteger(d randomSource) string {
	text := d.randomDigits(d.IntN(21))
	if d.oneIn(3) {
		edge := uint64(1) << []int{15, 31, 63}[d.IntN(3)]
		text = d.pickRarely(5, "0", "00000000000") + strconv.FormatUint(edge+d.Uint64N(3)-1, 10)
	}
	if d.oneIn(20) {
		text = d.pick("0x1F", "0o17", "0b101", "1_000", "0x_f", "1.0", "1E+3", "TRUE", "abc", "NaN", "١٢")
	}
	return d.mutateText(d.pickRarely(2, "-", "-", "+")+text, numberBytes)
}

func generateDecimal(d randomSource) string {
	text := d.randomDigits([]int{2, 5, 12, 40}[d.IntN(4)])
	if !d.oneIn(4) {
		text += "." + d.randomDigits([]int{3, 6, 12, 40}[d.IntN(4)])
	}
	if d.oneIn(5) {
		text += d.pick("e", "E") + d.pick("", "+", "-") + d.pick("0", "1", "2", "3", "7", "15", "37", "44", "307", "323", "999", "99999999999")
	}
	if d.oneIn(20) {
		text = d.pick("NaN", "nan", "inf", "Infinity", "infinit", "0x1F", "0x1p3", "1_000.5", "1e 3", "nan(1)", "abc", "5e-324", "2e-324",
			"1.4e-45", "3.4028236e38")
	}
	return d.mutateText(d.pickRarely(2, "-", "-", "+")+text, numberBytes)
}

func generateFloat(d randomSource) string {
	switch d.IntN(6) {
	case 2:
		return strconv.FormatFloat(math.Ldexp(1, []int{d.IntN(2098) - 1074, d.IntN(280) - 150}[d.IntN(2)]), 'g', -1, 64)
	case 3:
		return d.randomDigits(4) + "e" + strconv.Itoa(d.IntN(30))
	case 0:
		return strconv.FormatFloat(math.Float64frombits(d.Uint64()), 'g', -1, 64)
	case 1:
		return strconv.FormatFloat(math.Ldexp(float64(d.Int64N(1<<d.IntN(54))), d.IntN(80)-60), 'g', -1, 64)
	}
	return generateDecimal(d)
}

var tinyExponent = regexp.MustCompile(`[eE] *-\d{5}`)

// underflowsInOracle matches a number that COPY rounds to zero, while the oracle's INSERT underflows before it rounds.
func underflowsInOracle(text, cause string) bool {
	return cause == "" && tinyExponent.MatchString(text)
}

// extraNumber matches the number that loads here though PostgreSQL refuses it: an integer with a zero fraction.
var extraNumber = regexp.MustCompile(`^[\s\v]*[-+]?\d+\.0*[\s\v]*$`)

func isExpectedNumberDifference(text, cause string) bool {
	return underflowsInOracle(text, cause) || cause == "" && extraNumber.MatchString(text)
}

func TestNumbersMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	for name, generate := range map[string]func(randomSource) string{
		"smallint": generateInteger, "integer": generateInteger, "bigint": generateInteger,
		"real": generateFloat, "double precision": generateFloat,
		"numeric": generateDecimal, "numeric(12,2)": generateDecimal, "numeric(5)": generateDecimal,
		"numeric(4,4)": generateDecimal, "numeric(38,9)": generateDecimal,
	} {
		t.Run(name, func(t *testing.T) {
			o.compare(t, comparison{typeName: name, generate: generate, isExpectedDifference: isExpectedNumberDifference})
		})
	}
}

func TestOddScalesMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	if o.conn.PgConn().ParameterStatus("server_version") < "15" {
		t.Skip("a scale outside the precision needs PostgreSQL 15")
	}
	for _, name := range []string{"numeric(6,-2)", "numeric(3,4)"} {
		t.Run(name, func(t *testing.T) {
			o.compare(t, comparison{typeName: name, generate: func(d randomSource) string {
				return generateDecimal(d) + d.pickRarely(2, "e-5")
			}, isExpectedDifference: underflowsInOracle})
		})
	}
}

func TestGroupedNumbersEqualPlainOnes(t *testing.T) {
	d := newRandomSource(t)
	for range *spellings {
		whole := strconv.Itoa(d.IntN(1 << d.IntN(31)))
		sign, fraction := d.pickRarely(2, "-"), d.pickRarely(2, "."+d.randomDigits(20))
		mark := d.pick(".", ",")
		separator := strings.Replace(d.pick(".", "", " ", "'", "\u00a0", "\u202f"), mark, ",", 1)
		grouped := whole
		for at := len(whole) - 3; at > 0; at -= 3 {
			grouped = grouped[:at] + separator + grouped[at:]
		}
		text := sign + grouped + strings.Replace(fraction, ".", mark, 1)
		for _, typ := range []value.Type{value.NumericType, value.Int8Type, float8Type, priceType} {
			expected, expectedErr := value.NewEncoder(typ, value.Style{Exact: true})(nil, []byte(sign+whole+fraction))
			got, err := value.NewEncoder(typ, value.Style{Decimal: mark})(nil, []byte(text))
			if !bytes.Equal(got, expected) || (err == nil) != (expectedErr == nil) {
				t.Fatalf("%q as %s with decimal %q: got %x, %v; expected %x, %v", text, typ.Name, mark, got, err, expected, expectedErr)
			}
		}
	}
}

func TestNumericKeysSortAsPostgreSQL(t *testing.T) {
	o := newOracle(t)
	var texts []string
	for _, s := range o.store(t, value.NumericType, value.Style{}, generateTexts(t, generateDecimal)) {
		if s.Refusal == "" {
			texts = append(texts, s.Printed)
		}
	}
	rows, _ := o.conn.Query(t.Context(), `SELECT numeric_send(n), numeric_send(trim_scale(n)), dense_rank() OVER (ORDER BY n)
		FROM unnest($1::text[]::numeric[]) n ORDER BY n`, texts)
	var wire, trimmed, lastKey []byte
	var rank, lastRank int64
	_, err := pgx.ForEachRow(rows, []any{&wire, &trimmed, &rank}, func() error {
		key := value.AppendNumericKey(nil, wire)
		if order := bytes.Compare(key, lastKey); int64(order) != rank-lastRank {
			t.Errorf("key %x compares %d with %x, but their ranks are %d and %d", key, order, lastKey, rank, lastRank)
		}
		back := value.NumericFromKey(append(slices.Clone(key), "more"...))
		if expected := value.NumericType.AppendCanonical(nil, wire); !bytes.Equal(back, expected) ||
			len(wire) > 8 && !bytes.Equal(back, trimmed) {
			t.Errorf("key %x gives %x, expected %x", key, back, trimmed)
		}
		lastKey, lastRank = key, rank
		return nil
	})
	requireNoError(t, err)
}

func TestIntegersRoundTrip(t *testing.T) {
	d := newRandomSource(t)
	numbers := []int64{0, -1, 10000, math.MaxInt64, math.MinInt64, math.MaxInt32, math.MaxInt32 + 1}
	for range *spellings {
		numbers = append(numbers, int64(d.Uint64())>>d.IntN(64))
	}
	for _, typ := range []value.Type{int4Type, value.Int8Type, value.NumericType, priceType, value.TextType, char6Type} {
		for _, n := range numbers {
			expected, expectedErr := value.NewEncoder(typ, value.Style{})(nil, strconv.AppendInt(nil, n, 10))
			wire, err := typ.AppendInt(nil, n)
			if !bytes.Equal(wire, expected) || (err == nil) != (expectedErr == nil) {
				t.Fatalf("%d as %s: got %x, %v; expected %x, %v", n, typ.Name, wire, err, expected, expectedErr)
			}
			if back, ok := typ.Int(wire); ok != (err == nil) || ok && back != n {
				t.Fatalf("%d as %s comes back as %d, %t", n, typ.Name, back, ok)
			}
		}
	}
}

func TestIntRefusesOtherNumerics(t *testing.T) {
	for _, text := range []string{"1.5", "0.0001", "NaN", "9223372036854775808", "-9223372036854775809", "1e40"} {
		if n, ok := value.NumericType.Int(mustEncode(t, value.NumericType, text)); ok {
			t.Errorf("%s is read as the integer %d", text, n)
		}
	}
}
