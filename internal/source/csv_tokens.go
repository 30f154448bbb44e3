package source

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/starload/starload/config"
)

// adviceOnQuotes ends the messages about misplaced quotes.
const adviceOnQuotes = `double a quote that is inside a quoted value, or set source.quote = "none" if the file quotes no values`

var errOpenQuote = errors.New("a quote in this row never closes; close it, " + adviceOnQuotes)

const textAfterQuote = "text follows a closing quote; " + adviceOnQuotes

// noQuote is the quote of a dialect that has none. Rows with this byte are refused before they are split.
const noQuote = nonUTF8Byte

// getQuote returns the quote character of source.quote.
func getQuote(source config.Source) byte {
	if source.Quote == config.NoQuote {
		return noQuote
	}
	return cmp.Or(source.Quote, `"`)[0]
}

// dialect is the syntax of one CSV file. A quote opens a quoted field only at the
// field's start, after any spaces; anywhere else it is text.
type dialect struct {
	delimiter, quote byte
	trim             bool
	// nulls are the unquoted spellings of NULL besides the empty field.
	nulls []string
}

// A tokenizer finds the fields of CSV rows.
type tokenizer struct {
	dialect
	// unescaped holds the current row's fields that had doubled quotes.
	unescaped []byte
}

// tokenize reads the row that text starts with into r, and returns its field count.
// Fields beyond len(r.fields) are counted but not stored.
func (t *tokenizer) tokenize(text []byte, r *row) (count int, err error) {
	t.unescaped, r.lineCount, r.cause = t.unescaped[:0], 1, ""
	for i := 0; ; i++ {
		if end, taken := t.scanPlainFields(text, i, r.fields[min(count, len(r.fields)):]); taken > 0 {
			i, count = end, count+taken
		} else {
			var field []byte
			if field, i, err = t.scanField(text, i, r); err != nil {
				return 0, err
			}
			count++
			if count <= len(r.fields) {
				r.fields[count-1] = field
			}
		}
		if i == len(text) || text[i] != t.delimiter {
			r.size = skipLineEnd(text, i)
			r.isEmpty = t.isEmptyRow(text[:i])
			return count, nil
		}
	}
}

// scanPlainFields is the fast path: it stores in fields those from the offset start that need no trimming or unquoting. It returns the
// offset of the last one's terminator and their count. It makes no calls, so its variables stay in registers.
func (d *dialect) scanPlainFields(text []byte, start int, fields [][]byte) (end, taken int) {
	delimiter, quote := d.delimiter, d.quote
	if d.nulls != nil || start == len(text) || text[start] == quote {
		return 0, 0
	}
	for i := start; i+wordSize <= len(text) && taken < len(fields); {
		word := binary.LittleEndian.Uint64(text[i : i+wordSize])
		found := bytesEqual(word, delimiter) | bytesBelow(word, '\r'+1)
		if found == 0 {
			i += wordSize
			continue
		}
		i += bits.TrailingZeros64(found) / 8
		last := text[i] != delimiter
		if i == start || text[start] <= ' ' || text[start] == quote || text[i-1] <= ' ' || last && !isLineEnd(text[i]) {
			break
		}
		fields[taken] = text[start:i]
		if last {
			return i, taken + 1
		}
		i, start, taken = i+1, i+1, taken+1
	}
	return start - 1, taken
}

// scanField reads one field of any form at the offset start, and returns the offset of its terminator.
func (t *tokenizer) scanField(text []byte, start int, r *row) (field []byte, end int, err error) {
	open := t.skipSpaces(text, start)
	if open == len(text) || text[open] != t.quote {
		end = t.findFieldEnd(text, open)
		return t.trimUnquoted(text[start:end]), end, nil
	}
	closing, plain := t.findClosingQuote(text, open+1)
	if closing < 0 {
		return nil, 0, errOpenQuote
	}
	field, breaks := text[open+1:closing], 0
	if !plain {
		breaks = countLineEnds(field)
		r.lineCount += breaks
		field = t.unescape(field)
	}
	end = t.skipSpaces(text, closing+1)
	if end == len(text) || text[end] == t.delimiter || isLineEnd(text[end]) {
		return field, end, nil
	}
	if breaks > 0 {
		// The quote that seemed to close it opens a field of a later row, so rows have run together.
		return nil, 0, errOpenQuote
	}
	r.cause = textAfterQuote
	return nil, t.findFieldEnd(text, end), nil
}

