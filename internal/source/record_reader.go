package source

import (
	"bytes"
	"context"
	"errors"

	"github.com/starload/starload/internal/pg"
)

// recordReader reads the sources that are not text files. Its blocks hold the bound columns of each row as binary COPY fields.
type recordReader struct {
	in *Input
	// appendRow appends one row, or returns errEndOfRows.
	appendRow                   func(ctx context.Context, dst []byte) ([]byte, error)
	readRowCount, totalRowCount int64
	err                         error
}

func (r *recordReader) readBlock(ctx context.Context, b *block) error {
	b.firstLine = r.readRowCount + 1
	for r.err == nil && len(b.text) < r.in.blockSize {
		// The leading byte gives a size even to a row with no used column.
		var text []byte
		if text, r.err = r.appendRow(ctx, append(b.text, 0)); r.err == nil {
			b.text = text
			r.readRowCount++
		}
	}
	if len(b.text) == 0 || r.err != nil && !errors.Is(r.err, errEndOfRows) {
		return r.err
	}
	b.Done = r.readRowCount
	if r.totalRowCount > 0 {
		b.Total = max(r.totalRowCount, r.readRowCount)
	}
	return nil
}

func (r *recordReader) newSplitter() splitter { return recordSplitter{r.in} }

type recordSplitter struct{ in *Input }

func (s recordSplitter) splitRow(text []byte, r *row) error {
	rest := text[1:]
	for _, sourceIndex := range s.in.boundIndexes {
		r.fields[sourceIndex], rest = pg.CutField(rest)
	}
	r.size = len(text) - len(rest)
	r.lineCount = 1
	return nil
}

func (r *recordReader) formatRawRow(text []byte) []byte {
	line, rest := []byte{}, text[1:]
	for i, sourceIndex := range r.in.boundIndexes {
		if i > 0 {
			line = append(line, ',')
		}
		var field []byte
		field, rest = pg.CutField(rest)
		if field != nil {
			line = appendCSV(line, r.in.columns[sourceIndex].formatField(field, r.in.options.Zone))
		}
	}
	return line
}

func appendCSV(dst, text []byte) []byte {
	if len(text) > 0 && !bytes.ContainsAny(text, ",\"\r\n") && len(bytes.TrimSpace(text)) == len(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	dst = append(dst, bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...)
	return append(dst, '"')
}
