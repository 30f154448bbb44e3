package source

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/value"
)

func encodeUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func withSource(s config.Source) Options { return Options{Source: s} }

func TestCSVDialects(t *testing.T) {
	plain := []string{"2: 1|Zoë", "3: 2|Bo"}
	runFileCases(t, "f.csv", []fileCase{
		{name: "clean", content: "id,name\n1,Zoë\n2,Bo\n", expected: plain},
		{name: "no final newline", content: "id,name\n1,Zoë\n2,Bo", expected: plain},
		{name: "CRLF", content: "id,name\r\n1,Zoë\r\n2,Bo\r\n", expected: plain},
		{name: "CR", content: "id,name\r1,Zoë\r2,Bo\r", expected: plain},
		{name: "semicolons", content: "ID;Name\n1;Zoë\n2;Bo\n", expected: plain},
		{name: "tabs", content: "id\tname\n1\tZoë\n2\tBo\n", expected: plain},
		{name: "pipes", content: "name|id\nZoë|1\nBo|2\n", expected: plain},
		{name: "quoted with semicolons", content: "\"id\";\"name\"\n\"1\";\"Zoë\"\n\"2\";\"Bo\"\n", expected: plain},
		{name: "set delimiter", content: "id~name\n1~Zoë\n2~Bo\n", options: withSource(config.Source{Delimiter: "~"}), expected: plain},
		{name: "spaces", content: " id , name\n1 ,\tZoë \n  \"2\" , \"Bo\"\t\n", expected: plain},
		{name: "UTF-8 mark", content: "\uFEFF\"id\",name\n1,Zoë\n2,Bo\n", expected: plain},
		{name: "UTF-16LE mark", content: encodeUTF16("id\tname\r\n1\tZoë\r\n2\tBo\r\n", unicode.LittleEndian, unicode.UseBOM), expected: plain},
		{name: "UTF-16BE mark", content: encodeUTF16("id,name\n1,Zoë\n2,Bo\n", unicode.BigEndian, unicode.UseBOM), expected: plain},
		{
			name: "set encoding", content: "id,name\n1,Zo\xeb\n2,Bo\n", options: withSource(config.Source{Encoding: "windows-1252"}),
			expected: plain,
		},
		{
			name: "mark beats setting", content: "\uFEFFid,name\n1,Zoë\n2,Bo\n", options: withSource(config.Source{Encoding: "latin1"}),
			expected: plain,
		},
		{name: "unnamed last columns", content: "id,name,,\n1,Zoë,,\n2,Bo\n", expected: plain},
		{name: "unnamed first column", content: ",id,name\n0,1,Zoë\n1,2,Bo\n", expected: plain},
		{name: "sep line", content: "sep=~\r\nid~name\r\n1~a,b\r\n", expected: []string{"3: 1|a,b"}},
		{name: "titles", content: "Customers, by name\nName;;\n\nid;name;x\n1;a,b;\n", expected: []string{"5: 1|a,b"}},
		{name: "empty rows", content: "\n\nid,name\n\n,\n1,a\n , \n,,,,\n  \n2,b\n\n", expected: []string{"6: 1|a", "10: 2|b"}},
		{name: "one column", content: "name\na;b\n\n\"\"\n", columns: textColumns("name"), expected: []string{"2: a;b", "4: "}},
		{name: "empty file"},
		{name: "only empty rows", content: "\uFEFF\r\n,,\r\n"},
		{name: "only a header", content: "id,name"},
	})
}

