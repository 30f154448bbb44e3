package value_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/starload/starload/internal/value"
)

var timetzType = value.Type{Name: "timetz", Kind: value.Timetz, Mod: -1}

func TestAmbiguousPoint(t *testing.T) {
	style := value.Style{RefuseAmbiguousPoint: true}
	for _, typ := range []value.Type{value.NumericType, float4Type, float8Type} {
		for _, text := range []string{"1.250", "-12.500", " +999.000", "1.250.000"} {
			checkFormatCases(t, []formatCase{{typ, style, text, "refused: source.decimal"}})
		}
		for _, text := range []string{"0.250", "1250.750", "1.25", "980", "1.2500", "01.250"} {
			checkFormatCases(t, []formatCase{{typ, style, text, describeOutcome(typ, value.Style{}, text)}})
		}
	}
	checkFormatCases(t, []formatCase{
		{priceType, value.Style{RefuseAmbiguousPoint: true, Decimal: "."}, "1.250", "1.25"},
		{priceType, value.Style{RefuseAmbiguousPoint: true, Exact: true}, "1.250", "1.25"},
	})
}

func TestWholeNumbersAreIntegers(t *testing.T) {
	unset, exact, bigint := value.Style{}, value.Style{Exact: true}, value.Int8Type
	checkFormatCases(t, []formatCase{
		{int4Type, unset, "7.0", "7"},
		{int4Type, unset, "-1200.00", "-1200"},
		{int4Type, unset, "-0.0", "0"},
		{int4Type, unset, "7.5", "refused: not an integer"},
		{int4Type, unset, "7.000", "refused: source.decimal"},
		{int4Type, unset, "2147483648.0", "refused: out of range"},
		{int4Type, value.Style{Decimal: ","}, "7,0", "7"},
		{int4Type, value.Style{Decimal: "."}, "7.000", "7"},
		{int4Type, exact, "7.000", "7"},
		{int4Type, exact, "1.5E3", "1500"},
		{int4Type, exact, "15e-1", "refused: not an integer"},
		{int4Type, exact, "1.234567e+06", "1234567"},
		{int4Type, exact, "1.2345679e+08", "refused: lost digits"},
		{bigint, unset, "1.23457E+11", "refused: not an integer"},
		{bigint, unset, "9007199254740991.0", "9007199254740991"},
		{bigint, unset, "9007199254740992.0", "refused: lost digits"},
		{bigint, exact, "1e+15", "1000000000000000"},
		{bigint, exact, "1e+300", "refused: lost digits"},
	})
}

func TestAccountingAmounts(t *testing.T) {
	point, comma := value.Style{Decimal: "."}, value.Style{Decimal: ","}
	for text, expected := range map[string]string{
		"12.50-": "-12.50", "12.50+": "12.50", "(12.50)": "-12.50", "$1,200.50": "1200.50", "US$32,370.00": "32370.00", "5-": "-5.00",
		"-$5": "-5.00", "$-5": "-5.00", "($1,200.50)": "-1200.50", "$ (5)": "-5.00", "£.5": "0.50", "\u22125": "-5.00",
	} {
		checkFormatCases(t, []formatCase{{priceType, point, text, expected}, {priceType, value.Style{}, text, "refused: source.decimal"}})
	}
	for _, text := range []string{"(-5)", "-5-", "(5", "$5$", "$", "()", "50¢", "M$5", "5 k€", "5 CR", "$5M", "$1,20", "$NaN", "5%", "1-2"} {
		checkFormatCases(t, []formatCase{{priceType, point, text, "refused: not a number"}})
	}
	checkFormatCases(t, []formatCase{
		{priceType, comma, "-1.200,50\u00a0€", "-1200.50"},
		{float8Type, comma, "R$ 1.200,5-", "-1200.5"},
		{int4Type, comma, "1.200-", "-1200"},
	})
}

