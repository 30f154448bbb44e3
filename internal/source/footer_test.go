package source

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

func withFooterRows(count int) Options { return withSource(config.Source{FooterRows: &count}) }

func TestTotalRowsAreRefused(t *testing.T) {
	const rows = "id,name,amount\na,Ulm,10\nb,Total SA,20\nc,Pau,35\n"
	for _, last := range []string{
		"Total,,65", "TOTAL,all,65", `"Grand Total:",,65`, "Sum,,65", "Summe,,65", "合計,,65", ",Total,65", "2025-01-31,Total,65", "** Totals **,,",
		"Total sales,,65", "Total: 3,,", "(3 rows),,", "Row count,3,", "TRAILER,3,65", "T,3,", "3,,", ",,65", "EOF,,", "Generated on 2025-01-31,,",
	} {
		f := writeFile(t, "f.csv", rows+last+"\n,,\n\n")
		if _, err := readFile(t.Context(), f, Options{}, textColumns("name", "amount")); err == nil ||
			!strings.Contains(err.Error(), "line 5: the row with") {
			t.Errorf("%q gives %v, expected a refusal", last, err)
		}
		for count, expected := range []int{4, 3} {
			if r, err := readFile(t.Context(), f, withFooterRows(count), textColumns("id")); err != nil || len(r.wires) != expected {
				t.Errorf("%q with footer_rows = %d gives %q and %v", last, count, r.formatted, err)
			}
		}
	}
	for _, last := range []string{"Total Energies,Paris,5", "d,Total,Paris", "Totalizer,,5", "d,,65", ",,66", "4,,", "T,Tours,3",
		"Line,Ulm,5"} {
		if _, err := readFile(t.Context(), writeFile(t, "f.csv", rows+last), Options{}, textColumns("id")); err != nil {
			t.Errorf("%q gives %v, expected a data row", last, err)
		}
	}
}

func TestFooterRows(t *testing.T) {
	runFileCases(t, "f", []fileCase{
		{name: "category", content: "id,name,n\n1,total,5\n2,total,6\n", expected: []string{"2: 1|total", "3: 2|total"}},
		{name: "total above a bad row", content: "id,name\n1,a\nTotal,\nbye\n", refusal: "source.footer_rows = 2"},
		{name: "JSON total", content: `{"id":1,"name":"a"}` + "\n" + `{"id":"Total","name":null}`, refusal: "line 2: the row with \"Total\""},
		{name: "JSON footer", content: `{"id":1,"name":"a"}` + "\n1 row\n \n", options: withFooterRows(1), expected: []string{"1: 1|a"}},
		{name: "only a footer", content: "id,name\n0 rows\n", options: withFooterRows(2)},
		{name: "open quote", content: "id,name\n1,\"a\n2,b\n2 rows\n", options: withFooterRows(1), refusal: "line 2: a quote"},
		{
			name: "more empty rows than a block holds", content: "id,name\n1,a\nend\n" +
				strings.Repeat(strings.Repeat(",", 62)+"\r\n", maxRowBytes/60),
			options: withFooterRows(1), expected: []string{"2: 1|a"},
		},
	})
}

func TestFooterIsFoundAcrossBlocks(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text, ids := "a,b\n", []string{}
		for i := range rapid.IntRange(0, 12).Draw(rt, "rows") {
			ids = append(ids, fmt.Sprint("r", i))
			text += ids[i] + rapid.SampledFrom([]string{",x\n", ",\"x\n,\n\"\r\n", ",x\r,\r \r", ",x\n\n\n\n\n\n"}).Draw(rt, "rest")
		}
		count, size := rapid.IntRange(0, 3).Draw(rt, "footer_rows"), rapid.IntRange(1, 40).Draw(rt, "block")
		r, err := readInBlocksWith(t, text, size, withFooterRows(count))
		expected := ids[:max(len(ids)-count, 0)]
		if err != nil || !slices.EqualFunc(r.wires, expected, func(row []string, id string) bool { return row[0] == id }) {
			rt.Fatalf("%q gives %q and %v, expected %q", text, r.formatted, err, expected)
		}
		end := rapid.SampledFrom([]string{"", "\r\n", "\n,\n,\n,\n\n\n\n\n\n\n"}).Draw(rt, "end")
		_, err = readInBlocks(t, text+"Total,5"+end, size)
		requireError(t, err, fault.ErrRefused, "source.footer_rows")
		r, err = readInBlocks(t, text+"x\nbye"+end, size)
		if err != nil || len(r.bad) != 2 || strings.Contains(r.bad[0].Cause, "footer_rows") || !strings.Contains(r.bad[1].Cause, "footer_rows") {
			rt.Fatalf("%q gives the bad rows %v and %v", text, r.bad, err)
		}
	})
}

func TestCountFooterRows(t *testing.T) {
	for content, expected := range map[string]int{"a,b\n1,2\n": 0, "a,b\nx\n1,2\nTotal,2\n": 1, "a,b\n1,2\nTotal,2\n1 row\n": 2} {
		in, err := OpenFile(writeFile(t, "f.csv", content), withFooterRows(0))
		requireNoError(t, err)
		_, err = in.Bind(textColumns("a", "b"))
		requireNoError(t, err)
		count := 0
		for b, err := range in.Stream[struct{}](t.Context(), nil) {
			requireNoError(t, err)
			count += b.CountFooterRows()
		}
		requireNoError(t, in.Close())
		if count != expected {
			t.Errorf("%q has %d footer rows, expected %d", content, count, expected)
		}
	}
}
