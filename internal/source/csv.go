package source

import (
	"bytes"
	"fmt"
	"slices"
)

// A csvReader reads the rows under a header.
type csvReader struct {
	lineReader
	dialect dialect
	// namedColumnCount is the number of columns without the unnamed ones at the header's end.
	namedColumnCount int
	// header is the header's text, or nil if a value could well equal it.
	header []byte
}

func (in *Input) openCSV(h fileHead, defaultDelimiter byte) error {
	found, err := in.findHeader(h, defaultDelimiter)
	if err != nil {
		return err
	}
	in.isEmpty = found.names == nil
	source := in.options.Source
	r := &csvReader{dialect: dialect{delimiter: found.delimiter, quote: h.quote, trim: source.Trim == nil || *source.Trim, nulls: in.nulls}}
	in.mayGroupWithPoints = source.Decimal == "" && h.mayGroupWithPoints(found, r.dialect)
	for _, name := range found.names {
		in.columns = append(in.columns, sourceColumn{name: name})
	}
	r.namedColumnCount = found.countNamedColumns()
	if r.namedColumnCount > 1 {
		r.header = bytes.Clone(trimLineEnd(h.text[found.start:found.end]))
	}
	r.lineReader = h.newLineReader(in, found.end, r.dialect.findLastRowEnd, " \t\r\n"+string(rune(found.delimiter)))
	in.reader = r
	return nil
}

func (r *csvReader) newSplitter() splitter {
	isUsuallyQuoted := r.dialect.delimiter == ',' || r.dialect.delimiter == ';'
	return &csvSplitter{
		dialect:          r.dialect,
		namedColumnCount: r.namedColumnCount,
		header:           r.header,
		mayBeUnquoted:    !isUsuallyQuoted && r.in.options.Source.Quote == "",
	}
}

type csvSplitter struct {
	tokenizer
	namedColumnCount int
	header           []byte
	// mayBeUnquoted is true if files with this delimiter often have no quoting, and source.quote is not set.
	mayBeUnquoted bool
}

func (s *csvSplitter) splitRow(text []byte, r *row) error {
	count, err := s.tokenize(text, r)
	if r.lineCount > 1 && err == nil && s.mayBeUnquoted && bytes.Count(text[:r.size], []byte{s.delimiter}) >= 2*(s.namedColumnCount-1) {
		return fmt.Errorf("quotes join %d lines that have the fields of several rows; "+
			`set source.quote = "none" if the quotes are text, or source.quote = '"' if they enclose one value`, r.lineCount)
	}
	if count != s.namedColumnCount && err == nil && !r.isEmpty {
		s.checkWidth(r, count)
	}
	if s.header != nil && err == nil && s.isHeader(text[:r.size]) {
		r.cause = "the row repeats the header, as where files were joined; load them as separate files"
	}
	return err
}

func (s *csvSplitter) isHeader(row []byte) bool {
	rest, found := bytes.CutPrefix(bytes.TrimPrefix(row, []byte("\uFEFF")), s.header)
	return found && (len(rest) == 0 || isLineEnd(rest[0]))
}

// checkWidth lets a row have or lack empty fields under the unnamed columns at
// the header's end. Any other difference may mean that its values have shifted.
func (s *csvSplitter) checkWidth(r *row, count int) {
	clear(r.fields[min(count, len(r.fields)):])
	switch {
	case r.cause != "":
	case count < s.namedColumnCount || count > len(r.fields):
		r.cause = fmt.Sprintf("wrong number of fields: the row has %d and the header %d", count, s.namedColumnCount)
	case slices.ContainsFunc(r.fields[s.namedColumnCount:], func(field []byte) bool { return len(field) > 0 }):
		r.cause = fmt.Sprintf("wrong number of fields: the row has a value beyond the header's %d named columns", s.namedColumnCount)
	}
}
