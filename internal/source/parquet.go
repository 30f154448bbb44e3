package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/fault"
)

const (
	parquetMagic = "PAR1"
	// decodeBatchSize is the number of values of a column that one call decodes.
	decodeBatchSize = 256
)

var errRowCount = errors.New("a column has another number of rows than its row group")

// parquetReader reads the bound columns of each row group with one columnCursor each.
type parquetReader struct {
	recordReader
	columns []parquetColumn
	content io.ReaderAt
	file    *parquet.File
	// availableBytes is what the pages of one row group may take.
	availableBytes int64
	// nextGroupIndex is the next row group to read.
	nextGroupIndex int
	// remainingRowCount counts the rows still to read through the cursors.
	remainingRowCount int64
	cursors           []columnCursor
}

// openParquet reads the footer. Parquet is read out of order, so compressed content is stored first.
func (in *Input) openParquet(content io.Reader, compressed bool) (err error) {
	if in.options.footerRowCount() > 0 {
		return fault.Usage(fmt.Errorf("%s: source.footer_rows does not apply to Parquet; remove it", in.name))
	}
	stored := in.file
	if !compressed && stored.wasRecent {
		// Hash the file before it is read, so that checkContent compares the content before and after.
		if _, err := stored.computeDigest(); err != nil {
			return err
		}
	}
	if compressed {
		f, remove, err := Spool(content)
		if err != nil {
			return err
		}
		stored = newHashingReader(f.spooled, f.Size, closerFunc(func() error { remove(); return nil }))
		in.closers = append(in.closers, stored)
	}
	r := &parquetReader{}
	r.recordReader = recordReader{in: in, appendRow: r.appendNextRow}
	in.reader = r
	in.closers = append(in.closers, r)
	defer r.recoverPanic(&err)
	r.availableBytes = in.options.getParquetLimit()
	footerBytes, err := estimateFooterBytes(stored.SectionReader, r.availableBytes)
	if err != nil {
		return r.wrapError(err)
	}
	r.availableBytes -= footerBytes
	file, err := parquet.OpenFile(stored, stored.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.FileCompressionCodecs(codecs...))
	if err != nil {
		return r.wrapError(err)
	}
	if len(file.Root().Columns()) > maxColumns {
		return newRefusal(in.name, errManyColumns)
	}
	r.content = stored
	r.file = file
	r.totalRowCount = file.NumRows()
	for _, c := range file.Root().Columns() {
		column := newParquetColumn(c)
		column.name = c.Name()
		r.columns, in.columns = append(r.columns, column), append(in.columns, column.sourceColumn)
	}
	return nil
}

// recoverPanic turns a panic into *err. The library does not validate all the metadata of a corrupt file.
func (r *parquetReader) recoverPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = r.wrapError(fmt.Errorf("%v", cause))
	}
}

// wrapError turns a decoding error into a refusal, and passes file system errors through.
func (r *parquetReader) wrapError(err error) error {
	if _, isIOError := errors.AsType[*fs.PathError](err); isIOError {
		return err
	}
	if errors.Is(err, errPageMemory) || errors.Is(err, errThriftSize) {
		return newRefusal(r.in.name, fmt.Errorf("%w to decode in the %d MiB that the setting memory allows; "+
			"if the file is not damaged, raise memory, or write it with smaller pages and fewer row groups",
			err, r.in.options.getParquetLimit()>>20))
	}
	if errors.Is(err, errPageLimit) {
		return newRefusal(r.in.name, fmt.Errorf("%w; the file is damaged, or must be written with smaller pages", err))
	}
	return newRefusal(r.in.name, fmt.Errorf("it cannot be read as Parquet (%w); get the whole file, or correct source.format", err))
}

func (r *parquetReader) readBlock(ctx context.Context, b *block) (err error) {
	defer r.recoverPanic(&err)
	return r.recordReader.readBlock(ctx, b)
}

func (r *parquetReader) appendNextRow(_ context.Context, dst []byte) (_ []byte, err error) {
	for r.remainingRowCount <= 0 {
		if err := r.openNextGroup(); err != nil {
			return nil, err
		}
	}
	r.remainingRowCount--
	for i := range r.cursors {
		c := &r.cursors[i]
		switch v := c.peek(); {
		case v == nil:
			return nil, r.wrapError(cmp.Or(c.err, errRowCount))
		case c.column.list != nil:
			dst = c.appendList(dst)
			if dst == nil {
				return nil, newLineRefusal(r.in.name, r.readRowCount+1, errLongField)
			}
		default:
			dst = c.appendValue(dst, v)
			c.unread = c.unread[1:]
		}
	}
	return dst, nil
}

func (r *parquetReader) openNextGroup() error {
	for i := range r.cursors {
		if c := &r.cursors[i]; c.peek() != nil || c.err != nil {
			return r.wrapError(cmp.Or(c.err, errRowCount))
		}
	}
	if err := r.Close(); err != nil {
		return err
	}
	if r.nextGroupIndex == len(r.file.RowGroups()) {
		return errEndOfRows
	}
	r.nextGroupIndex++
	return r.openGroup(r.file.RowGroups()[r.nextGroupIndex-1], &r.file.Metadata().RowGroups[r.nextGroupIndex-1])
}

func (r *parquetReader) openGroup(group parquet.RowGroup, metadata *pqformat.RowGroup) error {
	chunks := group.ColumnChunks()
	checker := pageChecker{
		file: r.content, input: bufio.NewReaderSize(nil, bytes.MinRead), limit: r.availableBytes,
		// The pages that are not inspected then count for at most a quarter of the limit: a dictionary and a data page in each column.
		inspectAbove: r.availableBytes / int64(8*max(len(r.in.boundIndexes), 1)),
	}
	r.remainingRowCount = group.NumRows()
	for _, sourceIndex := range r.in.boundIndexes {
		column := &r.columns[sourceIndex]
		if err := checker.checkChunk(column.leaf, &metadata.Columns[column.leaf.Index()].MetaData); err != nil {
			return r.wrapError(fmt.Errorf("column %s: %w", column.name, err))
		}
		r.cursors = append(r.cursors, columnCursor{
			column: column,
			zone:   r.in.options.Zone,
			pages:  chunks[column.leaf.Index()].Pages(),
			buffer: make([]parquet.Value, max(1, min(r.remainingRowCount, decodeBatchSize))),
		})
	}
	return nil
}

// Close releases the pages of the current row group.
func (r *parquetReader) Close() (err error) {
	for _, c := range r.cursors {
		parquet.Release(c.page)
		err = errors.Join(err, c.pages.Close())
	}
	r.cursors = r.cursors[:0]
	return err
}
