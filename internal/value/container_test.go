package value_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/starload/starload/internal/value"
)

const visitType = `CREATE TYPE visit AS (note text, day date, fee numeric, stay tstzrange)`

func TestItemsFollowTheStyle(t *testing.T) {
	o := newOracle(t)
	o.exec(t, visitType)
	unset, dmy, comma := value.Style{}, value.Style{DateOrder: "dmy"}, value.Style{Decimal: ","}
	for _, c := range []struct {
		typeName string
		style    value.Style
		// expected is what PostgreSQL reads as the same value, or "refused: " and part of the cause.
		text, expected string
	}{
		{"date[]", dmy, `[0:1][1:2]={{01/02/2024, null},{ "2.3.2024",2024-03}}`, "[0:1][1:2]={{2024-02-01,NULL},{2024-03-02,2024-03-01}}"},
		{"date[]", unset, "{2024-01-02,01/02/2024}", "refused: source.date_order"},
		{"date[]", dmy, "{01/02/2024", "refused: malformed"},
		{"timestamptz[]", unset, `{"01.02.2024 10:00 CET",infinity}`, `{"2024-02-01 09:00Z",infinity}`},
		{"daterange", dmy, " [01/02/2024,) ", "[2024-02-01,)"},
		{"daterange", dmy, "empty", "empty"},
		{"datemultirange", dmy, "{ [01/02/2024,03/02/2024], empty }", "{[2024-02-01,2024-02-04)}"},
		{"visit", dmy, `("1/2/2024, ""x""",1/2/2024,1.5,"[""1.2.2024 10:00"",)")`, `("1/2/2024, ""x""",2024-02-01,1.5,"[2024-02-01 10:00Z,)")`},
		{"visit[]", dmy, `{"(\"a\\\\b\",1/2/2024,,)"}`, `{"(\"a\\\\b\",2024-02-01,,)"}`},
		{"visit", unset, "(1 2 3,,,)", "(1 2 3,,,)"},
		{"visit", unset, "(,,,,1)", "refused: malformed"},
		{"money[]", unset, `{"$1,250.75",3}`, "{1250.75,3}"},
		{"money[]", unset, `{"12,50"}`, "refused: source.decimal"},
		{"numeric[]", comma, `{"1.250,5",2.5,3}`, "{1250.5,2.5,3}"},
		{"numeric[]", comma, "{1.250}", "refused: different values"},
		{"int4range", value.Style{Decimal: "."}, `["1,250",2000)`, "[1250,2000)"},
	} {
		c.style.Zone = loadZone(t, "UTC")
		typ := o.findType(t, c.typeName)
		got, _ := o.load(t, typ, c.style, [][]byte{[]byte(c.text)})
		part, refused := strings.CutPrefix(c.expected, "refused: ")
		if refused && !strings.Contains(got[0].Cause, part) ||
			!refused && (got[0].Cause != "" || !bytes.Equal(got[0].Wire, o.store(t, typ, c.style, [][]byte{[]byte(c.expected)})[0].Wire)) {
			t.Errorf("%s as %s: got %+v, expected %s", c.text, c.typeName, got[0], c.expected)
		}
	}
}

// Whatever both read, they read alike, also when the punctuation is damaged.
func TestItemsMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	o.exec(t, visitType)
	style := value.Style{Zone: loadZone(t, "Europe/Dublin"), DateOrder: "dmy"}
	for typeName, layout := range map[string]string{
		"timestamptz[]": `{"%s", %s}`, "daterange": `["%s",%s]`, "datemultirange": `{(,"%s"), [%s,)}`, "visit": `("a,""b",%s,1,"[""%s"",)")`,
	} {
		typ := o.findType(t, typeName)
		texts := generateTexts(t, func(d randomSource) string {
			return d.mutateText(fmt.Sprintf(layout, generateDate(d), generateDate(d)), `{}[](),"\ `)
		})
		got, _ := o.load(t, typ, style, texts)
		both := 0
		for i, expected := range o.store(t, typ, style, texts) {
			if got[i].Cause != "" || expected.Refusal != "" {
				continue
			}
			both++
			if !bytes.Equal(got[i].Wire, expected.Wire) {
				t.Errorf("%q as %s is not %s", texts[i], typeName, expected.Printed)
			}
		}
		if both < len(texts)/20 {
			t.Errorf("a weak test: both read only %d values of %s", both, typeName)
		}
	}
}
