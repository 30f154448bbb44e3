package source

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// DatePlaceholder matches a date, and an optional time, in source.path.
const DatePlaceholder = "{date}"

// The expressions for {date}. Digits that might be a part number, as in _0002, are a
// time only where nothing else in the pattern can match them.
const (
	hourExpr            = `(?:[01]\d|2[0-3])`
	sixtyExpr           = `[0-5]\d`
	offsetExpr          = `(?:Z|\+\d\d:?\d\d|-\d\d:\d\d)?`
	anyTimeExpr         = hourExpr + `(?:[-:._]?` + sixtyExpr + `(?:[-:._]?` + sixtyExpr + `(?:\.\d{3}(?:\d{3})?)?)?)?` + offsetExpr
	unambiguousTimeExpr = `T` + anyTimeExpr + `|[-_. ]?` + hourExpr + `(?:[-:._]?` + sixtyExpr + `[-:._]?` + sixtyExpr + `|[-:.]` +
		sixtyExpr + `)` + offsetExpr
	dayExpr  = `(\d{4}-\d\d-\d\d|[12]\d{7})`
	dateExpr = dayExpr + `(` + unambiguousTimeExpr + `||[-_. ]?` + hourExpr + `[-:._]?` + sixtyExpr + offsetExpr + `)`
)

var dateInName = regexp.MustCompile(`(?:^|\D)` + dayExpr + `(` + unambiguousTimeExpr + `|)(?:\D|$)`)

// FindDate returns the offsets in name of the first text that has the form of a date, and the end of the time that follows it, if any.
// [ListFiles] decides whether that is a valid date.
func FindDate(name string) (start, dateEnd, timeEnd int, isFound bool) {
	match := dateInName.FindStringSubmatchIndex(name)
	if match == nil {
		return 0, 0, 0, false
	}
	return match[2], match[3], match[5], true
}

var timeParts = regexp.MustCompile(`(\d\d)(?:[-:._]?(\d\d)(?:[-:._]?(\d\d(?:\.\d+)?))?)?(.*)`)

// A pattern is a path in which only * and {date} are special.
type pattern struct {
	path string
	// root is the directory in which the first segment is matched.
	root     string
	segments []pathSegment
}

// pathSegment matches the name of one directory or file.
type pathSegment struct {
	text string
	// expr is nil if text is the name itself.
	expr *regexp.Regexp
}

func hasWildcard(text string) bool {
	return strings.Contains(text, "*") || strings.Contains(text, DatePlaceholder)
}

func newPattern(text, dir string) (*pattern, error) {
	text = filepath.Clean(text)
	root := text
	rest := []string(nil)
	for hasWildcard(root) {
		root, rest = filepath.Dir(root), append([]string{filepath.Base(root)}, rest...)
	}
	if !filepath.IsAbs(root) {
		root = filepath.Join(dir, root)
	}
	root, err := filepath.Abs(root)
	p := &pattern{path: filepath.Join(root, filepath.Join(rest...)), root: root}
	for _, name := range rest {
		p.segments = append(p.segments, newPathSegment(name))
	}
	return p, err
}

func newPathSegment(text string) pathSegment {
	if !hasWildcard(text) {
		return pathSegment{text: text}
	}
	wildcards := strings.NewReplacer(`\*`, `.*?`, regexp.QuoteMeta(DatePlaceholder), dateExpr)
	return pathSegment{text, regexp.MustCompile(`^(?s)` + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))) + `$`)}
}

// findPaths returns the matching paths. Unlike filepath.Glob, it reports a directory that cannot be read.
func (p *pattern) findPaths() ([]string, error) {
	paths := []string{p.root}
	for _, s := range p.segments {
		var next []string
		for _, dir := range paths {
			found, err := s.findPaths(dir)
			if err != nil && !isAbsent(err) {
				return nil, err
			}
			next = append(next, found...)
		}
		paths = next
	}
	if _, err := os.Stat(p.root); isAbsent(err) {
		return nil, nil
	}
	return paths, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (s pathSegment) findPaths(dir string) ([]string, error) {
	if s.expr == nil {
		path := filepath.Join(dir, s.text)
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		return []string{path}, nil
	}
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		// As in a shell, a wildcard skips hidden files, such as those still being transferred.
		hidden := entry.Name()[0] == '.' && s.text[0] != '.'
		if !hidden && s.expr.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// extractDate returns, in ISO form, what the pattern's last {date} matches at the same depth from the end of path, or "".
func (p *pattern) extractDate(path string) string {
	for i := len(p.segments) - 1; i >= 0; i, path = i-1, filepath.Dir(path) {
		if s := p.segments[i]; strings.Contains(s.text, DatePlaceholder) {
			m := s.expr.FindStringSubmatch(filepath.Base(path))
			if m == nil {
				return ""
			}
			return formatISOTime(m[len(m)-2], m[len(m)-1])
		}
	}
	return ""
}

func formatISOTime(date, timeOfDay string) string {
	date = strings.ReplaceAll(date, "-", "")
	date = date[:4] + "-" + date[4:6] + "-" + date[6:]
	m := timeParts.FindStringSubmatch(timeOfDay)
	if m == nil {
		return date
	}
	return date + " " + m[1] + ":" + cmp.Or(m[2], "00") + ":" + cmp.Or(m[3], "00") + m[4]
}
