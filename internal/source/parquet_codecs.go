package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	pqformat "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("a page is larger than its header says")

// boundedCodec limits a page to len(dst), the size that its header declared and pageChecker allowed. The library's codecs have no limit.
type boundedCodec struct {
	compress.Codec
	decode func(dst, src []byte) ([]byte, error)
}

// Decode leaves the page in dst, where the library looks for one of the expected size.
func (c boundedCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		// Writers do not compress the empty values of a version 2 page that has only NULLs.
		return dst[:0], nil
	}
	page, err := c.decode(dst, src)
	if len(page) > len(dst) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errPageSize
	}
	return dst[:copy(dst, page)], err
}

var codecs = []compress.Codec{
	boundedCodec{&parquet.Snappy, decodeSnappy},
	boundedCodec{&parquet.Zstd, decodeZstd},
	boundedCodec{&parquet.Gzip, decodeGzip},
	boundedCodec{&parquet.Brotli, func(dst, src []byte) ([]byte, error) { return readPage(dst, brotli.NewReader(bytes.NewReader(src))) }},
	boundedCodec{&parquet.Lz4Raw, decodeLZ4},
	boundedCodec{parquet.LookupCompressionCodec(pqformat.Lz4), decodeHadoopLZ4},
}

// decompressPage decompresses src into dst, and fails if that is too short.
func decompressPage(codec pqformat.CompressionCodec, dst, src []byte) ([]byte, error) {
	i := slices.IndexFunc(codecs, func(c compress.Codec) bool { return c.CompressionCodec() == codec })
	if i < 0 {
		return nil, fmt.Errorf("its compression %s is not supported", codec)
	}
	return codecs[i].Decode(dst, src)
}

func decodeLZ4(dst, src []byte) ([]byte, error) {
	size, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		// The decoder has one error for both causes.
		return nil, fmt.Errorf("an LZ4 block is corrupt, or %w", errPageSize)
	}
	return dst[:size], nil
}

// decodeHadoopLZ4 reads the deprecated codec LZ4: blocks that each follow their two sizes, or from some writers one bare block.
func decodeHadoopLZ4(dst, src []byte) ([]byte, error) {
	const frameHeaderSize = 8
	size, rest := 0, src
	for len(rest) >= frameHeaderSize {
		expectedSize := binary.BigEndian.Uint32(rest)
		blockSize := binary.BigEndian.Uint32(rest[4:])
		body := rest[frameHeaderSize:]
		if int64(blockSize) > int64(len(body)) {
			break
		}
		block, err := decodeLZ4(dst[size:], body[:blockSize])
		if err != nil || int64(len(block)) != int64(expectedSize) {
			break
		}
		size += len(block)
		rest = body[blockSize:]
	}
	if len(rest) > 0 {
		return decodeLZ4(dst, src)
	}
	return dst[:size], nil
}

func decodeSnappy(dst, src []byte) ([]byte, error) {
	if size, err := snappy.DecodedLen(src); err == nil && size > len(dst) {
		return nil, errPageSize
	}
	return snappy.Decode(dst, src)
}

var zstdPages = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func decodeZstd(dst, src []byte) ([]byte, error) {
	decoder, err := zstdPages()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, dst[:0])
}

func decodeGzip(dst, src []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(src))
	if err != nil {
		return nil, err
	}
	return readPage(dst, r)
}

// readPage reads r to its end, into dst, which it never grows.
func readPage(dst []byte, r io.Reader) ([]byte, error) {
	var overflow [1]byte
	for size := 0; ; {
		buffer := dst[size:]
		if len(buffer) == 0 {
			buffer = overflow[:]
		}
		n, err := r.Read(buffer)
		size += n
		switch {
		case size > len(dst):
			return nil, errPageSize
		case errors.Is(err, io.EOF):
			return dst[:size], nil
		case err != nil:
			return nil, err
		}
	}
}
