package dimension

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// caseFolder is the one definition of case-insensitive key equality. Its SQL names its collation, so the result does not
// depend on the column that it is applied to, and its Go tables are read from that same SQL.
type caseFolder struct {
	// collation is the quoted collation that lower() uses.
	collation string
	// unifiesI maps I and İ to i first, whatever the collation's language does with them.
	unifiesI      bool
	asciiMappings [utf8.RuneSelf]string
	otherMappings map[rune]string
	// contextRules is nil if the collation maps each character independently of its neighbours.
	contextRules *contextRules
}

const defaultCollation = `"default"`

// In the C locale only ASCII has case, so ignore_case uses a collation that knows Unicode.
const unicodeCollationSQL = `select coalesce((select quote_ident(collname) from pg_collation
	where lower(chr(201)) <> chr(233) and collencoding in (-1, pg_char_to_encoding('UTF8'))
	  and collname in ('pg_c_utf8', 'C.utf8', 'und-x-icu') order by collname = 'und-x-icu', collname limit 1), '"default"')`

// readCaseFolder reads from the server how the key column c is lowered.
func readCaseFolder(ctx context.Context, tx *pg.Tx, c *pg.Column) (*caseFolder, error) {
	f := &caseFolder{collation: defaultCollation, otherMappings: map[rune]string{}}
	// citext always compares by lower() under the database's collation.
	if tx.IsUTF8() && c.Type.Kind != value.Citext {
		if err := f.chooseCollation(ctx, tx, c); err != nil {
			return nil, err
		}
	}
	rows, _ := tx.Query(ctx, fmt.Sprintf(`select c, %[1]s from (select chr(code) from unnest($1::int[]) code
		where code < 128 or getdatabaseencoding() = 'UTF8' or pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1
		union all select unnest($2::text[]) offset 0) letters(c) where c <> %[1]s`,
		f.foldSQL("c")), listUpperCaseCodes(tx.IsUTF8()), listContextProbes(tx.IsUTF8()))
	var text, lowered string
	probed := map[string]string{}
	_, err := pgx.ForEachRow(rows, []any{&text, &lowered}, func() error {
		switch r, size := utf8.DecodeRuneInString(text); {
		case size < len(text):
			probed[text] = lowered
		case r < utf8.RuneSelf:
			f.asciiMappings[r] = lowered
		default:
			f.otherMappings[r] = lowered
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	f.contextRules, err = readContextRules(ctx, tx, f, probed)
	return f, err
}

// chooseCollation selects the database's collation if it supports Unicode. It selects that of c if only that lowers a final Σ to ς,
// as ICU does, since the column's users then expect ΟΔΟΣ to equal οδος.
func (f *caseFolder) chooseCollation(ctx context.Context, tx *pg.Tx, c *pg.Column) error {
	if err := tx.QueryRow(ctx, unicodeCollationSQL).Scan(&f.collation); err != nil || f.collation != defaultCollation || c.Collation == "" {
		return err
	}
	err := tx.QueryRow(ctx, fmt.Sprintf(`select lower($1::text collate %s) collate "C" = $2 and lower($1::text) <> $2`, c.Collation),
		finalSigmaProbe, "aς").Scan(&f.unifiesI)
	if f.unifiesI {
		f.collation = c.Collation
	}
	return err
}

// listUpperCaseCodes lists the codes that may have a lower case, in Unicode or in a one-byte encoding.
func listUpperCaseCodes(inUnicode bool) []int32 {
	var codes []int32
	for code := rune('A'); code <= unicode.MaxLatin1; code++ {
		codes = append(codes, code)
	}
	for _, cased := range unicode.CaseRanges {
		for code := rune(cased.Lo); inUnicode && code <= rune(cased.Hi); code++ {
			if code > unicode.MaxLatin1 && unicode.ToLower(code) != code {
				codes = append(codes, code)
			}
		}
	}
	return codes
}

// foldSQL lowers expression. The result has a deterministic collation, so its = compares bytes.
func (f *caseFolder) foldSQL(expression string) string {
	if f.unifiesI {
		return fmt.Sprintf(`(lower(translate(%s::text, 'Iİ', 'ii') collate %s) collate "C")`, expression, f.collation)
	}
	return fmt.Sprintf("(lower(%s::text collate %s))", expression, f.collation)
}

// indexSyntax is what pg_get_indexdef adds or omits without a change of meaning, given the index's collation.
var indexSyntax = strings.NewReplacer(` collate "default"`,
	"", ` collate "c"`, "", "::text", "", "pg_catalog.", "", "(", "", ")", "", `"`, "", " ", "")

// isIndexedBy reports whether index starts with the folded column c.
func (f *caseFolder) isIndexedBy(index pg.Index, c *pg.Column) bool {
	collation := strings.TrimPrefix(f.collation, defaultCollation)
	if f.unifiesI {
		collation = `"C"`
	}
	normalize := func(expression string) string { return indexSyntax.Replace(strings.ToLower(expression)) }
	return index.Collation == collation && normalize(index.Columns[0]) == normalize(f.foldSQL(c.SQL()))
}

// appendFolded appends text, lowered as foldSQL lowers it.
func (f *caseFolder) appendFolded(dst, text []byte) []byte {
	for offset := 0; offset < len(text); {
		var lowered string
		r, size := utf8.DecodeRune(text[offset:])
		if r < utf8.RuneSelf {
			lowered = f.asciiMappings[r]
		} else {
			lowered = f.otherMappings[r]
		}
		start := offset
		offset += size
		if f.contextRules != nil {
			if special, applies := f.contextRules.lowerRune(text[:start], r, text[offset:]); applies {
				dst = append(dst, special...)
				continue
			}
		}
		if lowered == "" {
			dst = append(dst, text[start:offset]...)
		}
		dst = append(dst, lowered...)
	}
	return dst
}
