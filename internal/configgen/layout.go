package configgen

import (
	"regexp"
	"slices"

	"github.com/starload/starload/internal/value"
)

// compileHousekeepingName matches a whole name, with the prefixes and suffixes that warehouses put on such columns.
func compileHousekeepingName(words string) namePattern {
	return compileLazily(`^((dbt|dw|dwh|etl|scd|meta|sys|row|record|rec)_)*(` + words +
		`)(_?(date|day|datetime|time|timestamp|dt|dts|ts|at|on|utc|flag|flg|ind|indicator|yn|row|record))*$`)
}

var (
	versionStartWords = compileHousekeepingName(`valid_?from|effective_from|eff_from|(effective|eff|valid)_(start|begin)|date_from`)
	linkWords         = compileWord(`prev|previous|prior|next|latest`)
)

// layoutRole is a setting of [dimension.layout] that names a column.
type layoutRole struct {
	setting string
	accepts func(*existingDimension, *column) bool
	// names are tried in order.
	names []namePattern
	note  string
}

func compileHousekeepingNames(names ...string) (patterns []namePattern) {
	for _, name := range names {
		patterns = append(patterns, compileHousekeepingName(name))
	}
	return patterns
}

func compileLinkNames(direction string) []namePattern {
	return compileHousekeepingNames(`(\w+_)?(` + direction + `)(_\w+)?_(sk|key|id)|\w+_(sk|key|id)_(` + direction + `)`)
}

// versionRoles apply only to a table with ranges.
var versionRoles = []layoutRole{
	{"current", (*existingDimension).isFlag, compileHousekeepingNames(`(is_?)?(current|curr|latest)(_version)?`), ""},
	{"logically_deleted", (*existingDimension).isFlag, compileHousekeepingNames(`(is_)?(logically|logical|soft)_deleted?`),
		"takes the deletes that deleted_when marks"},
	{"deleted", (*existingDimension).isFlag, compileHousekeepingNames(`(is_?)?deleted?`), ""},
	{"active", (*existingDimension).isActiveFlag, compileHousekeepingNames(`(is_?)?active`), ""},
	{"current", (*existingDimension).marksOpenRows, compileHousekeepingNames(`(is_?)?active`), ""},
	{"is_insert", (*existingDimension).isFlag, compileHousekeepingNames(`(is_?)?insert(ed)?`), ""},
	{"is_update", (*existingDimension).isFlag, compileHousekeepingNames(`(is_?)?updated?`), ""},
	{"version", (*existingDimension).isIntegral, compileHousekeepingNames(`version(_(no|nr|num|number))?`), ""},
	{"previous", (*existingDimension).isLink, compileLinkNames(`prev|previous|prior`), ""},
	{"next", (*existingDimension).isLink, compileLinkNames(`next`), ""},
	{"latest", (*existingDimension).isLink, compileLinkNames(`latest|current|newest`), ""},
}

var auditRoles = []layoutRole{
	{"inferred", (*existingDimension).isFlag, compileHousekeepingNames(`(is_?)?inferred(_member)?`), ""},
	{"update_run", (*existingDimension).isIntegral, compileHousekeepingNames(`updated?_run(_id)?`), ""},
	{"insert_run", (*existingDimension).isIntegral, compileHousekeepingNames(`(insert|inserted|created?)_run(_id)?`, `run(_id)?`), ""},
	{"written_at", (*existingDimension).isInstant, compileHousekeepingNames(`written|loaded|inserted|dbt_updated`), ""},
	{"lookup_hash", (*existingDimension).isBinary, compileHousekeepingNames(`(lookup|key)_hash|hash_key`),
		"remove this if another formula filled it"},
}

var (
	startRole = layoutRole{"valid_from", (*existingDimension).isBound,
		append([]namePattern{versionStartWords},
			compileHousekeepingNames(`effective|eff|from|start(ed)?|begin|date_start`)...), ""}
	endRole = layoutRole{"valid_to", (*existingDimension).isBound,
		compileHousekeepingNames(`(valid|effective|eff|date)_?(to|until|thru|through|end)`,
			`to|until|end(ed)?|expir(y|ed|es|ation)|exp`), ""}
)

func (d *existingDimension) findLayout() {
	d.assignRoles(startRole, endRole)
	if d.layout["valid_from"] == nil || d.layout["valid_to"] == nil {
		delete(d.layout, "valid_from")
		delete(d.layout, "valid_to")
	} else {
		d.assignRoles(versionRoles...)
	}
	d.assignRoles(auditRoles...)
}