func TestCSVFields(t *testing.T) {
	runFileCases(t, "f.csv", []fileCase{
		{
			name: "NULL and empty", content: "id,name\n1,\n2,\"\"\n3,NA\n,\" \"\n",
			expected: []string{"2: 1|NULL", "3: 2|", "4: 3|NA", "5: NULL| "},
		},
		{
			name: "quoted empty number", content: "id\n\"\"\n", columns: []Column{{Name: "id", Type: value.Int8Type}},
			expected: []string{"2: NULL"},
		},
		{
			name: "NULL spellings", content: "id,name\n1,NA\n2,\"NA\"\n3, NA \n", options: withSource(config.Source{Null: []string{"NA"}}),
			expected: []string{"2: 1|NULL", "3: 2|NA", "4: 3|NULL"},
		},
		{
			name: "no trim", content: "id,name\n1, a \n \n2, \n", options: withSource(config.Source{Trim: new(false)}),
			expected: []string{"2: 1| a ", "4: 2| "},
		},
		{name: "line breaks", content: "id,name\r\n1,\"a\r\nb\nc\"\r\n2,\"\"\"d\"\"\"\r\n", expected: []string{"2: 1|a\r\nb\nc", "5: 2|\"d\""}},
		{name: "stray quote", content: "id,name\n1,5\" disk\n2,\"a\nb\"\n", expected: []string{"2: 1|5\" disk", "3: 2|a\nb"}},
		{name: "text after quote", content: "id,name\n1,\"Big\" Joe\n2,b\n", expected: []string{"3: 2|b", "bad 2: text follows"}},
		{
			name: "ragged", content: "id,name\n1\n2,b,c\n3,c,\n",
			expected: []string{"bad 2: wrong number", "bad 3: wrong number", "bad 4: wrong number"},
		},
		{name: "value under no name", content: "id,name,\n1,Acme, Inc\n", expected: []string{"bad 2: wrong number"}},
		{
			name: "joined files", content: "id,name\r\nid,names\r\n\uFEFFid,name\r\nid,name",
			expected: []string{"2: id|names", "bad 3: the row repeats the header", "bad 4: the row repeats the header"},
		},
		{name: "one column named like a value", content: "id\nid\n", columns: textColumns("id"), expected: []string{"2: id"}},
		{name: "NUL", content: "id,name\n1,a\x00b\n", expected: []string{"bad 2: name"}},
	})
}

func TestCSVRefusals(t *testing.T) {
	runFileCases(t, "f.csv", []fileCase{
		{name: "open quote", content: "id,name\n1,a\n2,\"b\n3,c\n", refusal: "f.csv line 3: a quote in this row never closes"},
		{name: "quote closed by a later row", content: "id,name\n1,\"a\n2,\"b\"\n", refusal: "line 2: a quote"},
		{name: "open quote in the header", content: "\"id,name\n1,a\n", refusal: "quote that never closes"},
		{name: "not UTF-8", content: "id,name\n1,a\n2,Zo\xeb\n", refusal: "line 3: byte 0xEB is not UTF-8; set source.encoding"},
		{
			name: "not the UTF-8 that was set", content: "id,name\n2,Zo\xeb\n", options: withSource(config.Source{Encoding: "utf-8"}),
			refusal: "source.encoding",
		},
		{name: "not the UTF-8 that was marked", content: "\uFEFFid,name\n2,Zo\xeb\n", refusal: "source.encoding"},
		{name: "header not UTF-8", content: "id,nam\xe9\n", refusal: "source.encoding"},
		{name: "unmarked UTF-16", content: encodeUTF16("id,name\n1,a\n", unicode.LittleEndian, unicode.IgnoreBOM), refusal: "source.encoding"},
		{name: "missing column", content: "id,nmae\n", refusal: `no column name; it has "id", "nmae". If it is "nmae"`},
		{name: "unusual delimiter", content: "id~name\n1~a\n", refusal: "source.delimiter"},
		{name: "two matches", content: "id,Name,NAME\n", refusal: `"Name" and "NAME" both match name`},
		{name: "long field", content: "id,name\n1," + strings.Repeat("x", maxFieldBytes+1), refusal: "line 2: a field is larger"},
		{name: "long row", content: "id,name\n1,a\n2,\"" + strings.Repeat("x\n", maxRowBytes/2+1), refusal: "line 3: the row is larger"},
		{name: "zstd window", content: "\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00", refusal: "zstd window is larger than the limit"},
		{name: "many columns", content: "id,name" + strings.Repeat(",x", maxColumns), refusal: "more columns"},
	})
}

