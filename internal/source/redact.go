package source

import (
	"bytes"
	"slices"
)

// formatRawRow returns the row with the fields of unlisted columns emptied. If the row has more or fewer
// fields than the header, it empties each field that a shift could have moved from such a column.
func (r *csvReader) formatRawRow(text []byte) []byte {
	text = trimLineEnd(text)
	if !r.in.hasUnlistedColumns {
		return text
	}
	const usualFieldCount = 64
	ends := r.dialect.appendFieldEnds(make([]int, 0, usualFieldCount), text)
	surplus := len(ends) - r.namedColumnCount
	if surplus > 0 && len(ends) <= len(r.in.columns) && r.dialect.isEmptyRow(text[ends[r.namedColumnCount-1]:]) {
		surplus = 0
	}
	redacted := make([]byte, 0, len(text))
	start := 0
	for i, end := range ends {
		if i > 0 {
			redacted = append(redacted, r.dialect.delimiter)
		}
		if r.in.areAllBound(max(i-max(surplus, 0), 0), min(i-min(surplus, 0), r.namedColumnCount-1)) {
			redacted = append(redacted, text[start:end]...)
		}
		start = end + 1
	}
	return redacted
}

// appendFieldEnds appends the offset at which each field of one row ends.
func (d *dialect) appendFieldEnds(ends []int, text []byte) []int {
	for i := 0; i <= len(text); i++ {
		i = d.skipSpaces(text, i)
		if i < len(text) && text[i] == d.quote {
			closing, _ := d.findClosingQuote(text, i+1)
			i = max(i, closing)
		}
		i = d.findFieldEnd(text, i)
		ends = append(ends, i)
	}
	return ends
}

// areAllBound reports whether the source columns from first to last inclusive are all bound.
func (in *Input) areAllBound(first, last int) bool {
	i, found := slices.BinarySearch(in.boundIndexes, first)
	i += last - first
	return found && first <= last && i < len(in.boundIndexes) && in.boundIndexes[i] == last
}

// formatRawRow returns the row with null as the value of each unlisted key. A row with
// a syntax error is cut before the invalid member if it or the file has such a key.
func (r *jsonReader) formatRawRow(text []byte) []byte {
	text = trimLineEnd(text)
	s, pooled := r.redactors.Get().(*jsonSplitter)
	if !pooled {
		s = &jsonSplitter{keys: make(map[string]*jsonKey), findColumnIndex: r.findBoundIndex}
	}
	defer r.redactors.Put(s)

	redacted := make([]byte, 0, len(text))
	copied := 0
	i := skipBlanks(text, 0)
	hasUnlistedKey := r.in.hasUnlistedColumns
	more := byteAt(text, i) == '{'
	if more {
		i = skipBlanks(text, i+1)
	}
	for key := &s.start; more; {
		next, start, err := s.scanKey(key, text, i)
		if err != nil {
			break
		}
		key = next
		start = skipBlanks(text, start)
		hasUnlistedKey = hasUnlistedKey || key.columnIndex == unboundIndex
		end, err := skipValue(text, start, 0)
		if err != nil {
			break
		}
		if key.columnIndex == unboundIndex {
			redacted = append(append(redacted, text[copied:start]...), "null"...)
			copied = end
		}
		i, more, _ = skipSeparator(text, end, '}')
	}
	if !hasUnlistedKey {
		return text
	}
	return append(redacted, text[copied:i]...)
}

func trimLineEnd(text []byte) []byte { return bytes.TrimRight(text, "\r\n") }
