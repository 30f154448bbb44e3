package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"testing/synctest"

	"github.com/zeebo/xxh3"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/value"
	"github.com/starload/starload/run"
)

func compressContent(tb testing.TB, extension, content string) string {
	tb.Helper()
	var b bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&b)
	if extension == ".zst" {
		var err error
		w, err = zstd.NewWriter(&b)
		requireNoError(tb, err)
	}
	_, err := io.WriteString(w, content)
	requireNoError(tb, errors.Join(err, w.Close()))
	return b.String()
}

func TestFormatsAreFoundWithoutAName(t *testing.T) {
	for _, plain := range []string{"id\n7\n", "\uFEFF{\"id\":7}", encodeParquet(t, []struct{ ID int64 }{{7}})} {
		for _, content := range []string{plain, compressContent(t, ".gz", plain), compressContent(t, ".zst", plain)} {
			f, remove, err := Spool(strings.NewReader(content))
			requireNoError(t, err)
			in, err := OpenFile(f, Options{})
			requireNoError(t, err)
			r, err := readAll(t.Context(), in, textColumns("id"))
			requireNoError(t, err)
			digest, err := f.Digest()
			requireNoError(t, err)
			remove()
			expected := xxh3.HashString128(content).Bytes()
			if len(r.wires) != 1 || r.wires[0][0] != "7" || !bytes.Equal(in.Digest(), expected[:]) || !bytes.Equal(digest, expected[:]) {
				t.Errorf("%q gives %q and the digests %x and %x", content, r.formatted, in.Digest(), digest)
			}
		}
	}
}

func TestTruncatedCompressionIsRefused(t *testing.T) {
	for _, extension := range []string{".gz", ".zst"} {
		whole := compressContent(t, extension, "id\n"+strings.Repeat("1234567\n", 50))
		for size := range len(whole) {
			_, err := readFile(t.Context(), writeFile(t, "f.csv"+extension, whole[:size]), Options{}, textColumns("id"))
			requireError(t, err, fault.ErrRefused, "cut short or damaged")
		}
		long := compressContent(t, extension, "id\n"+strings.Repeat("1234567\n", headSize/4))
		_, err := readFile(t.Context(), writeFile(t, "f.csv"+extension, long[:len(long)-2]), Options{}, textColumns("id"))
		requireError(t, err, fault.ErrRefused, "cut short or damaged")
	}
}

func TestGzipMembersAndPadding(t *testing.T) {
	first, second, padding := compressContent(t, ".gz", "id,name\n1,a\n"), compressContent(t, ".gz", "2,b\n"), strings.Repeat("\x00", 1000)
	runFileCases(t, "f.csv.gz", []fileCase{
		{name: "padded", content: first + compressContent(t, ".gz", "") + second + padding, expected: []string{"2: 1|a", "3: 2|b"}},
		{name: "zeroed member", content: first + padding + second, refusal: "damaged"},
		{name: "truncated member", content: first + second[:1], refusal: "damaged"},
	})
}

func TestBind(t *testing.T) {
	o := withSource(config.Source{
		Aliases:  map[string][]string{"name": {"Security", "Company"}, "code": {"order id"}},
		Optional: []string{"founded"},
	})
	columns := append(textColumns("order_id", "name", "code", "founded"), Column{Name: "order_id", Type: value.Int8Type, Required: true})
	r, err := readFile(t.Context(), writeFile(t, "f.csv", "Company,Order-ID,Security,Note\nc,007,s,\nc,x,s,\nc,,s,\nc,9\n"), o, columns)
	requireNoError(t, err)
	r.check(t, "2: 007|s|007|NULL|7", "bad 3: order_id", "bad 4: order_id it is NULL", "bad 5: wrong number")
	if !slices.Equal(r.ignored, []string{"Company", "Note"}) {
		t.Errorf("ignored %q", r.ignored)
	}
	if got := fmt.Sprintf("%s %s %q", r.bad[0].Value, r.bad[0].Raw, r.bad[0].Values); got != `x ,x,s, ["x" "s" "x" "" ""]` {
		t.Errorf("the bad value's row is %s", got)
	}
	if ragged := r.bad[2].Values; string(ragged[0]) != "9" || ragged[1] != nil || ragged[4][7] != 9 {
		t.Errorf("the ragged row's values are %q", ragged)
	}
}

func TestFileDate(t *testing.T) {
	const day = microsPerDay
	columns := []Column{{Name: "file_date", Type: value.TextType}, {Name: "file_date", Type: value.TimestamptzType}}
	for _, c := range []struct {
		content      string
		named, dated bool
		expected     string
	}{
		{"file_date\n1970-01-09", false, false, "1970-01-09"},
		{"file_date\n1970-01-09", false, true, "1970-01-09"},
		{"file_date\n1970-01-09", true, true, "1970-01-02"},
		{"other\nx", false, true, "1970-01-03"},
	} {
		f := writeFile(t, "f.csv", c.content)
		f.Date, f.Dated = day, c.named
		r, err := readFile(t.Context(), f, Options{FileDate: 2 * day, Dated: c.dated}, columns)
		requireNoError(t, err)
		r.check(t, "2: "+c.expected+"|"+c.expected+" 00:00:00+00")
	}
	_, err := readFile(t.Context(), writeFile(t, "f.csv", "other\nx"), Options{}, columns)
	requireError(t, err, fault.ErrRefused, "Put {date} in source.path")
}

