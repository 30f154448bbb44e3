package keycache

import (
	"bytes"
	"cmp"
	"testing"

	"pgregory.net/rapid"
)

// parts is a key with one part of each kind. The bytes come twice, to end the key and to precede another part.
type parts struct {
	head, text []byte
	n          int64
	tail       []byte
}

var anyParts = rapid.Custom(func(t *rapid.T) parts {
	awkward := rapid.SliceOfN(rapid.SampledFrom([]byte{0x00, 0x01, 0xff}), 0, 3)
	text := rapid.SliceOfN(rapid.SampledFrom([]byte{0x01, 0xff}), 0, 2)
	return parts{awkward.Draw(t, "head"), text.Draw(t, "text"), rapid.Int64().Draw(t, "n"), awkward.Draw(t, "tail")}
})

func (p parts) key() []byte {
	return AppendBytes(AppendInt(AppendText(AppendBytes(nil, p.head), p.text), p.n), p.tail)
}

func (p parts) compare(q parts) int {
	return cmp.Or(bytes.Compare(p.head, q.head), bytes.Compare(p.text, q.text), cmp.Compare(p.n, q.n), bytes.Compare(p.tail, q.tail))
}

func TestKeysSortAsTheirParts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, q := anyParts.Draw(t, "p"), anyParts.Draw(t, "q")
		// Making the leading parts equal one by one lets each later part decide.
		for _, equalise := range []func(){func() {}, func() { q.head = p.head }, func() { q.text = p.text }, func() { q.n = p.n }} {
			equalise()
			if got, expected := bytes.Compare(p.key(), q.key()), p.compare(q); got != expected {
				t.Fatalf("%v and %v compare as %d, their keys as %d", p, q, expected, got)
			}
		}
	})
}

func TestKeysDecode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expected := anyParts.Draw(t, "parts")
		var got parts
		rest := expected.key()
		got.head, rest = CutBytes(rest)
		got.text, rest = CutText(rest)
		got.n, rest = CutInt(rest)
		got.tail, rest = CutBytes(rest)
		if got.compare(expected) != 0 || len(rest) > 0 || got.head == nil || got.text == nil {
			t.Fatalf("got %#v and the rest %v, expected %#v", got, rest, expected)
		}
	})
}
