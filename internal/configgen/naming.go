package configgen

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/identifier"
)

// maxStemBytes leaves space for a prefix and a suffix within PostgreSQL's limit of 63 bytes.
const maxStemBytes = 50

// entryKind says what a block describes.
type entryKind int

const (
	dimensionEntry entryKind = iota
	// existingEntry is a dimension whose table is the sampled one.
	existingEntry
	factEntry
)

var (
	extensions = regexp.MustCompile(`(?i)(\.[a-z][a-z0-9]*){1,2}$`)
	// stopWords are the words of a file's or table's name that do not say what it holds.
	stopWords = regexp.MustCompile(`^(\d.*|t\d+z?|d|f|dim|dimension|fact|fct|stg|staging|src|` +
		`raw|v|vw|scd\d?|snapshot|snap|export|extract|changes|cdc|history)$`)
)

// getTitleWords returns the words of the source's name that say what it holds.
func (s *sample) getTitleWords() string {
	title := s.title
	if s.table == nil {
		title = extensions.ReplaceAllString(title, "")
	}
	return strings.Join(slices.DeleteFunc(strings.Split(toSnakeCase(title), "_"), stopWords.MatchString), "_")
}

// chooseEntryName derives a name from the source's, such that neither it nor its default table is in the configuration yet.
func (r Request) chooseEntryName(s *sample, kind entryKind) string {
	words := s.getTitleWords()
	prefix, fallback := "fact_", "events"
	if kind != factEntry {
		words = singularize(words)
		prefix, fallback = "dim_", "member"
	}
	tables := listTableNames(r.getConfig())
	if s.table != nil {
		tables = append(tables, strings.ToLower(s.table.Table))
	}
	return makeUniqueName(cmp.Or(words, fallback), func(name string) bool {
		_, err := r.getConfig().Dimension(name)
		if kind == factEntry {
			_, err = r.getConfig().Fact(name)
		}
		return err == nil || kind != existingEntry && slices.Contains(tables, prefix+name)
	})
}

// listTableNames lists the configured tables in lower case, without their schemas.
func listTableNames(c *config.Config) (tables []string) {
	add := func(name string) {
		_, table, _ := identifier.SplitTable(name)
		tables = append(tables, strings.ToLower(table))
	}
	for _, d := range c.Dimensions {
		add(d.Table)
	}
	for _, f := range c.Facts {
		add(f.Table)
	}
	return tables
}

var plurals = []struct {
	ending   *regexp.Regexp
	singular string
}{
	{regexp.MustCompile(`(ss|us|is|series|species|news)$`), "$1"},
	{regexp.MustCompile(`(..[^aeiouv])ies$`), "${1}y"},
	{regexp.MustCompile(`(ss|x|ch|sh|status)es$`), "$1"},
	{regexp.MustCompile(`(..)s$`), "$1"},
}

func singularize(name string) string {
	for _, p := range plurals {
		if p.ending.MatchString(name) {
			return p.ending.ReplaceAllString(name, p.singular)
		}
	}
	return name
}

// makeUniqueName truncates name to maxStemBytes, and appends a number if taken is true for it.
func makeUniqueName(name string, taken func(string) bool) string {
	stem := strings.ToValidUTF8(name[:min(len(name), maxStemBytes)], "")
	name = stem
	for n := 2; taken(name); n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	return name
}

// nameColumns gives each column a name that needs no quotes in SQL and is none
// of the reserved ones. A name that no longer matches its header gets an alias.
func nameColumns(columns []*column, reserved []string) {
	owners := map[string]*column{}
	for _, c := range columns {
		owners[identifier.NormalizeName(c.header)] = c
	}
	for _, name := range reserved {
		owners[identifier.NormalizeName(name)] = nil
	}
	for _, c := range columns {
		name := cmp.Or(sanitizeName(c.header), "column")
		if owner, known := owners[identifier.NormalizeName(name)]; known && owner == nil {
			name = "source_" + name
		}
		c.name = makeUniqueName(name, func(name string) bool {
			owner, known := owners[identifier.NormalizeName(name)]
			return known && owner != c
		})
		owners[identifier.NormalizeName(c.name)] = c
	}
}
