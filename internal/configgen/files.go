package configgen

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// otherFilesBytes bounds what is read of the other files that the pattern matches.
const otherFilesBytes = 256 << 20

// sampleFiles samples the named file, or the newest that matches a pattern. The other files of the pattern only add to
// the column profiles.
func (r Request) sampleFiles(ctx context.Context) (*sample, error) {
	s := &sample{zone: value.NewZone(r.getConfig().Zone())}
	files, err := source.ListNamed(r.Source, "", r.Dir, s.zone)
	if err != nil {
		return nil, err
	}
	namedFile := files[len(files)-1]
	s.title = path.Base(namedFile.Name)
	s.path = namedFile.Name
	if strings.ContainsAny(r.Source, "*{") {
		s.path = r.relativizeSource()
	} else if pattern, all := r.inferDatedPattern(namedFile, s.zone); all != nil {
		s.path = pattern
		files = all
	}
	files = slices.DeleteFunc(files, func(f source.File) bool { return f.Name == namedFile.Name })
	s, err = s.sampleFile(ctx, namedFile, files)
	if errors.Is(err, fault.ErrRefused) {
		return nil, fmt.Errorf("%w\ninit takes no source settings; if the file needs one, draft from a copy saved as CSV in UTF-8", err)
	}
	if err != nil {
		return nil, err
	}
	return s, s.profileOtherFiles(ctx, files)
}

// relativizeSource returns r.Source relative to r.Dir, or as an absolute path if it is outside r.Dir.
func (r Request) relativizeSource() string {
	absolute, pathErr := filepath.Abs(r.Source)
	dir, dirErr := filepath.Abs(r.Dir)
	relative, err := filepath.Rel(dir, absolute)
	if errors.Join(pathErr, dirErr, err) != nil || !filepath.IsLocal(relative) {
		return filepath.ToSlash(absolute)
	}
	return filepath.ToSlash(relative)
}

// inferDatedPattern puts {date} in a file's name and returns the files that match, or nil if the name has no date.
func (r Request) inferDatedPattern(f source.File, zone *value.Zone) (string, []source.File) {
	dir, base := path.Split(f.Name)
	start, dateEnd, timeEnd, isFound := source.FindDate(base)
	if !isFound {
		return "", nil
	}
	for _, end := range []int{timeEnd, dateEnd} {
		pattern := dir + base[:start] + source.DatePlaceholder + base[end:]
		files, err := source.ListFiles(pattern, r.Dir, zone)
		if err == nil && slices.ContainsFunc(files, func(other source.File) bool { return other.Name == f.Name }) {
			return pattern, files
		}
	}
	return "", nil
}

func (s *sample) readFile(f source.File, footerRows int, read func(*source.Input) error) error {
	o := source.Options{Zone: s.zone, Source: config.Source{FooterRows: &footerRows}}
	for _, c := range s.columns {
		o.ExpectedNames = append(o.ExpectedNames, c.header)
	}
	in, err := source.OpenFile(f, o)
	if err != nil {
		return err
	}
	return errors.Join(read(in), in.Close())
}

// profileOtherFiles checks the headers of files, and adds the newest otherFilesBytes of them to the column profiles.
func (s *sample) profileOtherFiles(ctx context.Context, files []source.File) error {
	budget := int64(otherFilesBytes)
	for _, f := range slices.Backward(files) {
		budget -= f.Size
		err := s.readFile(f, s.footer.rowCount, func(in *source.Input) error {
			present := s.markMissing(in.Header())
			if budget >= 0 {
				return s.profileRows(ctx, in, present, func(*source.Batch) bool { return true })
			}
			return nil
		})
		if errors.Is(err, fault.ErrRefused) {
			s.addNote("Another file would be refused: %v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// markMissing marks the columns that header lacks as optional, and returns the others.
func (s *sample) markMissing(header []string) (present []*column) {
	isInHeader := map[string]bool{}
	for _, name := range header {
		isInHeader[identifier.NormalizeName(name)] = true
	}
	for _, c := range s.columns {
		if isInHeader[identifier.NormalizeName(c.header)] {
			present = append(present, c)
		} else if len(header) > 0 {
			c.isOptional = true
		}
	}
	return present
}
