package source

import (
	"bytes"
	"fmt"
	"slices"
)

// footerRowCount is source.footer_rows, or 0 if that is not set.
func (o *Options) footerRowCount() int {
	if o.Source.FooterRows == nil {
		return 0
	}
	return *o.Source.FooterRows
}

// trimEmptyRows returns text up to its last byte that an empty row cannot have.
func (r *lineReader) trimEmptyRows(text []byte) []byte {
	return bytes.TrimRight(text, r.emptyRowBytes)
}

// findLastRows returns the offset of the first of the last count non-empty rows of text, or 0 if it has no more than those.
func (r *lineReader) findLastRows(text []byte, count int) int {
	for ; count > 0 && len(text) > 0; count-- {
		text = text[:r.findLastRowEnd(r.trimEmptyRows(text))]
	}
	return len(text)
}

// withholdLastRows lowers end, where the whole rows of text end, so that the file's footer and
// its last data row cannot be before it. Those then reach the block in which the file ends.
func (r *lineReader) withholdLastRows(text []byte, end int) int {
	count := r.in.options.footerRowCount() + 1
	if len(r.trimEmptyRows(text[end:])) > 0 {
		count--
	}
	return r.findLastRows(text[:end], count)
}

// compactEmptyRows replaces each empty row that precedes end, where the whole rows of text end, by one LF.
// A spreadsheet can save more of them below its last row than the row limit allows in one block.
func (r *lineReader) compactEmptyRows(text []byte, end int) []byte {
	start := indexOrLineEnd(text[:end], len(r.trimEmptyRows(text[:end])), '\n')
	return slices.Replace(text, start, end, bytes.Repeat([]byte{'\n'}, countLineEnds(text[start:end]))...)
}

// removeFooter cuts source.footer_rows from the block in which the file ends.
// It refuses a footer with an unclosed quote, since that may hold any number of data rows.
func (r *lineReader) removeFooter(b *block) error {
	start := r.findLastRows(b.text, r.in.options.footerRowCount())
	if start == len(b.text) {
		return nil
	}
	splitter := r.in.reader.newSplitter()
	footerRow := r.in.newRow()
	for offset := start; offset < len(b.text); offset += footerRow.size {
		if err := splitter.splitRow(b.text[offset:], footerRow); err != nil {
			return newLineRefusal(r.in.name, r.line+int64(countLineEnds(b.text[:offset])), err)
		}
	}
	b.text = b.text[:start]
	return nil
}

// adviseOnLastRow returns what to add to the cause of a bad row that is the file's last.
func (o *Options) adviseOnLastRow() string {
	if o.Source.FooterRows != nil && *o.Source.FooterRows == 0 {
		return ""
	}
	return fmt.Sprintf("; it is the last row: if every file ends in such a trailer, set source.footer_rows = %d", o.footerRowCount()+1)
}

// checkFooter refuses a file whose last valid row looks like a total or trailer, unless source.footer_rows decides.
func (b *Batch) checkFooter() error {
	if b.in.options.Source.FooterRows != nil {
		return nil
	}
	label, found := b.findFooterLabel()
	if !found {
		return nil
	}
	return newLineRefusal(b.in.name, b.Line(b.Len()-1), fmt.Errorf(
		"the row with %.40q looks like a total or trailer; set source.footer_rows = %d if every file ends so, "+
			"or source.footer_rows = 0 if the row is data", label, 1+b.countTrailingBadRows()))
}

// CountFooterRows returns the source.footer_rows that a file seems to need: its last valid row if that looks like a total or
// trailer, and the bad rows after the last valid one. It returns 0 unless b has the file's last row.
// The input must have source.footer_rows set, to 0 for drafting, or else such a valid row refuses the file.
func (b *Batch) CountFooterRows() int {
	if !b.hasLastRow {
		return 0
	}
	count := b.countTrailingBadRows()
	if _, found := b.findFooterLabel(); found {
		count++
	}
	return count
}

func (b *Batch) countTrailingBadRows() (count int) {
	for _, bad := range slices.Backward(b.Bad) {
		if b.Len() > 0 && bad.Line < b.Line(b.Len()-1) {
			break
		}
		count++
	}
	return count
}
