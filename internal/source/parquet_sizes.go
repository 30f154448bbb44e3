package source

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/delta"
	pqformat "github.com/parquet-go/parquet-go/format"
)

// The library limits repeated runs to a page's value count. These functions cover the other ways in which
// a page expands: bit-packed runs, and the counts and prefix lengths inside the delta and ALP encodings.

const (
	bitsPerByte = 8
	// indexBytes is the size of a decoded dictionary index, length or offset.
	indexBytes = 4
)

var errValueCount = errors.New("a page has more values than its header says")

// countLevelKinds returns how many of the repetition and the definition levels the page has.
func (p *pageInfo) countLevelKinds() int {
	if p.Type == pqformat.DictionaryPage {
		return 0
	}
	return min(p.leaf.MaxRepetitionLevel(), 1) + min(p.leaf.MaxDefinitionLevel(), 1)
}

func (p *pageInfo) hasIndexes() bool {
	//nolint:staticcheck // Writers still use the deprecated PLAIN_DICTIONARY.
	return p.encoding == pqformat.RLEDictionary || p.encoding == pqformat.PlainDictionary && p.Type != pqformat.DictionaryPage
}

// estimateDeclaredBytes is what the library allocates for the value count of the page's header.
func (p *pageInfo) estimateDeclaredBytes() int64 {
	valueBytes := int64(indexBytes)
	if t := p.leaf.Type(); !p.hasIndexes() && t.Kind() != parquet.ByteArray {
		valueBytes = max(int64(t.EstimateSize(1)), 1)
	}
	return p.valueCount * (valueBytes + int64(p.countLevelKinds()))
}

// boundDecodedBytes returns the most that the decoded page can take, whatever its content.
func (p *pageInfo) boundDecodedBytes() int64 {
	expansion := int64(1)
	switch p.encoding {
	case pqformat.DeltaBinaryPacked, pqformat.DeltaLengthByteArray, pqformat.DeltaByteArray, pqformat.ALP:
		return math.MaxInt64
	case pqformat.Plain, pqformat.ByteStreamSplit:
		expansion += int64(min(p.countLevelKinds(), 1)) * bitsPerByte
	default:
		expansion = bitsPerByte * indexBytes
	}
	return p.estimateDeclaredBytes() + expansion*p.getContentBytes()
}

// measureDecodedBytes returns about what the decoded page takes, given the size of its encoded levels and its encoded values.
func (p *pageInfo) measureDecodedBytes(levelBytes int64, values []byte) (int64, error) {
	size := int64(len(values))
	var err error
	switch {
	case len(values) == 0:
	case p.hasIndexes():
		size = size * bitsPerByte / max(int64(values[0]), 1) * indexBytes
	case p.encoding == pqformat.DeltaBinaryPacked, p.encoding == pqformat.DeltaLengthByteArray:
		_, err = skipDeltaIntegers(values, p.valueCount)
	case p.encoding == pqformat.DeltaByteArray:
		size, err = measureDeltaByteArray(values, p.valueCount)
	case p.encoding == pqformat.ALP:
		const countOffset = 3
		if len(values) >= countOffset+lengthSize && int64(binary.LittleEndian.Uint32(values[countOffset:])) > p.valueCount {
			err = errValueCount
		}
	}
	declaredBytes := p.estimateDeclaredBytes()
	if p.leaf.Type().Kind() == parquet.ByteArray && !p.hasIndexes() {
		// The declared bytes are the offsets, which come in addition to the values.
		size += declaredBytes
	}
	return max(size, declaredBytes) + levelBytes*bitsPerByte, err
}

// measureDeltaByteArray returns the size of the values of a DELTA_BYTE_ARRAY page, each of which can repeat the whole of the one before.
func measureDeltaByteArray(values []byte, valueCount int64) (int64, error) {
	suffixes, err := skipDeltaIntegers(values, valueCount)
	if err != nil {
		return 0, err
	}
	if _, err := skipDeltaIntegers(suffixes, valueCount); err != nil {
		return 0, err
	}
	prefixLengths, err := new(delta.BinaryPackedEncoding).DecodeInt32(nil, values)
	size := int64(len(suffixes)) + 2*indexBytes*valueCount
	for _, length := range prefixLengths {
		size += int64(max(length, 0))
	}
	return size, err
}

// skipDeltaIntegers returns what follows the DELTA_BINARY_PACKED integers that data starts with. It refuses more than maxCount of them.
func skipDeltaIntegers(data []byte, maxCount int64) ([]byte, error) {
	var header [4]uint64
	for i := range header {
		var size int
		header[i], size = binary.Uvarint(data)
		if size <= 0 {
			return nil, errPageHeader
		}
		data = data[size:]
	}
	blockLength, miniblockCount, count := header[0], header[1], header[2]
	switch {
	case count > uint64(maxCount):
		return nil, errValueCount
	case miniblockCount == 0 || miniblockCount > blockLength || blockLength > maxPageValues:
		return nil, errPageHeader
	}
	miniblockLength := blockLength / miniblockCount
	// The first value is in the header. Each block has its minimum delta, the bit widths of its miniblocks, and those that are needed.
	for done := uint64(1); done < count; {
		_, size := binary.Uvarint(data)
		if size <= 0 || uint64(len(data)-size) < miniblockCount {
			return nil, errPageHeader
		}
		bitWidths := data[size:][:miniblockCount]
		data = data[size+len(bitWidths):]
		for i := 0; i < len(bitWidths) && done < count; i, done = i+1, done+miniblockLength {
			data = data[min(miniblockLength*uint64(bitWidths[i])/bitsPerByte, uint64(len(data))):]
		}
	}
	return data, nil
}
