package value_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/internal/value"
)

var (
	int4Type      = value.Type{Name: "integer", Kind: value.Int4, Mod: -1}
	float4Type    = value.Type{Name: "real", Kind: value.Float4, Mod: -1}
	float8Type    = value.Type{Name: "double precision", Kind: value.Float8, Mod: -1}
	priceType     = value.Type{Name: "numeric(12,2)", Kind: value.Numeric, Mod: 12<<16 | 2 + 4}
	moneyType     = value.Type{Name: "money", Kind: value.Money, Mod: -1}
	char6Type     = value.Type{Name: "character(6)", Kind: value.Char, Mod: 6 + 4}
	varchar20Type = value.Type{Name: "character varying(20)", Kind: value.Text, Mod: 20 + 4}
	dateType      = value.Type{Name: "date", Kind: value.Date, Mod: -1}
	datesType     = value.Type{Name: "date[]", Kind: value.Array, Mod: -1, Elem: &dateType}
	timeType      = value.Type{Name: "time", Kind: value.Time, Mod: -1}
	timestampType = value.Type{OID: 1114, Name: "timestamp", Kind: value.Timestamp, Mod: -1}
	uuidType      = value.Type{Name: "uuid", Kind: value.UUID, Mod: -1}
	byteaType     = value.Type{Name: "bytea", Kind: value.Bytea, Mod: -1}
	jsonType      = value.Type{Name: "json", Kind: value.JSON, Mod: -1}
)

func mustEncode(tb testing.TB, typ value.Type, text string) []byte {
	tb.Helper()
	wire, err := value.NewEncoder(typ, value.Style{})(nil, []byte(text))
	requireNoError(tb, err)
	return wire
}

// describeOutcome is the printed value, "server" with any normalized text, or "refused: " and the cause.
func describeOutcome(typ value.Type, style value.Style, text string) string {
	wire, err := value.NewEncoder(typ, style)(nil, []byte(text))
	if errors.Is(err, value.ErrNeedsServer) {
		return "server"
	}
	if normalized, ok := errors.AsType[value.NormalizedTextError](err); ok {
		return "server: " + string(normalized)
	}
	if err != nil {
		return "refused: " + err.Error()
	}
	printed, _ := typ.AppendText(nil, wire, style.Zone)
	return string(printed)
}

// formatCase expects an outcome. "refused: x" matches any cause that holds x.
type formatCase struct {
	typ            value.Type
	style          value.Style
	text, expected string
}

func checkFormatCases(t *testing.T, cases []formatCase) {
	t.Helper()
	for _, c := range cases {
		got := describeOutcome(c.typ, c.style, c.text)
		part, refused := strings.CutPrefix(c.expected, "refused: ")
		if got != c.expected && (!refused || !strings.HasPrefix(got, "refused: ") || !strings.Contains(got, part)) {
			t.Errorf("%q as %s with %+v: got %q, expected %q", c.text, c.typ.Name, c.style, got, c.expected)
		}
	}
}

func TestNumberFormats(t *testing.T) {
	unset, point, comma := value.Style{}, value.Style{Decimal: "."}, value.Style{Decimal: ","}
	const namesSetting = "refused: source.decimal"
	checkFormatCases(t, []formatCase{
		{priceType, unset, "1.250", "1.25"},
		{priceType, unset, "1,250", namesSetting},
		{priceType, unset, "12,5", namesSetting},
		{priceType, unset, "1,250.75", namesSetting},
		{priceType, unset, "1 250", "refused: not a number"},
		{priceType, unset, "1E+3", "1000.00"},
		{priceType, unset, "9999999999.995", "refused: out of range for numeric(12,2)"},
		{priceType, point, "1,250", "1250.00"},
		{priceType, point, "12,5", namesSetting},
		{priceType, point, "0,250", namesSetting},
		{priceType, point, "1,250 000", "refused: not a number"},
		{priceType, comma, "1,250", "1.25"},
		{priceType, comma, "-1.250.000,755", "-1250000.76"},
		{priceType, comma, "1,5E+03", "1500.00"},
		{priceType, comma, "12.5", namesSetting},
		{priceType, comma, "1.250_0", "refused: not a number"},
		{priceType, value.Style{Decimal: ",", Exact: true}, "1.250", "1.25"},
		{int4Type, unset, "1,250", namesSetting},
		{int4Type, unset, "1.250", namesSetting},
		{int4Type, unset, "1.5", "refused: not an integer"},
		{int4Type, unset, "1E+3", "refused: not an integer"},
		{int4Type, unset, "abc", "refused: not an integer"},
		{int4Type, unset, "0x1F", "server"},
		{int4Type, unset, "1_000", "server"},
		{int4Type, comma, "1.250", "1250"},
		{int4Type, comma, "1,250", "refused: not an integer"},
		{moneyType, unset, "$1,250.75", "server"},
		{moneyType, unset, "1,250", namesSetting},
		{moneyType, point, "1,250", "server"},
		{moneyType, point, "12,50", namesSetting},
		{moneyType, comma, "12,50", namesSetting},
	})
}

