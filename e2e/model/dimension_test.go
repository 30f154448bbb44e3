package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type feed int

const (
	snapshotFiles feed = iota
	snapshotParts
	// snapshotSeries keeps all snapshots in one file, told apart by source.as_of.
	snapshotSeries
	// effectiveSnapshots come in order, and their rows say when they became true.
	effectiveSnapshots
	changeFiles
)

// dimension is a random dimension: its settings and layout, and what was delivered to it.
type dimension struct {
	table
	feed feed
	key  keyKind
	// has lists the optional columns and settings that are in use.
	has map[string]bool

	// rangeType is empty in a table without ranges.
	rangeType, openEnd, flagType, surrogateType string
	// uniqueEnd is the range column, if any, that an existing table with constraints holds unique for each member.
	uniqueEnd string

	// snapshots holds the rows last written for each as-of time.
	snapshots map[int64][]string
	// latest is each member's last generated values, which the next ones mostly repeat.
	latest map[int][]string
	observedTable
}

var (
	optionalLinks   = []string{"version", "previous", "next", "latest"}
	optionalFlags   = []string{"logically_deleted", "active", "is_insert", "is_update"}
	optionalColumns = slices.Concat(optionalLinks, optionalFlags, []string{"written_at", "lookup_hash"})
	defaultFlags    = []string{"is_current", "is_deleted", "is_inferred"}
)

func newDimension(d random, name string, s shape) *dimension {
	dim := &dimension{
		name: name, sqlName: "dim_" + name, existing: s.existing || d.oneIn(2),
		feed: pickOne(d, snapshotFiles, snapshotFiles, snapshotParts, snapshotSeries, effectiveSnapshots, changeFiles, changeFiles,
			changeFiles),
		key: pickOne(d, keyKinds...), has: map[string]bool{}, snapshots: map[int64][]string{}, latest: map[int][]string{},
		rangeType: pickOne(d, "timestamptz", "timestamptz", "timestamp", "timestamp(0)", "date", "integer"),
		openEnd:   pickOne(d, "9999-12-31", "2999-01-01", "null", "infinity"),
		flagType:  pickOne(d, "boolean", "boolean", "smallint", "char(1)"), surrogateType: pickOne(d, "bigint", "integer", "numeric(10)"),
		memberBySurrogate: map[int64]int{}, inferred: map[int]bool{},
		uniqueEnd: pickOne(d, "", "valid_from", "valid_to"),
	}
	for _, option := range []string{"name", "joined", "previous_city", "current_city", "batch", "observed", "inclusive", "sequence",
		"deleted_when"} {
		dim.has[option] = d.oneIn(2)
	}
	hasHousekeeping := d.oneIn(2)
	for _, column := range optionalColumns {
		dim.has[column] = hasHousekeeping && d.oneIn(2)
	}
	for _, column := range slices.Concat(defaultFlags, []string{"insert_run", "update_run"}) {
		dim.has[column] = !dim.existing || !d.oneIn(5)
	}
	dim.has["constraints"] = dim.existing && d.oneIn(2)
	dim.has["sequence"] = dim.has["sequence"] && dim.feed == changeFiles
	dim.has["deleted_when"] = dim.has["deleted_when"] || dim.feed == changeFiles
	if dim.rangeType == "integer" && dim.openEnd == "infinity" {
		dim.openEnd = "9999-12-31"
	}
	if dim.existing && dim.feed != effectiveSnapshots && d.oneIn(6) {
		dim.rangeType, dim.has["observed"], dim.has["previous_city"], dim.has["current_city"] = "", false, false, false
	}
	return dim
}

func (dim *dimension) canInfer() bool { return dim.has["is_inferred"] }

// filterEnabled returns those of names that the dimension has.
func (dim *dimension) filterEnabled(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !dim.has[name] })
}

func (dim *dimension) columnTypes() map[string]string {
	types := map[string]string{dim.name + "_sk": dim.surrogateType, "tier": "numeric", "city": "text"}
	for i, name := range dim.key.columnNames("") {
		types[name] = dim.key.types[i]
	}
	for columnType, names := range map[string][]string{
		"text": {"name", "previous_city", "current_city", "batch"}, "date": {"joined"}, "timestamptz": {"written_at"},
		"bytea":  {"lookup_hash"},
		"bigint": append([]string{"insert_run", "update_run"}, optionalLinks...), dim.flagType: slices.Concat(defaultFlags, optionalFlags),
	} {
		for _, name := range dim.filterEnabled(names...) {
			types[name] = columnType
		}
	}
	if dim.rangeType != "" {
		types["valid_from"], types["valid_to"] = dim.rangeType, dim.rangeType
	}
	return types
}

