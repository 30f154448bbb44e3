package config

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/internal/identifier"
)

// NoQuote is the value of [Source.Quote] for a file in which every quote character is text.
const NoQuote = "none"

const (
	maxHeaderRows = 1000
	maxFooterRows = 100
)

var (
	formatsByExtension = map[string]string{
		".csv": "csv", ".tsv": "tsv", ".tab": "tsv",
		".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
		".parquet": "parquet",
	}
	compressionExtension = regexp.MustCompile(`\.(gz|gzip|zst|zstd)$`)
)

// IsSet reports whether rows come from anywhere. Starload only reads a dimension that has no source.
func (s Source) IsSet() bool { return s.countKinds() > 0 }

func (s Source) countKinds() (n int) {
	for _, set := range []bool{s.Path != "", s.Table != "", s.Query != "", s.Caller} {
		if set {
			n++
		}
	}
	return n
}

// resolve validates the source and fills in its defaults. read are the columns that are read from it, and required are
// those that cannot be optional.
func (s *Source) resolve(scope errorScope, read columnSet, required []string) {
	if !s.IsSet() {
		if !reflect.ValueOf(*s).IsZero() {
			scope.addProblem("path", "is missing; the other source settings need source.path, source.table or source.query")
		}
		return
	}
	expandTableName(scope, "table", &s.Table)
	s.checkKind(scope)
	resolveOptionalChoice(scope, "format", &s.Format, "csv", "tsv", "jsonl", "parquet")
	resolveOptionalChoice(scope, "decimal", &s.Decimal, ".", ",")
	resolveOptionalChoice(scope, "date_order", &s.DateOrder, "dmy", "mdy", "ymd")
	s.resolveQuote(scope)
	s.resolveHeaderRows(scope)
	s.resolveFooterRows(scope)
	s.Null = slices.Clone(s.Null)
	s.Trim = copyOrDefaultTrue(s.Trim)
	s.resolveColumns(scope, read, required)
}

// FormatOf returns the format of the file with that name: source.format, else the one of its extension, else "".
func (s Source) FormatOf(name string) string {
	if s.Format != "" {
		return strings.ToLower(s.Format)
	}
	return formatsByExtension[path.Ext(compressionExtension.ReplaceAllString(strings.ToLower(name), ""))]
}

func (s *Source) resolveQuote(scope errorScope) {
	if strings.EqualFold(s.Quote, NoQuote) {
		s.Quote = NoQuote
	}
	switch format := s.FormatOf(s.Path); {
	case s.Quote == "":
	case s.Path == "" || format == "jsonl" || format == "parquet":
		scope.addProblem("quote", "is only for CSV and TSV files; remove it")
	case s.Quote != NoQuote && (len(s.Quote) != 1 || s.Quote[0] <= ' ' || s.Quote[0] > '~'):
		scope.addProblem("quote", `%q is not a quote; write one visible ASCII character, or "none"`, s.Quote)
	case s.Quote == s.Delimiter:
		scope.addProblem("quote", "%q is also source.delimiter; change one of them", s.Quote)
	}
}

func (s *Source) resolveHeaderRows(scope errorScope) {
	if s.HeaderRows == nil {
		return
	}
	s.HeaderRows = new(*s.HeaderRows)
	format := s.FormatOf(s.Path)
	switch count := *s.HeaderRows; {
	case count < 0 || count > maxHeaderRows:
		scope.addProblem("header_rows", "%d is out of range; write a number from 0 to %d", count, maxHeaderRows)
	case count > 0 && (s.Path == "" || format == "parquet" || format == "jsonl"):
		scope.addProblem("header_rows", "is only for CSV and TSV files; remove it")
	}
}

func (s *Source) resolveFooterRows(scope errorScope) {
	if s.FooterRows == nil {
		return
	}
	s.FooterRows = new(*s.FooterRows)
	switch count := *s.FooterRows; {
	case count < 0 || count > maxFooterRows:
		scope.addProblem("footer_rows", "%d is out of range; write a number from 0 to %d", count, maxFooterRows)
	case count == 0:
		// No source has a footer then, and a file that --source names in place of a table may need the setting.
	case s.Path == "" || s.FormatOf(s.Path) == "parquet":
		scope.addProblem("footer_rows", "is only for CSV, TSV and JSON Lines files; remove it")
	}
}

func (s *Source) checkKind(scope errorScope) {
	if s.countKinds() > 1 {
		scope.addProblem("path", "rows can come from only one source; keep one of source.path, source.table and source.query")
		return
	}
	if s.Table != "" {
		_, _, err := identifier.SplitTable(s.Table)
		scope.addIfError("table", err)
	}
	if s.Database != "" && s.Table == "" && s.Query == "" {
		scope.addProblem("database", "is only for source.table and source.query; remove it")
	}
	for _, option := range [][2]string{{"format", s.Format}, {"delimiter", s.Delimiter}, {"encoding", s.Encoding}} {
		if option[1] != "" && s.Path == "" {
			scope.addProblem(option[0], "is only for files, which source.path names; remove it")
		}
	}
	switch {
	case s.MaxAge < 0:
		scope.addProblem("max_age", "must not be negative")
	case s.MaxAge > 0 && !strings.Contains(s.Path, "{date}"):
		scope.addProblem("max_age", "uses the date in a file's name; put {date} in source.path, or remove it")
	}
}

func (s *Source) resolveColumns(scope errorScope, read columnSet, required []string) {
	const role = "a column that is read from the source"
	s.Aliases = canonicalizeKeys(scope, "aliases", s.Aliases, func(name string) string {
		return read.resolveReference(scope, "aliases", name, role)
	})
	for name, others := range s.Aliases {
		s.Aliases[name] = slices.Clone(others)
	}
	s.Optional = slices.Clone(s.Optional)
	for i, name := range s.Optional {
		s.Optional[i] = read.resolveReference(scope, "optional", name, role)
		if slices.Contains(required, s.Optional[i]) {
			scope.addProblem("optional", "%q can never be NULL, so every delivery must have it; remove it here", name)
		}
	}
}
