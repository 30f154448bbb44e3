package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

const (
	readBufferSize = 64 << 10
	// maxZstdWindow is the default window limit of the zstd command.
	maxZstdWindow = 128 << 20
)

type compression struct {
	name, magic string
	extensions  []string
	open        func(*bufio.Reader) (io.ReadCloser, error)
}

var compressions = []compression{
	{"gzip", "\x1f\x8b", []string{".gz", ".gzip"}, openGzip},
	{"zstd", "\x28\xb5\x2f\xfd", []string{".zst", ".zstd"}, openZstd},
}

// StripCompression returns name without a final .gz, .gzip, .zst or .zstd, in any case.
func StripCompression(name string) string {
	extension := path.Ext(name)
	for _, c := range compressions {
		if slices.Contains(c.extensions, strings.ToLower(extension)) {
			return strings.TrimSuffix(name, extension)
		}
	}
	return name
}

// A gzipReader reads all members of a gzip file. Like the gzip command, it accepts zero bytes after the last.
type gzipReader struct {
	member     *gzip.Reader
	compressed *bufio.Reader
}

func openGzip(stored *bufio.Reader) (io.ReadCloser, error) {
	member, err := gzip.NewReader(stored)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	return gzipReader{member, stored}, nil
}

func (r gzipReader) Read(p []byte) (int, error) {
	for {
		n, err := r.member.Read(p)
		if errors.Is(err, io.EOF) {
			err = r.openNextMember()
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

func (r gzipReader) Close() error { return r.member.Close() }

// openNextMember returns io.EOF if only padding follows.
func (r gzipReader) openNextMember() error {
	next, err := r.compressed.Peek(1)
	if err != nil {
		return err
	}
	if next[0] != 0 {
		err := r.member.Reset(r.compressed)
		r.member.Multistream(false)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	for {
		switch c, err := r.compressed.ReadByte(); {
		case err != nil:
			return err
		case c != 0:
			return gzip.ErrHeader
		}
	}
}

func openZstd(r *bufio.Reader) (io.ReadCloser, error) {
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

// openContent returns a reader of the decompressed file, or stored itself if neither
// the extension nor the magic number indicates compression.
func (in *Input) openContent(stored *bufio.Reader) (*bufio.Reader, error) {
	extension := strings.ToLower(path.Ext(in.name))
	for _, c := range compressions {
		named := slices.Contains(c.extensions, extension)
		if !named && !hasMagicPrefix(stored, c.magic) {
			continue
		}
		d := decompressingReader{file: in.name, compression: c.name}
		if in.file.Size() == 0 {
			return nil, d.wrapError(io.ErrUnexpectedEOF)
		}
		content, err := c.open(stored)
		if err != nil {
			return nil, d.wrapError(err)
		}
		d.content = content
		in.closers = append(in.closers, content)
		in.contentHash = xxh3.New()
		return bufio.NewReader(io.TeeReader(d, in.contentHash)), nil
	}
	return stored, nil
}

func hasMagicPrefix(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic))
	return string(start) == magic
}

// decompressingReader turns a decompression error into a refusal, and passes file system errors through.
type decompressingReader struct {
	content           io.Reader
	file, compression string
}

func (d decompressingReader) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.wrapError(err)
	}
	return n, err
}

func (d decompressingReader) wrapError(err error) error {
	if _, isIOError := errors.AsType[*fs.PathError](err); isIOError {
		return err
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return newRefusal(d.file,
			fmt.Errorf("its zstd window is larger than the limit of %d MiB; compress it without --long", maxZstdWindow>>20))
	}
	return newRefusal(d.file,
		fmt.Errorf("the %s data is cut short or damaged (%w); get the whole file and load it again", d.compression, err))
}
