package config_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

const (
	dimension = `
[[dimension]]
name = "customer"
source.path = "customers_{date}.csv"
key = ["Customer ID"]
type2 = ["City"]
`
	fact = `
[[fact]]
name = "sales"
source.path = "sales.csv"
event_time = "Sold At"
columns = ["Amount"]
`
	lookup = `
[[fact.lookup]]
dimension = "customer"
`
)

func readConfigIn(t *testing.T, dir, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(dir, "starload.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Read(path)
}

// readConfig also requires that resolving the result again changes nothing.
func readConfig(t *testing.T, text string) *config.Config {
	t.Helper()
	c, err := readConfigIn(t, t.TempDir(), text)
	if err != nil {
		t.Fatal(err)
	}
	again, err := c.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	checkEqual(t, again, c)
	return c
}

func checkEqual[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got  %+v\nexpected %+v", got, expected)
	}
}

func TestDefaults(t *testing.T) {
	c := readConfig(t, dimension+fact+lookup)
	checkEqual(t, c.Zone(), time.UTC)
	checkEqual(t, c.Memory, 1_000_000_000)
	checkEqual(t, c.Dimensions, []config.Dimension{{
		Name: "customer", Table: "dim_customer", Source: config.Source{Path: "customers_{date}.csv", Trim: new(true)},
		Feed: config.Snapshot, Key: []string{"Customer ID"}, Type2: []string{"City"}, Type1Scope: config.ScopeAll,
		FirstVersion: config.FromBeginning, Beginning: "1900-01-01",
		MaxRejects: "0", MaxDeletes: "20%", MaxChanges: "50%", Strategy: config.Auto,
		Layout: config.Layout{OpenEnd: "9999-12-31", End: config.Exclusive, Unknown: "-1"},
	}})
	checkEqual(t, c.Facts, []config.Fact{{
		Name: "sales", Table: "fact_sales", Source: config.Source{Path: "sales.csv", Trim: new(true)},
		EventTime: "Sold At", Columns: []string{"Amount"}, OnRepeat: config.RepeatFail, MaxRejects: "0",
		Lookups: []config.Lookup{{
			Dimension: "customer", Key: []string{"Customer ID"}, Column: "customer_sk", EventTime: "Sold At",
			MaxMisses: "20%", Rekey: new(true), Strategy: config.Auto,
		}},
	}})
}

func TestLiteralsBecomeText(t *testing.T) {
	c := readConfig(t, `memory = "256MiB"
cache_dir = "cache"`+dimension+`
type1 = "a.b"
type0 = ["born", "vip", "rate"]
beginning = 1800-01-01
placeholder = { "a.b" = 7, born = 2000-01-02T03:04:05Z, vip = false, rate = 0.5 }
deleted_when = { column = "op", values = [3, true, "D"] }
max_rejects = 5
source.max_age = "26h"
source.trim = false
layout = { open_end = 2199-12-31 23:59:59.999, unknown = 0 }
`)
	d := c.Dimensions[0]
	checkEqual(t, c.Memory, 256<<20)
	checkEqual(t, c.CacheDir, filepath.Join(c.Dir, "cache"))
	checkEqual(t, d.Type1, []string{"a.b"})
	checkEqual(t, d.Placeholder, map[string]string{"a.b": "7", "born": "2000-01-02T03:04:05Z", "vip": "false", "rate": "0.5"})
	checkEqual(t, d.DeletedWhen.Values, []string{"3", "true", "D"})
	checkEqual(t, []string{d.Beginning, d.Layout.OpenEnd, d.Layout.Unknown, string(d.MaxRejects)},
		[]string{"1800-01-01", "2199-12-31T23:59:59.999", "0", "5"})
	checkEqual(t, d.Source.MaxAge, 26*time.Hour)
	checkEqual(t, *d.Source.Trim, false)
}