func (dim *dimension) createStatements() []string {
	types, surrogate := dim.columnTypes(), dim.name+"_sk"
	if dim.surrogateType == "integer" {
		types[surrogate] = "serial"
	}
	types[surrogate] += " primary key"
	if dim.has["constraints"] {
		types["tier"] += " check (tier > 0)"
	}
	statements := []string{fmt.Sprintf("create table %s (%s)", dim.sqlName, formatPairs(types, "%s %s"))}
	if !dim.has["constraints"] {
		return statements
	}
	key := strings.Join(dim.key.columnNames(""), ", ")
	switch {
	case dim.rangeType != "" && dim.uniqueEnd != "":
		return append(statements, fmt.Sprintf("create unique index on %s (%s, %s)", dim.sqlName, key, dim.uniqueEnd))
	case dim.has["is_current"]:
		return append(statements, fmt.Sprintf("create unique index on %s (%s) where %s", dim.sqlName, key, dim.flagIsSetSQL("is_current")))
	default:
		return append(statements, fmt.Sprintf("create index on %s (%s)", dim.sqlName, key))
	}
}

// flagIsSetSQL is the SQL for a flag that is set. It is NULL for any other spelling than the column's own two.
func (dim *dimension) flagIsSetSQL(flag string) string {
	encoding := map[string][2]string{"boolean": {"false", "true"}, "smallint": {"0", "1"}, "char(1)": {"'N'", "'Y'"}}[dim.flagType]
	return fmt.Sprintf("(case %s when %s then false when %s then true end)", flag, encoding[0], encoding[1])
}

func (dim *dimension) formatTOML() string {
	var b lines
	b.addLine("[[dimension]]\nname = %q\nkey = %s", dim.name, formatTOMLArray(dim.key.columnNames("")))
	b.addLine(map[feed]string{
		snapshotFiles:      `source.path = "%s_{date}.csv"`,
		snapshotParts:      `source.path = "%s_{date}_part*.csv"`,
		snapshotSeries:     `source.path = "%s.csv"` + "\n" + `source.as_of = "at"`,
		effectiveSnapshots: `source.path = "%s_{date}.csv"` + "\n" + `effective = "at"`,
		changeFiles:        `source.path = "%s_*.csv"` + "\n" + `feed = "changes"` + "\n" + `effective = "at"`,
	}[dim.feed], dim.name)
	type1, type2 := dim.filterEnabled("name"), []string{"tier", "city"}
	if dim.rangeType == "" {
		type1, type2 = append(type1, type2...), nil
	}
	b.addLine("type2 = %s\ntype1 = %s\ntype0 = %s", formatTOMLArray(type2), formatTOMLArray(type1),
		formatTOMLArray(dim.filterEnabled("joined")))
	b.addLineIf(dim.key.ignoreCase, "ignore_case = true")
	b.addLineIf(dim.has["previous_city"], `type3 = { previous_city = "city" }`)
	b.addLineIf(dim.has["current_city"], `type6 = { current_city = "city" }`)
	b.addLineIf(dim.has["batch"], `passthrough = { batch = "always" }`)
	b.addLineIf(dim.has["observed"], `first_version = "observed"`)
	b.addLineIf(dim.has["sequence"], `sequence = "lsn"`)
	b.addLineIf(dim.has["deleted_when"], `deleted_when = { column = "op", values = ["D"] }`)
	b.addLineIf(!dim.existing, "types = { %s }", formatPairs(dim.columnTypes(), "%s = %q"))
	b.addLine("max_rejects = %[1]d\nmax_deletes = %[1]d\nmax_changes = %[1]d", unlimited)
	b.addLine("[dimension.layout]\nopen_end = %q", dim.openEnd)
	b.addLineIf(dim.has["inclusive"], `end = "inclusive"`)
	for _, column := range dim.filterEnabled(optionalColumns...) {
		b.addLine("%s = %[1]q", column)
	}
	return b.String()
}

// unlimited is a limit that no guard reaches.
const unlimited = 1_000_000

type lines struct{ strings.Builder }

func (l *lines) addLine(format string, args ...any) { fmt.Fprintf(l, format+"\n", args...) }

func (l *lines) addLineIf(condition bool, format string, args ...any) {
	if condition {
		l.addLine(format, args...)
	}
}

// formatTOMLArray writes a TOML array.
func formatTOMLArray(names []string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", names), " ", ", ")
}

func formatPairs[V string | int](m map[string]V, format string) string {
	var each []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		each = append(each, fmt.Sprintf(format, name, m[name]))
	}
	return strings.Join(each, ", ")
}
