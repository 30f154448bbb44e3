package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isControlRune reports whether r could move a terminal's cursor, or restyle or reorder its text.
func isControlRune(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeLine escapes control characters and invalid bytes, so that text stays on one line.
func escapeLine(text string) string { return escapeExcept(text, "") }

// escapeLines is escapeLine for text that is laid out with line breaks and tabs.
func escapeLines(text string) string { return escapeExcept(text, "\n\t") }

func escapeExcept(text, kept string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !utf8.ValidString(char) || isControlRune(r) && !strings.ContainsRune(kept, r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

// escapeJSON escapes the control characters that encoding/json does not.
func escapeJSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r > '~' && isControlRune(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
