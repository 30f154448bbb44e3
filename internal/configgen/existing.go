package configgen

import (
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/source"
	"github.com/starload/starload/internal/value"
)

// existingDimension holds the inferred settings of a table that already is a dimension.
type existingDimension struct {
	*sample
	name string
	// layout maps the settings of [dimension.layout] to the columns found for them.
	layout map[string]*column
	key    []*column
	// members are all rows except special ones, such as the unknown member.
	members rowIndexes
	// sequence names a sequence that no column owns and that probably generates the surrogate keys.
	sequence string
}

var (
	dimensionTitle = compileWord(`dim|dimension|scd\d?`)
	surrogateWords = compileSuffix(`sk|skey|surrogate(_key|_id)?|scd_id|dim_(key|id)|technical_key|tk`)
)

// detectExistingDimension returns nil unless s is a sample of a dimension table: one that has a surrogate key and a
// business key, and either versions or a dimension's name.
func detectExistingDimension(s *sample) *existingDimension {
	if s.table == nil {
		return nil
	}
	d := &existingDimension{sample: s, layout: map[string]*column{}}
	surrogate := d.findSurrogate()
	if surrogate == nil {
		return nil
	}
	d.layout["surrogate"] = surrogate
	d.members = s.selectRows(func(row int) bool { return !isSpecialKey(surrogate.values[row]) })
	d.findLayout()
	if d.key = d.findKey(); d.key == nil {
		return nil
	}
	isNamed := surrogate.matchesName(surrogateWords) || dimensionTitle().MatchString(toSnakeCase(s.title))
	if !d.hasRanges() {
		isKeyPlausible := d.key[0].matchesName(identifierWords) || d.key[0].isDeclaredTime() || d.findIndexedKey() != nil
		if isNamed && (surrogate.matchesName(surrogateWords) || isKeyPlausible) {
			return d
		}
		return nil
	}
	if isNamed || d.layout["current"] != nil || d.layout["valid_from"].matchesName(versionStartWords) || !d.members.isUniqueBy(d.key...) {
		return d
	}
	return nil
}

func isSpecialKey(surrogate string) bool {
	return surrogate == "0" || strings.HasPrefix(surrogate, "-")
}

func (d *existingDimension) getCatalogColumn(c *column) *pg.Column { return d.table.Column(c.header) }

func (d *existingDimension) isKind(c *column, kinds ...value.Kind) bool {
	return slices.Contains(kinds, d.getCatalogColumn(c).Type.Kind)
}

func (d *existingDimension) isIntegral(c *column) bool {
	return d.isKind(c, value.Int2, value.Int4, value.Int8, value.Numeric) && c.excludedTypes&asInteger == 0
}

func (d *existingDimension) hasRanges() bool { return d.layout["valid_to"] != nil }

func (d *existingDimension) findSurrogate() *column {
	all := d.selectRows(func(int) bool { return true })
	candidates := filterColumns(d.columns, func(c *column) bool {
		return (c.matchesName(surrogateWords) || d.isIntegral(c) || d.isKind(c, value.UUID)) && c.nullCount == 0 && all.isUniqueBy(c)
	})
	return findFirst(candidates,
		func(c *column) bool { return c.matchesName(surrogateWords) && !c.matchesName(linkWords) },
		func(c *column) bool { return d.getCatalogColumn(c).Sequence != "" },
		func(c *column) bool {
			return slices.ContainsFunc(d.table.Indexes, func(i pg.Index) bool {
				return i.Exclusive && !i.Partial && slices.Equal(i.Columns, []string{c.header})
			})
		},
		func(c *column) bool { return c == d.columns[0] })
}

// listUnassignedColumns returns the columns that are neither in the layout nor generated.
func (d *existingDimension) listUnassignedColumns() []*column {
	unassigned := filterColumns(d.columns, func(c *column) bool { return !d.getCatalogColumn(c).Generated })
	for _, c := range d.layout {
		unassigned = excludeColumns(unassigned, c)
	}
	return unassigned
}

// findKey returns the business key: that of a unique index, else columns under which no member has two versions at once.
func (d *existingDimension) findKey() []*column {
	if key := d.findIndexedKey(); key != nil {
		return key
	}
	open := slices.DeleteFunc(slices.Clone(d.members), func(row int) bool { return d.hasRanges() && !d.isOpen(row) })
	nonEmpty := slices.DeleteFunc(slices.Clone(d.members), d.isEmptyRange)
	candidates := filterColumns(d.listUnassignedColumns(), func(c *column) bool {
		return d.members.hasNoNulls(c) && !c.isMeasure() && !c.matchesName(loadWords) && !c.matchesName(changedWords)
	})
	identifies := func(key ...*column) bool {
		return open.isUniqueBy(key...) && (!d.hasRanges() || nonEmpty.isUniqueBy(append(slices.Clone(key), d.layout["valid_from"])...))
	}
	if len(candidates) > 0 && !candidates[0].matchesName(identifierWords) && candidates[0].matchesName(correctedWords) {
		identifiers := filterColumns(candidates, newNameMatcher(identifierWords))
		candidates = slices.Concat(identifiers, excludeColumns(candidates, identifiers...))
	}
	if key := findKey(candidates, identifies); key != nil || len(candidates) == 0 {
		return key
	}
	return candidates[:1]
}

