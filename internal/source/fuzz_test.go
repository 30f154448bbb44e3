package source

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/value"
)

// requireReadOrRefused opens content as a file without a name, and reads the columns that it says it has.
func requireReadOrRefused(t *testing.T, content []byte) {
	t.Helper()
	f, remove, err := Spool(bytes.NewReader(content))
	requireNoError(t, err)
	defer remove()
	in, err := OpenFile(f, Options{})
	if err == nil {
		readable := slices.DeleteFunc(in.Header(), func(name string) bool { return name == "Point" })
		_, err = readAll(t.Context(), in, textColumns(readable...))
	}
	if err != nil && !errors.Is(err, fault.ErrRefused) {
		t.Errorf("%q: %v", content, err)
	}
}

// FuzzHeader covers the choice of format, encoding, delimiter and header where no name is expected.
func FuzzHeader(f *testing.F) {
	for _, seed := range []string{"Title\n\na;b;\n1;2;\n", "sep=|\r\na|b\r\n", "\xff\xfea\x00\t\x00b\x00", "\uFEFF{\"a\":1}\n[",
		"a,\"b\nc\"\na,\"b\nc\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(requireReadOrRefused)
}

func FuzzParquet(f *testing.F) {
	f.Add([]byte(buildEdgeValueParquet(f)))
	f.Add([]byte(encodeParquet(f, []struct {
		Name *string `parquet:",dict,snappy"`
		N    int64   `parquet:",delta,zstd"`
	}{{new("a"), 1}, {nil, 7}})))
	f.Fuzz(requireReadOrRefused)
}

// FuzzPattern requires that any pattern compiles, and that a date found in a name is that name's, or no date at all.
func FuzzPattern(f *testing.F) {
	f.Add("a_{date}*.csv", "a_2024-01-31T06-30-00.250+01:00_eu.csv")
	f.Add("{date}/[*]{date}", "20240131/[x]20240201_0630")
	f.Fuzz(func(t *testing.T, text, name string) {
		if len(text) > 200 {
			t.Skip("no file name is so long")
		}
		p, err := newPattern(text, "/")
		requireNoError(t, err)
		found := p.extractDate(name)
		if found == "" {
			return
		}
		day := found[:len(time.DateOnly)]
		_, notDay := time.Parse(time.DateOnly, day)
		_, notTime := value.ParseTime(found, nil)
		if !strings.Contains(name, day) && !strings.Contains(name, strings.ReplaceAll(day, "-", "")) || notDay != nil && notTime == nil {
			t.Errorf("%q finds %q in %q", text, found, name)
		}
	})
}

// FuzzBindAsOf requires that nothing changes but the marks and the end.
func FuzzBindAsOf(f *testing.F) {
	for _, seed := range []string{`E'\'@as_of' "@as_of" @as_of;`, "$a$@as_of$a$ /* /* */ */ x<@as_of -- @as_of", "$1 $$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		got := bindAsOf(sql, asOfParameter)
		if !strings.HasPrefix(strings.ToUpper(sql), strings.ToUpper(got)) || bindAsOf(got, asOfParameter) != got {
			t.Errorf("%q gives %q", sql, got)
		}
		if quoted := "'" + strings.ReplaceAll(sql, "'", "''") + "'"; bindAsOf(quoted+asOfParameter, "T") != quoted+"T" {
			t.Errorf("%q is not left alone as a string", sql)
		}
	})
}