// assignRoles gives each of roles that has no column yet the first unassigned column whose name and values fit.
func (d *existingDimension) assignRoles(roles ...layoutRole) {
	for _, r := range roles {
		for _, name := range r.names {
			c := findFirst(d.listUnassignedColumns(), func(c *column) bool { return c.matchesName(name) && r.accepts(d, c) })
			if c != nil && d.layout[r.setting] == nil {
				d.layout[r.setting] = c
			}
		}
	}
}

func (d *existingDimension) isInstant(c *column) bool { return c.isDeclaredTime() }

func (d *existingDimension) isBinary(c *column) bool { return d.isKind(c, value.Bytea) }

// isBound reports whether c can be the start or end of a range: a date, a timestamp or a yyyymmdd integer.
func (d *existingDimension) isBound(c *column) bool {
	return c.isDeclaredTime() || d.isIntegral(c) && !slices.ContainsFunc(d.members, func(row int) bool {
		return c.values[row] != nullValue && len(c.values[row]) != len("20240131")
	})
}

func (d *existingDimension) isFlag(c *column) bool {
	// Without values, the only text types that count as a flag are char and varchar(1).
	return c.fitsAny(asFlag) ||
		c.valueCount == 0 && (d.isKind(c, value.Bool, value.Char) || d.isIntegral(c) || c.declaredType == "character varying(1)")
}

func (d *existingDimension) isLink(c *column) bool {
	surrogate := d.layout["surrogate"]
	return c.declaredType == surrogate.declaredType || d.isIntegral(c) && d.isIntegral(surrogate)
}

var encodeBool = newEncoder(value.Bool, value.Style{})

// isSet reports whether flag, which may be nil, is true in row.
func isSet(flag *column, row int) bool {
	if flag == nil {
		return false
	}
	wire, err := encodeBool(nil, []byte(flag.values[row]))
	return err == nil && wire[0] == 1
}

// isActiveFlag distinguishes layout.active from a business attribute of that name: it is false exactly on deleted versions.
func (d *existingDimension) isActiveFlag(c *column) bool {
	deleted, logically := d.layout["deleted"], d.layout["logically_deleted"]
	return d.isFlag(c) && (deleted != nil || logically != nil) && !slices.ContainsFunc(d.members, func(row int) bool {
		return isSet(c, row) == (isSet(deleted, row) || isSet(logically, row))
	})
}

func (d *existingDimension) marksOpenRows(c *column) bool {
	return d.isFlag(c) && !slices.ContainsFunc(d.members, func(row int) bool { return isSet(c, row) != d.isOpen(row) })
}

func (d *existingDimension) writeLayout(b *block) {
	b.writeBlankLine()
	b.writeHeader("[dimension.layout]")
	b.writeSetting("surrogate", quoteString(d.layout["surrogate"].name), "")
	written := map[string]bool{}
	for _, r := range slices.Concat([]layoutRole{startRole, endRole}, versionRoles, auditRoles) {
		if c := d.layout[r.setting]; c != nil && !written[r.setting] {
			b.writeSetting(r.setting, quoteString(c.name), r.note)
			written[r.setting] = true
		}
	}
	if d.hasRanges() {
		d.writeEnds(b)
	}
	switch {
	case d.sequence != "":
		b.writeSetting("sequence", quoteString(d.sequence), "a guess from its name")
	case d.needsSequence():
		b.writeDisabledSetting("sequence", quoteString("schema.name"), "without one, a new key is the highest + 1")
	}
	if unknown := d.findUnknownMember(); unknown != "" && unknown != "-1" {
		b.writeSetting("unknown", unknown, "the row that facts without a key get")
	}
}

var unknownValue = regexp.MustCompile(`(?i)^\W*unknown`)

// findUnknownMember returns the surrogate key of the special row that says "unknown", else -1 or the first, or "" if there is none.
func (d *existingDimension) findUnknownMember() (key string) {
	surrogate := d.layout["surrogate"]
	for _, row := range d.selectRows(func(row int) bool { return d.isIntegral(surrogate) && isSpecialKey(surrogate.values[row]) }) {
		if findFirst(d.columns, func(c *column) bool { return unknownValue.MatchString(c.values[row]) }) != nil {
			return surrogate.values[row]
		}
		if key == "" || surrogate.values[row] == "-1" {
			key = surrogate.values[row]
		}
	}
	return key
}
