package bench

import "testing"

// layouts are the shapes of table that other tools leave. The first is Starload's own.
var layouts = []struct {
	name     string
	types    columns
	settings string
}{
	{name: "default"},
	{"inclusive-dates", columns{{"valid_from", "date"}, {"valid_to", "date"}}, `layout = { end = "inclusive", open_end = "2400-01-01" }`},
	{"integer-dates", columns{{"valid_from", "integer"}, {"valid_to", "integer"}}, `layout = { open_end = "null" }`},
	{"letter-flags", columns{{"valid_from", "timestamp"}, {"valid_to", "timestamp"}, {"is_current", "char(1)"},
		{"is_deleted", "char(1)"}}, ""},
	{name: "ignore-case", settings: "ignore_case = true"},
	{name: "types-3-and-6", settings: "type3 = { previous_city = \"city\" }\ntype6 = { current_city = \"city\" }"},
	{name: "linked", settings: `[dimension.layout]
version = "version"
previous = "previous_sk"
next = "next_sk"
latest = "latest_sk"
active = "is_active"
is_insert = "is_insert"
is_update = "is_update"
written_at = "written_at"
lookup_hash = "lookup_hash"`},
}

// BenchmarkLayouts loads an ordinary night of 1 million members into each layout.
// dimload itself made the tables, from the night before.
func BenchmarkLayouts(b *testing.B) {
	first := newFirstLoad(b, applyScale(1_000_000))
	l := nightlyLoad{warehouse: first.warehouse, sourceSystem: first.sourceSystem(), path: first.path}
	c := l.newComparison(defaultChangeRate)
	for _, layout := range layouts {
		own := l.cloneDatabase()
		configuration := own.writeConfig(sharedCache, l.typedConfigBlock(layout.types, pathSource(l.path), layout.settings))
		load := func() metrics { return own.runLoader("dimload", configuration, "load", "--as-of", l.asOf()) }
		load()
		one := l.newCandidate(layout.name, own, load)
		one.result = func() string { return own.checksumVersions(l.dimension, l.tableName(), nil) }
		c.candidates = append(c.candidates, one)
	}
	runComparison(b, c)
}
