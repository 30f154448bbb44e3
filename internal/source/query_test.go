package source

import (
	"context"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
)

// A warehouse is a test database whose session defaults would each misprint some type.
type warehouse struct {
	*pgx.Conn
	url     string
	options Options
}

func newWarehouse(t testing.TB, sql string) *warehouse {
	t.Helper()
	w := &warehouse{url: pgtest.Database(t)}
	conn, err := w.dial(t.Context())
	requireNoError(t, err)
	_, err = conn.PgConn().Exec(t.Context(), sql).ReadAll()
	requireNoError(t, err)
	berlin, err := time.LoadLocation("Europe/Berlin")
	requireNoError(t, err)
	server := pg.NewConverter(w.dial, berlin.String())
	t.Cleanup(func() {
		server.Close(context.Background())
		requireNoError(t, conn.Close(context.Background()))
	})
	w.Conn, w.options = conn, Options{Zone: value.NewZone(berlin), Server: server}
	return w
}

func (w *warehouse) dial(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pg.Dial(ctx, w.url, "test")
	if err == nil {
		_, err = conn.PgConn().Exec(ctx, `SET DateStyle = 'German'; SET TimeZone = 'Asia/Tokyo'; SET extra_float_digits = -5;
			SET IntervalStyle = sql_standard; SET bytea_output = escape`).ReadAll()
	}
	return conn, err
}

func (w *warehouse) open(t testing.TB, s config.Source) (*Input, error) {
	t.Helper()
	conn, err := w.dial(t.Context())
	requireNoError(t, err)
	o := w.options
	o.Source = s
	return OpenQuery(t.Context(), conn, time.Date(2024, 1, 31, 23, 0, 0, 0, time.UTC).UnixMicro(), o)
}

func (w *warehouse) read(t *testing.T, s config.Source, columns []Column) (result, error) {
	t.Helper()
	in, err := w.open(t, s)
	if err != nil {
		return result{}, err
	}
	return readAll(t.Context(), in, columns)
}

func TestEveryFormatGivesTheSameWire(t *testing.T) {
	w := newWarehouse(t, `CREATE TYPE mood AS ENUM ('glad', 'sad');
		CREATE TABLE t (id int8, name text, ok bool, price numeric(9,2), ratio float8, day date, at timestamptz, doc jsonb, tags text[], mood mood, span interval, raw bytea);
		INSERT INTO t VALUES (1, '', true, 4.5, 0.1234567890123456, '2024-01-02', '2024-01-02 03:04:05.5+01', '{"a": 1}', '{"x y",z}', 'glad', '-1 day -02:00', '\x00ff');
		INSERT INTO t (id, tags) VALUES (2, '{}')`)
	type record struct {
		ID    int64
		Name  *string
		OK    *bool
		Price int32    `parquet:",decimal(2:9),optional"`
		Ratio float64  `parquet:",optional"`
		Day   int32    `parquet:",date,optional"`
		At    int64    `parquet:",timestamp(millisecond),optional"`
		Doc   string   `parquet:",optional"`
		Tags  []string `parquet:",list"`
		Mood  string   `parquet:",enum,optional"`
		Span  string   `parquet:",optional"`
		Raw   []byte   `parquet:",optional"`
	}
	files := map[string]string{
		"f.csv": "id,name,ok,price,ratio,day,at,doc,tags,mood,span,raw\n" +
			`1,"",true,4.50,0.1234567890123456,2024-01-02,2024-01-02 03:04:05.5+01,"{""a"": 1}","{""x y"",z}",glad,-1 days -02:00:00,\x00ff` +
			"\n2,,,,,,,,{},,,",
		"f.jsonl": `{"id":1,"name":"","ok":true,"price":4.50,"ratio":0.1234567890123456,"day":"2024-01-02","at":"2024-01-02 03:04:05.5+01",` +
			`"doc":{"a": 1},"tags":["x y","z"],"mood":"glad","span":"-1 days -02:00:00","raw":"\\x00ff"}` + "\n" + `{"id":2,"tags":[]}`,
		"f.parquet": encodeParquet(t, []record{
			{
				1, new(""), new(true), 450, 0.1234567890123456, 19724, 1704161045500, `{"a": 1}`, []string{"x y", "z"}, "glad",
				"-1 days -02:00:00", []byte{0, 255}}, {ID: 2},
		}),
	}
	for _, columns := range [][]Column{w.columnsOf(t, "t"),
		textColumns("id", "name", "ok", "price", "ratio", "day", "at", "doc", "mood", "span")} {
		expected, err := w.read(t, config.Source{Table: "t"}, columns)
		requireNoError(t, err)
		for name, content := range files {
			got, err := readFile(t.Context(), writeFile(t, name, content), w.options, columns)
			if err != nil || len(got.wires) != 2 || !reflect.DeepEqual(got.wires, expected.wires) {
				t.Errorf("%s gives\n%q, bad rows %v, error %v; the table gives\n%q", name, got.wires, got.bad, err, expected.wires)
			}
		}
	}
}

