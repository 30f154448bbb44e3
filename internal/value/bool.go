package value

import "errors"

var errNotBool = errors.New("not a boolean (true, false, yes, no, on, off, 1 or 0)")

func encodeBool(dst, text []byte) ([]byte, error) {
	text = trimSpace(text)
	switch {
	case isPrefixOfWord(text, "true"), string(text) == "1", isPrefixOfWord(text, "yes"), isWord(text, "on"):
		return append(dst, 1), nil
	case isPrefixOfWord(text, "false"), string(text) == "0", isPrefixOfWord(text, "no"), len(text) > 1 && isPrefixOfWord(text, "off"):
		return append(dst, 0), nil
	}
	return dst, errNotBool
}
