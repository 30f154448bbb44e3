package source

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/starload/starload/fault"
)

// A forgedPage is a page's header and its bytes as stored.
type forgedPage struct {
	header pqformat.PageHeader
	stored []byte
}

func newDataPage(encoding pqformat.Encoding, valueCount int32, content []byte) forgedPage {
	p := forgedPage{pqformat.PageHeader{Type: pqformat.DataPage, UncompressedPageSize: int32(len(content))}, content}
	p.header.DataPageHeader.Valid = true
	p.header.DataPageHeader.V = pqformat.DataPageHeader{
		NumValues: valueCount, Encoding: encoding, DefinitionLevelEncoding: pqformat.RLE, RepetitionLevelEncoding: pqformat.RLE,
	}
	return p
}

func newDictionaryPage(valueCount int32, content []byte) forgedPage {
	p := forgedPage{pqformat.PageHeader{Type: pqformat.DictionaryPage, UncompressedPageSize: int32(len(content))}, content}
	p.header.DictionaryPageHeader.Valid = true
	p.header.DictionaryPageHeader.V = pqformat.DictionaryPageHeader{NumValues: valueCount, Encoding: pqformat.Plain}
	return p
}

func (p forgedPage) withUncompressedSize(size int32) forgedPage {
	p.header.UncompressedPageSize = size
	return p
}

func (p forgedPage) compress(t *testing.T, codec pqformat.CompressionCodec) forgedPage {
	t.Helper()
	compressed, err := parquet.LookupCompressionCodec(codec).Encode(nil, p.stored)
	requireNoError(t, err)
	p.stored = compressed
	return p
}

func marshalThrift[T pqformat.PageHeader | pqformat.FileMetaData](t *testing.T, v *T) []byte {
	t.Helper()
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	requireNoError(t, err)
	return encoded
}

func joinParquet(body, footer []byte) string {
	return string(slices.Concat([]byte(parquetMagic), body, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))),
		[]byte(parquetMagic)))
}