func TestQuotes(t *testing.T) {
	const stray = "id\tname\n1\t\"Old Mill\n2\tPau\n3\tPipe 5\"\n"
	runFileCases(t, "f.tsv", []fileCase{
		{name: "stray", content: stray, refusal: "line 2: quotes join 3 lines"},
		{name: "stray with pipes", content: strings.ReplaceAll(stray, "\t", "|"), refusal: "source.quote"},
		{name: "stray in two columns", content: "id\tname\n\"1\ta\n2\t5\"\n", refusal: "source.quote"},
		{name: "line break", content: "id\tname\n1\t\"a\nb\"\n", expected: []string{"2: 1|a\nb"}},
		{name: "stated", content: stray, options: withSource(config.Source{Quote: `"`}), expected: []string{"2: 1|Old Mill\n2\tPau\n3\tPipe 5"}},
		{
			name: "none", content: stray, options: withSource(config.Source{Quote: "none"}),
			expected: []string{`2: 1|"Old Mill`, "3: 2|Pau", `4: 3|Pipe 5"`},
		},
		{
			name: "apostrophe", content: "'id','name'\n1,'it''s,\n\"a'\n2,bbbbbbbbb\n", options: withSource(config.Source{Quote: "'"}),
			expected: []string{"2: 1|it's,\n\"a", "4: 2|bbbbbbbbb"},
		},
	})
}

func TestHeaderWithoutExpectedNames(t *testing.T) {
	for content, expected := range map[string]string{
		"a;b\n1,5;2,5\n3;4\n":                   "a|b",
		"Report, 2024\n\na\tb\tc\n1\t2\t3\n":    "a|b|c",
		"Report,,\nBy Bo,,\na,b,c\n1,,\n2,,3\n": "a|b|c",
		"name\nSmith, J\nLee\nKim\n":            "name",
		"a,b,,,\n1,2,,,\n3,4,x,y,z\n":           "a|b",
		"a,b\n1,2,3\n4,5,6\n":                   "a|b",
		"a|b":                                   "a|b",
	} {
		in, err := OpenFile(writeFile(t, "f.txt", content), Options{})
		requireNoError(t, err)
		if got := strings.Join(in.Header(), "|"); got != expected {
			t.Errorf("%q has header %q, expected %q", content, got, expected)
		}
		requireNoError(t, in.Close())
	}
}

func TestCSVSpectrum(t *testing.T) {
	files, err := ListFiles("*.csv", findSample(t, "csv-spectrum/csvs"), nil)
	requireNoError(t, err)
	for _, f := range files {
		expectedJSON, err := os.ReadFile(filepath.Join(findSample(t, "csv-spectrum/json"), strings.TrimSuffix(f.Name, "csv")+"json"))
		requireNoError(t, err)
		var expected, got []map[string]string
		requireNoError(t, json.Unmarshal(expectedJSON, &expected))
		in, err := OpenFile(f, Options{})
		requireNoError(t, err)
		header := in.Header()
		r, err := readAll(t.Context(), in, textColumns(header...))
		requireNoError(t, err)
		for i, row := range r.wires {
			got = append(got, map[string]string{})
			for col, name := range header {
				got[i][name] = row[col]
			}
		}
		if !reflect.DeepEqual(got, expected) {
			t.Errorf("%s gives %q, expected %q", f.Name, got, expected)
		}
	}
}

func TestRowsAcrossBlockBoundaries(t *testing.T) {
	quoted := rapid.StringOf(rapid.RuneFrom([]rune("ab,\"\r\n é")))
	bare := rapid.StringMatching(`[ab]([ab" ]{0,9}[ab"])?`)
	rapid.Check(t, func(rt *rapid.T) {
		text, line := "a,b\n", int64(2)
		var expected result
		for range rapid.IntRange(0, 30).Draw(rt, "rows") {
			row := []string{quoted.Draw(rt, "quoted"), bare.Draw(rt, "bare")}
			fields := []string{` "` + strings.ReplaceAll(row[0], `"`, `""`) + `"`, row[1]}
			if rapid.Bool().Draw(rt, "swap") {
				slices.Reverse(row)
				slices.Reverse(fields)
			}
			written := strings.Join(fields, ",") + rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\r\r\n"}).Draw(rt, "end")
			expected.wires, expected.lines = append(expected.wires, row), append(expected.lines, line)
			text += written
			line += int64(strings.Count(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(written), "\n"))
		}
		got, err := readInBlocks(t, text, rapid.IntRange(1, 40).Draw(rt, "block"))
		if err != nil || len(got.bad) > 0 || !reflect.DeepEqual(got.wires, expected.wires) || !slices.Equal(got.lines, expected.lines) {
			rt.Fatalf("%q gives %q, bad rows %v, error %v; expected %q on lines %v", text, got.formatted, got.bad, err, expected.wires, expected.lines)
		}
	})
}

