package source

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
)

// sepLinePattern matches Excel's first line that declares the delimiter, such as sep=;.
var sepLinePattern = regexp.MustCompile(`^(?i)"?sep=([\t -~])"?[,;\t| ]*(?:\r\n?|\n|$)`)

var (
	errNotText = errors.New(`it has NUL bytes, so it is not UTF-8 text; ` +
		`for UTF-16 without a byte order mark set source.encoding = "utf-16le", and save a spreadsheet as CSV`)
	errNoHeader = fmt.Errorf("no header ends in its first %d MiB; "+
		"look for a quote that never closes (see source.quote), or a wrong source.format", headSize>>20)
)

// A headerCandidate is a row that may name the columns, read with one delimiter.
type headerCandidate struct {
	delimiter byte
	names     []string
	// start and end are the row's offsets.
	start, end int
}

// findHeader returns the row and delimiter that match most of [Options.ExpectedNames]. If none matches, it uses findHeaderByShape.
func (in *Input) findHeader(h fileHead, defaultDelimiter byte) (headerCandidate, error) {
	delimiters, start, err := in.listDelimiters(h.text, defaultDelimiter)
	if err != nil {
		return headerCandidate{}, err
	}
	delimiters = bytes.ReplaceAll(delimiters, []byte{h.quote}, nil)
	if len(delimiters) == 0 {
		return headerCandidate{}, fault.Usage(fmt.Errorf("source.quote %q is also the delimiter of %s; change one of them", h.quote, in.name))
	}
	skippedBytes, err := in.skipHeaderRows(h)
	if err != nil {
		return headerCandidate{}, err
	}
	start = max(start, skippedBytes)
	expected := in.options.listExpectedNames()
	best, found := expected.findBestRow(h, start, delimiters)
	if !found {
		rowsByDelimiter := make([][]headerCandidate, len(delimiters))
		for i, delimiter := range delimiters {
			rowsByDelimiter[i] = slices.Collect(h.scanFirstRows(start, delimiter))
		}
		best = findHeaderByShape(rowsByDelimiter)
	}
	if best, err = in.checkHeader(h, start, best); err != nil {
		return best, err
	}
	// A header that lacks a required name may itself be a data row. [Input.Bind] refuses that file.
	if _, isComplete := expected.scoreRow(best.names); isComplete {
		err = in.checkTitleRows(h, start, best)
	}
	return best, err
}

// countNamedColumns returns the number of fields without the empty ones at the row's end.
func (h headerCandidate) countNamedColumns() int {
	count := len(h.names)
	for count > 0 && h.names[count-1] == "" {
		count--
	}
	return count
}

// isBlankCSV reports whether text has only white space and common delimiters.
func isBlankCSV(text []byte) bool { return len(bytes.Trim(text, ",;| \t\r\n")) == 0 }

// listDelimiters returns the candidate delimiters, the most likely first, and the offset in text after any sep= line.
func (in *Input) listDelimiters(text []byte, defaultDelimiter byte) (delimiters []byte, start int, err error) {
	delimiters = append([]byte{defaultDelimiter}, bytes.ReplaceAll([]byte(",;\t|"), []byte{defaultDelimiter}, nil)...)
	if m := sepLinePattern.FindSubmatch(text[:min(len(text), bytes.MinRead)]); m != nil && m[1][0] != '"' {
		delimiters = m[1]
		start = len(m[0])
	}
	switch set := in.options.Source.Delimiter; {
	case set == `\t` || set == "tab":
		delimiters = []byte{'\t'}
	case len(set) == 1 && !strings.ContainsAny(set, "\"\r\n"):
		delimiters = []byte(set)
	case set != "":
		err = fault.Usage(fmt.Errorf("source.delimiter %q must be one ASCII character, and no quote or line end", set))
	}
	return delimiters, start, err
}

// checkHeader refuses a header that is missing, binary or too wide. For an empty file it returns one without names.
func (in *Input) checkHeader(h fileHead, start int, found headerCandidate) (headerCandidate, error) {
	if found.names == nil {
		if isBlankCSV(h.text[start:]) && h.isWholeFile {
			return headerCandidate{delimiter: ',', end: len(h.text)}, nil
		}
		found.end = len(h.text)
	}
	if bytes.IndexByte(h.text[:found.end], 0) >= 0 {
		return found, newRefusal(in.name, errNotText)
	}
	switch {
	case found.names == nil:
		return found, newRefusal(in.name, errNoHeader)
	case len(found.names) > maxColumns:
		return found, newRefusal(in.name, errManyColumns)
	}
	return found, in.checkEncoding(h.text[:found.end], 1)
}

// scanFirstRows yields up to maxTitleRows+1 complete, non-empty rows from the offset start.
func (h fileHead) scanFirstRows(start int, delimiter byte) iter.Seq[headerCandidate] {
	return func(yield func(headerCandidate) bool) {
		t := tokenizer{delimiter: delimiter, quote: h.quote, trim: true}
		r := row{fields: make([][]byte, 1)}
		for found := 0; start < len(h.text) && found <= maxTitleRows; start += r.size {
			count, err := t.tokenize(h.text[start:], &r)
			if err != nil || !h.isWholeFile && start+r.size == len(h.text) {
				return
			}
			if r.isEmpty {
				continue
			}
			count = min(count, maxColumns+1)
			if count > len(r.fields) {
				r.fields = make([][]byte, count)
				r.size = 0
				continue
			}
			found++
			if !yield(headerCandidate{delimiter, trimFieldNames(r.fields[:count]), start, start + r.size}) {
				return
			}
		}
	}
}

func trimFieldNames(fields [][]byte) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = string(bytes.TrimSpace(field))
	}
	return names
}

// listExpectedNames has an entry for each column that the header should hold.
type expectedNames []struct {
	names    []string
	optional bool
}

func (o *Options) listExpectedNames() expectedNames {
	expected := make(expectedNames, len(o.ExpectedNames))
	for i, column := range o.ExpectedNames {
		expected[i].names = o.listSourceNames(column)
		expected[i].optional = o.isOptional(column) || o.Dated && slices.Contains(expected[i].names, config.FileDate)
	}
	return expected
}

// findBestRow returns the first row with the most expected names. It searches no further than the first row that has all required names.
func (e expectedNames) findBestRow(h fileHead, start int, delimiters []byte) (best headerCandidate, found bool) {
	bestScore := 0
	limit := len(h.text)
	for _, delimiter := range delimiters {
		for row := range h.scanFirstRows(start, delimiter) {
			score, complete := e.scoreRow(row.names)
			if score > bestScore || score > 0 && score == bestScore && row.end == best.end && len(row.names) > len(best.names) {
				best, bestScore = row, score
			}
			if complete {
				limit = min(limit, row.end)
			}
			if row.end >= limit {
				break
			}
		}
	}
	return best, bestScore > 0
}

// scoreRow counts the expected columns among names. complete is true if no required column is missing.
func (e expectedNames) scoreRow(names []string) (score int, complete bool) {
	has := make(map[string]bool, len(names))
	for _, name := range names {
		has[identifier.NormalizeName(name)] = true
	}
	complete = true
	for _, column := range e {
		if slices.ContainsFunc(column.names, func(name string) bool { return has[name] }) {
			score++
		} else if !column.optional {
			complete = false
		}
	}
	return score, complete && score > 0
}