// buildFooter describes one row of one column, id, whose chunk has chunkSize bytes.
func buildFooter(t *testing.T, column parquet.Node, codec pqformat.CompressionCodec, chunkSize int) *pqformat.FileMetaData {
	t.Helper()
	var empty bytes.Buffer
	requireNoError(t, parquet.NewWriter(&empty, parquet.NewSchema("f", parquet.Group{"id": column})).Close())
	file, err := parquet.OpenFile(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	requireNoError(t, err)
	footer := file.Metadata()
	footer.NumRows = 1
	footer.RowGroups = []pqformat.RowGroup{{NumRows: 1, Columns: []pqformat.ColumnChunk{{MetaData: pqformat.ColumnMetaData{
		Type: *column.Type().PhysicalType(), Encoding: []pqformat.Encoding{pqformat.Plain}, PathInSchema: []string{"id"}, Codec: codec,
		NumValues: 1, TotalCompressedSize: int64(chunkSize), DataPageOffset: int64(len(parquetMagic)),
	}}}}}
	return footer
}

func buildParquet(t *testing.T, column parquet.Node, codec pqformat.CompressionCodec, pages ...forgedPage) string {
	t.Helper()
	var body []byte
	for _, p := range pages {
		p.header.CompressedPageSize = int32(len(p.stored))
		body = slices.Concat(body, marshalThrift(t, &p.header), p.stored)
	}
	return joinParquet(body, marshalThrift(t, buildFooter(t, column, codec, len(body))))
}

// encodeZeroDeltas returns count zeros in the DELTA_BINARY_PACKED encoding, two bytes for each 65,536.
func encodeZeroDeltas(count uint64) []byte {
	const blockLength = 1 << 16
	header := binary.AppendUvarint(append(binary.AppendUvarint(nil, blockLength), 1), count)
	return append(header, make([]byte, 1+2*(count/blockLength+1))...)
}

// encodeRepeatedPrefix returns count values of size bytes in the DELTA_BYTE_ARRAY encoding, which stores only the first.
func encodeRepeatedPrefix(t *testing.T, count int, size int32) []byte {
	t.Helper()
	prefixLengths, suffixLengths := slices.Repeat([]int32{size}, count), make([]int32, count)
	prefixLengths[0], suffixLengths[0] = 0, size
	prefixes, err := new(delta.BinaryPackedEncoding).EncodeInt32(nil, prefixLengths)
	requireNoError(t, err)
	suffixes, err := new(delta.BinaryPackedEncoding).EncodeInt32(nil, suffixLengths)
	requireNoError(t, err)
	return slices.Concat(prefixes, suffixes, bytes.Repeat([]byte{'x'}, int(size)))
}

func TestBuiltParquetLoads(t *testing.T) {
	integer, seven := parquet.Leaf(parquet.Int64Type), newDataPage(pqformat.Plain, 1, []byte{7, 0, 0, 0, 0, 0, 0, 0})
	bare := seven.compress(t, pqformat.Lz4Raw)
	framed := bare
	framed.stored = slices.Concat([]byte{0, 0, 0, 8, 0, 0, 0, byte(len(bare.stored))}, bare.stored)
	prefixed := newDataPage(pqformat.DeltaByteArray, 1, encodeRepeatedPrefix(t, 1, 3))
	id := textColumns("id")
	runFileCases(t, "f.parquet", []fileCase{
		{name: "plain", content: buildParquet(t, integer, pqformat.Uncompressed, seven), columns: id, expected: []string{"1: 7"}},
		{name: "bare LZ4", content: buildParquet(t, integer, pqformat.Lz4, bare), columns: id, expected: []string{"1: 7"}},
		{name: "Hadoop LZ4", content: buildParquet(t, integer, pqformat.Lz4, framed), columns: id, expected: []string{"1: 7"}},
		{name: "delta", content: buildParquet(t, parquet.String(), pqformat.Uncompressed, prefixed), columns: id, expected: []string{"1: xxx"}},
	})
}

func TestForgedParquetIsRefusedWithinBudget(t *testing.T) {
	const budget, plain, zstd = 64 << 20, pqformat.Uncompressed, pqformat.Zstd
	integer, text := parquet.Leaf(parquet.Int64Type), parquet.String()
	dictionary := newDictionaryPage(1, make([]byte, 8))
	longRun := append(binary.AppendUvarint(nil, math.MaxInt32<<1), 0)
	packedRun := append(binary.AppendUvarint(nil, 8<<20<<1|1), make([]byte, 8<<20)...)
	asLevels := func(runs []byte) []byte {
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(runs))), runs...)
	}
	lz4Bomb := newDataPage(pqformat.Plain, 1, make([]byte, 2*budget)).compress(t, pqformat.Lz4Raw).withUncompressedSize(8)
	// Field 14 is unknown to the library, which skips it recursively.
	nestedStructs := append([]byte{0xEC}, bytes.Repeat([]byte{0x1C}, 12<<20)...)

	deepSchema := buildFooter(t, integer, plain, 0)
	deepSchema.Schema = append(slices.Repeat(deepSchema.Schema[:1], 10_000), deepSchema.Schema[1])
	missingChunks := buildFooter(t, integer, plain, 0)
	missingChunks.Schema = append(missingChunks.Schema[:1], slices.Repeat(missingChunks.Schema[1:], 8000)...)
	missingChunks.Schema[0].NumChildren.V = 8000
	missingChunks.RowGroups = make([]pqformat.RowGroup, 8000)

	for name, c := range map[string]struct{ content, refusal string }{
		"run of levels": {
			buildParquet(t, parquet.Optional(integer), plain, newDataPage(pqformat.Plain, 1, asLevels(longRun))), "exceeds declared count"},
		"run of indexes": {
			buildParquet(t, integer, plain, dictionary,
				newDataPage(pqformat.RLEDictionary, 1, append([]byte{1}, longRun...))), "exceeds declared count"},
		"bit-packed levels": {
			buildParquet(t, parquet.Optional(integer), zstd,
				newDataPage(pqformat.Plain, 1, asLevels(packedRun)).compress(t, zstd)), "raise memory"},
		"bit-packed indexes": {
			buildParquet(t, integer, zstd, dictionary.compress(t, zstd),
				newDataPage(pqformat.RLEDictionary, 1, append([]byte{1}, packedRun...)).compress(t, zstd)), "raise memory"},
		"LZ4 block":        {buildParquet(t, integer, pqformat.Lz4Raw, lz4Bomb), "larger than its header says"},
		"Hadoop LZ4 block": {buildParquet(t, integer, pqformat.Lz4, lz4Bomb), "larger than its header says"},
		"page size": {buildParquet(t, integer, zstd, newDataPage(pqformat.Plain, 1, nil).withUncompressedSize(maxPageBytes)),
			"raise memory"},
		"value count": {buildParquet(t, integer, plain, newDataPage(pqformat.DeltaBinaryPacked, maxPageValues, encodeZeroDeltas(1))),
			"raise memory"},
		"dictionary count": {buildParquet(t, integer, plain, newDictionaryPage(maxPageValues, nil)), "raise memory"},
		"type length": {
			buildParquet(t, parquet.Leaf(parquet.FixedLenByteArrayType(30_000)), plain,
				newDataPage(pqformat.ByteStreamSplit, 1<<20, nil)), "raise memory"},
		"delta count": {buildParquet(t, integer, plain, newDataPage(pqformat.DeltaBinaryPacked, 1, encodeZeroDeltas(1<<28))),
			"more values than"},
		"length count": {buildParquet(t, text, plain, newDataPage(pqformat.DeltaLengthByteArray, 1, encodeZeroDeltas(1<<28))),
			"more values than"},
		"suffix count": {
			buildParquet(t, text, plain, newDataPage(pqformat.DeltaByteArray, 1, append(encodeZeroDeltas(1)[:6], encodeZeroDeltas(1<<28)...))),
			"more values than"},
		"ALP count": {
			buildParquet(t, parquet.Leaf(parquet.DoubleType), plain,
				newDataPage(pqformat.ALP, 1, []byte{0, 0, 15, 0, 0, 0, 64})), "more values than"},
		"repeated prefix": {
			buildParquet(t, text, plain, newDataPage(pqformat.DeltaByteArray, 2000, encodeRepeatedPrefix(t, 2000, 1<<20))), "raise memory"},
		"nested page header": {joinParquet(nestedStructs, marshalThrift(t, buildFooter(t, integer, plain, len(nestedStructs)))),
			"not valid Thrift"},
		"nested footer": {joinParquet(nil, nestedStructs), "not valid Thrift"},
		"footer list": {joinParquet(nil, append([]byte{0x29, 0xFC, 0x80, 0x80, 0x40}, strings.Repeat("\x48\x00\x00", 1<<20)...)),
			"raise memory"},
		"footer size":    {parquetMagic + "\xff\xff\xff\x7f" + parquetMagic, "does not end in a Parquet footer"},
		"deep schema":    {joinParquet(nil, marshalThrift(t, deepSchema)), "nested deeper"},
		"missing chunks": {joinParquet(nil, marshalThrift(t, missingChunks)), "raise memory"},
	} {
		t.Run(name, func(t *testing.T) {
			f := writeFile(t, "f.parquet", c.content)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := readFile(t.Context(), f, Options{Memory: budget}, textColumns("id"))
			runtime.ReadMemStats(&after)
			requireError(t, err, fault.ErrRefused, c.refusal)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > budget/2 {
				t.Errorf("allocated %d bytes, expected at most %d", allocated, budget/2)
			}
		})
	}
}