func TestBatch(t *testing.T) {
	in, err := OpenFile(writeFile(t, "f.csv", "a,b,c\r\n\r\n\"x\"\"\",,31.01.2024\r\n"), Options{})
	requireNoError(t, err)
	_, err = in.Bind(append(textColumns("a", "b"), Column{Name: "c", Type: dateType}))
	requireNoError(t, err)
	var got string
	for b, err := range in.Stream(t.Context(), func(b *Batch, fields *[]byte) { *fields = b.Fields(0, 0, 2) }) {
		requireNoError(t, err)
		got = fmt.Sprintf("%x %s %d/%d; %v; %v", b.State, b.Raw(0), b.Done, b.Total, b.Reject(0, 2, "why"), b.Reject(0, -1, "why"))
	}
	requireNoError(t, in.Close())
	if expected := `000000027822ffffffff "x""",,31.01.2024 28/28; f.csv line 3, column c, value "31.01.2024": why; f.csv line 3: why`; got != expected {
		t.Errorf("got  %s\nexpected %s", got, expected)
	}
}

// openEndlessRows counts the rows that it is asked for.
func openEndlessRows(t *testing.T, made *atomic.Int64, o Options) *Input {
	t.Helper()
	text := strings.Repeat("x", 1000)
	in, err := OpenRows(run.Rows{Columns: []string{"a"}, All: func(yield func([]*string, error) bool) {
		for yield([]*string{&text}, nil) {
			made.Add(1)
		}
	}}, o)
	requireNoError(t, err)
	_, err = in.Bind(textColumns("a"))
	requireNoError(t, err)
	return in
}

// synctest also fails the test if a goroutine outlives the stream.
func TestReadingAheadIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ahead = 16 << 20
		var made atomic.Int64
		in := openEndlessRows(t, &made, Options{ReadAheadBytes: ahead})
		held := 0
		for b, err := range in.Stream[struct{}](t.Context(), nil) {
			requireNoError(t, err)
			held += b.Len()
			if held > ahead/1000 {
				synctest.Wait()
				break
			}
		}
		requireNoError(t, in.Close())
		if waiting := (made.Load() - int64(held)) * 1000; waiting <= 0 || waiting > ahead {
			t.Errorf("%d bytes were read ahead", waiting)
		}
	})
}

func TestShortBadRowsComeInSmallBatches(t *testing.T) {
	const rows = 100_000
	in, err := OpenFile(writeFile(t, "f.csv", "a,b\n"+strings.Repeat("1\n", rows)), Options{ExpectedNames: []string{"a"}})
	requireNoError(t, err)
	_, err = in.Bind(textColumns("a", "b"))
	requireNoError(t, err)
	line := int64(1)
	for b, err := range in.Stream[struct{}](t.Context(), nil) {
		requireNoError(t, err)
		if len(b.Bad)*estimateBadRowBytes(2) > maxBadBytes || b.Bad[0].Line != line+1 {
			t.Fatalf("after line %d come %d bad rows from line %d", line, len(b.Bad), b.Bad[0].Line)
		}
		line += int64(len(b.Bad))
	}
	if requireNoError(t, in.Close()); line != rows+1 {
		t.Errorf("the last line is %d", line)
	}
}

func TestEveryBatchReportsFileSize(t *testing.T) {
	const rows = 400_000
	in, err := OpenFile(writeFile(t, "f.csv", "a,b\n"+strings.Repeat("1234,56789\n", rows)), Options{ExpectedNames: []string{"a"}})
	requireNoError(t, err)
	_, err = in.Bind(textColumns("a", "b"))
	requireNoError(t, err)
	var read int64
	for b, err := range in.Stream[struct{}](t.Context(), nil) {
		requireNoError(t, err)
		read += int64(b.Len())
		if implied := read * b.Total / b.Done; implied < rows*9/10 || implied > rows*11/10 {
			t.Errorf("%d rows are %d of %d, which implies %d in all, expected about %d", read, b.Done, b.Total, implied, rows)
		}
	}
	requireNoError(t, in.Close())
}

func TestCancelEndsTheStream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := openEndlessRows(t, new(atomic.Int64), Options{})
	var last error
	for _, last = range in.Stream[struct{}](ctx, nil) {
		cancel()
	}
	requireNoError(t, in.Close())
	if !errors.Is(last, context.Canceled) {
		t.Errorf("the stream ended with %v", last)
	}
}

func TestCallerErrorIsNotTreatedAsEOF(t *testing.T) {
	in, err := OpenRows(run.Rows{Name: "feed", Columns: []string{"a"}, All: func(yield func([]*string, error) bool) {
		_ = yield([]*string{nil}, nil) && yield(nil, io.EOF)
	}}, Options{})
	requireNoError(t, err)
	_, err = readAll(t.Context(), in, textColumns("a"))
	requireError(t, err, io.EOF, "feed")
}
