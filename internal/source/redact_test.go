package source

import (
	"strings"
	"testing"

	"github.com/starload/starload/internal/value"
)

// readRawRows returns the raw form of every row, valid or not, for the columns id, an integer, and name.
func readRawRows(t *testing.T, name, content string) (rows []string, err error) {
	t.Helper()
	f, remove, err := Spool(strings.NewReader(content))
	requireNoError(t, err)
	defer remove()
	f.Name = name
	o := withFooterRows(0)
	o.ExpectedNames, o.Source.Optional = []string{"id", "name"}, []string{"name"}
	in, err := OpenFile(f, o)
	if err != nil {
		return nil, err
	}
	defer func() { requireNoError(t, in.Close()) }()
	if _, err := in.Bind([]Column{{Name: "id", Type: value.Int8Type}, {Name: "name", Type: value.TextType}}); err != nil {
		return nil, err
	}
	for b, err := range in.Stream[struct{}](t.Context(), nil) {
		if err != nil {
			return nil, err
		}
		for i := range b.Len() {
			rows = append(rows, string(b.Reject(i, -1, "").Raw))
		}
		for _, bad := range b.Bad {
			rows = append(rows, string(bad.Raw))
		}
	}
	return rows, nil
}

func TestUnlistedFieldsAreRedacted(t *testing.T) {
	for content, expected := range map[string]string{
		"id,name\n1,a,b":                                    "1,a,b",
		"id,name,,\n1,a,b":                                  "1,a,b",
		"id,ssn,name\n 1 , \"S,\"\"\n\" ,\"a,b\"":           ` 1 ,,"a,b"`,
		",id,name,,\nS,1,a,,":                               ",1,a,,",
		"id;name;ssn\n1;a;b;S":                              "1;a;;",
		"id,name,ssn\n1,S":                                  "1,",
		"ssn,id,name\n\"S\" S,1,a":                          ",1,a",
		`{"ssn":"S","ID":1, "x" : [{"id":"S"}] }`:           `{"ssn":null,"ID":1, "x" : null }`,
		`{"id":1,"ssn":"S`:                                  `{"id":1,`,
		`{"id":1} x`:                                        `{"id":1} x`,
		`{"id":1,"ssn":"S"}{"id":2,"ssn":"S"}`:              `{"id":1,"ssn":null}`,
		`{"id":1,"ssn":"S"}` + "\n" + `x{"id":1,"ssn":"S"}`: `{"id":1,"ssn":null}|`,
	} {
		rows, err := readRawRows(t, "f", content)
		if got := strings.Join(rows, "|"); err != nil || got != expected {
			t.Errorf("%q gives %q and %v, expected %q", content, got, err, expected)
		}
	}
}

// FuzzRedaction requires that an unlisted last field stays out of the raw row, whatever precedes it.
func FuzzRedaction(f *testing.F) {
	for _, seed := range []string{"1,a", `"1"x,"a,`, "1", `{"id":1`, `{"id":[1,{"a":2}],"name":"a"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		if strings.ContainsAny(start, "§\r\n") {
			t.Skip("the input must be part of one row")
		}
		for name, content := range map[string]string{
			"f.csv": "id,name,ssn\n" + start + ",§", "f.jsonl": `{"id":1,"ssn":1}` + "\n" + start + `,"ssn":"§"}`,
		} {
			if rows, _ := readRawRows(t, name, content); strings.Contains(strings.Join(rows, ""), "§") {
				t.Errorf("%q gives %q", content, rows)
			}
		}
	})
}
