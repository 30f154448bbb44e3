package configgen

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	// commentColumn is where the comments after short settings line up.
	commentColumn = 40
	// listWidth is the length past which a list gets several lines.
	listWidth = 90
)

// block builds TOML text. No TOML encoder can write aligned comments or commented-out settings.
type block struct{ strings.Builder }

func (b *block) writeBlankLine() { b.WriteByte('\n') }

func (b *block) writeHeader(table string) { b.WriteString(table + "\n") }

func (b *block) writeComment(format string, args ...any) {
	b.WriteString("# " + escapeUnprintable(fmt.Sprintf(format, args...)) + "\n")
}

// writeSetting writes a setting whose value is already TOML. The note follows its first line.
func (b *block) writeSetting(key, value, note string) {
	first, rest, isMultiline := strings.Cut(key+" = "+value, "\n")
	if note != "" {
		first = fmt.Sprintf("%-*s  # %s", commentColumn-2, first, escapeUnprintable(note))
	}
	b.WriteString(first + "\n")
	if isMultiline {
		b.WriteString(rest + "\n")
	}
}

// writeDisabledSetting writes a setting that is commented out.
func (b *block) writeDisabledSetting(key, value, note string) {
	b.writeSetting("# "+key, strings.ReplaceAll(value, "\n", "\n# "), note)
}

// writeColumnList writes a list of columns, unless it is empty.
func (b *block) writeColumnList(key string, columns []*column, note string) {
	if len(columns) > 0 {
		b.writeSetting(key, formatList(listNames(columns)...), note)
	}
}

func formatList(items ...string) string {
	var lines []string
	for _, item := range items {
		item = quoteString(item)
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(item) < listWidth {
			lines[last] += ", " + item
		} else {
			lines = append(lines, item)
		}
	}
	if len(lines) > 1 {
		return "[\n  " + strings.Join(lines, ",\n  ") + ",\n]"
	}
	return "[" + strings.Join(lines, "") + "]"
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// formatDottedKey returns the key of one entry of a table, as in types.amount.
func formatDottedKey(table, key string) string {
	if !bareKey.MatchString(key) {
		key = quoteString(key)
	}
	return table + "." + key
}

var quoteEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoteString(text string) string {
	return `"` + escapeUnprintable(quoteEscapes.Replace(text)) + `"`
}

// escapeUnprintable replaces each unprintable character with a TOML escape sequence.
func escapeUnprintable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsPrint(r):
			escaped.WriteRune(r)
		case r <= 0xffff:
			fmt.Fprintf(&escaped, `\u%04X`, r)
		default:
			fmt.Fprintf(&escaped, `\U%08X`, r)
		}
	}
	return escaped.String()
}
