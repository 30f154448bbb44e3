package source

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/starload/starload/internal/value"
)

var errUnpairedSurrogate = errors.New(`a \u escape is half of a surrogate pair`)

// unquoteJSON is the content of a valid JSON string. It uses scratch if there are escapes.
// Bytes that are not UTF-8 are left for the encoders to refuse.
func unquoteJSON(quoted []byte, scratch *[]byte) (text []byte, err error) {
	text = quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 || !utf8.Valid(text) {
		return text, nil
	}
	if *scratch, err = jsontext.AppendUnquote((*scratch)[:0], quoted); err != nil {
		return nil, errUnpairedSurrogate
	}
	return *scratch, nil
}

func isJSON(t value.Type) bool { return t.Kind == value.JSON || t.Kind == value.JSONB }

// decodeJSONValue returns the text that the JSON value field represents in this column, or nil for NULL, and the encoder for that text.
func (c *converter) decodeJSONValue(field []byte) (text []byte, encode value.Encoder, err error) {
	switch {
	case field[0] == 'n':
		return nil, nil, nil
	case field[0] == '"':
		text, err = unquoteJSON(field, &c.scratch)
		if isJSON(c.binding.Type) && !isJSONDocument(text) {
			return field, c.exact, err
		}
		return c.applyNullRules(text), c.lenient, err
	case field[0] == '[' && c.binding.Type.Kind == value.Array:
		c.scratch, err = appendArray(c.scratch[:0], field, isJSON(*c.binding.Type.Elem))
		if bytes.IndexByte(field, '"') >= 0 {
			return c.scratch, c.lenient, err
		}
		return c.scratch, c.exact, err
	default:
		return field, c.exact, nil
	}
}

// isJSONDocument reports whether text, the content of a JSON string, is an object or array. A json column stores such
// content as a document, as it does for the other formats; any other string stays a JSON string.
func isJSONDocument(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

// appendArray writes a valid JSON array as a PostgreSQL one, whose elements stay JSON if ofJSON.
func appendArray(dst, array []byte, ofJSON bool) (_ []byte, err error) {
	dst = append(dst, '{')
	i := skipBlanks(array, 1)
	for more := array[i] != ']'; more; {
		end, _ := skipValue(array, i, 0)
		if dst, err = appendElement(dst, array[i:end], ofJSON); err != nil {
			return nil, err
		}
		i, more, _ = skipSeparator(array, end, ']')
		if more {
			dst = append(dst, ',')
		}
	}
	return append(dst, '}'), nil
}

func appendElement(dst, element []byte, ofJSON bool) (_ []byte, err error) {
	switch {
	case element[0] == 'n':
		return append(dst, "NULL"...), nil
	case ofJSON:
	case element[0] == '[':
		return appendArray(dst, element, false)
	case element[0] == '"':
		element, err = unquoteJSON(element, new([]byte))
	}
	dst = append(dst, '"')
	for _, c := range element {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"'), err
}

// appendJSONString quotes text, leaving bytes that are not UTF-8 for the encoders to refuse.
func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		i := indexStringStop(text, 0)
		dst = append(dst, text[:i]...)
		if i == len(text) {
			return append(dst, '"')
		}
		if c := text[i]; c < ' ' {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		} else {
			dst = append(dst, '\\', c)
		}
		text = text[i+1:]
	}
}
