package value

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
)

var errNotUUID = errors.New("not a UUID")

// hexValues has all bits set for a byte that is no hexadecimal digit, so that
// a number put together from one is negative.
var hexValues = func() (values [256]int8) {
	for c := range values {
		values[c] = -1
	}
	for n := range int8(16) {
		values["0123456789abcdef"[n]], values["0123456789ABCDEF"[n]] = n, n
	}
	return values
}()

// parseHex4 reads four hexadecimal digits. It is negative if they are not.
func parseHex4(text []byte) int64 {
	return int64(hexValues[text[3]]) | int64(hexValues[text[2]])<<4 | int64(hexValues[text[1]])<<8 | int64(hexValues[text[0]])<<12
}

// encodeUUID follows uuid_in: optional braces, and a hyphen after any group of four digits.
func encodeUUID(dst, text []byte) ([]byte, error) {
	if startsWith(text, '{') && text[len(text)-1] == '}' {
		text = text[1 : len(text)-1]
	}
	var id [16]byte
	at := 0
	for i := 0; i < len(id); i += 2 {
		if i > 0 && at < len(text) && text[at] == '-' {
			at++
		}
		if at+4 > len(text) {
			return dst, errNotUUID
		}
		group := parseHex4(text[at : at+4])
		if group < 0 {
			return dst, errNotUUID
		}
		binary.BigEndian.PutUint16(id[i:], uint16(group))
		at += 4
	}
	if at != len(text) {
		return dst, errNotUUID
	}
	return append(dst, id[:]...), nil
}

func appendUUIDText(dst, wire []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst = append(hex.AppendEncode(dst, wire[:size]), '-')
		wire = wire[size:]
	}
	return hex.AppendEncode(dst, wire)
}

func encodeBytea(dst, text []byte) ([]byte, error) {
	if bytes.IndexByte(text, '\\') < 0 {
		return encodeText(dst, text)
	}
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		if wire, err := hex.AppendDecode(appendNonNull(dst, nil), digits); err == nil {
			return wire, nil
		}
	}
	return dst, deferToServer(text)
}