func TestTimeFormats(t *testing.T) {
	for text, expected := range map[string]string{
		"14-NOV-22 11.26.19.000000000 PM":        "2022-11-14 23:26:19",
		"14-NOV-22 11.26.19,500000000 PM +01:00": "2022-11-14 22:26:19.5",
		"2022-11-14-23.26.19.000000":             "2022-11-14 23:26:19",
		"14NOV2022:23:26:19":                     "2022-11-14 23:26:19",
		"14NOV22:23:26:19.25":                    "2022-11-14 23:26:19.25",
		"14/Nov/2022:23:26:19 +0100":             "2022-11-14 22:26:19",
		"20221114T232619-0100":                   "2022-11-15 00:26:19",
		"Mon, 14 Nov 2022 23:26:19 +0100":        "2022-11-14 22:26:19",
		"Mon Nov 14 23:26:19 CET 2022":           "2022-11-14 22:26:19",
		"2022-11-14 11:26 PM-05":                 "2022-11-15 04:26:00",
		"14 Nov 11:12:13":                        "server",
		"2022-11-14 23.26":                       "server",
		"2022-11-14-25.26.19":                    "refused: no such time",
	} {
		checkFormatCases(t, []formatCase{{timestampType, value.Style{}, text, expected}})
	}
}

func TestImplausibleTimesAreRefused(t *testing.T) {
	for cause, texts := range map[string][]string{
		"epoch time": {
			"1735720101", "1735720101123", "1735720101123456", "1735720101123456789", "1735720101.25", "-315619200", "1735720101 UTC",
		},
		"two or four digits": {"1240131", "2024031", "202-01-31", "20244-01-31", "31 Jan 202", "202401-01-31 10:00", "45322.75"},
		"yymmdd":             {"310124", "240131 10:00"},
		"such as now":        {"now", "Today", "tomorrow 10:00", "yesterday", "epoch", "2024-01-31 allballs"},
	} {
		for _, text := range texts {
			for _, typ := range []value.Type{dateType, value.TimestamptzType} {
				checkFormatCases(t, []formatCase{{typ, value.Style{DateOrder: "mdy"}, text, "refused: " + cause}})
			}
		}
	}
	checkFormatCases(t, []formatCase{
		{timeType, value.Style{}, "now", "refused: such as now"},
		{timetzType, value.Style{}, "allballs", "refused: such as now"},
		{timetzType, value.Style{}, "10:00+02", "server"},
		{dateType, value.Style{DateOrder: "ymd"}, "240131", "server"},
		{dateType, value.Style{Exact: true}, "20244-01-31", "server"},
	})
}