// findIndexedKey returns the unassigned columns of a unique or exclusion index without the surrogate key, or nil.
func (d *existingDimension) findIndexedKey() []*column {
	unassigned := d.listUnassignedColumns()
	for _, index := range d.table.Indexes {
		var key []*column
		for _, name := range index.Columns {
			key = append(key, findFirst(unassigned, func(c *column) bool { return c.header == name }))
		}
		key = excludeColumns(key, nil)
		if index.Exclusive && len(key) > 0 && !slices.Contains(index.Columns, d.layout["surrogate"].header) {
			return key
		}
	}
	return nil
}

// buildOrderBySQL returns an ORDER BY clause that puts the special rows first, and each member's versions together.
func (d *existingDimension) buildOrderBySQL() string {
	order := pg.QuoteAll(listNames(d.key))
	if surrogate := d.layout["surrogate"]; d.isIntegral(surrogate) {
		order = slices.Insert(order, 0, pg.Quote(surrogate.header)+" > 0")
	}
	return "order by " + strings.Join(order, ", ")
}

func (d *existingDimension) needsSequence() bool {
	surrogate := d.layout["surrogate"]
	return d.isIntegral(surrogate) && d.getCatalogColumn(surrogate).Sequence == ""
}

func (d *existingDimension) writeEntry(b *block, configured *config.Config) {
	b.writeComment("%s already is a dimension, and this describes it as it is. Review it before the first load.", d.title)
	if slices.Contains(listTableNames(configured), strings.ToLower(d.table.Table)) {
		b.writeComment("CHECK: the configuration already has an entry for a table of this name.")
	}
	b.writeHeader("[[dimension]]")
	b.writeSetting("name", quoteString(d.name), "")
	b.writeSetting("table", quoteString(d.tableName), "")
	if d.isIntegral(d.layout["surrogate"]) {
		b.writeDisabledSetting("source.path", quoteString(d.name+"_"+source.DatePlaceholder+".csv"),
			"or source.table; without a source, Starload only reads the table")
	} else {
		b.writeComment("Its surrogate key is no number, so Starload can look it up but not load it.")
	}
	attributes := excludeColumns(d.listUnassignedColumns(), d.key...)
	for _, c := range filterColumns(attributes, func(c *column) bool {
		return c.matchesName(loadWords) && (c.matchesName(onInsertWords) || c.matchesName(onUpdateWords))
	}) {
		_, sourceName, _ := strings.Cut(c.words, "_")
		b.writeDisabledSetting(formatDottedKey("source.aliases", c.name), formatList(sourceName), "the source column that feeds it")
	}
	keyNote := "the business key"
	if d.findIndexedKey() == nil && findFirst(d.key, newNameMatcher(identifierWords)) == nil {
		keyNote = "CHECK: a guess at the business key; no index or name confirms it"
	}
	b.writeColumnList("key", d.key, keyNote)
	writeRangeCheck(b, attributes, "If so, name them as layout.valid_from and layout.valid_to instead.")
	var derivedSettings block
	derived := d.writeDerivedColumns(&derivedSettings, attributes)
	d.groupAttributes(excludeColumns(attributes, derived...)).writeSettings(b)
	b.WriteString(derivedSettings.String())
	if d.hasRanges() {
		d.writeStart(b)
	}
	d.writeLayout(b)
}

// groupAttributes makes an attribute type 2 if it differs between adjacent versions, and otherwise groups it by name.
func (d *existingDimension) groupAttributes(attributes []*column) attributeGroups {
	groups := groupAttributesByName(attributes)
	if !d.hasRanges() {
		groups.type1, groups.type2 = slices.Concat(groups.type1, groups.type2), nil
		return groups
	}
	pairs := d.listAdjacentVersions()
	varying := filterColumns(slices.Concat(groups.type0, groups.type1), func(c *column) bool {
		return slices.ContainsFunc(pairs, func(p [2]int) bool { return c.values[p[0]] != c.values[p[1]] })
	})
	groups.type0, groups.type1 = excludeColumns(groups.type0, varying...), excludeColumns(groups.type1, varying...)
	groups.type2 = excludeColumns(attributes, slices.Concat(groups.type0, groups.type1, groups.passthrough)...)
	return groups
}

var derivedWords = compileLazily(`^(?:(prev|previous|prior)|current)_(.+)$`)

// writeDerivedColumns writes type3 and type6 for columns such as previous_city and current_city, and returns those columns.
func (d *existingDimension) writeDerivedColumns(b *block, attributes []*column) (derived []*column) {
	groups := d.groupAttributes(filterColumns(attributes, func(c *column) bool { return !c.matchesName(derivedWords) }))
	for _, c := range filterColumns(attributes, newNameMatcher(derivedWords)) {
		parts := derivedWords().FindStringSubmatch(c.words)
		base := findFirst(slices.Concat(groups.type1, groups.type2), func(other *column) bool { return other.words == parts[2] })
		switch {
		case base == nil:
			continue
		case parts[1] != "":
			b.writeSetting(formatDottedKey("type3", c.name), quoteString(base.name), "its last different value")
		default:
			b.writeSetting(formatDottedKey("type6", c.name), quoteString(base.name), "its newest value, on every version")
		}
		derived = append(derived, c)
	}
	return derived
}
