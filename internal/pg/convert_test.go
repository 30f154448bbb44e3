package pg_test

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
)

// countedConverter counts its writes to the server, each of which starts a round trip.
type countedConverter struct {
	*pg.Converter
	pool   *pgxpool.Pool
	writes atomic.Int64
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(b []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(b)
}

func newCountedConverter(t *testing.T) *countedConverter {
	t.Helper()
	c := &countedConverter{pool: poolWithTypes(t)}
	config := c.pool.Config().ConnConfig
	// None of these may reach a result.
	config.RuntimeParams = map[string]string{"TimeZone": "Asia/Tokyo", "DateStyle": "German"}
	if !pgtest.PgBouncer() { // It refuses other settings at the start.
		config.RuntimeParams["IntervalStyle"], config.RuntimeParams["lc_monetary"] = "sql_standard", "C"
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return countedConn{conn, &c.writes}, err
	}
	c.Converter = pg.NewConverter(func(ctx context.Context) (*pgx.Conn, error) { return pgx.ConnectConfig(ctx, config) }, "Europe/Berlin")
	t.Cleanup(func() {
		if err := c.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return c
}

// roundTrip gives each text as the server prints it after converting it, or "!" and the cause.
func (c *countedConverter) roundTrip(ctx context.Context, typeName string, texts []string) ([]string, error) {
	types, err := pg.TypeByName(ctx, c.pool, []string{typeName})
	if err != nil {
		return nil, err
	}
	fields := make([][]byte, len(texts))
	for i, text := range texts {
		fields[i] = []byte(text)
	}
	converted, err := c.Convert(ctx, types[0], fields)
	if err != nil {
		return nil, err
	}
	for i, result := range converted {
		fields[i] = result.Wire
		if (result.Wire == nil) == (result.Cause == "") {
			return nil, fmt.Errorf("%q gives %+v, expected either wire or a cause", texts[i], result)
		}
	}
	printed, err := c.Render(ctx, types[0], fields)
	for i := range printed {
		if converted[i].Cause != "" {
			printed[i] = "!" + converted[i].Cause
		}
	}
	return printed, err
}

func TestConverterKeepsGoodValuesAmongBadOnes(t *testing.T) {
	c := newCountedConverter(t)
	// Pairs of a text and its outcome. "!x" is any cause that holds x.
	for typeName, pairs := range map[string][]string{
		"mood":                     {"glad", "glad", "Glad", "!enum mood", "sad", "sad", "glad", "glad", "a\x00", "!NUL", "\xff", "!UTF-8"},
		`"Odd $$ place"."it's\%s"`: {"", "", "b", "!enum", "a", "a"},
		"code":                     {"abc  ", "abc", "abcd", "!too long", "no", "!check constraint"},
		"varchar(3)[]":             {`{a,NULL,"\""}`, `{a,NULL,"\""}`, "{abcd}", "!too long", "[1]", "!malformed", "{}", "{}"},
		"codes":                    {"{abc}", "{abc}", "{abcd}", "!too long"},
		"bit(3)":                   {"101", "101", "1010", "!does not match"},
		"interval day to hour":     {"-1 2:03:04", "-1 days +02:00:00", "soon", "!interval"},
		"money":                    {"$1,250.755", "$1,250.76", "lots", "!money"},
		"timetz":                   {"10:00+02", "10:00:00+02", "25:00", "!out of range"},
		"tstzrange":                {"[2024-01-31,)", `["2024-01-31 00:00:00+01",)`, "[2024-02-01,2024-01-01]", "!lower bound"},
		"stay":                     {"(ann,empty)", "(ann,empty)", "(anna,)", "!too long", "(,)", "(,)"},
		"document":                 {`{"b":1, "a":"x"}`, `{"a": "x", "b": 1}`, `"\u0000"`, "!Unicode", "word", "!json", "null", "null"},
		"jsonb[]":                  {`{"[1,2]"}`, `{"[1, 2]"}`, "{x}", "!json"},
		"inet":                     {"192.0.2.1", "192.0.2.1/32", "192.0.2.256", "!inet"},
		"hstore":                   {"a=>1", `"a"=>"1"`, "a=>", "!"},
		"tsquery":                  {"a & b", "'a' & 'b'", "a & &", "!syntax"},
	} {
		var texts []string
		for i := 0; i < len(pairs); i += 2 {
			texts = append(texts, pairs[i])
		}
		outcomes, err := c.roundTrip(t.Context(), typeName, texts)
		if err != nil {
			t.Fatalf("%s: %v", typeName, err)
		}
		for i, got := range outcomes {
			expected := pairs[2*i+1]
			part, isDataError := strings.CutPrefix(expected, "!")
			if got != expected && (!isDataError || !strings.HasPrefix(got, "!") || !strings.Contains(got, part)) {
				t.Errorf("%q as %s: got %q, expected %q", texts[i], typeName, got, expected)
			}
		}
	}
}

func TestManyBadValuesCostFewRoundTrips(t *testing.T) {
	c := newCountedConverter(t)
	texts := make([]string, 5000)
	for i := range texts {
		texts[i] = strconv.Itoa(i) + []string{"", "x"}[i%2]
	}
	outcomes, err := c.roundTrip(t.Context(), "oid", texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range outcomes {
		if expected := []string{texts[i], "!invalid input syntax for type oid"}[i%2]; got != expected {
			t.Fatalf("%q: got %q, expected %q", texts[i], got, expected)
		}
	}
	if writes := c.writes.Load(); writes > 5 {
		t.Errorf("%d round trips, expected one to connect, three to convert and one to print", writes)
	}
}

func TestAMissingTypeIsNotBlamedOnValues(t *testing.T) {
	converted, err := newCountedConverter(t).Convert(t.Context(), value.Type{Name: "dropped"}, [][]byte{[]byte("a")})
	if err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("got %+v, %v; expected an error", converted, err)
	}
}

func TestATypeWithNoBinaryFormIsExplained(t *testing.T) {
	_, err := newCountedConverter(t).roundTrip(t.Context(), "aclitem", []string{"=r/pg_monitor"})
	if err == nil || !strings.Contains(err.Error(), "aclitem has no binary form") {
		t.Errorf("got %v", err)
	}
}

func TestConverterServesSeveralGoroutines(t *testing.T) {
	c := newCountedConverter(t)
	if c.writes.Load() > 0 {
		t.Error("connected before the first use")
	}
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() {
			expected := fmt.Sprintf("{%d}", i)
			if got, err := c.roundTrip(t.Context(), "int[]", []string{"{x}", expected}); err != nil || got[1] != expected {
				t.Errorf("got %q, %v; expected %s second", got, err, expected)
			}
		})
	}
	workers.Wait()
}
