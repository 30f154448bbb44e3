package value_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// The generators here draw from few values, so that many spellings are equal.

func generateSmallNumber(d randomSource) string {
	return d.pick("", "-") + d.pick("0", "0.0", "4.5", "4.50", "45e-1", "10000", "1e4", "10000.00000", "0.0001", "0.00010", "NaN")
}

func generateSmallInterval(d randomSource) string {
	return fmt.Sprintf("%d months %d days %d hours", d.IntN(3)-1, 30*(d.IntN(3)-1)+d.IntN(3)-1, 12*(d.IntN(9)-4)) +
		d.pickRarely(9, " 178956969 years")
}

func generateShortChars(d randomSource) string { return d.randomString("a \t", d.IntN(5)) }

func generateSmallDocument(d randomSource) string { return generateJSONValue(d, 2) }

func quoteItem(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

func arrayOf(generate func(randomSource) string) func(randomSource) string {
	return func(d randomSource) string {
		layout := d.pick("{%s,%s}", "[0:1]={%s,%s}", "{{%s},{%s}}", "{%s,NULL}%.0s", "{}%.0s%.0s")
		return fmt.Sprintf(layout, quoteItem(generate(d)), quoteItem(generate(d)))
	}
}

func generateSmallRange(d randomSource) string {
	return d.pick("[", "(") + d.pick("", "1", "1.0") + "," + d.pick("", "1.00", "2.5", "2.50") + d.pick("]", ")")
}

func TestCanonicalFormsAreEqualWhenValuesAre(t *testing.T) {
	o := newOracle(t)
	o.exec(t, "CREATE TYPE pair AS (amount numeric, label text)")
	o.exec(t, "CREATE TYPE mood AS ENUM ('a', 'b', 'c'); CREATE TYPE diary AS (today mood, earlier mood[])")
	fewMoods := func(d randomSource) string { return d.pick("a", "b", "c") }
	for name, generate := range map[string]func(randomSource) string{
		"numeric": generateSmallNumber, "real": generateSmallNumber, "double precision": generateSmallNumber, "interval": generateSmallInterval,
		"bpchar": generateShortChars, "text": generateShortChars, "json": generateSmallDocument, "jsonb": generateSmallDocument,
		"numeric[]": arrayOf(generateSmallNumber), "interval[]": arrayOf(generateSmallInterval), "jsonb[]": arrayOf(generateSmallDocument), "text[]": arrayOf(generateShortChars),
		"numrange": generateSmallRange, "nummultirange": func(d randomSource) string {
			return "{" + generateSmallRange(d) + d.pickRarely(2, ",[7,8]", ",[7.0,8]") + "}"
		},
		"mood[]": arrayOf(fewMoods), "diary": func(d randomSource) string {
			return "(" + fewMoods(d) + "," + quoteItem(arrayOf(fewMoods)(d)) + ")"
		},
		"pair[]": arrayOf(func(d randomSource) string {
			return "(" + d.pickRarely(2, generateSmallNumber(d)) + "," + d.pick("", "a") + ")"
		}),
	} {
		t.Run(name, func(t *testing.T) { checkCanonical(t, o, o.findType(t, name), generateTexts(t, generate)) })
	}
}

// checkCanonical has PostgreSQL rank the values together with their canonical forms.
func checkCanonical(t *testing.T, o *oracle, typ value.Type, texts [][]byte) {
	t.Helper()
	compared := typ
	if typ.Kind == value.JSON {
		compared = o.findType(t, "jsonb")
	}
	loaded, _ := o.load(t, typ, value.Style{}, texts)
	rankable, _ := o.load(t, compared, value.Style{}, texts)
	var originals []string
	var forms [][]byte
	for i, result := range loaded {
		if rankable[i].Cause == "" {
			originals, forms = append(originals, string(texts[i])), append(forms, typ.AppendCanonical([]byte("x"), result.Wire)[1:])
		}
	}
	converter := pg.NewConverter(o.dial, "UTC")
	printed, err := converter.Render(t.Context(), typ, forms)
	requireNoError(t, err)
	requireNoError(t, converter.Close(t.Context()))
	rows, _ := o.conn.Query(t.Context(), fmt.Sprintf(`SELECT dense_rank() OVER (ORDER BY v::%s)
		FROM unnest($1::text[]) WITH ORDINALITY AS t(v, n) ORDER BY n`, compared.Name), append(printed, originals...))
	ranks, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	requireNoError(t, err)
	formOfRank := map[int64]string{}
	for i, form := range forms {
		rank := ranks[len(forms)+i]
		if ranks[i] != rank {
			t.Fatalf("%q has the canonical form %q, which is another value", originals[i], printed[i])
		}
		if other, ok := formOfRank[rank]; ok && other != string(form) {
			t.Fatalf("%q has the canonical form %q, but an equal value has %q", originals[i], form, other)
		}
		formOfRank[rank] = string(form)
	}
	if len(formOfRank) < 5 || len(formOfRank) == len(forms) {
		t.Errorf("a weak test: %d spellings of %d values", len(forms), len(formOfRank))
	}
	if expected := strings.HasPrefix(typ.Name, "text"); typ.IsCanonical() != expected {
		t.Errorf("IsCanonical is %t", !expected)
	}
}

func TestCanonicalFormsOmitUserOIDs(t *testing.T) {
	o := newOracle(t)
	for _, schema := range []string{"original", "restored"} {
		o.exec(t, fmt.Sprintf(`CREATE SCHEMA %[1]s; CREATE TYPE %[1]s.mood AS ENUM ('a'); CREATE DOMAIN %[1]s.id AS int;
			CREATE TYPE %[1]s.pair AS (n int, moods %[1]s.mood[]); CREATE TYPE %[1]s.span AS RANGE (subtype = %[1]s.pair)`, schema))
	}
	convert := func(name, text string) (wire, canonical []byte) {
		typ := o.findType(t, name)
		wire = o.store(t, typ, value.Style{}, [][]byte{[]byte(text)})[0].Wire
		return wire, typ.AppendCanonical(nil, wire)
	}
	for name, text := range map[string]string{"mood[]": "{}", "id[]": "{1,NULL}", "pair": "(1,{a})", "pair[]": `{"(1,{a})"}`,
		"span": `["(1,{a})",)`} {
		originalWire, original := convert("original."+name, text)
		restoredWire, restored := convert("restored."+name, text)
		if bytes.Equal(originalWire, restoredWire) || !bytes.Equal(original, restored) || o.findType(t, "original."+name).IsCanonical() {
			t.Errorf("%s: wire %x and %x, canonical %x and %x", name, originalWire, restoredWire, original, restored)
		}
	}
	// Stored hashes depend on the canonical form of built-in element types.
	for _, name := range []string{"int[]", "text[]", "numeric[]"} {
		if wire, canonical := convert(name, "{1,NULL}"); !bytes.Equal(wire, canonical) {
			t.Errorf("%s: canonical form %x, expected %x", name, canonical, wire)
		}
	}
}
