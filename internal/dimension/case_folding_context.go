package dimension

import (
	"context"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"

	"github.com/starload/starload/internal/pg"
)

// contextRules are the conditional lower-case mappings of Unicode's SpecialCasing.txt that a collation applies.
type contextRules struct {
	// sigmaClasses classifies the neighbours of Σ as the server does. It is nil if the collation has no Final_Sigma rule.
	sigmaClasses map[rune]sigmaClass
	// removesDot is the Turkish and Azeri rule that lowers I with a combining dot above to i.
	removesDot bool
	// addsDot is the Lithuanian rule that keeps the dot of I, J and Į under another accent. addsDotToI is false under unifiesI.
	addsDot, addsDotToI bool
}

type sigmaClass uint8

const (
	uncased sigmaClass = iota
	cased
	caseIgnorable
)

const (
	dotAbove            = '\u0307'
	aboveCombiningClass = 230
	finalSigmaProbe     = "AΣ"
	removedDotProbe     = "I\u0307"
	addedDotProbe       = "J\u0300"
)

func listContextProbes(inUnicode bool) []string {
	if !inUnicode {
		return []string{}
	}
	return []string{finalSigmaProbe, removedDotProbe, addedDotProbe}
}

// readContextRules returns nil if f's collation has no conditional mapping. probed holds the lowered probes.
func readContextRules(ctx context.Context, tx *pg.Tx, f *caseFolder, probed map[string]string) (*contextRules, error) {
	rules := &contextRules{removesDot: probed[removedDotProbe] == "i",
		addsDot: probed[addedDotProbe] == "j\u0307\u0300", addsDotToI: !f.unifiesI}
	if probed[finalSigmaProbe] != "aς" {
		// Every collation with a language's rule has Final_Sigma too.
		return nil, nil
	}
	rules.sigmaClasses = map[rune]sigmaClass{}
	rows, _ := tx.Query(ctx, fmt.Sprintf("select code, right(%s, 1) = 'ς' from unnest($1::int[]) code where right(%s, 1) = 'ς'",
		f.foldSQL("('1' || chr(code) || 'Σ')"), f.foldSQL("('A' || chr(code) || 'Σ')")), listSigmaNeighbours())
	var code rune
	var isCased bool
	_, err := pgx.ForEachRow(rows, []any{&code, &isCased}, func() error {
		rules.sigmaClasses[code] = caseIgnorable
		if isCased {
			rules.sigmaClasses[code] = cased
		}
		return nil
	})
	return rules, err
}

// listSigmaNeighbours lists a superset of the characters that Unicode calls Cased or Case_Ignorable.
func listSigmaNeighbours() []int32 {
	var codes []int32
	for _, table := range []*unicode.RangeTable{
		unicode.Lu, unicode.Ll, unicode.Lt, unicode.Lm, unicode.Other_Lowercase, unicode.Other_Uppercase,
		unicode.Mn, unicode.Me, unicode.Cf, unicode.Sk, unicode.Po, unicode.Pi, unicode.Pf,
	} {
		rangetable.Visit(table, func(code rune) { codes = append(codes, code) })
	}
	return codes
}

// lowerRune returns the conditional mapping of r between before and after. It is false if none applies.
func (c *contextRules) lowerRune(before []byte, r rune, after []byte) (string, bool) {
	switch {
	case r == 'Σ':
		return "ς", c.endsWithCased(before) && !c.startsWithCased(after)
	case c.removesDot && r == 'I':
		next, _ := findFirstAboveOrBase(after)
		return "i", next == dotAbove
	case c.removesDot && r == dotAbove:
		return "", findLastAboveOrBase(before) == 'I'
	case c.addsDot && (r == 'J' || r == 'Į' || r == 'I' && c.addsDotToI):
		_, isAbove := findFirstAboveOrBase(after)
		return string(unicode.ToLower(r)) + string(dotAbove), isAbove
	default:
		return "", false
	}
}

func (c *contextRules) endsWithCased(text []byte) bool {
	for len(text) > 0 {
		r, size := utf8.DecodeLastRune(text)
		if class := c.sigmaClasses[r]; class != caseIgnorable {
			return class == cased
		}
		text = text[:len(text)-size]
	}
	return false
}

func (c *contextRules) startsWithCased(text []byte) bool {
	for _, r := range string(text) {
		if class := c.sigmaClasses[r]; class != caseIgnorable {
			return class == cased
		}
	}
	return false
}

// findFirstAboveOrBase returns the first character of text whose combining class is 0 or 230, and whether it is 230.
func findFirstAboveOrBase(text []byte) (found rune, isAbove bool) {
	for offset, r := range string(text) {
		if class := norm.NFD.Properties(text[offset:]).CCC(); class == 0 || class == aboveCombiningClass {
			return r, class == aboveCombiningClass
		}
	}
	return 0, false
}

// findLastAboveOrBase returns the last character of text whose combining class is 0 or 230.
func findLastAboveOrBase(text []byte) rune {
	for len(text) > 0 {
		r, size := utf8.DecodeLastRune(text)
		if class := norm.NFD.Properties(text[len(text)-size:]).CCC(); class == 0 || class == aboveCombiningClass {
			return r
		}
		text = text[:len(text)-size]
	}
	return 0
}
