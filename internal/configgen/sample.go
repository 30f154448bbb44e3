package configgen

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

const (
	// These limit the rows that are retained for key inference.
	maxRetainedRows  = 200_000
	maxRetainedBytes = 64 << 20
	// cellOverhead is the size of a retained value in bytes, excluding its text.
	cellOverhead = 16
	// nullValue represents NULL in column.values. It cannot occur as text, because PostgreSQL's text cannot contain NUL.
	nullValue = "\x00"
)

// sample holds the column profiles and the first rows of a source.
type sample struct {
	// Either path is a file pattern, or table is the relation that tableName names.
	path      string
	table     *pg.Table
	tableName string
	// title is the name of the file or table, which the entry is named after.
	title   string
	zone    *value.Zone
	columns []*column
	style   style
	footer  footer
	end     fileEnd
	// Of readCount rows, the first retainedCount are in column.values.
	readCount, retainedCount, retainedBytes int
	// badRowCount counts the rows that could not be read.
	badRowCount int
	firstBadRow string
	// isTruncated is true if some rows were not retained.
	isTruncated bool
	notes       []string
}

// column is one column of the source.
type column struct {
	// header is the name in the source, and name is the name in the generated block.
	header, name string
	// words is the header in snake case, for matching against a namePattern.
	words string
	// declaredType is the PostgreSQL type in a typed source, or empty.
	declaredType string
	values       []string
	columnProfile
	// isOptional is true if some files of the pattern lack the column.
	isOptional bool
}

func listNames(columns []*column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

func filterColumns(columns []*column, keep func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !keep(c) })
}

func excludeColumns(columns []*column, others ...*column) []*column {
	return filterColumns(columns, func(c *column) bool { return !slices.Contains(others, c) })
}

// findFirst tries tests in order, and returns the first column that passes one, or nil.
func findFirst(columns []*column, tests ...func(*column) bool) *column {
	for _, test := range tests {
		if i := slices.IndexFunc(columns, test); i >= 0 {
			return columns[i]
		}
	}
	return nil
}

func (s *sample) addNote(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *sample) isDated() bool { return strings.Contains(s.path, source.DatePlaceholder) }

// readInput reads the source's columns and rows.
func (s *sample) readInput(ctx context.Context, in *source.Input) error {
	headers := in.Header()
	matches := map[string]int{}
	for _, header := range headers {
		matches[identifier.NormalizeName(header)]++
	}
	for _, header := range headers {
		if matches[identifier.NormalizeName(header)] > 1 {
			s.addNote("Left out: %s, which cannot be told from another column. Rename it in the source.", quoteString(header))
			continue
		}
		s.columns = append(s.columns, &column{header: header, name: header, words: toSnakeCase(header), declaredType: in.TypeOf(header)})
	}
	s.removeEntityPrefixes()
	// Types guessed from part of a file could be lossy for the rest, so only a typed source is read in part.
	isTyped := findFirst(s.columns, (*column).isUntyped) == nil
	return s.profileRows(ctx, in, s.columns, func(b *source.Batch) bool {
		s.retainRows(b)
		s.end.recordBatch(b)
		return !isTyped || !s.isTruncated
	})
}

// profileRows adds each value of in to the profile of its column, until onBatch returns false.
func (s *sample) profileRows(ctx context.Context, in *source.Input, columns []*column, onBatch func(*source.Batch) bool) error {
	if len(columns) == 0 {
		return nil
	}
	requested := make([]source.Column, len(columns))
	for i, c := range columns {
		requested[i] = source.Column{Name: c.header, Type: value.TextType}
	}
	if _, err := in.Bind(requested); err != nil {
		return err
	}
	var valueProfiler profiler
	for batch, err := range in.Stream[struct{}](ctx, nil) {
		if err != nil {
			return err
		}
		for row := range batch.Len() {
			for i, c := range columns {
				valueProfiler.addValue(&c.columnProfile, batch.Value(row, i))
			}
		}
		if len(batch.Bad) > 0 && s.badRowCount == 0 {
			s.firstBadRow = fmt.Sprintf("line %d of %s: %s", batch.Bad[0].Line, in.Name(), batch.Bad[0].Cause)
		}
		s.readCount += batch.Len()
		s.badRowCount += len(batch.Bad)
		shouldContinue := onBatch(batch.Batch)
		batch.Release()
		if !shouldContinue {
			break
		}
	}
	return nil
}

func (s *sample) retainRows(b *source.Batch) {
	for row := range b.Len() {
		s.isTruncated = s.retainedCount == maxRetainedRows || s.retainedBytes > maxRetainedBytes
		if s.isTruncated {
			return
		}
		s.retainedCount++
		for i, c := range s.columns {
			text := nullValue
			if wire := b.Value(row, i); wire != nil {
				text = string(wire)
			}
			c.values = append(c.values, text)
			s.retainedBytes += len(text) + cellOverhead
		}
	}
}

// writeEntryHeader starts an entry that loads from the sampled source.
func (s *sample) writeEntryHeader(b *block, table, name string) {
	b.writeComment("Drafted from %s (rows read: %s). Review it before the first load.", s.title, humanize.Comma(int64(s.readCount)))
	for _, note := range s.notes[:min(len(s.notes), maxNotes)] {
		b.writeComment("%s", note)
	}
	b.writeHeader(table)
	b.writeSetting("name", quoteString(name), "")
	switch {
	case s.table != nil:
		b.writeSetting("source.table", quoteString(s.tableName), "")
	case s.isDated():
		b.writeSetting("source.path", quoteString(s.path), "every such file loads, in date order")
	default:
		b.writeSetting("source.path", quoteString(s.path), "{date} and * match several files")
	}
	s.footer.writeSetting(b)
	s.style.writeSettings(b)
	if s.badRowCount > 0 {
		b.writeComment("CHECK: a load stops at bad rows. There are %d, such as %s.", s.badRowCount, s.firstBadRow)
		b.writeDisabledSetting("max_rejects", strconv.Itoa(s.badRowCount),
			"rejects up to this number of rows in each delivery, and loads the rest")
	}
	for _, c := range s.columns {
		if identifier.NormalizeName(c.name) != identifier.NormalizeName(c.header) {
			b.writeSetting(formatDottedKey("source.aliases", c.name), formatList(c.header), "")
		}
	}
	b.writeColumnList("source.optional", filterColumns(s.columns, func(c *column) bool { return c.isOptional }),
		"some files lack these; if they were renamed, use source.aliases")
}

// maxNotes limits the comments above an entry, since a directory may have many invalid files.
const maxNotes = 8

// markRequired clears isOptional on columns, which can never be NULL. It ignores nil.
func (s *sample) markRequired(columns ...*column) {
	for _, c := range columns {
		if c != nil && c.isOptional {
			c.isOptional = false
			s.prependNote(fmt.Sprintf("Some files lack %s. Add their name for it to source.aliases.", quoteString(c.header)))
		}
	}
}

// writeTypes writes the types setting for those of columns whose type is inferred.
func (s *sample) writeTypes(b *block, columns []*column) {
	var lines block
	for _, c := range columns {
		if name, note := s.style.chooseType(c); name != "" {
			lines.writeSetting(formatDottedKey("types", c.name), quoteString(name), note)
		}
	}
	if lines.Len() > 0 {
		b.writeComment("Columns without a type are text.")
		b.WriteString(lines.String())
	}
}
