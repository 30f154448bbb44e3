package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/starload/starload/fault"
)

func readProblems(t *testing.T, text string) []string {
	t.Helper()
	_, err := readConfigIn(t, t.TempDir(), text)
	if !errors.Is(err, fault.ErrUsage) {
		t.Fatalf("got %v, expected a usage error for\n%s", err, text)
	}
	return strings.Split(err.Error(), "\n")
}

func TestEachMistakeGivesOneMessage(t *testing.T) {
	star := dimension + fact + lookup
	for _, c := range [][2]string{
		{"timezon = 'UTC'", `starload.toml: timezon: unknown setting; did you mean "timezone"?`},
		{"timezone = 'Local'", `timezone: "Local" is not a time zone`},
		{"timezone = 'Mars/Olympus'", `is not a time zone`},
		{"memory = 'lots'", `memory: write a size`},
		{"memory = -1", `memory: write a size`},
		{"\nmemory = 1GB", `starload.toml:2:`},
		{"[dimension]\nname = 'a'", `dimension: must be a list of tables, each headed [[dimension]]`},
		{"[[dimensions]]\nname = 'a'", `did you mean "dimension"?`},
		{"[[dimension]]\nkey = ['k']", `dimension 1: name: is missing`},
		{"[[dimension]]\nname = 'a'", `dimension "a": key: is missing`},
		{"[[dimension]]\nname = 'a'\nkeys = ['k']", `keys: unknown setting; did you mean "key"?`},
		{"[[dimension]]\nname = 'a'\nkey = 5", `key: must be text in quotes, not a number`},
		{"[[dimension]]\nname = 'a'\nkey = 'b, c'", `key: must be a list`},
		{"[[dimension]]\nname = 'a'\nkey = ['k']\nsource = 'a.csv'", `source: must be a table, such as source.path`},
		{"[[dimension]]\nname = 'a'\nkey = ['k']\nsource.null = ['NA']", `source.path: is missing`},
		{"[[dimension]]\nname = 'a'\nkey = ['k']\nsource.table = 'dim_a'", `is the table being loaded`},
		{"[[dimension]]\nname = 'a'\nkey = ['k']\nsource = { table = 't', format = 'csv' }", `source.format: is only for files`},
		{dimension + dimension, `name: is used twice`},
		{dimension + "timezone = 'UTC'", `timezone: unknown setting; it belongs at the top of the file`},
		{dimension + "source.delimeter = ';'", `dimension "customer": source.delimeter: unknown setting; did you mean "delimiter"?`},
		{dimension + "[dimension.layout]\ntype1 = ['a']", `layout.type1: unknown setting; it belongs directly under [[dimension]]`},
		{dimension + `"\u001b[2J" = 1`, `"\x1b[2j": unknown setting`},
		{dimension + "ignore_case = 'yes'", `ignore_case: must be true or false, without quotes, not text`},
		{dimension + "type1 = ['city']", `type2: "City" is also named by type1`},
		{dimension + "type1 = ['a b', 'A_B']", `"A_B" is listed twice`},
		{dimension + "type1 = ['']", `type1: a name is empty`},
		{dimension + "type1 = ['" + strings.Repeat("é", 32) + "']", `longer than PostgreSQL's 63 bytes`},
		{dimension + "type1 = ['is_current']", `layout.current: the housekeeping column "is_current" is also listed in type1`},
		{dimension + "layout.active = 'is_current'", `layout.active: "is_current" is also named by current`},
		{dimension + "type3 = { before = 'citi' }", `type3.before: "citi" is not a type2 or type1 column; did you mean "City"?`},
		{dimension + "types = { cty = 'text' }", `types: "cty" is not a column of this dimension; did you mean "City"?`},
		{dimension + "types = { city = '' }", `has an empty type`},
		{dimension + "placeholder = { town = '?' }", `placeholder: "town" is not a column`},
		{dimension + "passthrough = { run = 'never' }", `passthrough.run: "never" is not one of`},
		{dimension + "strategy = 'partial'", `strategy: "partial" is not one of "auto", "full", "merge"`},
		{dimension + "max_rejects = -1", `max_rejects: "-1" is not a limit`},
		{dimension + "max_deletes = 0.5", `"0.5" is not a limit`},
		{dimension + "max_changes = '101%'", `is not a limit`},
		{dimension + "deleted_when.values = ['D']", `deleted_when.column: is missing`},
		{dimension + "source.query = 'select 1'", `only one source`},
		{dimension + "source.database = 'postgres://'", `source.database: is only for`},
		{dimension + "source.optional = ['customer_id']", `can never be NULL`},
		{dimension + "source.aliases = { town = ['City'] }", `"town" is not a column that is read`},
		{dimension + "source.max_age = 26", `max_age: write a duration`},
		{dimension + "source.quote = ''", `source.quote: is empty; write "none"`},
		{dimension + "source.quote = 'double'", `"double" is not a quote`},
		{dimension + "source.quote = ';'\nsource.delimiter = ';'", `is also source.delimiter`},
		{dimension + "source.quote = 'none'\nsource.format = 'jsonl'", `source.quote: is only for CSV and TSV`},
		{dimension + "source.footer_rows = -1", `source.footer_rows: -1 is out of range`},
		{dimension + "source.footer_rows = '1'", `must be a whole number`},
		{dimension + "source.footer_rows = 1\nsource.format = 'parquet'", `source.footer_rows: is only for`},
		{dimension + "table = '${STARLOAD_UNSET}.a'", `table: ${STARLOAD_UNSET} is not set`},
		{dimension + "table = 'a.b.c'", `table: "a.b.c" is not a table name`},
		{dimension + "table = 'starload.runs'", `Starload's own`},
		{dimension + fact + "table = 'Public.DIM_customer'", `is also the table of dimension "customer"`},
		{"[[fact]]\nname = 'f'\nevent_time = 't'", `fact "f": source: is missing`},
		{"[[fact]]\nname = 'f'\nsource.path = 'f'", `event_time: is missing`},
		{fact + "source.as_of = 'day'", `is only for dimensions`},
		{fact + "source.max_age = '1h'", `put {date} in source.path`},
		{fact + "key = ['a', 'A']", `key: "A" is listed twice`},
		{fact + "key = ['']", `key: a name is empty`},
		{fact + "date_keys = { amount = 'sold_at' }", `also written by date_keys`},
		{fact + "partition = 'quarter'", `partition: "quarter" is not one of "day", "week", "month", "year"`},
		{fact + "partition = true", `partition: must be text in quotes`},
		{fact + "foreign_keys = 'yes'", `foreign_keys: must be true or false`},
		{fact + "indexes = [[]]", `indexes: an index has no column`},
		{fact + "indexes = ['']", `indexes: a name is empty`},
		{fact + "indexes = [['a', 'A']]", `indexes: "A" is listed twice`},
		{fact + "indexes = ['a', ['A']]", `indexes: the index on "a" is listed twice`},
		{fact + "indexes = ['a, b']", `indexes: must be a list`},
		{fact + "indexes = [[['a']]]", `indexes: must be text in quotes, not a list`},
		{fact + "indexes = [1]", `indexes: must be text in quotes, not a number`},
		{"[[dimension]]\nname = 'a'\nkey = ['k']\nindexes = ['k']", `indexes: needs a source`},
		{fact + "distribute_by = 'shop'", `distribute_by: "shop" is not a column`},
		{dimension + fact + "[[fact.lookup]]\ndimension = 'custmer'",
			`lookup 1: dimension: no dimension is named "custmer"; did you mean "customer"?`},
		{star + "key = ['a', 'b']", `list one source column for each`},
		{star + lookup, `lookup 2: column: "customer_sk" is also written by lookup 1`},
		{star + "column = 'amount'", `also written by lookup 1`},
		{star + "column = 'insert_run'", `also written by Starload`},
		{star + "on_miss = 'skip'", `on_miss: "skip" is not one of`},
	} {
		if got := readProblems(t, c[0]); len(got) != 1 || !strings.Contains(got[0], c[1]) {
			t.Errorf("%s\ngives %q\nexpected one with %s", c[0], got, c[1])
		}
	}
}

