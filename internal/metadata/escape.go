package metadata

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/starload/starload/internal/pg"
)

// escapeText escapes what the database could not hold as text: NUL, bytes that are
// not UTF-8 and, in a database with another encoding, everything beyond ASCII.
func escapeText(tx *pg.Tx, text string) string {
	isUTF8 := tx.IsUTF8()
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > unicode.MaxASCII && !isUTF8 }) {
		return text
	}
	quoted := strconv.QuoteToASCII(text)
	return quoted[1 : len(quoted)-1]
}

// StoredPath returns a path as [File.Path] has it when read back.
func StoredPath(tx *pg.Tx, path string) string { return escapeText(tx, path) }
