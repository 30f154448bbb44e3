// Package configgen writes the configuration blocks that the init commands print.
//
// It is the only package that guesses. Types, keys and layouts are inferred from a sample of the source, with column
// names as the tie-breaker, and each guess has a comment for review. Where a wrong guess could lose data without an
// error, the output is conservative: the type is text, or the setting is commented out.
package configgen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

// Request names the source to generate a block from, and the configuration that the block is for.
type Request struct {
	// Source is a file or file pattern, relative to the working directory, or else a table or view.
	Source string
	// Config is nil if there is no configuration yet. The output then starts with the top-level settings.
	Config *config.Config
	// Dir is the directory of the configuration file.
	Dir string
	// Dial is called only if Source is not a file. This package closes the connections.
	Dial func(context.Context) (*pgx.Conn, error)
}

// Dimension generates a [[dimension]] block that loads from the source. If the source is itself a dimension table, the
// block describes its layout instead.
func Dimension(ctx context.Context, r Request) (string, error) {
	s, err := r.sampleSource(ctx)
	if err != nil {
		return "", err
	}
	b := r.startBlock(s)
	if table := detectExistingDimension(s); table != nil {
		if table, err = r.refineExistingDimension(ctx, table); err != nil {
			return "", err
		}
		table.writeEntry(b, r.getConfig())
	} else {
		planDimension(s, r.chooseEntryName(s, dimensionEntry)).writeEntry(b)
	}
	return b.String(), nil
}

// Fact generates a [[fact]] block, with a lookup for each dimension whose key is in the source.
func Fact(ctx context.Context, r Request) (string, error) {
	s, err := r.sampleSource(ctx)
	if err != nil {
		return "", err
	}
	b := r.startBlock(s)
	planFact(s, r.chooseEntryName(s, factEntry), r.getConfig().Dimensions).writeEntry(b)
	return b.String(), nil
}

func (r Request) getConfig() *config.Config {
	if r.Config == nil {
		return new(config.Config)
	}
	return r.Config
}

// filePathPattern matches a source that looks like a file, so that a mistyped path is not looked up in the database.
var filePathPattern = regexp.MustCompile(`(?i)^[^"]*([/\\*]|\{date\}|\.(csv|tsv|tab|txt|jsonl?|ndjson|parquet|gz|zst)$)`)

func (r Request) sampleSource(ctx context.Context) (s *sample, err error) {
	info, err := os.Stat(r.Source)
	if err == nil && !info.IsDir() || filePathPattern.MatchString(r.Source) {
		s, err = r.sampleFiles(ctx)
	} else {
		s, err = r.sampleTable(ctx)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Usage(err)
	case err != nil:
		return nil, err
	case len(s.columns) == 0:
		return nil, fault.Refused(fmt.Errorf(
			"%s has no columns to draft from; a file needs a header that names each column once", r.Source))
	}
	s.checkHeader()
	s.checkNesting()
	s.style = chooseStyle(s.columns)
	return s, nil
}

// startBlock returns a block that ends in a line break, because the existing file may lack one. For a new
// configuration, the top-level settings come first.
func (r Request) startBlock(s *sample) *block {
	b := new(block)
	if r.Config == nil {
		if s.table == nil {
			b.writeSetting("database", quoteString("embedded"), "a private PostgreSQL beside this file; or a connection string")
		} else {
			b.writeDisabledSetting("database", quoteString("postgres://user@host/warehouse"), "or keep giving --database")
		}
		b.writeDisabledSetting("timezone", quoteString("UTC"), "the zone of times and dates that name none")
	}
	b.writeBlankLine()
	return b
}
