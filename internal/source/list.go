package source

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starload/starload/internal/value"
)

// ListFiles finds the files that match a pattern with {date} and *, ordered by date and
// then by [CompareNames]. A relative pattern starts from dir.
func ListFiles(pattern, dir string, z *value.Zone) ([]File, error) {
	l, err := newFileLister(pattern, dir, z)
	if err != nil {
		return nil, err
	}
	return l.listMatches(l.datePattern)
}

// ListNamed returns the files for --source: path is one file or a pattern, relative to the working
// directory. If path has no {date}, a file is dated if its name matches pattern.
func ListNamed(path, pattern, dir string, z *value.Zone) ([]File, error) {
	l, err := newFileLister(pattern, dir, z)
	if err != nil {
		return nil, err
	}
	own, err := newPattern(path, "")
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); isAbsent(err) && hasWildcard(path) {
		if strings.Contains(path, DatePlaceholder) {
			l.datePattern = own
		}
		return l.listMatches(own)
	}
	f, err := l.statFile(own.path)
	if err != nil {
		return nil, err
	}
	return []File{f}, nil
}

// WithOtherParts adds, for each dated file that the pattern matches too, its other matches of that date.
func WithOtherParts(files []File, pattern, dir string, z *value.Zone) []File {
	if !strings.Contains(pattern, DatePlaceholder) {
		return files
	}
	// A pattern that cannot be listed has no parts to add.
	all, _ := ListFiles(pattern, dir, z)
	named, dates := map[string]bool{}, map[int64]bool{}
	for _, f := range files {
		named[f.Name] = true
	}
	for _, f := range all {
		dates[f.Date] = dates[f.Date] || named[f.Name]
	}
	files = append(files, slices.DeleteFunc(all, func(f File) bool { return named[f.Name] || !dates[f.Date] })...)
	slices.SortFunc(files, compareLoadOrder)
	return files
}

func compareLoadOrder(a, b File) int {
	return cmp.Or(cmp.Compare(a.Date, b.Date), CompareNames(a.Name, b.Name))
}

// fileLister lists files with names relative to dir and dates from datePattern.
type fileLister struct {
	dir         string
	datePattern *pattern
	zone        *value.Zone
}

func newFileLister(pattern, dir string, z *value.Zone) (fileLister, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fileLister{}, err
	}
	dating, err := newPattern(pattern, dir)
	return fileLister{dir, dating, z}, err
}

func (l fileLister) listMatches(p *pattern) ([]File, error) {
	paths, err := p.findPaths()
	if err != nil {
		return nil, err
	}
	var files []File
	for _, path := range paths {
		f, err := l.statFile(path)
		if errors.Is(err, errIsDirectory) {
			continue
		}
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("no file matches %s; check source.path, and that the files have arrived", p.path)
	}
	slices.SortFunc(files, compareLoadOrder)
	return files, nil
}

var errIsDirectory = errors.New("is a directory; name a file, or a pattern such as *.csv in it")

func (l fileLister) statFile(path string) (File, error) {
	f := File{Path: path, Name: filepath.ToSlash(path), Stamp: computeStamp(path)}
	if relative, err := filepath.Rel(l.dir, path); err == nil && filepath.IsLocal(relative) {
		f.Name = filepath.ToSlash(relative)
	}
	info, err := os.Stat(path)
	if err != nil {
		return f, err
	}
	if info.IsDir() {
		return f, fmt.Errorf("%s %w", f.Name, errIsDirectory)
	}
	f.Size = info.Size()
	f.version = getVersion(info)
	if text := l.datePattern.extractDate(path); text != "" {
		if f.Date, err = value.ParseTime(text, l.zone); err != nil {
			return f, newRefusal(f.Name, fmt.Errorf("%s in its name is no date; rename the file", text))
		}
		f.Dated = true
	}
	if !info.Mode().IsRegular() {
		return f.spoolPipe()
	}
	return f, nil
}

// spoolPipe copies a named pipe, which can be read only once, to a temporary file that exists for as long as the result is in use.
func (f File) spoolPipe() (File, error) {
	pipe, err := os.Open(f.Path)
	if err != nil {
		return f, err
	}
	defer func() { _ = pipe.Close() }()
	content, _, err := Spool(pipe)
	f.spooled, f.Size, f.Stamp = content.spooled, content.Size, ""
	return f, err
}
