package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	jsonbVersion = 1
	// maxJSONDepth is a nesting depth that fits a server's smallest max_stack_depth.
	maxJSONDepth = 100
)

var errNotJSON = errors.New("not valid JSON, or nested more than 10000 deep")

func encodeJSON(dst, text []byte) ([]byte, error) {
	if err := checkJSON(text); err != nil {
		return dst, err
	}
	return append(dst, text...), nil
}

// encodeJSONB leaves the text as it is. The server normalises it on receipt.
func encodeJSONB(dst, text []byte) ([]byte, error) {
	if err := checkJSON(text); err != nil {
		return dst, err
	}
	return append(append(dst, jsonbVersion), text...), nil
}

// checkJSON returns ErrNeedsServer for valid JSON that PostgreSQL might still
// refuse: deep nesting, a huge number, an escaped NUL or half a surrogate pair.
func checkJSON(text []byte) error {
	if err := CheckText(text); err != nil {
		return err
	}
	reader := newJSONReader(text)
	defer reader.release()
	var result error
	for {
		kind, token, err := reader.readToken()
		depth := reader.decoder.StackDepth()
		switch {
		case err != nil:
			return errNotJSON
		case depth > maxJSONDepth, kind == '"' && hasUnsupportedEscape(token), kind == '0' && isHugeNumber(token):
			result = ErrNeedsServer
		}
		if depth > 0 {
			continue
		}
		if len(bytes.Trim(text[reader.decoder.InputOffset():], " \t\r\n")) > 0 {
			return errNotJSON
		}
		return result
	}
}

// A jsonReader is a reusable decoder for one JSON text. Like PostgreSQL's json, it accepts duplicate keys and unpaired surrogates.
type jsonReader struct {
	decoder jsontext.Decoder
	input   bytes.Buffer
}

var (
	jsonReaderPool = sync.Pool{New: func() any { return new(jsonReader) }}
	jsonOptions    = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

func newJSONReader(text []byte) *jsonReader {
	r, _ := jsonReaderPool.Get().(*jsonReader)
	r.input = *bytes.NewBuffer(text)
	r.decoder.Reset(&r.input, jsonOptions)
	return r
}

func (r *jsonReader) release() { jsonReaderPool.Put(r) }

// readToken returns the kind of the next token and, unless it is a bracket or brace, its text.
func (r *jsonReader) readToken() (kind jsontext.Kind, text []byte, err error) {
	kind = r.decoder.PeekKind()
	switch kind {
	case '{', '}', '[', ']':
		_, err = r.decoder.ReadToken()
	default:
		text, err = r.decoder.ReadValue()
	}
	return kind, text, err
}

func isHugeNumber(token []byte) bool {
	l, ok := parseLiteral(token)
	return !ok || len(token) > maxNumberLength || max(l.exponent, -l.exponent) > maxNumberLength
}

func hasUnsupportedEscape(token []byte) bool {
	for {
		i := bytes.IndexByte(token, '\\')
		if i < 0 {
			return false
		}
		var r rune
		r, token = cutEscape(token[i:])
		if r == 0 || utf16.IsSurrogate(r) {
			return true
		}
	}
}

// cutEscape decodes the escape, or the surrogate pair of them, that text starts with.
func cutEscape(text []byte) (r rune, rest []byte) {
	if text[1] != 'u' {
		return rune("\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, text[1])]), text[2:]
	}
	r = rune(parseHex4(text[2:]))
	rest = text[6:]
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, rune(parseHex4(rest[2:]))); pair != utf8.RuneError {
			return pair, rest[6:]
		}
	}
	return r, rest
}

// appendCanonicalJSON rewrites valid JSON without spaces, with sorted and
// distinct keys, and with one spelling for each string and number.
func appendCanonicalJSON(dst, text []byte) []byte {
	reader := newJSONReader(text)
	defer reader.release()
	if canonical, err := reader.appendCanonicalValue(dst); err == nil {
		return canonical
	}
	// Only the server accepts nesting beyond the decoder's limit. Such a value is compared as text.
	return append(dst, text...)
}

func (r *jsonReader) appendCanonicalValue(dst []byte) ([]byte, error) {
	switch kind, token, err := r.readToken(); {
	case err != nil:
		return nil, err
	case kind == '{':
		return r.appendCanonicalObject(dst)
	case kind == '[':
		return r.appendCanonicalArray(dst)
	case kind == '"':
		return appendCanonicalString(dst, token), nil
	case kind == '0':
		return appendCanonicalNumber(dst, token), nil
	default:
		return append(dst, token...), nil
	}
}

func (r *jsonReader) appendCanonicalArray(dst []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for r.decoder.PeekKind() != ']' {
		if dst, err = r.appendCanonicalValue(dst); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	_, err = r.decoder.ReadToken()
	return append(bytes.TrimSuffix(dst, []byte(",")), ']'), err
}

// appendCanonicalObject appends the members in source order, then again sorted by key, and moves the second copy over the first.
func (r *jsonReader) appendCanonicalObject(dst []byte) (_ []byte, err error) {
	type member struct{ start, colon, end int }
	members := make([]member, 0, 16)
	start := len(dst)
	for r.decoder.PeekKind() != '}' {
		m := member{start: len(dst)}
		if dst, err = r.appendCanonicalValue(dst); err != nil {
			return nil, err
		}
		m.colon = len(dst)
		if dst, err = r.appendCanonicalValue(append(dst, ':')); err != nil {
			return nil, err
		}
		m.end = len(dst)
		members = append(members, m)
	}
	compareKeys := func(a, b member) int { return bytes.Compare(dst[a.start:a.colon], dst[b.start:b.colon]) }
	slices.SortStableFunc(members, compareKeys)
	sorted := len(dst)
	dst = append(dst, '{')
	for i, m := range members {
		if i+1 == len(members) || compareKeys(m, members[i+1]) != 0 { // the last of equal keys wins
			dst = append(append(dst, dst[m.start:m.end]...), ',')
		}
	}
	dst = append(bytes.TrimSuffix(dst, []byte(",")), '}')
	_, err = r.decoder.ReadToken()
	return append(dst[:start], dst[sorted:]...), err
}

func appendCanonicalString(dst, token []byte) []byte {
	for {
		i := bytes.IndexByte(token, '\\')
		if i < 0 {
			return append(dst, token...)
		}
		r, rest := cutEscape(token[i:])
		dst = append(dst, token[:i]...)
		token = rest
		if r < ' ' || r == '"' || r == '\\' || utf16.IsSurrogate(r) {
			dst = hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func appendCanonicalNumber(dst, token []byte) []byte {
	l, ok := parseLiteral(token)
	if !ok { // an exponent beyond any numeric
		return append(dst, token...)
	}
	var buffer [numberBufferSize]byte
	digits := bytes.TrimLeft(append(append(buffer[:0], l.whole...), l.fraction...), "0")
	significant := bytes.TrimRight(digits, "0")
	if len(significant) == 0 {
		return append(dst, '0')
	}
	if l.negative {
		dst = append(dst, '-')
	}
	dst = append(append(dst, significant...), 'e')
	return strconv.AppendInt(dst, int64(l.exponent-len(l.fraction)+len(digits)-len(significant)), 10)
}