func TestAllProblemsComeTogether(t *testing.T) {
	got := readProblems(t, "memory = true\ntimezone = 'x'"+dimension+"fede = 'changes'\nmax_rejects = 'few'"+fact+lookup+"rekey = 0")
	if len(got) != 5 {
		t.Errorf("got %q", got)
	}
}

func TestConnectionStringsStayOutOfMessages(t *testing.T) {
	const conn = "postgres://ada:hunter2@db/dw"
	for _, text := range []string{
		"database = " + conn,
		"database = '" + conn,
		"database = ['" + conn + "']",
		"databse = '" + conn + "'",
		"database = '" + conn + "'\ndatabase = '" + conn + "'",
		dimension + "source.database = '" + conn + "'",
	} {
		if got := strings.Join(readProblems(t, text), "\n"); strings.Contains(got, "hunter2") {
			t.Errorf("the password is in %s", got)
		}
	}
}

func TestIneffectiveSettingsAreReported(t *testing.T) {
	parquetFact := strings.Replace(fact, ".csv", ".parquet.gz", 1)
	checkEqual(t, readConfig(t, dimension+"source.trim = false\nmax_deletes = 5"+fact+lookup).Warnings, nil)
	for text, expected := range map[string]string{
		dimension + "feed = 'changes'\nmax_changes = '50%'":       `max_changes has no effect with feed = "changes"`,
		dimension + "type1_scope = 'current'":                     "type1_scope has no effect without type1",
		dimension + "source.format = 'jsonl'\nsource.trim = true": "source.trim has no effect on JSON Lines",
		fact + "foreign_keys = true":                              "foreign_keys has no effect without a lookup",
		parquetFact + "source.delimiter = ';'":                    `fact "sales": source.delimiter has no effect on Parquet`,
		"[[dimension]]\nname = 'a'\nkey = ['k']\nmax_rejects = 1": "max_rejects has no effect without a source",
	} {
		if got := readConfig(t, text).Warnings; len(got) != 1 || !strings.Contains(got[0], expected) {
			t.Errorf("%s\ngives %q, expected one warning with %s", text, got, expected)
		}
	}
}

func TestVariablesInTableNames(t *testing.T) {
	t.Setenv("SCHEMA", `a"."b`)
	checkEqual(t, readConfig(t, fact+`table = '"${SCHEMA}".sales'`).Facts[0].Table, `"a"".""b".sales`)
	for _, value := range []string{"", "${SCHEMA}", "a.b.c", "starload.runs"} {
		t.Setenv("TABLE", value)
		checkEqual(t, len(readProblems(t, fact+"table = '${TABLE}'")), 1)
	}
}
