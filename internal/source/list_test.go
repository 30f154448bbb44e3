package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/value"
)

func createDirectoryWith(t *testing.T, names ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "odd [name]")
	for _, name := range names {
		path := filepath.Join(dir, name)
		requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		requireNoError(t, os.WriteFile(path, nil, 0o600))
	}
	return dir
}

func formatFiles(files []File) (formatted []string) {
	for _, f := range files {
		if f.Dated {
			f.Name += time.UnixMicro(f.Date).UTC().Format(" 2006-01-02 15:04:05.999")
		}
		formatted = append(formatted, f.Name)
	}
	return formatted
}

func TestListFiles(t *testing.T) {
	for pattern, expected := range map[string][]string{
		"in/a_{date}.csv": {
			"in/a_20240130.csv 2024-01-29 23:00:00", "in/a_2024-01-31.csv 2024-01-30 23:00:00", "in/a_2024-01-31_0630.csv 2024-01-31 05:30:00",
			"in/a_20240131123000.csv 2024-01-31 11:30:00", "in/a_2024-01-31T12-30-15Z.csv 2024-01-31 12:30:15",
		},
		"b_{date}*.csv": {"b_2024-01-31_0001.csv 2024-01-30 23:00:00", "b_2024-01-31_0002.csv 2024-01-30 23:00:00",
			"b_2024-01-31_120000_x.csv 2024-01-31 11:00:00"},
		"*_{date}.csv":      {"shop12345678_20240131.csv 2024-01-30 23:00:00"},
		"day={date}/p*.csv": {"day=2024-01-31/p1.csv 2024-01-30 23:00:00", "day=2024-02-01/p0.csv 2024-01-31 23:00:00"},
		"*/x[1].csv":        {"in/x[1].csv"},
		"./in/plain.csv":    {"in/plain.csv"},
		"*.csv":             {"a.csv", "b.csv"},
	} {
		names := []string{"in/a_latest.txt", ".hidden.csv", "directory.csv/inner"}
		for _, formatted := range expected {
			names = append(names, strings.Fields(formatted)[0])
		}
		files, err := ListFiles(pattern, createDirectoryWith(t, names...), value.NewZone(time.FixedZone("", 3600)))
		if got := formatFiles(files); err != nil || !slices.Equal(got, expected) {
			t.Errorf("%s gives %q and %v, expected %q", pattern, got, err, expected)
		}
	}
}

func TestListErrors(t *testing.T) {
	dir := createDirectoryWith(t, "a_2024-02-30.csv")
	_, err := ListFiles("a_{date}.csv", dir, nil)
	requireError(t, err, fault.ErrRefused, "2024-02-30 in its name is no date")
	for _, pattern := range []string{"b*.csv", "none/*.csv", "b.csv"} {
		if _, err := ListFiles(pattern, dir, nil); err == nil || !strings.Contains(err.Error(), "no file matches") {
			t.Errorf("%s gives %v", pattern, err)
		}
	}
}

func TestListNamed(t *testing.T) {
	dir := createDirectoryWith(t, "late/a_20240131.csv", "late/fix.csv")
	t.Chdir(filepath.Join(dir, "late"))
	for path, expected := range map[string]string{
		"a_20240131.csv": "late/a_20240131.csv 2024-01-31 00:00:00",
		"*_{date}.csv":   "late/a_20240131.csv 2024-01-31 00:00:00",
		"a_*.csv":        "late/a_20240131.csv 2024-01-31 00:00:00",
		"fix.csv":        "late/fix.csv",
	} {
		files, err := ListNamed(path, "in/a_{date}.csv", dir, nil)
		if got := formatFiles(files); err != nil || !slices.Equal(got, []string{expected}) {
			t.Errorf("%s gives %q and %v, expected %q", path, got, err, expected)
		}
		if err == nil && files[0].Stamp != "" {
			t.Errorf("%s was just written, yet has a stamp", path)
		}
	}
}
