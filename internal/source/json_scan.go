package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

var (
	errJSONSyntax = errors.New("not valid JSON")
	errJSONDepth  = fmt.Errorf("its JSON is nested deeper than the limit of %d levels; flatten it", maxNesting)
)

// The skip functions validate one JSON element at offset i, within one line, and return the offset after it,
// or with errJSONSyntax the offset of the error. They are used instead of jsontext, whose decoder takes
// almost twice as long, and makes reading JSON Lines a quarter slower.

func byteAt(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return '\n'
}

func skipBlanks(text []byte, i int) int {
	for i < len(text) && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return i
}

func skipValue(text []byte, i, depth int) (int, error) {
	switch byteAt(text, i) {
	case '"':
		return skipString(text, i)
	case '{':
		return skipItems(text, i, depth+1, '}')
	case '[':
		return skipItems(text, i, depth+1, ']')
	case 't':
		return skipWord(text, i, "true")
	case 'f':
		return skipWord(text, i, "false")
	case 'n':
		return skipWord(text, i, "null")
	default:
		return skipNumber(text, i)
	}
}

func skipWord(text []byte, i int, word string) (int, error) {
	if !bytes.HasPrefix(text[i:], []byte(word)) {
		return i, errJSONSyntax
	}
	return i + len(word), nil
}

// skipItems skips an object or an array; closing is its last byte.
func skipItems(text []byte, i, depth int, closing byte) (_ int, err error) {
	if depth > maxNesting {
		return i, errJSONDepth
	}
	i = skipBlanks(text, i+1)
	if byteAt(text, i) == closing {
		return i + 1, nil
	}
	for more := true; more && err == nil; {
		if closing == '}' {
			if _, i, err = skipKey(text, i); err != nil {
				break
			}
		}
		if i, err = skipValue(text, i, depth); err == nil {
			i, more, err = skipSeparator(text, i, closing)
		}
	}
	return i, err
}

// skipKey skips a key and its colon, and returns the key with its quotes.
func skipKey(text []byte, start int) (key []byte, i int, err error) {
	if byteAt(text, start) != '"' {
		return nil, start, errJSONSyntax
	}
	end, err := skipString(text, start)
	if err != nil {
		return nil, end, err
	}
	i = skipBlanks(text, end)
	if byteAt(text, i) != ':' {
		return nil, i, errJSONSyntax
	}
	return text[start:end], skipBlanks(text, i+1), nil
}

// skipSeparator skips the comma or the closing byte after an item. more is true after a comma.
func skipSeparator(text []byte, i int, closing byte) (_ int, more bool, err error) {
	i = skipBlanks(text, i)
	switch byteAt(text, i) {
	case ',':
		return skipBlanks(text, i+1), true, nil
	case closing:
		return i + 1, false, nil
	default:
		return i, false, errJSONSyntax
	}
}

func skipString(text []byte, i int) (int, error) {
	for i++; ; {
		i = indexStringStop(text, i)
		switch c := byteAt(text, i); {
		case c == '"':
			return i + 1, nil
		case c != '\\':
			return i, errJSONSyntax
		case strings.IndexByte(`"\/bfnrt`, byteAt(text, i+1)) >= 0:
			i += 2
		case isUnicodeEscape(text[i:]):
			i += unicodeEscapeSize
		default:
			return i, errJSONSyntax
		}
	}
}

// indexStringStop is the offset of the first quote, backslash or control character from i on, else len(text).
func indexStringStop(text []byte, i int) int {
	for ; i+wordSize <= len(text); i += wordSize {
		word := binary.LittleEndian.Uint64(text[i:])
		control := (word - lowBits*' ') &^ word & highBits
		if found := bytesEqual(word, '"') | bytesEqual(word, '\\') | control; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] != '"' && text[i] != '\\' && text[i] >= ' ' {
		i++
	}
	return i
}

func skipNumber(text []byte, i int) (_ int, err error) {
	if byteAt(text, i) == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		i++
	} else if i, err = skipDigits(text, i); err != nil {
		return i, err
	}
	if byteAt(text, i) == '.' {
		if i, err = skipDigits(text, i+1); err != nil {
			return i, err
		}
	}
	if c := byteAt(text, i); c != 'e' && c != 'E' {
		return i, nil
	}
	if c := byteAt(text, i+1); c == '+' || c == '-' {
		i++
	}
	return skipDigits(text, i+1)
}

func skipDigits(text []byte, start int) (int, error) {
	i := start
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return i, errJSONSyntax
	}
	return i, nil
}

// unicodeEscapeSize is the length of \u0041.
const unicodeEscapeSize = 6

// isUnicodeEscape reports whether the escape that text starts with is a whole \u one.
func isUnicodeEscape(text []byte) bool {
	if len(text) < unicodeEscapeSize || text[1] != 'u' {
		return false
	}
	_, err := strconv.ParseUint(string(text[2:unicodeEscapeSize]), 16, 16)
	return err == nil
}
