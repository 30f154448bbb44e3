package source

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/value"
)

// blockSize is small enough for a block and its values to stay in a core's cache.
const blockSize = 256 << 10

// Options configure how a source is read.
type Options struct {
	Source config.Source
	Zone   *value.Zone
	// Server converts the values that only PostgreSQL can read.
	Server value.Server
	// FileDate, if Dated, is the file_date of a source that has no such column and no date in its name.
	FileDate int64
	Dated    bool
	// ExpectedNames lists the names that the header should have. They determine the header row and the delimiter.
	ExpectedNames []string
	// ReadAheadBytes limits the bytes of the batches that are read but not yet yielded.
	ReadAheadBytes int64
	// HashesUnlisted enables [Input.UnlistedHash].
	HashesUnlisted bool
	// Memory is the setting memory, which bounds what a Parquet file may need for decoding. Zero means its default.
	Memory int64
}

// Input is an open source. It is bound once, streamed once and closed.
type Input struct {
	name    string
	options Options
	reader  formatReader
	columns []sourceColumn
	// isEmpty is true if the source has no header. No column is then reported as missing.
	isEmpty bool
	// defersSparseCheck is true until RequireSparse is called.
	defersSparseCheck bool
	// hasDateInName is true if options.FileDate takes precedence over a column named file_date.
	hasDateInName bool
	bindings      []binding
	// boundIndexes are the sorted indexes of the columns that the bindings read.
	boundIndexes []int
	// hasUnlistedColumns is true if raw rows must be redacted.
	hasUnlistedColumns bool
	blockSize          int

	// encoding names the encoding of a text file that is not UTF-8.
	encoding string
	// firstRowLine is the line below a text file's header.
	firstRowLine int64
	// mayGroupWithPoints is true if a number such as 1.250 needs source.decimal.
	mayGroupWithPoints bool
	// nulls is source.null, for the formats to which that applies.
	nulls []string

	// unlistedSum adds up the unlisted values of the parsed rows. contentHash is nil unless the file is compressed.
	unlistedSum atomic.Uint64
	contentHash *xxh3.Hasher

	// file is nil unless the source is a file.
	file    *hashingReader
	digest  []byte
	closers []io.Closer
}

// sourceColumn describes a column of the source.
type sourceColumn struct {
	name        string
	fieldFormat fieldFormat
	// typ is set by typed sources.
	typ value.Type
	// bindErr is the reason why the column cannot be bound, or nil.
	bindErr error
}

// formatReader reads the rows of one source format in blocks.
type formatReader interface {
	// readBlock puts the next whole rows into b, or returns errEndOfRows. One goroutine calls it.
	readBlock(ctx context.Context, b *block) error
	// newSplitter returns a splitter for use by one goroutine.
	newSplitter() splitter
	// formatRawRow returns the row text, a part of a block, as it is stored for a reject:
	// without unlisted values. It is safe for concurrent use.
	formatRawRow(text []byte) []byte
}

// block is a sequence of complete rows in the encoding of its formatReader.
type block struct {
	text      []byte
	firstLine int64
	// hasLastRow is true if a text file's last data row is in the block, at the offset lastRowStart.
	hasLastRow   bool
	lastRowStart int
	// Done and Total measure progress in one unit. Total is 0 when unknown.
	Done, Total int64
}

// A splitter finds the fields of rows.
type splitter interface {
	// splitRow reads the row that text starts with. An error refuses the whole delivery.
	splitRow(text []byte, r *row) error
}

// row is the result of a splitter. Its fields are valid until the next call of splitRow.
type row struct {
	// fields has one entry for each source column; nil is NULL.
	fields [][]byte
	// size is the row's length in bytes, and lineCount in physical lines.
	size, lineCount int
	isEmpty         bool
	// unlistedSum adds up the hashes of a JSON row's unlisted values, which are not among fields.
	unlistedSum uint64
	// cause is the reason why the row is invalid, or empty.
	cause string
}

func newInput(name string, o Options) *Input {
	return &Input{name: name, options: o, blockSize: blockSize}
}

// Name returns the name of the source in messages and the run log.
func (in *Input) Name() string { return in.name }

// Header lists the source's named columns; for JSON Lines, those of the first rows.
func (in *Input) Header() []string {
	var names []string
	for _, c := range in.columns {
		if c.name != "" {
			names = append(names, c.name)
		}
	}
	return names
}

// TypeOf is the PostgreSQL type of the source column that feeds column, or "" if the source does not say.
func (in *Input) TypeOf(column string) string {
	b, err := in.bindColumn(Column{Name: column}, in.indexColumnsByName())
	if err != nil || len(b.sourceIndexes) == 0 {
		return ""
	}
	return in.columns[b.sourceIndexes[0]].typ.Name
}

// Digest equals [File.Digest] once a file has been streamed to its end, and is otherwise nil.
func (in *Input) Digest() []byte { return in.digest }

// Close releases the file or connection. Batches stay usable.
func (in *Input) Close() error {
	var err error
	for _, c := range slices.Backward(in.closers) {
		err = errors.Join(err, c.Close())
	}
	in.closers = nil
	return err
}

// closerFunc is a function as an io.Closer.
type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// errEndOfRows is not io.EOF, which a lost connection or a caller's error may wrap.
var errEndOfRows = errors.New("no more rows")
