package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

var (
	errNUL     = errors.New("holds a NUL character, which PostgreSQL cannot store")
	errNotUTF8 = errors.New("not UTF-8; set source.encoding")
)

// CheckText returns the cause for which PostgreSQL would refuse text before
// any input function saw it, or nil.
func CheckText(text []byte) error {
	switch {
	case isPlainASCII(text):
		return nil
	case bytes.IndexByte(text, 0) >= 0:
		return errNUL
	case !utf8.Valid(text):
		return errNotUTF8
	}
	return nil
}

// isPlainASCII reports whether every byte is from 1 to 127. Any other has its
// top bit set, or gains it when 1 is subtracted.
func isPlainASCII(text []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word | (word - ones)
	}
	for _, c := range text {
		seen |= uint64(c | (c - 1))
	}
	return seen&tops == 0
}

func newTextEncoder(t Type) Encoder {
	if t.Mod <= modHeader {
		return encodeText
	}
	limit := int(t.Mod - modHeader)
	padded := t.Kind == Char
	tooLong := fmt.Errorf("too long for %s", t.Name)
	return func(dst, text []byte) ([]byte, error) {
		length := len(text)
		if !isPlainASCII(text) {
			if err := CheckText(text); err != nil {
				return dst, err
			}
			length = utf8.RuneCount(text)
		}
		// PostgreSQL drops excess characters if all of them are spaces.
		for ; length > limit; length-- {
			if text[len(text)-1] != ' ' {
				return dst, tooLong
			}
			text = text[:len(text)-1]
		}
		dst = appendNonNull(dst, text)
		for ; padded && length < limit; length++ {
			dst = append(dst, ' ')
		}
		return dst, nil
	}
}

func encodeText(dst, text []byte) ([]byte, error) {
	if err := CheckText(text); err != nil {
		return dst, err
	}
	return appendNonNull(dst, text), nil
}

// appendNonNull is append that never returns nil, which would mean NULL.
func appendNonNull(dst, b []byte) []byte {
	if dst == nil {
		dst = []byte{}
	}
	return append(dst, b...)
}
