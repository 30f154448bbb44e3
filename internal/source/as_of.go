package source

import (
	"regexp"
	"strings"
)

const asOfParameter = "@as_of"

// sqlToken matches a string, a quoted name, a line comment, the opening of a
// block comment or dollar quote, a word, an operator with @, or else one character.
var sqlToken = regexp.MustCompile(`^(?s)(?:[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\r\n]*|/\*` +
	`|\$(?:[\pL_][\pL\d_]*)?\$|<@|@@|@?[\pL_][\pL\d_$]*|.)`)

// UsesAsOf reports whether query has an @as_of that is substituted: one outside strings, quoted names and comments.
func UsesAsOf(query string) bool {
	for query != "" {
		token := getFirstToken(query)
		if strings.EqualFold(token, asOfParameter) {
			return true
		}
		query = query[len(token):]
	}
	return false
}

// bindAsOf replaces with literal each @as_of in sql that is not part of a string, name,
// comment or the <@ operator. It also removes the final semicolon.
func bindAsOf(sql, literal string) string {
	var b strings.Builder
	end := 0
	for sql != "" {
		token := getFirstToken(sql)
		sql = sql[len(token):]
		if strings.EqualFold(token, asOfParameter) {
			token = literal
		}
		b.WriteString(token)
		if strings.Trim(token, "; \t\r\n") != "" && !strings.HasPrefix(token, "--") && !strings.HasPrefix(token, "/*") {
			end = b.Len()
		}
	}
	return b.String()[:end]
}

func getFirstToken(sql string) string {
	token := sqlToken.FindString(sql)
	switch {
	case token == "/*":
		return sql[:findBlockCommentEnd(sql)]
	case len(token) > 1 && token[0] == '$':
		body, _, closed := strings.Cut(sql[len(token):], token)
		if !closed {
			return sql
		}
		return token + body + token
	default:
		return token
	}
}

// findBlockCommentEnd returns the offset after the block comment that sql starts with. PostgreSQL's block comments nest.
func findBlockCommentEnd(sql string) int {
	depth := 0
	for i := 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql)
}
