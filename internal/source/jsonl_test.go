package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/value"
)

func TestJSONLines(t *testing.T) {
	document := []Column{{Name: "v", Type: value.Type{Name: "json", Kind: value.JSON, Mod: -1}}}
	number := []Column{{Name: "v", Type: value.NumericType}}
	many := strings.Repeat("{}\n", headerSampleRows)
	runFileCases(t, "f.jsonl", []fileCase{
		{
			name: "absent, null and empty", content: "{\"id\":1}\n{\"id\":2,\"name\":null}\r\n\n { \"Name\" : \"\" , \"ID\":3 } ",
			expected: []string{"1: 1|NULL", "2: 2|NULL", "4: 3|"},
		},
		{name: "escapes", content: `{"\u0069d":true,"name":"a\n\"\u00e9\ud83d\ude00\/"}`, expected: []string{"1: true|a\n\"é😀/"}},
		{name: "nested", content: `{"id":[1, {"a":"]"}],"name":{"b":{}}}`, expected: []string{`1: [1, {"a":"]"}]|{"b":{}}`}},
		{
			name: "malformed lines", content: "{\"id\":1,\"name\":\"a\n{\"id\":2,\"name\":\"b\"}\n7\n{\"id\":3}{\"id\":4}\n",
			expected: []string{"2: 2|b", "bad 1: the line is not", "bad 3: the line is not", "bad 4: the line is not"},
		},
		{
			name: "bad escapes", content: `{"id":1,"name":"\ud83d"}` + "\n" + `{"name":"\u0000"}`,
			expected: []string{"bad 1: name", "bad 2: name"},
		},
		{name: "a key twice", content: `{"id":1,"name":"a","Name":"b","x":1,"x":2}`, expected: []string{"bad 1: two keys"}},
		{
			name: "aliases row by row", content: "{\"id\":1,\"title\":\"t\"}\n{\"title\":\"t\",\"name\":null}\n",
			options: withSource(config.Source{Aliases: map[string][]string{"name": {"Title"}}}), expected: []string{"1: 1|t", "2: NULL|NULL"},
		},
		{
			name: "strings in a json column", content: "{\"v\":\"{\\\"a\\\":1}\"}\n{\"v\":\"7\"}\n{\"v\":7}\n{\"v\":\"[x\"}",
			columns: document, expected: []string{`1: {"a":1}`, `2: "7"`, `3: 7`, `4: "[x"`},
		},
		{
			name: "numbers are exact", content: "{\"v\":1.250}\n{\"v\":\"1,5\"}\n{\"v\":\"\"}",
			options: withSource(config.Source{Decimal: ","}), columns: number, expected: []string{"1: 1.250", "2: 1.5", "3: NULL"},
		},
		{name: "optional", content: `{"id":1}`, options: withSource(config.Source{Optional: []string{"name"}}), expected: []string{"1: 1|NULL"}},
		{name: "empty", content: "\n"},
		{name: "missing", content: `{"id":1,"nmae":2}`, refusal: "no column name"},
		{name: "missing to the end", content: many + `{"id":1}`, refusal: "no column name"},
		{name: "array", content: "[\n{\"id\":1}]", refusal: "one JSON array"},
		{name: "not UTF-8", content: "{\"id\":1,\"name\":\"\xe9\"}", refusal: "source.encoding"},
		{
			name: "deep", content: `{"id":1,"name":2}` + "\n" + `{"id":` + strings.Repeat("[", 1<<20),
			refusal: "line 2: its JSON is nested deeper",
		},
	})
}

func TestJSONKeyAfterHeaderSample(t *testing.T) {
	f := writeFile(t, "f.ndjson", strings.Repeat("{\"id\":1,\"Other\":2}\n", headerSampleRows)+`{"name":"late"}`)
	r, err := readFile(t.Context(), f, Options{}, textColumns("id", "name"))
	requireNoError(t, err)
	if last := r.formatted[len(r.formatted)-1]; last != "1001: NULL|late" || !slices.Equal(r.ignored, []string{"Other"}) {
		t.Errorf("the last row is %q and %q are ignored", last, r.ignored)
	}
}

// FuzzJSON holds the splitter to encoding/json: the same lines are objects, with the same field.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":"x\ty\u00e9\ud83d\ude00","b":[1,{"c":null}]}`, ` { "b" : -0.5e+3 , "a" : [true,"\"",[]] } `, `{"a":01}`, `{"a":"\ud800"}`, `{}`, `{"a":1,}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		line := text[:indexOrLineEnd(text, 0, '\n')]
		s := &jsonSplitter{keys: map[string]*jsonKey{}, findColumnIndex: func(key string) int { return slices.Index([]string{"a"}, key) }}
		var expected map[string]json.RawMessage
		valid := json.Unmarshal(line, &expected) == nil && expected != nil
		// The second time, the splitter guesses the keys.
		for range 2 {
			r := row{fields: make([][]byte, 1)}
			err := s.splitRow(text, &r)
			if errors.Is(err, errJSONDepth) || strings.HasPrefix(r.cause, "two keys") {
				return
			}
			if err != nil || valid != (r.cause == "" && !r.isEmpty) || r.size != skipLineEnd(text, len(line)) ||
				valid && !bytes.Equal(r.fields[0], expected["a"]) {
				t.Fatalf("%q gives %+v and %v, expected %q", text, r, err, expected)
			}
		}
		if valid && expected["a"] != nil && utf8.Valid(line) {
			checkJSONValue(t, expected["a"])
		}
	})
}

func checkJSONValue(t *testing.T, field []byte) {
	t.Helper()
	if field[0] == '[' {
		if array, err := appendArray(nil, field, false); err == nil && array[len(array)-1] != '}' {
			t.Errorf("%s gives the array %s", field, array)
		}
	}
	var expected, again string
	if field[0] != '"' || json.Unmarshal(field, &expected) != nil {
		return
	}
	got, err := unquoteJSON(field, new([]byte))
	if err == nil && string(got) != expected || err != nil && !strings.ContainsRune(expected, utf8.RuneError) {
		t.Errorf("%s gives %q and %v, expected %q", field, got, err, expected)
	}
	if err := json.Unmarshal(appendJSONString(nil, []byte(expected)), &again); err != nil || again != expected {
		t.Errorf("%q is quoted as %q: %v", expected, again, err)
	}
}