// columnsOf binds a table's columns to the types that it reports.
func (w *warehouse) columnsOf(t *testing.T, table string) (columns []Column) {
	t.Helper()
	in, err := w.open(t, config.Source{Table: table})
	requireNoError(t, err)
	for _, name := range in.Header() {
		types, err := pg.TypeByName(t.Context(), w, []string{in.TypeOf(name)})
		requireNoError(t, err)
		columns = append(columns, Column{Name: name, Type: types[0]})
	}
	requireNoError(t, in.Close())
	return columns
}

func TestTablesAndQueries(t *testing.T) {
	w := newWarehouse(t, `CREATE SCHEMA "Stage"; CREATE VIEW "Stage"."Items" AS SELECT 'upper' AS "The Value";
		CREATE VIEW "Stage".items AS SELECT 'lower' AS the_value; CREATE SEQUENCE s`)
	for source, expected := range map[[2]string]string{
		{"Stage.Items"}: "upper",
		{"stage.ITEMS"}: "lower",
		{"", "select 1 a, 2 a, @AS_OF::date the_value; -- done"}:                 "2024-02-01",
		{"", "select '@as_of;' || $x$@as_of$x$ /* ' */ the_value -- @as_of"}:     "@as_of;@as_of",
		{"", "select '{1}'<@as_of the_value from (select '{1}'::int[] as_of) t"}: "true",
	} {
		r, err := w.read(t, config.Source{Table: source[0], Query: source[1]}, textColumns("the_value"))
		requireNoError(t, err)
		r.check(t, "1: "+expected)
	}
	for source, part := range map[[2]string]string{
		{"stage.none"}:                        "no such table",
		{"", "select @asof"}:                  `"asof" does not exist`,
		{"", "select 1; select 2"}:            "source.query",
		{"", "select $1::int"}:                "no parameter but @as_of",
		{"", "select nextval('s') the_value"}: "read-only",
	} {
		_, err := w.read(t, config.Source{Table: source[0], Query: source[1]}, textColumns("the_value"))
		requireError(t, err, fault.ErrUsage, part)
	}
	_, err := w.read(t, config.Source{Query: fmt.Sprintf("select repeat('x', %d) a", maxRowBytes)}, textColumns("a"))
	requireError(t, err, fault.ErrRefused, "line 1: the row is larger")
}

func TestValuesThatOnlyTheServerReads(t *testing.T) {
	w := newWarehouse(t, `CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TABLE t (n int2, mood mood)`)
	sql := `select n, case when n = 5 then 'cross, very' when n % 2 = 0 then 'glad' else 'sad' end mood from generate_series(1, 32768) n`
	r, err := w.read(t, config.Source{Query: sql}, w.columnsOf(t, "t"))
	requireNoError(t, err)
	if len(r.formatted) != 32766 || r.formatted[32765] != "32767: 32767|sad" || len(r.bad) != 2 {
		t.Fatalf("%d valid rows, and the bad rows %v", len(r.formatted), r.bad)
	}
	got := fmt.Sprintf("%s %s; %s %s %s", r.bad[0].Column, r.bad[0].Raw, r.bad[1].Column, r.bad[1].Value, r.bad[1].Values[1])
	if expected := `mood 5,"cross, very"; n 32768 glad`; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestClosingAQueryEarly(t *testing.T) {
	w := newWarehouse(t, "SELECT")
	in, err := w.open(t, config.Source{Query: "select generate_series(1, 100000) n union all select 0 from pg_sleep(600)"})
	requireNoError(t, err)
	_, err = in.Bind(textColumns("n"))
	requireNoError(t, err)
	start := time.Now()
	for _, err := range in.Stream[struct{}](t.Context(), nil) {
		requireNoError(t, err)
		break
	}
	if requireNoError(t, in.Close()); time.Since(start) > time.Minute {
		t.Error("leaving waited for the query")
	}
}

func TestBindAsOf(t *testing.T) {
	for sql, expected := range map[string]string{
		"a=@as_of;\n;":                "a=T",
		`E'\'@as_of' "@as_of" @as_of`: `E'\'@as_of' "@as_of" T`,
		`'\' @as_of 'it''s @as_of'`:   `'\' T 'it''s @as_of'`,
		"/* /* */ @as_of */ @as_of":   "/* /* */ @as_of */ T",
		"$$@as_of$$ a$b$ @as_of":      "$$@as_of$$ a$b$ T",
		"@as_of_day <@as_of <=@as_of": "@as_of_day <@as_of <=T",
		"r@>@as_of /* open":           "r@>T",
	} {
		if got := bindAsOf(sql, "T"); got != expected {
			t.Errorf("%q gives %q, expected %q", sql, got, expected)
		}
	}
}
