package source

import (
	"bufio"
	"bytes"
	"io"
)

// A format is a value of source.format.
type format string

const (
	csvFormat     format = "csv"
	tsvFormat     format = "tsv"
	jsonFormat    format = "jsonl"
	parquetFormat format = "parquet"
)

// OpenFile opens a file of any format and reads its header.
func OpenFile(f File, o Options) (*Input, error) {
	if f.Dated {
		o.FileDate, o.Dated = f.Date, true
	}
	in := newInput(f.Name, o)
	in.hasDateInName = f.Dated
	if err := in.openFile(f); err != nil {
		err = in.explainFailure(err)
		_ = in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) openFile(f File) (err error) {
	if in.file, err = f.open(); err != nil {
		return err
	}
	in.closers = append(in.closers, in.file)
	stored := bufio.NewReaderSize(in.file, int(min(in.file.Size(), readBufferSize)))
	content, err := in.openContent(stored)
	if err != nil {
		return err
	}
	format := format(in.options.Source.FormatOf(f.Name))
	if format == parquetFormat || format == "" && isParquet(content) {
		return in.openParquet(content, content != stored)
	}
	if len(in.options.Source.Null) > 0 {
		in.nulls = in.options.Source.Null
	}
	h, err := in.readHead(content)
	switch {
	case err != nil:
		return err
	case format == jsonFormat || format == "" && jsonStart.Match(h.text):
		return in.openJSON(h)
	case format == tsvFormat:
		return in.openCSV(h, '\t')
	default:
		return in.openCSV(h, ',')
	}
}

// isParquet also looks at the byte after the magic, since a header may begin with those letters.
func isParquet(content *bufio.Reader) bool {
	start, _ := content.Peek(len(parquetMagic) + 1)
	next, ok := bytes.CutPrefix(start, []byte(parquetMagic))
	return ok && len(next) == 1 && next[0] < ' ' && next[0] != '\t' && !isLineEnd(next[0])
}

// fileHead is the first headSize bytes of a text file, in UTF-8.
type fileHead struct {
	text []byte
	// isWholeFile is true if rest is empty.
	isWholeFile bool
	rest        io.Reader
	// quote is that of the dialect in which the first rows are read as CSV.
	quote byte
}

func (in *Input) readHead(content *bufio.Reader) (fileHead, error) {
	text, err := in.decodeText(content)
	if err != nil {
		return fileHead{}, err
	}
	start := bytes.NewBuffer(make([]byte, 0, min(in.file.Size(), headSize)+bytes.MinRead))
	n, err := start.ReadFrom(io.LimitReader(text, headSize))
	return fileHead{text: start.Bytes(), isWholeFile: n < headSize, rest: text, quote: getQuote(in.options.Source)}, err
}

// newLineReader returns a reader of the file from the offset start in h.text.
func (h fileHead) newLineReader(in *Input, start int, lastRowEnd func([]byte) int, emptyRowBytes string) lineReader {
	in.firstRowLine = 1 + int64(countLineEnds(h.text[:start]))
	head := bytes.NewReader(h.text[start:])
	return lineReader{
		in:             in,
		head:           head,
		text:           io.MultiReader(head, h.rest),
		line:           in.firstRowLine,
		emptyRowBytes:  emptyRowBytes,
		findLastRowEnd: lastRowEnd,
	}
}
