package configgen_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/configgen"
	"github.com/starload/starload/internal/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
}

// project is a directory whose configuration file grows by generated blocks, as with init and >>.
type project struct {
	t    failer
	dir  string
	text string
	cfg  *config.Config
	dial func(context.Context) (*pgx.Conn, error)
}

func newProject(t *testing.T) *project { return &project{t: t, dir: t.TempDir()} }

func (p *project) requireNoError(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%v\n%s", err, p.text)
	}
}

func (p *project) writeFile(name, content string) string {
	path := filepath.Join(p.dir, name)
	p.requireNoError(os.MkdirAll(filepath.Dir(path), 0o700))
	p.requireNoError(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (p *project) newRequest(source string) configgen.Request {
	return configgen.Request{Source: source, Config: p.cfg, Dir: p.dir, Dial: p.dial}
}

// appendBlock appends to the configuration, which must then be valid.
func (p *project) appendBlock(text string, err error) {
	p.t.Helper()
	p.requireNoError(err)
	p.text += text
	p.cfg, err = config.Read(p.writeFile("starload.toml", p.text))
	p.requireNoError(err)
}

func (p *project) generateDimension(source string) config.Dimension {
	p.t.Helper()
	p.appendBlock(configgen.Dimension(context.Background(), p.newRequest(source)))
	return p.cfg.Dimensions[len(p.cfg.Dimensions)-1]
}

func (p *project) generateFact(source string) config.Fact {
	p.t.Helper()
	p.appendBlock(configgen.Fact(context.Background(), p.newRequest(source)))
	return p.cfg.Facts[len(p.cfg.Facts)-1]
}

func checkEqual[T any](p *project, got, expected T) {
	p.t.Helper()
	if !reflect.DeepEqual(got, expected) {
		p.t.Errorf("got  %+v\nexpected %+v\n%s", got, expected, p.text)
	}
}

func (p *project) checkContains(phrase string) {
	p.t.Helper()
	if !strings.Contains(p.text, phrase) {
		p.t.Errorf("the draft lacks %q:\n%s", phrase, p.text)
	}
}

type texts = map[string]string

func TestStarFromFiles(t *testing.T) {
	p := newProject(t)
	p.generateDimension(p.writeFile("in/customers_2025-01-31.csv", `Customer ID,Name,City,Signed Up,Credit ($),Updated At
0042,Ada,Leeds,2020-03-01,100.50,2025-01-02 10:00:00
042,Bo,Leeds,2021-07-15,0,2025-01-03 11:00:00
42,Cy,York,2021-07-15,20,2025-01-03 11:00:00
`))
	p.generateFact(p.writeFile("in/sales.csv", `order_id,line,customer_id,ship_to_customer_id,shipped_at,sold_at,quantity,amount
1,1,42,042,,2025-01-05 09:00,2,10
1,2,42,042,2025-01-07,2025-01-05 09:00,1,25
2,1,42,42,2025-01-07,2025-01-06 12:30,1,25
`))
	expected, err := os.ReadFile("testdata/star.toml")
	p.requireNoError(err)
	checkEqual(p, p.text, strings.ReplaceAll(string(expected), "\r\n", "\n"))
}

func TestTypesLoseNothing(t *testing.T) {
	for _, c := range []struct{ header, values, expected string }{
		{"n", "1;-20;;300", "bigint"},
		{"n", "1;007", "text"},
		{"n", "1;2.5;1.5e-3", "numeric"},
		{"n", "12E4;1", ""},
		{"n", "+4930123;+4412345", ""},
		{"n", "12345678901234567890", ""},
		{"n", "1;NA", ""},
		{"n", ";", "text"},
		{"price", "10;20", "numeric"},
		{"zip", "90210;10001", "text"},
		{"item_id", "1.1;1.10", "text"},
		{"year", "2023;2024", "bigint"},
		{"n", "TRUE;false", "boolean"},
		{"n", "NO;NO", ""},
		{"n", "2024-01-31;31 Jan 2024", "date"},
		{"n", "2024-01-31;2024-01-31T10:00:00Z", "timestamptz"},
		{"n", "2024-01-31;2024-02-30", ""},
		{"n", "1.2.10;2.11.12", ""},
		{"n", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "uuid"},
		{"n", "6ba7b8109dad11d180b400c04fd430c8", ""},
	} {
		p, content := newProject(t), "id|"+c.header+"\n"
		for i, v := range strings.Split(c.values, ";") {
			content += fmt.Sprintf("%d|%s\n", i, v)
		}
		if got := p.generateDimension(p.writeFile("a.csv", content)).Types[c.header]; got != c.expected {
			t.Errorf("%s with %s has the type %q, expected %q", c.header, c.values, got, c.expected)
		}
	}
}

func TestFirstNonNumberIsNamed(t *testing.T) {
	p := newProject(t)
	checkEqual(p, p.generateFact(p.writeFile("a.csv", "price\n"+strings.Repeat("1.5\n", 20)+"N/A\n")).Types, texts{"price": "text"})
	p.checkContains(`numbers until "N/A"`)
}

func TestLeadingZerosFarIntoAFile(t *testing.T) {
	var content strings.Builder
	for i := range 210_000 {
		fmt.Fprintln(&content, i)
	}
	p := newProject(t)
	checkEqual(p, p.generateDimension(p.writeFile("a.csv", "id\n"+content.String()+"007\n")).Types, texts{"id": "text"})
}

func TestStyleIsSetOnlyWhenUnambiguous(t *testing.T) {
	for _, c := range []struct{ a, b, decimal, order, typeOfA, says string }{
		{"1.250", "2,5", ",", "", "numeric", "as b shows"},
		{"1,250", "2.5", ".", "", "numeric", "as b shows"},
		{"1 250,75", "x", ",", "", "numeric", ""},
		{"1,250", "3", "", "", "text", "# source.decimal"},
		{"1.250", "3", "", "", "numeric", "# source.decimal"},
		{"1,5", "2.5", "", "", "text", "# source.decimal"},
		{"01/02/2024", "31/01/2024", "", "dmy", "date", "as b shows"},
		{"01/02/2024 10:00", "01/31/2024", "", "mdy", "timestamptz", "as b shows"},
		{"01/02/2024", "2024-01-31", "", "", "text", "# source.date_order"},
		{"31/01/2024", "01/31/2024", "", "", "date", ""},
		{"01.02.2024", "x", "", "", "date", ""},
	} {
		p := newProject(t)
		d := p.generateDimension(p.writeFile("a.csv", "id;a;b\n1;"+c.a+";"+c.b+"\n"))
		checkEqual(p, []string{d.Source.Decimal, d.Source.DateOrder, d.Types["a"]}, []string{c.decimal, c.order, c.typeOfA})
		p.checkContains(c.says)
	}
}

func TestKeysAndFeeds(t *testing.T) {
	for content, expected := range map[string]string{
		"name,member_id\nAda,1\nBo,2\nBo,2":                                    "[member_id] snapshot   { []}",
		"name,sku\nAda,1\nBo,2":                                                "[sku] snapshot   { []}",
		"depot,bay,name\nN,1,a\nN,2,b\nS,1,c":                                  "[depot bay] snapshot   { []}",
		"region_id,shop_id,size\n1,1,a\n1,2,a\n2,3,a":                          "[shop_id] snapshot   { []}",
		"note,price,town\n,1.5,a\nx,2.5,b":                                     "[town] snapshot   { []}",
		"id,size,tenant_id\n1,a,1\n1,b,2":                                      "[id tenant_id] snapshot   { []}",
		"id,email\n1,a\n1,b":                                                   "[id] snapshot   { []}",
		"id,size,is_deleted\n1,a,N\n2,b,Y":                                     "[id] snapshot   {is_deleted []}",
		"id,size,updated_at\n1,a,2025-01-01\n1,b,2025-02-01":                   "[id] changes updated_at  { []}",
		"lsn,op,id,size,ts\n7,I,1,a,2025-01-01 10:00\n8,D,1,,2025-01-01 10:00": "[id] changes ts lsn {op [D]}",
		"snapshot_day,id,size\n2025-01-01,1,a\n2025-01-02,1,b":                 "[id] snapshot   { []}",
		"id,size": "[id] snapshot   { []}",
	} {
		p := newProject(t)
		d := p.generateDimension(p.writeFile("members.csv", content))
		checkEqual(p, fmt.Sprintf("%v %s %s %s %v", d.Key, d.Feed, d.Effective, d.Sequence, d.DeletedWhen), expected)
		checkEqual(p, d.Source.AsOf != "", strings.HasPrefix(content, "snapshot_day"))
		checkEqual(p, strings.Contains(p.text, "CHECK"), strings.HasPrefix(content, "id,email"))
	}
}

func TestFileNames(t *testing.T) {
	for file, expected := range map[string][2]string{
		"Companies.csv":                   {"company", "Companies.csv"},
		"dim_addresses_20250131.tsv":      {"address", "dim_addresses_{date}.tsv"},
		"2025-01-31T10-30-00 status.csv":  {"status", "{date} status.csv"},
		"OrderTypes_20250131_103000.csv":  {"order_type", "OrderTypes_{date}.csv"},
		"shops_2025-01-31_0002.csv":       {"shop", "shops_{date}_0002.csv"},
		"shops_12345678.csv":              {"shop", "shops_12345678.csv"},
		"2025-01-31.csv":                  {"member", "{date}.csv"},
		strings.Repeat("é", 100) + ".csv": {strings.Repeat("é", 25), strings.Repeat("é", 100) + ".csv"},
	} {
		p := newProject(t)
		d := p.generateDimension(p.writeFile(file, "id,size\n1,a\n"))
		checkEqual(p, [2]string{d.Name, d.Source.Path}, expected)
	}
}

func TestOtherFilesOfThePatternCount(t *testing.T) {
	p := newProject(t)
	p.writeFile("shops_2025-01-01.csv", "id,floor\n01,1\n2,1,oops\n")
	newest := p.writeFile("shops_2025-02-01.csv", "id,floor,fax\n1,2,x\n")
	for i, source := range []string{newest, filepath.Join(p.dir, "shops_{date}.csv")} {
		d := p.generateDimension(source)
		checkEqual(p, []string{d.Name, d.Source.Path}, []string{[]string{"shop", "shop_2"}[i], "shops_{date}.csv"})
		checkEqual(p, d.Source.Optional, []string{"fax"})
		checkEqual(p, d.Types, texts{"id": "text", "floor": "bigint"})
	}
	p.checkContains("such as line 3 of shops_2025-01-01.csv")
}

func TestEventTimes(t *testing.T) {
	for content, expected := range map[string]string{
		"loaded_at,due,order_date\n2025-01-01,2025-01-01,2025-01-01": "order_date",
		"year,seen\n2025,2025-01-01":                                 "seen",
		"n,day\n20250101,20250101":                                   "day",
		"n,month\n1,2025-01":                                         "month",
		"n,sold_at":                                                  "sold_at",
		"n,paid_at\n1,\n2,2025-01-01":                                "file_date",
		`{"n": 1, "soldAt": "2025-01-01T10:00:00Z"}`:                 "soldat",
	} {
		p := newProject(t)
		checkEqual(p, p.generateFact(p.writeFile("sales_2025-01-31", content)).EventTime, expected)
	}
}

func TestLookups(t *testing.T) {
	p := newProject(t)
	p.appendBlock(`dimension = [
		{ name = "team", key = ["current"] },
		{ name = "shop", key = ["id"], layout.surrogate = "sk" },
		{ name = "bay", key = ["depot", "bay"] },
		{ name = "firm", key = ["symbol"], source = { path = "f", aliases.symbol = ["Ticker"] } },
		{ name = "day", key = ["date_key"], layout.surrogate = "date_key" },
		{ name = "lane", key = ["depot", "lane"] },
	]`, nil)
	f := p.generateFact(p.writeFile("f.csv",
		"id,at,HomeTeam,away_team,ShopID,bay,depot,ticker,date_key,firm_sk\n1,2025-01-01,a,b,1,2,N,X,20250101,9\n"))
	var got []string
	for _, l := range f.Lookups {
		got = append(got, fmt.Sprint(l.Dimension, l.Key, l.Column))
	}
	checkEqual(p, got, []string{
		"team[hometeam]home_team_sk", "team[away_team]away_team_sk", "shop[shopid]shop_sk",
		"bay[depot bay]bay_sk", "firm[ticker]firm_sk", "day[date_key]day_sk",
	})
	checkEqual(p, f.Columns, []string{"id", "source_firm_sk"})
	p.checkContains(`No column matches the key of dimension "lane"`)
}

func TestLargeSourceIsPartitioned(t *testing.T) {
	p := newProject(t)
	f := p.generateFact(p.writeFile("sales.csv", "sold_at\n"+strings.Repeat("2025-01-05\n", 100_000)))
	checkEqual(p, f.Partition, config.PartitionMonth)
	checkEqual(p, f.Indexes, nil)
	checkEqual(p, f.ForeignKeys, false)
}

func TestNoForeignKeyToDimensionWithoutSource(t *testing.T) {
	p := newProject(t)
	p.appendBlock("[[dimension]]\nname = 'customer'\nkey = ['customer_id']\n", nil)
	f := p.generateFact(p.writeFile("sales.csv", "sold_at,customer_id\n2025-01-05,1\n"))
	checkEqual(p, f.Indexes, []config.Index{{"customer_sk"}})
	checkEqual(p, f.ForeignKeys, false)
	p.checkContains("# foreign_keys = true")
}

func TestAnyHeaderGivesAValidDraft(t *testing.T) {
	dir := t.TempDir()
	header := rapid.OneOf(
		rapid.SampledFrom([]string{
			"id", "ID", "_id", "shop_id", "shop_sk", "shop sk", "valid_from", "is_deleted", "Is Current", "insert_run", "file_date",
			"op", "lsn",
			"updated_at", "snapshot_day", "day", "a.b", "#", "%", "column", "x\ndatabase = 'evil'", "\x1b[2J", `q"\`, "İ",
			strings.Repeat("long", 20),
		}),
		rapid.StringMatching(`[^\x00]{1,5}`))
	cell := rapid.SampledFrom([]string{"", "1", "0", "007", "D", "x", "1,5", "2025-01-31", "01/02/2025"})
	rapid.Check(t, func(t *rapid.T) {
		p := &project{t: t, dir: dir}
		headers := rapid.SliceOfN(header, 1, 6).Draw(t, "headers")
		lines := []string{formatCSVLine(headers)}
		for range rapid.IntRange(0, 3).Draw(t, "rows") {
			lines = append(lines, formatCSVLine(rapid.SliceOfN(cell, len(headers), len(headers)).Draw(t, "row")))
		}
		path := p.writeFile("shops.csv", strings.Join(lines, ""))
		if _, err := configgen.Fact(context.Background(), p.newRequest(path)); errors.Is(err, fault.ErrRefused) {
			return
		}
		p.generateDimension(path)
		p.generateFact(path)
		checkEqual(p, p.cfg.Database, "embedded")
		checkEqual(p, strings.ContainsFunc(p.text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), false)
	})
}

func formatCSVLine(fields []string) string {
	var quoted []string
	for _, field := range fields {
		quoted = append(quoted, `"`+strings.ReplaceAll(field, `"`, `""`)+`"`)
	}
	return strings.Join(quoted, ",") + "\n"
}

func TestSourcesThatGiveNoDraft(t *testing.T) {
	p := newProject(t)
	for source, expected := range map[string]error{
		"custmers.csv":               fault.ErrUsage,
		p.writeFile("empty.csv", ""): fault.ErrRefused,
	} {
		if _, err := configgen.Dimension(context.Background(), p.newRequest(source)); !errors.Is(err, expected) {
			t.Errorf("%s gives %v, expected %v", source, err, expected)
		}
	}
}
