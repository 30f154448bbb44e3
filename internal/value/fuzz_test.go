package value_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/starload/starload/internal/value"
)

func addSeeds(f *testing.F, generators ...func(randomSource) string) {
	d := randomSource{rand.New(rand.NewPCG(*seed, 0))}
	for _, generate := range generators {
		for range 40 {
			f.Add([]byte(generate(d)))
		}
	}
}

// encodeChecked holds an Encoder to what every caller relies on. It returns nil for text that is not read.
func encodeChecked(t *testing.T, typ value.Type, style value.Style, text []byte) []byte {
	t.Helper()
	before := bytes.Clone(text)
	out, err := value.NewEncoder(typ, style)([]byte("kept"), text)
	wire, kept := bytes.CutPrefix(out, []byte("kept"))
	if !kept || err != nil && len(wire) > 0 || !bytes.Equal(text, before) {
		t.Fatalf("%q as %s damages its arguments: %q, %v", text, typ.Name, out, err)
	}
	if err != nil {
		return nil
	}
	if value.CheckText(text) != nil {
		t.Fatalf("%q as %s is read, though PostgreSQL takes no such text", text, typ.Name)
	}
	printed, _ := typ.AppendText(nil, wire, style.Zone)
	again, err := value.NewEncoder(typ, value.Style{Zone: style.Zone, Exact: true})(nil, printed)
	if !errors.Is(err, value.ErrNeedsServer) && (err != nil || !bytes.Equal(again, wire)) {
		t.Fatalf("%q as %s is %x, but its text %q is %x, %v", text, typ.Name, wire, printed, again, err)
	}
	return wire
}

// encodeBothWays also reads text with a leading space, which no fast path takes.
func encodeBothWays(t *testing.T, typ value.Type, style value.Style, text []byte) {
	t.Helper()
	fast, slow := encodeChecked(t, typ, style, text), encodeChecked(t, typ, style, append([]byte(" "), text...))
	if !bytes.Equal(fast, slow) {
		t.Fatalf("%q as %s with %+v is %x, but %x after a space", text, typ.Name, style, fast, slow)
	}
}

func FuzzNumber(f *testing.F) {
	addSeeds(f, func(d randomSource) string {
		return d.pick("(", "US$", "-€", "") + generateInteger(d) + d.pick(")", "-", " €")
	}, generateInteger, generateFloat, func(d randomSource) string {
		return "1" + d.pick(",", ".", " ") + "250" + d.pick(",", ".") + d.randomDigits(4)
	})
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, mark := range []string{"", ".", ","} {
			for _, typ := range []value.Type{int4Type, value.Int8Type, float4Type, float8Type, value.NumericType, priceType, moneyType} {
				encodeBothWays(t, typ, value.Style{Decimal: mark}, text)
			}
		}
		if wire := encodeChecked(t, priceType, value.Style{}, text); wire != nil {
			printed, _ := priceType.AppendText(nil, wire, nil)
			exact, ok := new(big.Rat).SetString(strings.TrimSpace(string(text)))
			if ok && strings.Replace(exact.FloatString(2), "-0.00", "0.00", 1) != string(printed) {
				t.Fatalf("%q is rounded to %s, expected %s", text, printed, exact.FloatString(2))
			}
		}
	})
}

func FuzzDateTime(f *testing.F) {
	addSeeds(f, generateDateTime, generateTime, func(d randomSource) string { return `{"` + generateDate(d) + `",NULL}` })
	zone := loadZone(f, "America/Santiago")
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, order := range []string{"", "dmy", "mdy", "ymd"} {
			for _, typ := range []value.Type{dateType, timestampType, value.TimestamptzType, timeType, timetzType, datesType} {
				encodeBothWays(t, typ, value.Style{Zone: zone, DateOrder: order}, text)
			}
		}
	})
}

func FuzzText(f *testing.F) {
	addSeeds(f, generateText, generateBool, generateUUID, generateBytea)
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, typ := range []value.Type{value.TextType, varchar20Type, char6Type, value.BoolType, uuidType, byteaType} {
			encodeChecked(t, typ, value.Style{}, text)
		}
		if storable := string(text) == strings.ToValidUTF8(string(text), "") &&
			!bytes.Contains(text, []byte{0}); storable != (value.CheckText(text) == nil) {
			t.Fatalf("CheckText(%q) is %v", text, value.CheckText(text))
		}
	})
}

func FuzzJSON(f *testing.F) {
	addSeeds(f, generateJSON)
	f.Fuzz(func(t *testing.T, text []byte) {
		encodeChecked(t, jsonType, value.Style{}, text)
		if !json.Valid(text) || value.CheckText(text) != nil {
			return
		}
		canonical := jsonType.AppendCanonical(nil, text)
		if !json.Valid(canonical) || !bytes.Equal(jsonType.AppendCanonical(nil, canonical), canonical) {
			t.Fatalf("%q has the unstable canonical form %q", text, canonical)
		}
		// encoding/json merges halves of surrogate pairs, so only what needs no server is compared.
		var expected, got any
		if describeOutcome(jsonType, value.Style{}, string(text)) != "server" && json.Unmarshal(text, &expected) == nil {
			if err := json.Unmarshal(canonical, &got); err != nil || !reflect.DeepEqual(got, expected) {
				t.Fatalf("%q has the canonical form %q, which is another value", text, canonical)
			}
		}
	})
}
