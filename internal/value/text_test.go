package value_test

import (
	"strings"
	"testing"
)

func generateText(d randomSource) string {
	var b strings.Builder
	for range d.IntN(d.IntN(24) + 1) {
		b.WriteString(d.pick("a", "Z", " ", " ", "é", "€", "😀", "\t", "'", `\`, "\x7f", "\x01"))
		b.WriteString(d.pickRarely(40, "\x00", "\xff", "\xc3", "\xed\xa0\x80", "\xc0\x80", "\xf4\x90\x80\x80"))
	}
	return b.String() + strings.Repeat(" ", d.IntN(2)*d.IntN(8))
}

func generateBool(d randomSource) string {
	word := d.pick("true", "TRUE", "False", "yes", "NO", "on", "Off", "1", "0", "01", "\x11", "T\x12")
	return d.mutateText(word[:len(word)-d.IntN(2)*d.IntN(len(word))], "tfonye10 ")
}

func generateUUID(d randomSource) string {
	var b strings.Builder
	usual := !d.oneIn(3)
	for group := range 8 {
		b.WriteString(d.randomString("0123456789abcdefABCDEF", 4))
		if usual && group >= 1 && group <= 4 || !usual && d.oneIn(4) {
			b.WriteByte('-')
		}
	}
	if d.oneIn(5) {
		return d.mutateText("{"+b.String()+"}", "{}-0g")
	}
	return d.mutateText(b.String(), "{}-0g")
}

func generateBytea(d randomSource) string {
	return d.mutateText(d.pick(`\x`, `\x`, `\x`, "", `\\`, `\101`, "é")+d.randomString("0123456789abcdefAB", 2*d.IntN(6)), `\x 0g`)
}

func generateJSONValue(d randomSource, depth int) string {
	space := func() string { return d.pickRarely(4, " ", "\n", "\t ") }
	quoted := func() string {
		return `"` + d.pick("", "a", `\u0061`, "b", "é", `\u00E9`, "😀", `\ud83d\ude00`, `\/`, "/", `\n`, `\u000a`, `\"`, `\\`, `\\u0000`, "{,") +
			d.pickRarely(60, `\u0000`, `\ud83d`, `\ude00`, `\x`, "\n") + `"`
	}
	var parts []string
	switch choice := d.IntN(3 + 2*min(depth, 2)); {
	case choice == 0:
		return d.pick("true", "false", "null")
	case choice == 1:
		return quoted()
	case choice == 2:
		return d.pick("0", "-0", "0.00", "1", "1.0", "10e-1", "-1", "100", "1E+2", "0.5", "5e-1") + d.pickRarely(60, "e999999", "e600", ".")
	case choice%2 == 1:
		for range d.IntN(3) {
			parts = append(parts, space()+generateJSONValue(d, depth-1)+space())
		}
		return "[" + strings.Join(parts, ",") + space() + "]"
	}
	for range d.IntN(4) {
		parts = append(parts, space()+quoted()+space()+":"+space()+generateJSONValue(d, depth-1))
	}
	return "{" + strings.Join(parts, ",") + space() + "}"
}

func generateJSON(d randomSource) string {
	return d.mutateText(generateJSONValue(d, 3), `{}[]",:\0e-. `)
}

func TestOtherTypesMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	o.exec(t, "CREATE DOMAIN code AS varchar(5); CREATE DOMAIN short_code AS code")
	for name, generate := range map[string]func(randomSource) string{
		"text": generateText, "short_code": generateText, "char(6)": generateText, "bpchar": generateText,
		"boolean": generateBool, "uuid": generateUUID, "bytea": generateBytea, "json": generateJSON, "jsonb": generateJSON,
	} {
		t.Run(name, func(t *testing.T) { o.compare(t, comparison{typeName: name, generate: generate}) })
	}
}
