package source

import (
	"fmt"
	"slices"
	"strings"
)

// A fieldClass is a coarse type of a field's text, by which a title is told from a data row.
type fieldClass uint8

const (
	// textClass has no digit. It is also the class of a column whose values have several classes.
	textClass fieldClass = iota
	// numberClass starts with a digit after any sign or currency symbol, as numbers and dates do.
	numberClass
	// codeClass has a digit elsewhere, as C-1002 does.
	codeClass
)

func classifyField(field string) fieldClass {
	switch {
	case startsWithDigit(strings.TrimLeft(field, "+-(.$€£¥ ")):
		return numberClass
	case strings.ContainsAny(field, decimalDigits):
		return codeClass
	default:
		return textClass
	}
}

// skipHeaderRows returns the offset in h.text after the lines that source.header_rows skips.
// It refuses a file that has text only in those lines, which would otherwise load as an empty one.
func (in *Input) skipHeaderRows(h fileHead) (int, error) {
	if in.options.Source.HeaderRows == nil {
		return 0, nil
	}
	lineCount := *in.options.Source.HeaderRows
	offset := 0
	for range lineCount {
		offset = skipLineEnd(h.text, indexOrLineEnd(h.text, offset, '\n'))
	}
	if !isBlankCSV(h.text[:offset]) && isBlankCSV(h.text[offset:]) {
		return 0, newRefusal(in.name, fmt.Errorf("no header follows the lines that source.header_rows = %d skips; lower it", lineCount))
	}
	return offset, nil
}

// checkTitleRows refuses a file with a data row between the offset start and header, since that row would be skipped as a title.
func (in *Input) checkTitleRows(h fileHead, start int, header headerCandidate) error {
	if isBlankCSV(h.text[start:header.start]) {
		return nil
	}
	columnClasses := classifyColumns(h, header)
	titles := fileHead{text: h.text[:header.start], isWholeFile: true, quote: h.quote}
	rows := slices.Collect(titles.scanFirstRows(start, header.delimiter))
	for _, row := range rows {
		isDetached := rows[len(rows)-1].end < header.start
		if isAnnotation(row, isDetached) || !resemblesData(row, header, columnClasses) {
			continue
		}
		titleLineCount := countLineEnds(titles.text)
		return newLineRefusal(in.name, 1+int64(countLineEnds(h.text[:row.start])), fmt.Errorf(
			"the row looks like data, but is above the header in line %d, as in a file that was sorted with its header; "+
				"move the header to the top, or set source.header_rows = %d if the lines above it are titles",
			titleLineCount+1, titleLineCount))
	}
	return nil
}

// isAnnotation matches a comment, and a label with at most one value, such as "Rows:,5".
// The label needs no colon if isDetached, which means that an empty row precedes the header.
func isAnnotation(row headerCandidate, isDetached bool) bool {
	first := row.names[0]
	return strings.HasPrefix(first, "# ") || row.countFilled() <= 2 && (isDetached || strings.HasSuffix(first, ":"))
}

// resemblesData reports whether row has the width of header, is mostly filled,
// and agrees with most of the columnClasses that are not textClass.
func resemblesData(row, header headerCandidate, columnClasses []fieldClass) bool {
	namedCount := header.countNamedColumns()
	if len(row.names) < namedCount || len(row.names) > len(header.names) || 2*row.countFilled() <= namedCount {
		return false
	}
	var matchCount, mismatchCount int
	for i, field := range row.names {
		switch {
		case field == "" || columnClasses[i] == textClass:
		case classifyField(field) == columnClasses[i]:
			matchCount++
		default:
			mismatchCount++
		}
	}
	return mismatchCount == 0 || matchCount > mismatchCount
}

// classifyColumns returns, for each column, the class that all its values have in the first rows below header.
func classifyColumns(h fileHead, header headerCandidate) []fieldClass {
	classes := make([]fieldClass, len(header.names))
	hasValue := make([]bool, len(header.names))
	for row := range h.scanFirstRows(header.end, header.delimiter) {
		for i, field := range row.names[:min(len(row.names), len(classes))] {
			switch class := classifyField(field); {
			case field == "":
			case !hasValue[i]:
				classes[i], hasValue[i] = class, true
			case class != classes[i]:
				classes[i] = textClass
			}
		}
	}
	return classes
}