func readInBlocks(t *testing.T, text string, size int) (result, error) {
	t.Helper()
	return readInBlocksWith(t, text, size, Options{})
}

func readInBlocksWith(t *testing.T, text string, size int, o Options) (result, error) {
	t.Helper()
	o.ExpectedNames = []string{"a", "b"}
	f, remove, err := Spool(strings.NewReader(text))
	requireNoError(t, err)
	defer remove()
	in, err := OpenFile(f, o)
	if err != nil {
		return result{}, err
	}
	in.blockSize = size
	return readAll(t.Context(), in, textColumns("a", "b"))
}

var csvSeeds = []string{
	"1,2\n3,4", "\"a\"\"b\",\"c\r\nd\"\r\n", "5\" disk, \"x\" \n", "\"a\"b,c\n\"", ",\n\n\"\",\r", "\"0123456789,\n\",0123456789\n", " \"a\n\"\"\" ,\"\n",
}

// FuzzCSV holds the tokenizer to encoding/csv wherever that accepts the text.
func FuzzCSV(f *testing.F) {
	for _, seed := range csvSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, gotErr := tokenizeAll(text)
		standard := csv.NewReader(strings.NewReader(text))
		standard.FieldsPerRecord = -1
		expected, err := standard.ReadAll()
		// To encoding/csv, a lone CR is text.
		if err != nil || strings.Count(text, "\r") != strings.Count(text, "\r\n") {
			return
		}
		if gotErr != nil || !slices.EqualFunc(got, expected, slices.Equal) {
			t.Errorf("%q gives %q and %v, expected %q", text, got, gotErr, expected)
		}
	})
}

// tokenizeAll gives rows as encoding/csv does: without empty lines, and with LF for CRLF.
func tokenizeAll(text string) (rows [][]string, err error) {
	t := tokenizer{delimiter: ',', quote: '"'}
	r := row{fields: make([][]byte, len(text)+1)}
	for rest := []byte(text); len(rest) > 0; rest = rest[r.size:] {
		count, err := t.tokenize(rest, &r)
		if err != nil || r.cause != "" {
			return nil, errors.Join(err, errors.New(r.cause))
		}
		if isLineEnd(rest[0]) {
			continue
		}
		var fields []string
		for _, field := range r.fields[:count] {
			fields = append(fields, strings.ReplaceAll(string(field), "\r\n", "\n"))
		}
		rows = append(rows, fields)
	}
	return rows, nil
}

// FuzzBlocks requires that where blocks are cut changes nothing, whatever the text.
func FuzzBlocks(f *testing.F) {
	for i, seed := range csvSeeds {
		f.Add("a,b\n"+seed, uint8(i))
	}
	f.Add("sep=;\nTitle\na;b\n1;2\n", uint8(3))
	f.Add("{\"a\":1,\"b\":\"x\"}\r\n{\"b\":[\n", uint8(3))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		o := withSource(config.Source{FooterRows: new(int(size % 3)), Quote: []string{"", "", "'", "none"}[size%4]})
		expected, expectedErr := readInBlocksWith(t, text, blockSize, o)
		got, err := readInBlocksWith(t, text, int(size)+1, o)
		if (err == nil) != (expectedErr == nil) || err == nil && !reflect.DeepEqual(got, expected) {
			t.Errorf("%q gives %v and %v in small blocks, but %v and %v in one", text, got, err, expected, expectedErr)
		}
	})
}