func TestReferencesTakeTheListedSpelling(t *testing.T) {
	c := readConfig(t, dimension+`
type1 = ["Updated At"]
effective = "updated_at"
type3 = { previous_city = "CITY" }
types = { customer_id = "bigint", VALID_FROM = "date", customer_sk = "integer" }
source.aliases = { city = "Town" }
source.optional = ["city"]
`+fact+`
key = ["order_id", "amount", "sold_at", "customer_id"]
date_keys = { day = "sold_at" }
types = { AMOUNT = "numeric", customer_id = "bigint", customer_sk = "integer" }
distribute_by = "ORDER-ID"
[[fact.lookup]]
dimension = "Customer"
`)
	d, f := c.Dimensions[0], c.Facts[0]
	checkEqual(t, d.Effective, "Updated At")
	checkEqual(t, d.Type3, map[string]string{"previous_city": "City"})
	checkEqual(t, d.Types, map[string]string{"Customer ID": "bigint", "valid_from": "date", "customer_sk": "integer"})
	checkEqual(t, d.Source.Aliases, map[string][]string{"City": {"Town"}})
	checkEqual(t, d.Source.Optional, []string{"City"})
	checkEqual(t, f.Key, []string{"order_id", "Amount", "Sold At", "Customer ID"})
	checkEqual(t, f.Columns, []string{"Amount", "order_id", "Customer ID"})
	checkEqual(t, f.DateKeys, map[string]string{"day": "Sold At"})
	checkEqual(t, f.Types, map[string]string{"Amount": "numeric", "Customer ID": "bigint", "customer_sk": "integer"})
	checkEqual(t, []string{f.DistributeBy, f.Lookups[0].Dimension}, []string{"order_id", "customer"})
}

func TestUnusualButAllowed(t *testing.T) {
	for name, text := range map[string]string{
		"nothing":                 "",
		"a table that is read":    "[[dimension]]\nname = 'team'\nkey = ['current']",
		"a key as the surrogate":  "[[dimension]]\nname = 'day'\nkey = ['day']\nlayout.surrogate = 'day'",
		"a name with a dot":       "[[dimension]]\nname = 'a.b.c'\nkey = ['k']",
		"a fact without lookups":  fact,
		"a source's delete flag":  dimension + "deleted_when.column = 'is_deleted'",
		"a renamed default":       dimension + "type1 = ['valid_from']\nlayout.valid_from = 'row_from'",
		"an aliased control":      dimension + "sequence = 'lsn'\nsource.aliases.lsn = ['_lsn']",
		"two roles":               dimension + fact + lookup + lookup + "key = ['payer']\ncolumn = 'payer_sk'",
		"times and keys as facts": dimension + strings.Replace(fact, `"Amount"`, `"sold_at", "customer_id"`, 1) + lookup,
	} {
		t.Run(name, func(t *testing.T) { readConfig(t, text) })
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	text := strings.ReplaceAll(dimension, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, "\uFEFF" + text, utf16} {
		checkEqual(t, readConfig(t, saved).Dimensions, readConfig(t, dimension).Dimensions)
	}
}

func TestMissingFile(t *testing.T) {
	_, err := config.Read(filepath.Join(t.TempDir(), "starload.toml"))
	if !errors.Is(err, fault.ErrUsage) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestResolveSharesNothing(t *testing.T) {
	build := func() config.Config {
		return config.Config{
			Dimensions: []config.Dimension{{
				Name: "d", Key: []string{"K"}, Type2: []string{"V"}, Type6: map[string]string{"now": "v"},
				Source: config.Source{Caller: true, Aliases: map[string][]string{"v": {"w"}}, Optional: []string{"v"}},
			}},
			Facts: []config.Fact{{
				Name: "f", Source: config.Source{Caller: true}, EventTime: "T", Key: []string{"t"},
				DateKeys: map[string]string{"day": "t"}, Lookups: []config.Lookup{{Dimension: "D", Rekey: new(true)}},
			}},
		}
	}
	original := build()
	c, err := original.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	c.Dimensions[0].Key[0], c.Dimensions[0].Source.Aliases["V"][0], *c.Facts[0].Lookups[0].Rekey = "x", "x", false
	checkEqual(t, original, build())
}

func TestPhysicalDesignSettings(t *testing.T) {
	settings := "partition = 'Month'\nforeign_keys = true\nindexes = ['Customer_SK', ['unlisted', 'AMOUNT']]"
	c := readConfig(t, dimension+"indexes = 'customer_id'"+fact+settings+lookup)
	checkEqual(t, c.Dimensions[0].Indexes, []config.Index{{"Customer ID"}})
	checkEqual(t, c.Facts[0].Indexes, []config.Index{{"customer_sk"}, {"unlisted", "Amount"}})
	checkEqual(t, c.Facts[0].Partition, config.PartitionMonth)
	checkEqual(t, c.Facts[0].ForeignKeys, true)
}
