package source

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"
)

var (
	errPageLimit  = fmt.Errorf("a page is beyond the limit of %d MiB or %d values", maxPageBytes>>20, maxPageValues)
	errPageHeader = errors.New("a page header contradicts the size of its page or column chunk")
	errPageMemory = errors.New("its pages are too large")
)

// A pageChecker estimates the memory that decoding one row group takes, before the library allocates what the file claims.
type pageChecker struct {
	file  io.ReaderAt
	input *bufio.Reader
	limit int64
	// inspectAbove is the estimate from a page's header beyond which its content is read for a better one.
	inspectAbove int64
	// residentBytes is the sum of what the columns' cursors hold, and peakBytes the most that decoding one page adds to that.
	residentBytes, peakBytes int64
	compressed, content      []byte
}

// A pageInfo is what the headers of dictionary pages and of both versions of data pages have in common.
type pageInfo struct {
	pqformat.PageHeader
	leaf       *parquet.Column
	codec      pqformat.CompressionCodec
	encoding   pqformat.Encoding
	valueCount int64
	// offset is where the page's bytes start in the file.
	offset int64
}

// checkChunk adds a column chunk to the estimate, and returns errPageMemory once that is over the limit.
func (c *pageChecker) checkChunk(leaf *parquet.Column, chunk *pqformat.ColumnMetaData) error {
	var dictionaryBytes, dataBytes int64
	offset := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	for end := offset + chunk.TotalCompressedSize; offset < end; {
		page, err := c.readHeader(offset, end)
		if err != nil {
			return err
		}
		page.leaf, page.codec = leaf, chunk.Codec
		decodedBytes, err := c.estimateDecodedBytes(&page)
		if err != nil {
			return err
		}
		if page.Type == pqformat.DictionaryPage {
			dictionaryBytes = max(dictionaryBytes, decodedBytes)
		} else {
			dataBytes = max(dataBytes, decodedBytes)
		}
		// The library holds a column's previous page while it decodes the next.
		c.peakBytes = max(c.peakBytes, page.getStoredBytes()+decodedBytes)
		if c.residentBytes+dictionaryBytes+dataBytes+c.peakBytes > c.limit {
			return errPageMemory
		}
		offset = page.offset + int64(page.CompressedPageSize)
	}
	c.residentBytes += dictionaryBytes + dataBytes
	return nil
}

// readHeader reads the page header at offset, in a column chunk that stops at end.
func (c *pageChecker) readHeader(offset, end int64) (pageInfo, error) {
	var page pageInfo
	c.input.Reset(io.NewSectionReader(c.file, offset, end-offset))
	if _, err := scanThriftStruct(c.input, c.limit/2); err != nil {
		return page, err
	}
	c.input.Reset(io.NewSectionReader(c.file, offset, end-offset))
	r := new(thrift.CompactProtocol).NewReader(c.input)
	if err := thrift.NewDecoder(r).Decode(&page.PageHeader); err != nil {
		return page, err
	}
	page.offset = offset + int64(r.BytesRead())
	switch page.Type {
	case pqformat.DictionaryPage:
		page.encoding = page.DictionaryPageHeader.V.Encoding
		page.valueCount = int64(page.DictionaryPageHeader.V.NumValues)
	case pqformat.DataPageV2:
		page.encoding = page.DataPageHeaderV2.V.Encoding
		page.valueCount = int64(page.DataPageHeaderV2.V.NumValues)
	default:
		page.encoding = page.DataPageHeader.V.Encoding
		page.valueCount = int64(page.DataPageHeader.V.NumValues)
	}
	switch compressedSize := int64(page.CompressedPageSize); {
	case max(page.CompressedPageSize, page.UncompressedPageSize) > maxPageBytes || page.valueCount > maxPageValues:
		return page, errPageLimit
	case min(compressedSize, int64(page.UncompressedPageSize), page.valueCount) < 0 || compressedSize > end-page.offset:
		return page, errPageHeader
	}
	return page, nil
}

// getContentBytes is the most that the page's levels and encoded values take once decompressed.
func (p *pageInfo) getContentBytes() int64 {
	if p.codec == pqformat.Uncompressed {
		return int64(p.CompressedPageSize)
	}
	if p.Type == pqformat.DataPageV2 {
		return int64(max(p.CompressedPageSize, p.UncompressedPageSize))
	}
	return int64(p.UncompressedPageSize)
}

func (p *pageInfo) getStoredBytes() int64 { return int64(p.CompressedPageSize) + p.getContentBytes() }

func (c *pageChecker) estimateDecodedBytes(p *pageInfo) (int64, error) {
	if bound := p.boundDecodedBytes(); bound <= c.inspectAbove {
		return bound, nil
	}
	if p.getStoredBytes()+p.estimateDeclaredBytes() > c.limit {
		return 0, errPageMemory
	}
	levelBytes, values, err := c.readContent(p)
	if err != nil {
		return 0, err
	}
	return p.measureDecodedBytes(levelBytes, values)
}

// readContent returns the size of the page's encoded levels, and its decompressed values.
func (c *pageChecker) readContent(p *pageInfo) (levelBytes int64, values []byte, err error) {
	c.compressed = slices.Grow(c.compressed[:0], int(p.CompressedPageSize))[:p.CompressedPageSize]
	if _, err := io.ReadFull(io.NewSectionReader(c.file, p.offset, int64(len(c.compressed))), c.compressed); err != nil {
		return 0, nil, err
	}
	values, codec := c.compressed, p.codec
	if v2 := &p.DataPageHeaderV2.V; p.Type == pqformat.DataPageV2 {
		// Here the levels come before the compressed bytes.
		levelBytes = int64(max(v2.RepetitionLevelsByteLength, 0)) + int64(max(v2.DefinitionLevelsByteLength, 0))
		if levelBytes > int64(len(values)) {
			return 0, nil, errPageHeader
		}
		values = values[levelBytes:]
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = pqformat.Uncompressed
		}
	}
	if codec != pqformat.Uncompressed {
		c.content = slices.Grow(c.content[:0], int(p.UncompressedPageSize))[:p.UncompressedPageSize]
		if values, err = decompressPage(codec, c.content, values); err != nil {
			return 0, nil, err
		}
	}
	for i := 0; p.Type == pqformat.DataPage && i < p.countLevelKinds(); i++ {
		if len(values) < lengthSize || int64(binary.LittleEndian.Uint32(values)) > int64(len(values)-lengthSize) {
			return 0, nil, errPageHeader
		}
		size := lengthSize + int64(binary.LittleEndian.Uint32(values))
		levelBytes, values = levelBytes+size, values[size:]
	}
	return levelBytes, values, nil
}
