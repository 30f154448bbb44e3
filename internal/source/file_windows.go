package source

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// computeStamp returns no stamp, since a copied file keeps its size and modification time.
func computeStamp(string) string { return "" }

func createUnlinkedTemp() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "starload-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
