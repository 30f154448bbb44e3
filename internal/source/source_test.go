package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var dateType = value.Type{Name: "date", Kind: value.Date, Mod: -1}

func textColumns(names ...string) []Column {
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i] = Column{Name: name, Type: value.TextType}
	}
	return columns
}

func listColumnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func writeFile(tb testing.TB, name, content string) File {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	requireNoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return File{Path: path, Name: name}
}

// findSample finds one of the published format samples, which are kept beside the repository.
func findSample(tb testing.TB, name string) string {
	tb.Helper()
	dir := filepath.FromSlash("../../../shared/data/formats")
	if _, err := os.Stat(dir); err != nil {
		tb.Skipf("the format samples are not in %s", dir)
	}
	return filepath.Join(dir, filepath.FromSlash(name))
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A result is all that an input gave.
type result struct {
	// wires has each valid row's values, with null for NULL.
	wires   [][]string
	lines   []int64
	bad     []BadRow
	ignored []string
	// drawn has each valid row as "line: value|value".
	formatted []string
}

const null = "\x00NULL"

func readAll(ctx context.Context, in *Input, columns []Column) (r result, err error) {
	defer func() { err = errors.Join(err, in.Close()) }()
	if r.ignored, err = in.Bind(columns); err != nil {
		return r, err
	}
	for b, err := range in.Stream[struct{}](ctx, nil) {
		if err != nil {
			return r, err
		}
		for row := range b.Len() {
			r.add(b.Batch, row, columns)
		}
		r.bad = append(r.bad, b.Bad...)
		b.Release()
	}
	return r, nil
}

func (r *result) add(b *Batch, row int, columns []Column) {
	wires, texts := make([]string, len(columns)), make([]string, len(columns))
	for i, c := range columns {
		wires[i], texts[i] = null, "NULL"
		if wire := b.Value(row, i); wire != nil {
			text, _ := c.Type.AppendText(nil, wire, b.in.options.Zone)
			wires[i], texts[i] = string(wire), string(text)
		}
	}
	r.wires, r.lines = append(r.wires, wires), append(r.lines, b.Line(row))
	r.formatted = append(r.formatted, fmt.Sprintf("%d: %s", b.Line(row), strings.Join(texts, "|")))
}

func readFile(ctx context.Context, f File, o Options, columns []Column) (result, error) {
	o.ExpectedNames = listColumnNames(columns)
	in, err := OpenFile(f, o)
	if err != nil {
		return result{}, err
	}
	return readAll(ctx, in, columns)
}

// A fileCase is a file and what reading it must give.
type fileCase struct {
	name, content string
	options       Options
	// columns are id and name, as text, unless set.
	columns []Column
	// expected has the valid rows as formatted, then each bad one as "bad line: cause".
	expected []string
	// refusal, if set, is part of the message that refuses the file.
	refusal string
}

func runFileCases(t *testing.T, fileName string, cases []fileCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if c.columns == nil {
				c.columns = textColumns("id", "name")
			}
			r, err := readFile(t.Context(), writeFile(t, fileName, c.content), c.options, c.columns)
			if c.refusal != "" {
				requireError(t, err, fault.ErrRefused, c.refusal)
				return
			}
			requireNoError(t, err)
			r.check(t, c.expected...)
		})
	}
}

// check compares valid rows whole, and bad rows by how they start.
func (r *result) check(tb testing.TB, expected ...string) {
	tb.Helper()
	got := slices.Clone(r.formatted)
	for _, bad := range r.bad {
		got = append(got, fmt.Sprintf("bad %d: %s", bad.Line, strings.TrimSpace(bad.Column+" "+bad.Cause)))
	}
	if !slices.EqualFunc(got, expected, func(g, w string) bool { return g == w || strings.HasPrefix(w, "bad ") && strings.HasPrefix(g, w) }) {
		tb.Errorf("got  %.300q\nexpected %.300q", got, expected)
	}
}

func requireError(tb testing.TB, err, kind error, part string) {
	tb.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		tb.Errorf("got error %v, expected %v with %q", err, kind, part)
	}
}
