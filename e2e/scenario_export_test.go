package e2e

import (
	"bytes"
	"compress/gzip"
	"path"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
)

// exportQuery saves a query's rows as CSV, compressed CSV or Parquet, as the file's name says.
func (s *scenario) exportQuery(args []string) {
	name, sql, _ := strings.Cut(s.unquoteArgument(args[0]), " ")
	var file bytes.Buffer
	switch path.Ext(name) {
	case ".parquet":
		s.Check(parquet.Write(&file, s.parquetRows(sql)))
	case ".gz":
		w := gzip.NewWriter(&file)
		_, err := w.Write(s.exportCSV(sql))
		s.Check(err)
		s.Check(w.Close())
	case ".zst":
		file.Write(zstd.EncodeTo(nil, s.exportCSV(sql)))
	default:
		file.Write(s.exportCSV(sql))
	}
	s.saveFile(name, file.Bytes())
}

func (s *scenario) exportCSV(sql string) []byte {
	var text bytes.Buffer
	_, err := s.conn.PgConn().CopyTo(s.tb.Context(), &text, "COPY ("+sql+") TO STDOUT (FORMAT csv, HEADER)")
	s.Check(err)
	return text.Bytes()
}

// parquetRow is the one shape that export writes as Parquet.
type parquetRow struct {
	ID     int64     `parquet:"id"`
	Name   *string   `parquet:"name"`
	Cents  int64     `parquet:"price,decimal(2:10)"`
	Weight float64   `parquet:"weight"`
	Sold   bool      `parquet:"sold"`
	Day    int32     `parquet:"day,date"`
	Seen   time.Time `parquet:"seen,timestamp(microsecond)"`
}

func (s *scenario) parquetRows(sql string) []parquetRow {
	rows, err := s.conn.Query(s.tb.Context(), "SELECT id, name, (price * 100)::bigint, weight, sold, day - date '1970-01-01', seen "+
		"FROM ("+sql+") q",
		pgx.QueryExecModeSimpleProtocol) // outside a transaction, PgBouncer allows no other
	s.Check(err)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[parquetRow])
	s.Check(err)
	return all
}
