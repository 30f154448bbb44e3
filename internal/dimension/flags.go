package dimension

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

const bitOID = 1560

// flagEncoding has the binary values of false and true in a flag column.
type flagEncoding [2][]byte

// flagWordPairs are the words for false and true that a text flag may use.
var flagWordPairs = [][2]string{
	{"n", "y"}, {"no", "yes"}, {"f", "t"}, {"false", "true"}, {"0", "1"},
	{"expired", "current"}, {"inactive", "active"}, {"i", "a"}, {"off", "on"}, {"closed", "open"},
}

func isTextual(t value.Type) bool {
	return t.Kind == value.Text || t.Kind == value.Char || t.Kind == value.Citext || t.Kind == value.Enum
}

var quotedWordPattern = regexp.MustCompile(`'(\w+)'`)

// detectFlagEncodings sets the encoding of each flag column. For text it uses the stored values, else
// the column's labels, checks and default, else N and Y.
func (l *Layout) detectFlagEncodings(ctx context.Context, tx *pg.Tx) error {
	for f := range housekeepingCount {
		c := l.Housekeeping(f)
		if c == nil || l.housekeeping[f].Kind != config.FlagColumn {
			continue
		}
		switch {
		case c.Type.Kind == value.Bool:
			l.flagEncodings[f] = flagEncoding{{0}, {1}}
		case c.Type.OID == bitOID:
			l.flagEncodings[f] = flagEncoding{{0, 0, 0, 1, 0}, {0, 0, 0, 1, 0x80}}
		case isNumber(c.Type):
			l.flagEncodings[f][0], _ = c.Type.AppendInt(nil, 0)
			l.flagEncodings[f][1], _ = c.Type.AppendInt(nil, 1)
		default:
			var examples []string
			err := tx.QueryRow(ctx, fmt.Sprintf("select coalesce(array_agg(distinct flag), "+
				"'{}') from (select trim(%[1]s::text) as flag from %[2]s where trim(%[1]s::text) <> '' limit 1000) sample",
				c.SQL(), l.Table.SQL())).Scan(&examples)
			if err != nil {
				return err
			}
			l.flagEncodings[f] = selectFlagEncoding(append(examples, l.listDeclaredWords(c)...))
		}
	}
	return nil
}

// listDeclaredWords returns the enum labels of c, and the string literals in its default and constraints.
func (l *Layout) listDeclaredWords(c *pg.Column) []string {
	words := slices.Clone(c.Labels)
	definitions := []string{c.Default}
	for _, constraint := range l.Table.Constraints {
		if slices.Equal(constraint.Columns, []string{c.Name}) {
			definitions = append(definitions, constraint.Definition)
		}
	}
	for _, match := range quotedWordPattern.FindAllStringSubmatch(strings.Join(definitions, " "), -1) {
		words = append(words, match[1])
	}
	return words
}

// selectFlagEncoding returns the first of flagWordPairs that examples use, in their case.
func selectFlagEncoding(examples []string) flagEncoding {
	for _, example := range examples {
		for _, pair := range flagWordPairs {
			if !slices.Contains(pair[:], strings.ToLower(example)) {
				continue
			}
			var s flagEncoding
			for side, word := range pair {
				s[side] = []byte(matchCase(example, word))
				if i := slices.IndexFunc(examples, func(e string) bool { return strings.EqualFold(e, word) }); i >= 0 {
					s[side] = []byte(examples[i])
				}
			}
			return s
		}
	}
	return flagEncoding{[]byte("N"), []byte("Y")}
}

// matchCase returns word in lower, upper or title case, as example is.
func matchCase(example, word string) string {
	switch example {
	case strings.ToLower(example):
		return word
	case strings.ToUpper(example):
		return strings.ToUpper(word)
	default:
		return strings.ToUpper(word[:1]) + word[1:]
	}
}

// decodeFlag reads column f of row. NULL, and a column that the table lacks, are false. ok is false for an unknown value.
func (l *Layout) decodeFlag(f HousekeepingColumn, row Row) (isSet, ok bool) {
	if !l.Has(f) {
		return false, true
	}
	wire := row[l.housekeepingIndexes[f]]
	typ := &l.columns[l.housekeepingIndexes[f]].Type
	switch {
	case wire == nil || bytes.Equal(wire, l.flagEncodings[f][0]):
		return false, true
	case bytes.Equal(wire, l.flagEncodings[f][1]):
		return true, true
	case isNumber(*typ):
		n, ok := typ.Int(wire)
		return n != 0, ok
	}
	word := strings.ToLower(strings.TrimSpace(string(wire)))
	for _, pair := range flagWordPairs {
		if side := slices.Index(pair[:], word); side >= 0 {
			return side == 1, true
		}
	}
	return false, word == ""
}

// FlagSQL is true for the rows of alias in which the flag f is set.
func (l *Layout) FlagSQL(alias string, f HousekeepingColumn) string {
	c := l.Housekeeping(f)
	if c == nil {
		return "false"
	}
	column := c.Of(alias)
	switch {
	case c.Type.Kind == value.Bool:
		return "(" + column + " is true)"
	case isNumber(c.Type):
		return "(" + column + " <> 0 is true)"
	}
	var yes []string
	for _, pair := range flagWordPairs {
		yes = append(yes, pair[1])
	}
	return fmt.Sprintf("(lower(trim(%s::text)) = any('{%s}') is true)", column, strings.Join(yes, ","))
}