func TestDateFormats(t *testing.T) {
	unset, dmy, mdy, ymd := value.Style{}, value.Style{DateOrder: "dmy"}, value.Style{DateOrder: "mdy"}, value.Style{DateOrder: "ymd"}
	const namesSetting = "refused: source.date_order"
	checkFormatCases(t, []formatCase{
		{dateType, unset, "2024/01/31", "2024-01-31"},
		{dateType, unset, "31.01.2024", "2024-01-31"},
		{dateType, unset, "01.02.2024", "2024-02-01"},
		{dateType, unset, "01.31.2024", namesSetting},
		{dateType, unset, "31/01/2024", "2024-01-31"},
		{dateType, unset, "1/31/2024", "2024-01-31"},
		{dateType, unset, "02/02/2024", "2024-02-02"},
		{dateType, unset, "01/02/2024", namesSetting},
		{dateType, unset, "31/01/24", namesSetting},
		{dateType, unset, "Thu 01/02/2024", namesSetting},
		{dateType, unset, "1 2 2024", namesSetting},
		{dateType, unset, "201105", namesSetting},
		{dateType, unset, "31 Jan 2024", "2024-01-31"},
		{dateType, unset, "31-Jan-24", "2024-01-31"},
		{dateType, unset, "January 31, 2024", "2024-01-31"},
		{dateType, unset, "2024", "2024-01-01"},
		{dateType, unset, "2024-03", "2024-03-01"},
		{dateType, unset, "03/2024", "2024-03-01"},
		{dateType, unset, "Mar 2024", "2024-03-01"},
		{dateType, unset, "Mar-24", "refused: not a date"},
		{dateType, unset, "45322", "refused: not a date"},
		{dateType, unset, "abc", "refused: not a date"},
		{dateType, unset, "2024-13-45", "refused: no such date"},
		{dateType, unset, "2024-01-31 BC", "server"},
		{dateType, value.Style{Exact: true}, "2024", "refused: not a date"},
		{dateType, dmy, "01/02/2024", "2024-02-01"},
		{dateType, dmy, "2024/01/02", "2024-01-02"},
		{dateType, dmy, "01/31/2024", namesSetting},
		{dateType, mdy, "01.02.2024", "2024-01-02"},
		{dateType, mdy, "1/2/69", "2069-01-02"},
		{dateType, ymd, "70/01/02", "1970-01-02"},
		{timestampType, unset, "31.01.2024 6:30", "2024-01-31 06:30:00"},
		{timestampType, unset, "1/31/2024 12:05:09 AM", "2024-01-31 00:05:09"},
		{timestampType, unset, "Jan 31, 2024, 6:30 pm", "2024-01-31 18:30:00"},
		{timestampType, unset, "2024-01-31 25:00", "refused: no such time"},
		{timestampType, unset, "01.02.2024 10:00 CET", "2024-02-01 09:00:00"},
		{timestampType, unset, "01.02.2024 10:00 2023", "refused: what follows the date"},
		{datesType, unset, `{2024-01-02,NULL,"2024-01-02 10:00:00.5"}`, "server"},
		{datesType, unset, "{2024-01-02,01/02/2024}", namesSetting},
		{datesType, dmy, `{"Thu 1.2.2024"}`, `server: {"2024-02-01"}`},
		{datesType, mdy, "{01/02/2024}", `server: {"2024-01-02"}`},
		{datesType, ymd, "{31-Jan-24}", `server: {"2031-01-24"}`},
		{datesType, unset, "{201105}", namesSetting},
	})
}

var ordinaryValues = []struct {
	name string
	typ  value.Type
	text string
}{
	{"bigint", value.Int8Type, "12345678"},
	{"numeric", priceType, "1234.56"},
	{"float", float8Type, "1234.56"},
	{"text", value.TextType, "Mountain View"},
	{"varchar", varchar20Type, "Mountain View"},
	{"boolean", value.BoolType, "false"},
	{"uuid", uuidType, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	{"date", dateType, "2024-01-31"},
	{"local_time", value.TimestamptzType, "2024-01-31 18:30:15"},
	{"zoned_time", value.TimestamptzType, "2024-01-31T18:30:15.123456+01:00"},
	{"grouped_numeric", priceType, "1,234.56"},
	{"dotted_time", value.TimestamptzType, "31.01.2024 18:30"},
	{"bad_integer", int4Type, "abc"},
	{"bad_numeric", priceType, "n/a"},
	{"bad_date", dateType, "unknown"},
}

func TestCommonValuesNeedNoAllocationOrServer(t *testing.T) {
	style, dst := value.Style{Zone: loadZone(t, "America/Santiago"), Decimal: "."}, make([]byte, 0, 64)
	for _, c := range ordinaryValues {
		encode, text := value.NewEncoder(c.typ, style), []byte(c.text)
		var err error
		allocations := testing.AllocsPerRun(10, func() { _, err = encode(dst, text) })
		if allocations > 0 || errors.Is(err, value.ErrNeedsServer) || (err != nil) != strings.HasPrefix(c.name, "bad") {
			t.Errorf("%s: %v allocations, error %v", c.name, allocations, err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	style, dst := value.Style{Zone: loadZone(b, "America/Santiago"), Decimal: "."}, make([]byte, 0, 64)
	for _, c := range ordinaryValues {
		b.Run(c.name, func(b *testing.B) {
			encode, text := value.NewEncoder(c.typ, style), []byte(c.text)
			for b.Loop() {
				_, _ = encode(dst, text)
			}
		})
	}
}

func BenchmarkJSON(b *testing.B) {
	text, dst := []byte(`{"sizes": [38, 40.5], "colour": "red", "sold": true}`), make([]byte, 0, 256)
	b.Run("encode", func(b *testing.B) {
		encode := value.NewEncoder(jsonType, value.Style{})
		for b.Loop() {
			_, _ = encode(dst, text)
		}
	})
	b.Run("canonical", func(b *testing.B) {
		for b.Loop() {
			jsonType.AppendCanonical(dst, text)
		}
	})
}
