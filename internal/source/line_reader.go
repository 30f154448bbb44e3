package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
)

// A lineReader cuts text into blocks at row ends.
type lineReader struct {
	in *Input
	// text begins with head, which has been read from the disk already.
	text io.Reader
	head *bytes.Reader
	// findLastRowEnd is where the last whole row of some text ends, or 0.
	findLastRowEnd func(text []byte) int
	// emptyRowBytes are the bytes of which empty rows consist.
	emptyRowBytes string
	// rest holds the bytes that were read beyond the last block.
	rest []byte
	// emittedBytes counts the bytes of all blocks so far.
	emittedBytes int64
	line         int64
	isAtEOF      bool
}

func (r *lineReader) readBlock(_ context.Context, b *block) error {
	b.text = append(b.text, r.rest...)
	end, err := r.readRows(b)
	if err != nil {
		return err
	}
	end, lines := r.limitLines(b.text[:end])
	r.rest = append(r.rest[:0], b.text[end:]...)
	if r.isAtEOF && len(r.trimEmptyRows(r.rest)) == 0 {
		b.hasLastRow = true
		b.lastRowStart = r.findLastRows(b.text[:end], 1)
	}
	b.text, b.firstLine = b.text[:end], r.line
	r.emittedBytes += int64(end)
	r.line += int64(lines)
	b.Done = r.estimateProgress()
	b.Total = r.in.file.Size()
	return nil
}

// estimateProgress returns how many bytes of the file on disk the blocks so far represent.
// Callers estimate the row count from the first block's value.
func (r *lineReader) estimateProgress() int64 {
	ahead := int64(len(r.rest) + r.head.Len())
	return int64(float64(r.in.file.bytesRead) * (float64(r.emittedBytes) / float64(r.emittedBytes+ahead)))
}

// readRows reads blockSize bytes into b, or more until it has one complete row, and returns the offset after the last complete row.
func (r *lineReader) readRows(b *block) (end int, err error) {
	for size := r.in.blockSize; ; size = min(2*len(b.text)+1, maxRowBytes+1) {
		switch err := r.readUpTo(b, size); {
		case err != nil:
			return 0, err
		case len(b.text) == 0:
			return 0, errEndOfRows
		case r.isAtEOF:
			return len(b.text), nil
		}
		wholeEnd := r.findCompleteRowsEnd(b.text)
		if end := r.withholdLastRows(b.text, wholeEnd); end > 0 {
			return end, nil
		}
		if len(b.text) > maxRowBytes {
			b.text = r.compactEmptyRows(b.text, wholeEnd)
		}
		if len(b.text) > maxRowBytes {
			return 0, newLineRefusal(r.in.name, r.line, errLongRow)
		}
	}
}

// findCompleteRowsEnd is findLastRowEnd for text before the end of the file, in which a final CR may be half of a CRLF.
func (r *lineReader) findCompleteRowsEnd(text []byte) int {
	return r.findLastRowEnd(bytes.TrimSuffix(text, []byte{'\r'}))
}

// limitLines shortens a block of very short lines, which as bad rows would take many times its size.
func (r *lineReader) limitLines(text []byte) (end, lines int) {
	for {
		lines = countLineEnds(text)
		if lines*estimateBadRowBytes(len(r.in.bindings)) <= maxBadBytes {
			return len(text), lines
		}
		end = r.findCompleteRowsEnd(text[:len(text)/2])
		if end == 0 {
			return len(text), lines
		}
		text = text[:end]
	}
}

// readUpTo reads until the block has size bytes, and removes the footer on reaching the end of the file.
// The buffer grows in steps, since many files are tiny.
func (r *lineReader) readUpTo(b *block, size int) error {
	for !r.isAtEOF && len(b.text) < size {
		if len(b.text) == cap(b.text) {
			b.text = slices.Grow(b.text, min(size-len(b.text), 7*len(b.text)+bytes.MinRead))
		}
		n, err := r.text.Read(b.text[len(b.text):min(size, cap(b.text))])
		b.text = b.text[:len(b.text)+n]
		r.isAtEOF = errors.Is(err, io.EOF)
		if r.isAtEOF {
			// A partly written last row must be reported as that, and not as a bad row.
			return cmp.Or(r.in.file.checkVersion(), r.removeFooter(b))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *lineReader) checkBlock(b *block) error { return r.in.checkEncoding(b.text, b.firstLine) }

// countLineEnds counts LF, CRLF and lone CR.
func countLineEnds(text []byte) int {
	n := bytes.Count(text, []byte{'\n'})
	for {
		i := bytes.IndexByte(text, '\r')
		if i < 0 {
			return n
		}
		text = text[i+1:]
		if len(text) == 0 || text[0] != '\n' {
			n++
		}
	}
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// findLastLineEnd is the offset after the last line end in text, or 0.
func findLastLineEnd(text []byte) int {
	end := len(text)
	for end > 0 && !isLineEnd(text[end-1]) {
		end--
	}
	return end
}

// skipLineEnd is the offset after the line end at i, which may be the end of the text.
func skipLineEnd(text []byte, i int) int {
	if i+1 < len(text) && text[i] == '\r' && text[i+1] == '\n' {
		return i + 2
	}
	return min(i+1, len(text))
}
