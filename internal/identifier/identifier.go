// Package identifier parses, validates and matches the names of tables and columns.
package identifier

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/starload/starload/fault"
)

// maxNameBytes is the length at which PostgreSQL silently truncates a name.
const maxNameBytes = 63

// NormalizeName returns the form in which column names are matched: lower case, with
// each space or punctuation mark as an underscore.
func NormalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(strings.TrimSpace(name)))
}

// ClosestName returns the candidate of which name is most likely a misspelling, or "" if none is similar.
func ClosestName(name string, candidates []string) string {
	name = NormalizeName(name)
	closest, closestDistance := "", 0
	for _, candidate := range candidates {
		normalized := NormalizeName(candidate)
		distance := levenshtein.ComputeDistance(name, normalized)
		shorterLength := min(len(name), len(normalized))
		isTypo := distance <= max(2, shorterLength/3) && distance < shorterLength
		isSubstring := shorterLength >= 3 && (strings.Contains(normalized, name) || strings.Contains(name, normalized))
		if (isTypo || isSubstring) && (closest == "" || distance < closestDistance) {
			closest, closestDistance = candidate, distance
		}
	}
	return closest
}

var tablePattern = regexp.MustCompile(`^(?:("(?:[^"]|"")+"|[^".]+)\.)?("(?:[^"]|"")+"|[^".]+)$`)

// SplitTable splits a name such as sales, dw.sales or "My.Schema"."Sales".
// The spelling is kept as written, and schema is "" if none is named.
func SplitTable(name string) (schema, table string, err error) {
	parts := tablePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", "", fault.Usage(fmt.Errorf(
			"%q is not a table name; write table or schema.table, with double quotes around a part that holds a dot", name))
	}
	schema, table = unquote(parts[1]), unquote(parts[2])
	err = CheckName(table)
	if err == nil && parts[1] != "" {
		err = CheckName(schema)
	}
	if err != nil {
		return "", "", fault.Usage(err)
	}
	return schema, table, nil
}

func unquote(part string) string {
	if strings.HasPrefix(part, `"`) {
		return strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
	}
	return strings.TrimSpace(part)
}

// CheckName returns an error if PostgreSQL would refuse or truncate name.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("a name is empty")
	case strings.ContainsRune(name, 0) || !utf8.ValidString(name):
		return fmt.Errorf("the name %q holds a byte that PostgreSQL cannot store", name)
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name %q is longer than PostgreSQL's %d bytes; shorten it", name, maxNameBytes)
	}
	return nil
}
