package source

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/starload/starload/internal/value"
)

func encodeParquet[T any](tb testing.TB, rows []T, options ...parquet.WriterOption) string {
	tb.Helper()
	var b bytes.Buffer
	requireNoError(tb, parquet.Write(&b, rows, options...))
	return b.String()
}

// readWhole reads every column of a sample as text.
func readWhole(t *testing.T, name string) result {
	t.Helper()
	in, err := OpenFile(File{Path: findSample(t, "parquet/"+name), Name: name}, Options{})
	requireNoError(t, err)
	r, err := readAll(t.Context(), in, textColumns(in.Header()...))
	requireNoError(t, err)
	if len(r.bad) > 0 {
		t.Fatal(r.bad)
	}
	return r
}

func TestParquetSamplesEqualTheirCSV(t *testing.T) {
	for _, name := range []string{"delta_binary_packed", "delta_byte_array", "delta_encoding_optional_column",
		"delta_encoding_required_column"} {
		got, expected := readWhole(t, name+".parquet"), readWhole(t, name+"_expect.csv")
		if len(got.wires) == 0 || !reflect.DeepEqual(got.wires, expected.wires) {
			t.Errorf("%s differs from its expected rows", name)
		}
	}
}

func TestParquetSamples(t *testing.T) {
	const allTypes = "|true|0|0|0|0|0|0|"
	for name, expected := range map[string]struct {
		rows  int
		first string
	}{
		"alltypes_plain":        {8, "1: 4" + allTypes + "03/01/09|0|2009-03-01 00:00:00+00"},
		"alltypes_plain.snappy": {2, "1: 6" + allTypes + "04/01/09|0|2009-04-01 00:00:00+00"},
		"alltypes_dictionary":   {2, "1: 0" + allTypes + "01/01/09|0|2009-01-01 00:00:00+00"},
		"byte_array_decimal":    {24, "1: 1.00"}, "fixed_length_decimal": {24, "1: 1.00"},
		"int32_decimal": {24, "1: 1.00"}, "int64_decimal": {24, "1: 1.00"},
		"int32_with_null_pages":             {1000, "1: -654807448"},
		"byte_stream_split.zstd":            {300, "1: 1.7640524|-1.3065268517353166"},
		"lz4_raw_compressed":                {4, "1: 1593604800|abc|42"},
		"datapage_v2_empty_datapage.snappy": {1, "1: NULL"},
		"list_columns":                      {3, `1: [1,2,3]|["abc","efg","hij"]`},
	} {
		if r := readWhole(t, name+".parquet"); len(r.formatted) != expected.rows || r.formatted[0] != expected.first {
			t.Errorf("%s has %d rows from %q, expected %v", name, len(r.formatted), r.formatted[0], expected)
		}
	}
}

func TestParquetInt96(t *testing.T) {
	f := File{Path: findSample(t, "parquet/int96_from_spark.parquet"), Name: "int96"}
	r, err := readFile(t.Context(), f, Options{}, []Column{{Name: "a", Type: value.TimestamptzType}})
	requireNoError(t, err)
	var got []int64
	for _, row := range r.wires {
		if row[0] != null {
			at, _ := value.TimestamptzType.Instant([]byte(row[0]), nil)
			got = append(got, at)
		}
	}
	expected := []int64{1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, 9089380393200000000}
	if len(r.wires) != 6 || !slices.Equal(got, expected) {
		t.Errorf("got %v in %d rows, expected %v and a NULL", got, len(r.wires), expected)
	}
}

// buildEdgeValueParquet is a Parquet file with the edge values of each type.
func buildEdgeValueParquet(tb testing.TB) string {
	tb.Helper()
	type point struct{ X, Y int32 }
	type record struct {
		Small  uint32
		Large  uint64
		Tiny   int32    `parquet:",decimal(4:9)"`
		Wide   [16]byte `parquet:",decimal(2:38)"`
		Day    int32    `parquet:",date"`
		Nanos  int64    `parquet:",timestamp(nanosecond)"`
		Millis int64    `parquet:",timestamp(millisecond:local)"`
		Clock  int32    `parquet:",time(millisecond)"`
		Tags   []string `parquet:",list"`
		Bare   []int64
		Float  float64
		Point  point
	}
	return encodeParquet(tb, []record{
		{
			Small: math.MaxUint32, Large: math.MaxUint64, Tiny: -5, Wide: [16]byte{0: 0xff, 15: 1}, Day: -1, Nanos: -1500, Millis: 1,
			Clock: 3_723_500, Tags: []string{`a"`, "1"}, Bare: []int64{1, 2}, Float: 1e22,
		},
		{Day: math.MaxInt32, Nanos: 2500, Millis: -math.MaxInt64, Float: 1e17},
		{Day: -3_000_000},
		{Millis: math.MaxInt64 / 2},
	})
}

func TestParquetTypes(t *testing.T) {
	content := buildEdgeValueParquet(t)
	runFileCases(t, "f", []fileCase{
		{name: "values", content: content,
			columns: textColumns("small", "large", "tiny", "wide", "day", "nanos", "millis", "clock", "tags", "bare", "float"), expected: []string{
				`1: 4294967295|18446744073709551615|-0.0005|-13292279957849158729038070602803445.75|1969-12-31|1969-12-31 23:59:59.999998+00|1970-01-01 00:00:00.001|01:02:03.5|["a\"","1"]|[1,2]|1e+22`,
				`2: 0|0|0.0000|0.00|infinity|1970-01-01 00:00:00.000002+00|-infinity|00:00:00|[]|[]|1e+17`,
				"bad 3: day the date is outside", "bad 4: millis the date is outside",
			}},
		{name: "struct", content: content, columns: textColumns("point"), refusal: "column point: a Parquet struct"},
		{name: "cut short", content: content[:len(content)-9], refusal: "cannot be read as Parquet"},
	})
}

func TestParquetPageLimit(t *testing.T) {
	content := []byte(encodeParquet(t, []struct{ ID int64 }{{7}}))
	// The first page header starts with its type and its size, as Thrift varints.
	copy(content[len(parquetMagic)+3:], "\xfe\xff\xff\xff\x0f\x15\x02\x00")
	runFileCases(t, "f.parquet",
		[]fileCase{{name: "2 GiB", content: string(content), columns: textColumns("id"), refusal: "a page is beyond the limit"}})
}

// inflatingCodec compresses far more than the page that it is given.
type inflatingCodec struct{ compress.Codec }

func (c inflatingCodec) Encode(dst, src []byte) ([]byte, error) {
	return c.Codec.Encode(dst, append(slices.Clone(src), make([]byte, 1<<20)...))
}

func TestParquetPagesAreLimitedToDeclaredSize(t *testing.T) {
	// The page nearly fills the buffer that it is given.
	text := strings.Repeat("0123456789", 6550)
	rows, id := []struct{ ID string }{{text}}, textColumns("id")
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		runFileCases(t, "f.parquet", []fileCase{
			{name: codec.String(), content: encodeParquet(t, rows, parquet.Compression(codec)), columns: id, expected: []string{"1: " + text}},
			{
				name: codec.String() + " bomb", content: encodeParquet(t, rows, parquet.Compression(inflatingCodec{codec})), columns: id,
				refusal: "larger than its header says",
			},
		})
	}
}

func TestDamagedParquetIsRefusedOrRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole := buildEdgeValueParquet(t)
	for range 1000 {
		damaged := []byte(whole)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		requireReadOrRefused(t, damaged)
	}
}