func TestZonesInValues(t *testing.T) {
	o := newOracle(t)
	o.exec(t, visitType)
	for _, c := range []struct {
		zone, typeName string
		// expected is what PostgreSQL reads as the same value, or "refused: " and part of the cause.
		text, expected string
	}{
		{"Asia/Kolkata", "timestamptz", "2025-01-01 10:00 IST", "2025-01-01 10:00+05:30"},
		{"Asia/Kolkata", "timestamptz", "Wed Jan 01 10:00:00 ist 2025", "2025-01-01 10:00+05:30"},
		{"Asia/Kolkata", "timestamptz", "2025-Jan-01 10:00 IST", "2025-01-01 10:00+05:30"},
		{"Asia/Kolkata", "timestamptz", "2025-01-01 10:00 MMT", "refused: several meanings"},
		{"Europe/Dublin", "timestamptz", "2025-07-01 10:00 IST", "2025-07-01 10:00+01"},
		{"America/Chicago", "timestamptz", "2025-07-01 10:00 CST", "2025-07-01 10:00-06"},
		{"America/Chicago", "timestamptz", "2025-11-02 01:30 CDT", "2025-11-02 01:30-05"},
		{"Asia/Shanghai", "timestamptz", "2025-07-01 10:00 CST", "2025-07-01 10:00+08"},
		{"Asia/Shanghai", "timestamptz", "1988-07-01 10:00 CDT", "1988-07-01 10:00+09"},
		{"Asia/Shanghai", "timestamptz", "2025-07-01 10:00 CDT", "refused: several meanings"},
		{"Europe/Moscow", "timestamptz", "2012-07-01 10:00 MSK", "2012-07-01 10:00+04"},
		{"UTC", "timestamptz", "01.07.2012 10:00 MSK", "2012-07-01 10:00+04"},
		{"UTC", "timestamptz", "01-JUL-25 10.00.00 AM EUROPE/PARIS", "2025-07-01 10:00+02"},
		{"UTC", "timestamptz", "2025-01-01 10:00 IST", "refused: several meanings"},
		{"UTC", "timestamptz", "2025-01-01 10:00 UTC+08:00", "2025-01-01 10:00+08"},
		{"UTC", "timestamptz", "2025-01-01 10:00 GMT+8", "2025-01-01 10:00+08"},
		{"UTC", "timestamptz", "2025-01-01 10:00 GMT -3:30", "2025-01-01 10:00-03:30"},
		{"UTC", "timestamptz", "2025-01-01 10:00 UTC+5.5", "refused: two ways"},
		{"UTC", "timestamptz", "2025-01-01 10:00 CET+1", "refused: two ways"},
		{"UTC", "timestamptz", "2025-01-01 10:00 Etc/GMT+8", "2025-01-01 10:00-08"},
		{"Asia/Kolkata", "timestamptz[]", `{"2025-01-01 10:00 IST"}`, `{"2025-01-01 10:00+05:30"}`},
		{"UTC", "tstzrange", `["2025-01-01 10:00 PST",)`, "refused: several meanings"},
		{"UTC", "visit", `(IST,,,"[2025-01-01 10:00 GMT+8,)")`, `(IST,,,"[2025-01-01 10:00+08,)")`},
		{"Asia/Kolkata", "timetz", "10:00 IST", "10:00+05:30"},
		{"Asia/Kolkata", "timetz", "10:00", "10:00+05:30"},
		{"Europe/Berlin", "timetz", "10:00", "refused: without an offset"},
		{"UTC", "timetz", "10:00 BST", "refused: several meanings"},
		{"UTC", "timetz[]", `{"10:00 UTC+08:00"}`, "{10:00+08}"},
		{"UTC", "timestamp", "2025-01-31 23:30-05:00", "2025-02-01 04:30"},
		{"UTC", "timestamp", "2025-01-31 23:30 America/New_York", "2025-02-01 04:30"},
		{"UTC", "timestamp", "2025-01-31 23:30 MSK", "refused: timestamptz"},
		{"UTC", "timestamp[]", `{"2025-01-31 23:30:00-05"}`, `{"2025-02-01 04:30"}`},
		{"Europe/Berlin", "timestamp", "2025-10-26 02:30:00+01", "2025-10-26 02:30"},
		{"Europe/Berlin", "timestamp", "2025-10-26 02:30:00+02", "refused: occurs twice"},
		{"UTC", "date", "2025-01-31 23:30-05:00", "2025-02-01"},
		{"America/New_York", "date", "1990-05-01T00:00:00Z", "1990-05-01"},
		{"UTC", "int[]", "{7.0,8}", "{7,8}"},
		{"UTC", "int[]", "{7.000}", "refused: source.decimal"},
	} {
		typ, style := o.findType(t, c.typeName), value.Style{Zone: loadZone(t, c.zone)}
		actual, _ := o.load(t, typ, style, [][]byte{[]byte(c.text)})
		part, refused := strings.CutPrefix(c.expected, "refused: ")
		if refused && !strings.Contains(actual[0].Cause, part) ||
			!refused && (actual[0].Cause != "" || !bytes.Equal(actual[0].Wire, o.store(t, typ, style, [][]byte{[]byte(c.expected)})[0].Wire)) {
			t.Errorf("%s as %s in %s: got %+v, expected %s", c.text, c.typeName, c.zone, actual[0], c.expected)
		}
	}
}

func TestAbbreviationsMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	var texts [][]byte
	requireNoError(t, o.conn.QueryRow(t.Context(),
		`SELECT array_agg(convert_to('2025-01-01 10:00 ' || abbrev, 'UTF8')) FROM pg_timezone_abbrevs`).Scan(&texts))
	actual, _ := o.load(t, value.TimestamptzType, value.Style{}, texts)
	for i, expected := range o.store(t, value.TimestamptzType, value.Style{}, texts) {
		problem := describeMismatch(value.TimestamptzType, nil, actual[i], expected)
		if problem != "" && !strings.Contains(actual[i].Cause, "several meanings") {
			t.Errorf("%s: %s", texts[i], problem)
		}
	}
}
