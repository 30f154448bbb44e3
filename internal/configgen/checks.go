package configgen

import (
	"regexp"
	"slices"
	"strings"
)

// prependNote adds a note at the front, so that it is among the maxNotes that are printed.
func (s *sample) prependNote(text string) { s.notes = slices.Insert(s.notes, 0, text) }

// checkHeader adds a note if the header of a text file is probably its first data row.
func (s *sample) checkHeader() {
	if c := findFirst(filterColumns(s.columns, (*column).isUntyped), (*column).hasValueAsHeader); c != nil {
		s.prependNote("CHECK: the file seems to have no header: " + quoteString(c.header) + " looks like a value. " +
			"A load would skip that row. Add a header line to each file, and draft again.")
	}
}

var digitRun = regexp.MustCompile(`\d+`)

// hasValueAsHeader reports whether the header is a number, time, UUID or email address, or has the form of the column's values.
func (c *column) hasValueAsHeader() bool {
	var header columnProfile
	new(profiler).addValue(&header, []byte(c.header))
	if header.hasLeadingZeros || header.fitsAny(asAnyNumber|asUUID|asBoolean) || header.fitsAny(asFullDate) && header.fitsAny(asAnyTime) {
		return true
	}
	pattern := digitRun.ReplaceAllString(c.header, "0")
	return slices.ContainsFunc(c.values[:min(len(c.values), minSignificantCount)], func(v string) bool {
		return digitRun.ReplaceAllString(v, "0") == pattern || strings.Index(c.header, "@") > 0 && strings.Contains(v, "@")
	})
}

func (c *column) isDocument() bool { return c.fitsAny(asDocument) }

// checkNesting adds a note if columns hold JSON objects or arrays, whose fields a load cannot reach.
func (s *sample) checkNesting() {
	if nested := filterColumns(s.columns, func(c *column) bool { return c.isUntyped() && c.isDocument() }); len(nested) > 0 {
		s.prependNote("CHECK: nested JSON is stored whole, as jsonb: " + strings.Join(listNames(nested), ", ") + ". " +
			"To use a field inside it as a key, time or attribute, flatten the file to one object for each row, and draft again.")
	}
}

var (
	rangeStartWords = compileSuffix(`valid_?from|effective_from`)
	rangeEndWords   = compileSuffix(`(valid|effective)_?(to|until|thru|through)`)
)

// writeRangeCheck writes a comment with advice if two of columns are named like the start and end of a validity range.
func writeRangeCheck(b *block, columns []*column, advice string) {
	start := findFirst(columns, newNameMatcher(rangeStartWords))
	end := findFirst(columns, newNameMatcher(rangeEndWords))
	if start != nil && end != nil {
		b.writeComment("CHECK: %s and %s may be the validity range of each row. %s", start.name, end.name, advice)
	}
}

// prefixedWords matches housekeeping names that are prefixed with the entity's name, such as customer_valid_from.
var prefixedWords = compileLazily(`^(.+?)_(last_(?:updated?|modified)(?:_(?:at|on|date|time))?|(?:updated|modified)_(?:at|on)|` +
	`valid_?(?:from|to|until|thru|through)|effective_(?:from|to)|version_(?:no|nr|number)|is_current|current_flag)$`)

// removeEntityPrefixes strips the entity's name from the words of columns that match prefixedWords. The entity is
// named by the source's title or its first column.
func (s *sample) removeEntityPrefixes() {
	entities := []string{singularize(s.getTitleWords())}
	if len(s.columns) > 0 && (s.columns[0].matchesName(identifierWords) || s.columns[0].matchesName(surrogateWords)) {
		entities = append(entities, identifierWords().ReplaceAllString(surrogateWords().ReplaceAllString(s.columns[0].words, ""), ""))
	}
	for _, c := range s.columns {
		if parts := prefixedWords().FindStringSubmatch(c.words); parts != nil && slices.Contains(entities, parts[1]) {
			c.words = parts[2]
		}
	}
}
