//go:build unix

package source

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/value"
)

var benchRows = flag.Int("rows", 500_000, "rows that each benchmark reads")

type sale struct {
	Order          int64
	At             int64  `parquet:",timestamp(microsecond)"`
	Customer       string `parquet:",optional"`
	Product, Store string `parquet:",optional,dict"`
	Quantity       int32  `parquet:",optional"`
	Amount         int64  `parquet:",optional,decimal(2:12)"`
	Channel        string `parquet:",optional,dict"`
}

var saleColumns = slices.Concat(
	[]Column{
		{Name: "order", Type: value.Int8Type},
		{Name: "at", Type: value.TimestamptzType, Required: true},
		{Name: "quantity", Type: value.Type{Name: "integer", Kind: value.Int4, Mod: -1}},
		{Name: "amount", Type: value.Type{Name: "numeric(12,2)", Kind: value.Numeric, Mod: 12<<16 + 2 + 4}},
	},
	textColumns("customer", "product", "store", "channel"),
)

func makeSales(n int) []sale {
	random := rand.New(rand.NewPCG(1, 2))
	sales := make([]sale, n)
	for i := range sales {
		sales[i] = sale{
			Order: int64(i), At: (1_700_000_000 + random.Int64N(30_000_000)) * 1e6,
			Customer: fmt.Sprintf("C%07d", random.IntN(1e6)), Product: fmt.Sprintf("P%06d", random.IntN(1e5)), Store: fmt.Sprintf("S%04d",
				random.IntN(1e3)),
			Quantity: 1 + random.Int32N(20), Amount: 1 + random.Int64N(100_000), Channel: []string{"web", "shop", "phone"}[random.IntN(3)],
		}
	}
	return sales
}

const (
	saleHeader = "order,at,customer,product,store,quantity,amount,channel\n"
	plainSale  = "%d,%s,%s,%s,%s,%d,%d.%02d,%s\n"
	quotedSale = `"%d","%s","%s","%s","%s","%d","%d.%02d","%s"` + "\r\n"
	jsonSale   = `{"order":%d,"at":"%s","customer":"%s","product":"%s","store":"%s","quantity":%d,"amount":%d.%02d,"channel":"%s"}` + "\n"
)

func printSales(layout string, sales []sale) string {
	var b strings.Builder
	for _, s := range sales {
		at := time.UnixMicro(s.At).UTC().Format(time.DateTime)
		fmt.Fprintf(&b, layout, s.Order, at, s.Customer, s.Product, s.Store, s.Quantity, s.Amount/100, s.Amount%100, s.Channel)
	}
	return b.String()
}

func BenchmarkStream(b *testing.B) {
	sales := makeSales(*benchRows)
	plain := saleHeader + printSales(plainSale, sales)
	for _, c := range []struct {
		name    string
		content func() string
	}{
		{"plain.csv", func() string { return plain }},
		{"quoted.csv", func() string { return saleHeader + printSales(quotedSale, sales) }},
		{"bad.csv", func() string { return strings.ReplaceAll(plain, "00,20", "0x,20") }},
		{"csv.zst", func() string { return compressContent(b, ".zst", plain) }},
		{"csv.gz", func() string { return compressContent(b, ".gz", plain) }},
		{"sales.jsonl", func() string { return printSales(jsonSale, sales) }},
		{"sales.parquet", func() string { return encodeParquet(b, sales, parquet.Compression(&parquet.Snappy)) }},
	} {
		b.Run(c.name, func(b *testing.B) { benchInput(b, len(sales), newSalesOpener(b, c.name, c.content())) })
	}
}

func BenchmarkSmallFile(b *testing.B) {
	sales := makeSales(20)
	plain := saleHeader + printSales(plainSale, sales)
	for name, content := range map[string]string{
		"plain.csv": plain, "csv.gz": compressContent(b, ".gz", plain), "csv.zst": compressContent(b, ".zst", plain),
		"sales.jsonl": printSales(jsonSale, sales), "sales.parquet": encodeParquet(b, sales),
	} {
		b.Run(name, func(b *testing.B) { benchInput(b, len(sales), newSalesOpener(b, name, content)) })
	}
}

func BenchmarkTable(b *testing.B) {
	w := newWarehouse(b, fmt.Sprintf(`CREATE TABLE sales AS SELECT n::int8 "order", timestamptz '2024-01-01' + n * interval '1s' "at", 'C' || n customer,
		'P' || n %% 100000 product, 'S' || n %% 1000 store, n %% 20 quantity, (n / 100.0)::numeric(12,2) amount, 'web' channel FROM generate_series(1, %d) n`, *benchRows))
	benchInput(b, *benchRows, func() (*Input, error) { return w.open(b, config.Source{Table: "sales"}) })
}

// benchInput reports processor time, since that is what reading takes from a server on the same machine.
func benchInput(b *testing.B, rows int, open openFunc) {
	b.Helper()
	b.ReportAllocs()
	start := getCPUTime(b)
	for b.Loop() {
		if read := countRows(b, open); read != rows {
			b.Fatalf("read %d rows of %d", read, rows)
		}
	}
	b.ReportMetric(float64(getCPUTime(b)-start)/float64(b.N*rows), "cpu-ns/row")
}

type openFunc func() (*Input, error)

func newSalesOpener(tb testing.TB, name, content string) openFunc {
	tb.Helper()
	f := writeFile(tb, name, content)
	return func() (*Input, error) { return OpenFile(f, Options{ExpectedNames: listColumnNames(saleColumns)}) }
}

func countRows(tb testing.TB, open openFunc) (rows int) {
	tb.Helper()
	in, err := open()
	requireNoError(tb, err)
	_, err = in.Bind(saleColumns)
	requireNoError(tb, err)
	for batch, err := range in.Stream[struct{}](tb.Context(), nil) {
		requireNoError(tb, err)
		rows += batch.Len() + len(batch.Bad)
		batch.Release()
	}
	requireNoError(tb, in.Close())
	return rows
}

func getCPUTime(tb testing.TB) int64 {
	tb.Helper()
	var usage syscall.Rusage
	requireNoError(tb, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func TestRowsAllocateNothing(t *testing.T) {
	sales := makeSales(50_000)
	for name, content := range map[string]string{
		"f.csv": saleHeader + printSales(quotedSale, sales), "f.jsonl": printSales(jsonSale, sales), "f.parquet": encodeParquet(t, sales),
	} {
		open := newSalesOpener(t, name, content)
		if n := testing.AllocsPerRun(1, func() { countRows(t, open) }); n > float64(len(sales))/20 {
			t.Errorf("%s takes %v allocations for %d rows", name, n, len(sales))
		}
	}
}
