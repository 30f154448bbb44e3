package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/fault"
)

func TestChangedFilesAreRefused(t *testing.T) {
	csv := "id\n" + strings.Repeat("7\n", 100)
	contents := map[string]string{
		"f.csv": csv, "f.csv.gz": compressContent(t, ".gz", csv), "f.csv.zst": compressContent(t, ".zst", csv),
		"f.jsonl": "{\"id\":7}\n{\"id\":7}\n", "f.parquet": encodeParquet(t, []struct{ ID int64 }{{7}}),
	}
	changes := map[string]func(string) string{
		"append":   func(content string) string { return content + content },
		"truncate": func(content string) string { return content[:len(content)/2] },
		"rewrite":  func(content string) string { return content[:len(content)-2] + "8\n" },
	}
	for name, content := range contents {
		for changeName, change := range changes {
			t.Run(name+" "+changeName, func(t *testing.T) {
				path := writeFile(t, name, content).Path
				requireNoError(t, os.Chtimes(path, time.Time{}, time.Now().Truncate(time.Second)))
				files, err := ListFiles(name, filepath.Dir(path), nil)
				requireNoError(t, err)
				f := files[0]
				in, err := OpenFile(f, Options{})
				requireNoError(t, err)
				requireNoError(t, f.CheckUnchanged())
				requireNoError(t, os.WriteFile(f.Path, []byte(change(content)), 0o600))
				// As on a file system with a coarse clock, the modification time stays.
				requireNoError(t, os.Chtimes(f.Path, time.Time{}, time.Unix(0, f.version.modifiedAt)))
				_, err = readAll(t.Context(), in, textColumns("id"))
				requireError(t, err, fault.ErrRefused, "the file changed during the load")

				requireNoError(t, os.Chtimes(f.Path, time.Time{}, time.Now().Add(time.Minute)))
				_, err = OpenFile(f, Options{})
				requireError(t, err, fault.ErrRefused, "the file changed during the load")
				requireError(t, f.CheckUnchanged(), fault.ErrRefused, "the file changed during the load")
			})
		}
	}
}