func (t *tokenizer) unescape(field []byte) []byte {
	start := len(t.unescaped)
	for {
		i := bytes.IndexByte(field, t.quote)
		if i < 0 {
			t.unescaped = append(t.unescaped, field...)
			return t.unescaped[start:]
		}
		t.unescaped = append(t.unescaped, field[:i+1]...)
		field = field[i+2:]
	}
}

// trimUnquoted trims an unquoted field, and returns nil if it represents NULL.
func (d *dialect) trimUnquoted(field []byte) []byte {
	if d.trim {
		field = field[d.skipSpaces(field, 0):]
		field = field[:d.skipSpacesBack(field, len(field))]
	}
	if isNullSpelling(field, d.nulls) {
		return nil
	}
	return field
}

func (d *dialect) isSpace(c byte) bool { return (c == ' ' || c == '\t') && c != d.delimiter }

func (d *dialect) skipSpaces(text []byte, i int) int {
	for i < len(text) && d.isSpace(text[i]) {
		i++
	}
	return i
}

func (d *dialect) skipSpacesBack(text []byte, i int) int {
	for i > 0 && d.isSpace(text[i-1]) {
		i--
	}
	return i
}

func (d *dialect) isEmptyRow(text []byte) bool {
	for _, c := range text {
		if c != d.delimiter && !d.isSpace(c) {
			return false
		}
	}
	return true
}

func (d *dialect) findFieldEnd(text []byte, i int) int { return indexOrLineEnd(text, i, d.delimiter) }

// findLastRowEnd is the offset after the last line end that is outside quotes, or 0.
func (d *dialect) findLastRowEnd(text []byte) int {
	// Rows end in the gaps between quoted fields, and only the last gap that has an end matters.
	limit := findLastLineEnd(text)
	if d.quote == noQuote {
		return limit
	}
	end := 0
	for gap, i := 0, 0; ; {
		quote := bytes.IndexByte(text[i:limit], d.quote)
		if quote < 0 {
			return limit
		}
		quote += i
		i = quote + 1
		before := d.skipSpacesBack(text, quote)
		if before > 0 && text[before-1] != d.delimiter && !isLineEnd(text[before-1]) {
			continue
		}
		if n := findLastLineEnd(text[gap:quote]); n > 0 {
			end = gap + n
		}
		closing, _ := d.findClosingQuote(text[:limit], i)
		if closing < 0 {
			return end
		}
		gap, i = closing+1, closing+1
	}
}

// findClosingQuote returns the offset of the quote that ends the field whose content starts at i,
// or -1. plain is true if the field has no doubled quote and no line end.
func (d *dialect) findClosingQuote(text []byte, i int) (at int, plain bool) {
	quote := d.quote
	for plain = true; ; plain = false {
		i = indexOrLineEnd(text, i, quote)
		switch {
		case i == len(text):
			return -1, false
		case text[i] != quote:
			i++
		case i+1 < len(text) && text[i+1] == quote:
			i += 2
		default:
			return i, plain
		}
	}
}

// Fields are too short for bytes.IndexByte to pay off, so they are searched a word at a time.
const (
	wordSize = 8
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// bytesBelow has a lowest set bit in the first byte of word that is less than c, which is at most 128.
func bytesBelow(word uint64, c byte) uint64 { return (word - lowBits*uint64(c)) &^ word & highBits }

// bytesEqual has a lowest set bit in the first byte of word that is c.
func bytesEqual(word uint64, c byte) uint64 { return bytesBelow(word^lowBits*uint64(c), 1) }

// indexOrLineEnd is the offset of the first c or line end from i on, else len(text).
func indexOrLineEnd(text []byte, i int, c byte) int {
	for ; i+wordSize <= len(text); i += wordSize {
		word := binary.LittleEndian.Uint64(text[i:])
		if found := bytesEqual(word, c) | bytesEqual(word, '\n') | bytesEqual(word, '\r'); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != c && !isLineEnd(text[i]) {
		i++
	}
	return i
}
