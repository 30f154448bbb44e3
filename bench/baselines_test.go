package bench

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// copyToTemp is the start of a psql script that reads a file into the table stage.
func copyToTemp(cs columns, path string) string {
	return fmt.Sprintf("create temp table stage (%s);\n\\copy stage from '%s' csv header\n", cs.definitionsSQL(), path)
}

// The ways to join the fact s to a dimension, whose name, table and key condition fill them in.
const (
	rangeJoin       = " join %[2]s %[1]s on %[3]s and s.sold_at >= %[1]s.valid_from and s.sold_at < %[1]s.valid_to"
	duckDBRangeJoin = " join pg.%[2]s %[1]s on %[3]s and s.sold_at >= %[1]s.valid_from and s.sold_at < %[1]s.valid_to"
	duckDBAsOfJoin  = " asof join pg.%[2]s %[1]s on %[3]s and s.sold_at >= %[1]s.valid_from"
)

// resolveSQL is the query that gives the rows of source their surrogate keys.
func (s sales) resolveSQL(source, join string) string {
	var query strings.Builder
	fmt.Fprintf(&query, "select %s, %s, 1 as insert_run from %s s", s.measureColumns().joinFormatted("s.%[1]s", ", "),
		s.surrogateColumns().joinNames(), source)
	for _, d := range s.dimensions {
		fmt.Fprintf(&query, join, d.name, d.tableName(), d.keyColumns().joinFormatted("s.%[1]s = "+d.name+".%[1]s", " and "))
	}
	return query.String()
}

func (s sales) insertResolved(table, source string) string {
	return fmt.Sprintf("insert into %s %s;", table, s.resolveSQL(source, rangeJoin))
}

// upsertResolved writes only the new and the differing rows of the table stage.
func (s sales) upsertResolved(table string) string {
	return fmt.Sprintf(`analyze stage;
create temp table delta as select n.* from (%[2]s) n left join %[1]s f using (order_id) where (%[3]s) is distinct from (%[4]s);
insert into %[1]s select * from delta on conflict (order_id) do update set %[5]s;`,
		table, s.resolveSQL("stage", rangeJoin), s.resolvedColumns().joinFormatted("n.%[1]s", ", "),
		s.resolvedColumns().joinFormatted("f.%[1]s", ", "),
		s.resolvedColumns()[1:].joinFormatted("%[1]s = excluded.%[1]s", ", "))
}

// rekeySQL is one UPDATE that joins a whole fact table and writes only the rows that differ.
func (d dimension) rekeySQL(table string) string {
	return fmt.Sprintf(`update %[1]s f set %[2]s_sk = fit.%[2]s_sk from %[3]s old join %[3]s fit using (%[4]s)
where old.%[2]s_sk = f.%[2]s_sk and (f.sold_at < old.valid_from or f.sold_at >= old.valid_to)
and f.sold_at >= fit.valid_from and f.sold_at < fit.valid_to;`, table, d.name, d.tableName(), d.keyColumns().joinNames())
}

// countMismatchesSQL counts the facts that lack a version or lie outside it.
func (s sales) countMismatchesSQL(table string) string {
	var joins, mismatches []string
	for _, d := range s.dimensions {
		joins = append(joins, fmt.Sprintf("left join %[2]s %[1]s using (%[1]s_sk)", d.name, d.tableName()))
		mismatches = append(mismatches, fmt.Sprintf("(sold_at >= %[1]s.valid_from and sold_at < %[1]s.valid_to) is not true", d.name))
	}
	return fmt.Sprintf("select count(*) from %s %s where %s;", table, strings.Join(joins, " "), strings.Join(mismatches, " or "))
}

// queryEachRow looks up every key with a prepared statement, as row-at-a-time tools do, and sends one COPY. It reads
// no file. The keys must be text.
func (w warehouse) queryEachRow(s sales, table string) {
	w.tb.Helper()
	ctx := w.tb.Context()
	w.withConn(func(conn *pgx.Conn) error {
		var rows []byte
		for row := s.first; row < s.first+s.rows; row++ {
			soldAt := timeText(s.soldAt(row))
			rows = fmt.Appendf(rows, "%d,%s,%d,%.2f", row, soldAt, s.quantityAt(row), float64(s.centsAt(row))/100)
			for n, d := range s.dimensions {
				query := "select " + d.name + "_sk from " + d.tableName() + " where " + d.name +
					"_id = $1 and valid_from <= $2 and valid_to > $2"
				var surrogate int64
				if err := conn.QueryRow(ctx, query, string(d.appendKey(nil, s.memberAt(row, n))), soldAt).Scan(&surrogate); err != nil {
					return err
				}
				rows = fmt.Appendf(rows, ",%d", surrogate)
			}
			rows = append(rows, ",1\n"...)
		}
		_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(string(rows)), "copy "+table+" from stdin csv")
		return err
	})
}

// findChanges is one full join of a snapshot to the current versions in table.
func (d dimension) findChanges(snapshot, table string) string {
	return fmt.Sprintf(`select d.%[1]s_sk as old_sk, s.%[1]s_id is null as gone, %[2]s
from %[3]s s full join (select %[1]s_sk, %[4]s from %[5]s where is_current) d on %[6]s
where d.%[1]s_sk is null or s.%[1]s_id is null or %[7]s`,
		d.name, d.sourceColumns().joinFormatted("s.%[1]s", ", "), snapshot, d.sourceColumns().joinNames(), table,
		d.keyColumns().joinFormatted("s.%[1]s = d.%[1]s", " and "),
		d.valueColumns().joinFormatted("s.%[1]s is distinct from d.%[1]s", " or "))
}

// applyChanges closes versions by surrogate key and opens the new ones, from the table delta.
func (p *sourceSystem) applyChanges() string {
	return fmt.Sprintf(`analyze delta (old_sk);
update %[1]s set valid_to = '%[4]s', is_current = false, is_deleted = gone, update_run = %[7]d from delta where %[2]s_sk = old_sk;
insert into %[1]s (%[3]s, valid_from, valid_to, is_current, insert_run)
select %[3]s, case when old_sk is null then '%[5]s' else '%[4]s' end::timestamptz, '%[6]s', true, %[7]d from delta where not gone;`,
		p.tableName(), p.name, p.sourceColumns().joinNames(), p.asOf(), timeText(beginning), timeText(openEnd), p.night)
}

// tunedSQL loads the night's snapshot from a table.
func (p *sourceSystem) tunedSQL(snapshot string) string {
	return "create temp table delta as " + p.findChanges(snapshot, p.tableName()) + ";\n" + p.applyChanges()
}

// tunedDuckDB finds the night's changes in DuckDB, and applies them in SQL.
func (p *sourceSystem) tunedDuckDB(path string) string {
	return fmt.Sprintf("begin; insert into pg.delta %s;\n"+
		"call postgres_execute('pg', $$set random_page_cost = 1.1; %s truncate delta$$); commit;",
		p.findChanges(readCSV(path, p.sourceColumns()), "pg."+p.tableName()), p.applyChanges())
}

func (d dimension) createDelta() string {
	return "create unlogged table delta (old_sk bigint, gone boolean, " + d.sourceColumns().definitionsSQL() + ")"
}
