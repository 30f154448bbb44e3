package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
)

// BenchmarkFormats loads the 5 million facts from each kind of file.
func BenchmarkFormats(b *testing.B) {
	l := newFactLoad(b, defaultSales())
	from := func(name, path, settings string) candidate {
		return l.factloadWith(name, factOptions{settings: pathSource(path) + "\n" + settings})
	}
	runComparison(b, l.newComparison(
		from("csv", l.path, ""),
		from("quoted", l.writeLines("quoted.csv", withQuotedFields(l.csvLines())), ""),
		from("zstd", l.writeCompressed("sales.csv.zst", func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }), ""),
		from("gzip", l.writeCompressed("sales.csv.gz", func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil }), ""),
		from("jsonl", l.writeLines("sales.jsonl", l.jsonLines()), ""),
		from("parquet", l.writeFile("sales.parquet", l.writeParquet), ""),
		from("bad-values", l.writeLines("spoiled.csv", withInvalidRows(l.csvLines())), `max_rejects = "2%"`)))
}

func withQuotedFields(lines iter.Seq[[]byte]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range lines {
			if !yield(fmt.Appendf(nil, `"%s"`, bytes.ReplaceAll(line, []byte(","), []byte(`","`)))) {
				return
			}
		}
	}
}

// withInvalidRows inserts an invalid row after every hundredth, so that the same valid rows load.
func withInvalidRows(lines iter.Seq[[]byte]) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		n := 0
		for line := range lines {
			n++
			if !yield(line) || n%100 == 0 && !yield(append([]byte("no. "), line...)) {
				return
			}
		}
	}
}

func (l factLoad) writeCompressed(name string, compressor func(io.Writer) (io.WriteCloser, error)) string {
	l.tb.Helper()
	plain, err := os.Open(l.path)
	requireNoError(l.tb, err)
	defer plain.Close()
	return l.writeFile(name, func(out *bufio.Writer) error {
		packed, err := compressor(out)
		if err != nil {
			return err
		}
		_, err = io.Copy(packed, plain)
		return errors.Join(err, packed.Close())
	})
}

// sale is a row of the usual star.
type sale struct {
	OrderID  int64  `parquet:"order_id"`
	SoldAt   int64  `parquet:"sold_at,timestamp(microsecond)"`
	Quantity int32  `parquet:"quantity"`
	Cents    int64  `parquet:"amount,decimal(2:12)"`
	Customer string `parquet:"customer_id"`
	Product  string `parquet:"product_id"`
	Store    string `parquet:"store_id,dict"`
}

func (s sales) saleAt(row int) sale {
	key := func(n int) string { return string(s.dimensions[n].appendKey(nil, s.memberAt(row, n))) }
	return sale{int64(row), toMicros(s.soldAt(row)), int32(s.quantityAt(row)), int64(s.centsAt(row)), key(0), key(1), key(2)}
}

func (s sales) jsonLines() iter.Seq[[]byte] {
	const object = `{"order_id":%d,"sold_at":"%s","quantity":%d,"amount":%d.%02d,"customer_id":"%s","product_id":"%s","store_id":"%s"}`
	return func(yield func([]byte) bool) {
		var line []byte
		for row := range s.rows {
			r := s.saleAt(row)
			line = fmt.Appendf(line[:0], object, r.OrderID, timeText(s.soldAt(row)), r.Quantity, r.Cents/100, r.Cents%100, r.Customer,
				r.Product, r.Store)
			if !yield(line) {
				return
			}
		}
	}
}

// writeParquet compresses with Snappy, in row groups of the size that DuckDB writes.
func (s sales) writeParquet(out *bufio.Writer) error {
	file := parquet.NewGenericWriter[sale](out, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(122_880))
	var batch []sale
	for row := range s.rows {
		batch = append(batch, s.saleAt(row))
		if len(batch) == 1024 || row == s.rows-1 {
			if _, err := file.Write(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return file.Close()
}
