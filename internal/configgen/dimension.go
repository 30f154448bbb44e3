package configgen

import (
	"regexp"
	"slices"

	"github.com/starload/starload/config"
)

// dimensionPlan holds the inferred settings of a dimension that loads from a source. A column that was not found is nil.
type dimensionPlan struct {
	*sample
	name string
	key  []*column
	// keyNote says how well the sample supports the key.
	keyNote string
	// isChangeFeed is true if the source has several rows for a member, or an operation column.
	isChangeFeed                       bool
	effective, asOf, sequence, deleted *column
	// deleteValues are the values of deleted that mark a delete. Without them it is a flag.
	deleteValues []string
}

func planDimension(s *sample, name string) *dimensionPlan {
	p := &dimensionPlan{sample: s, name: name}
	p.findControls()
	p.findKey()
	if !p.isChangeFeed {
		p.sequence = nil
	}
	s.markRequired(p.key...)
	// A delete flag is not stored, so it may have the name of a housekeeping column.
	nameColumns(excludeColumns(s.columns, p.deleted), listReservedNames(name))
	return p
}

// listReservedNames returns the names of the surrogate key and the housekeeping columns of a new dimension.
func listReservedNames(dimension string) []string {
	reserved := []string{config.Dimension{Name: dimension}.SurrogateName()}
	for _, c := range (config.Layout{}).HousekeepingColumns() {
		if c.DefaultName != "" {
			reserved = append(reserved, c.DefaultName)
		}
	}
	return reserved
}

func (p *dimensionPlan) listControlColumns() []*column {
	return []*column{p.effective, p.asOf, p.sequence, p.deleted}
}

var (
	operationValue = regexp.MustCompile(`(?i)^([iudcr]|(insert|upsert)(ed)?|(update|delete|create)d?|read)$`)
	deleteValue    = regexp.MustCompile(`(?i)^d`)
)

// findControls finds the columns for effective, source.as_of, sequence and deleted_when.
func (p *dimensionPlan) findControls() {
	withoutNulls := filterColumns(p.columns, func(c *column) bool { return c.nullCount == 0 && !c.isOptional })
	times := filterColumns(withoutNulls, p.isReadableTime)
	p.effective = findFirst(times,
		func(c *column) bool { return c.matchesName(changedWords) && c.matchesName(rangeStartWords) },
		newNameMatcher(changedWords))
	p.asOf = findFirst(times, newNameMatcher(snapshotWords))
	p.sequence = findFirst(withoutNulls, newNameMatcher(sequenceWords))

	p.deleted = findFirst(withoutNulls, func(c *column) bool {
		return c.matchesName(operationWords) && c.valueCount > 0 &&
			!slices.ContainsFunc(c.values, func(v string) bool { return !operationValue.MatchString(v) })
	})
	if p.deleted != nil {
		p.isChangeFeed = true
		p.deleteValues = findDeleteValues(p.deleted.values)
		if p.effective == nil {
			p.effective = findFirst(times, func(c *column) bool {
				return c.matchesName(timeWords) && !c.matchesName(originalWords) && c.hasTimeOfDay
			})
		}
		return
	}
	p.deleted = findFirst(p.columns, func(c *column) bool { return c.matchesName(deletedWords) && c.excludedTypes&asFlag == 0 })
}

// findDeleteValues returns the distinct operations that mean delete, or the common ones if operations has none.
func findDeleteValues(operations []string) []string {
	deletes := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(operations))),
		func(v string) bool { return !deleteValue.MatchString(v) })
	if len(deletes) == 0 {
		return []string{"D", "d", "DELETE", "delete"}
	}
	return deletes
}

func (s *sample) isReadableTime(c *column) bool {
	return c.isDeclaredTime() || c.isTime() && c.fitsAny(typesByDateOrder[s.style.dateOrder])
}

// findKey sets key and keyNote. It also sets isChangeFeed if the key is unique only together with the effective time.
func (p *dimensionPlan) findKey() {
	distinct := p.selectDistinctRows()
	others := excludeColumns(p.columns, p.listControlColumns()...)
	if len(others) == 0 {
		others = p.columns
		p.effective, p.asOf, p.sequence, p.deleted = nil, nil, nil, nil
	}
	candidates := filterColumns(others, func(c *column) bool {
		return distinct.hasNoNulls(c) && !c.isMeasure() && !c.matchesName(loadWords)
	})
	uniqueWith := func(more ...*column) func(...*column) bool {
		return func(key ...*column) bool {
			return distinct.isUniqueBy(excludeColumns(slices.Concat(key, more), nil)...)
		}
	}
	likely := guessKeyByName(others, p.name)
	hasValues := len(excludeColumns(likely, candidates...)) == 0

	p.keyNote = "unique and never empty in the rows read"
	switch isNamed := likely[0].matchesName(identifierWords); {
	case hasValues && isNamed && uniqueWith(p.asOf)(likely...):
		p.key = findKey(likely, uniqueWith(p.asOf))
	case hasValues && p.isChangeFeed, hasValues && isNamed && p.effective != nil && uniqueWith(p.effective)(likely...):
		p.key = likely
		p.isChangeFeed = true
		p.keyNote = "identifies a member, which may have several rows"
	case findEntityIdentifier(others, p.name) == nil:
		p.key = findKey(candidates, uniqueWith(p.asOf))
		single := findFirst(candidates, func(c *column) bool { return c.matchesName(identifierWords) && uniqueWith(p.asOf)(c) })
		if single != nil {
			p.key = []*column{single}
		}
	case hasValues:
		// The entity's identifier is not unique, so only further identifier columns can complete the key.
		identifiers := excludeColumns(filterColumns(candidates, newNameMatcher(identifierWords)), likely...)
		if more := findKey(identifiers, uniqueWith(p.asOf, likely[0])); more != nil {
			p.key = slices.Concat(likely, more)
		}
	}
	if p.key == nil {
		p.key = likely
		p.keyNote = "CHECK: it repeats or is empty in some rows, which a load refuses"
	} else if p.retainedCount == 0 {
		p.keyNote = "a guess from the names"
	}
}

// guessKeyByName returns the entity's identifier, else the leading identifier columns, else the first column.
func guessKeyByName(columns []*column, entity string) []*column {
	if own := findEntityIdentifier(columns, entity); own != nil {
		return []*column{own}
	}
	n := 0
	for n < min(len(columns), maxKeyColumns) && columns[n].matchesName(identifierWords) {
		n++
	}
	return columns[:max(n, 1)]
}

func (p *dimensionPlan) writeEntry(b *block) {
	p.writeEntryHeader(b, "[[dimension]]", p.name)
	if p.asOf != nil {
		b.writeSetting("source.as_of", quoteString(p.asOf.name), "tells the source's snapshots apart")
	}
	if p.isChangeFeed {
		b.writeSetting("feed", quoteString(string(config.Changes)), "members that a delivery lacks stay as they are")
	} else {
		b.writeSetting("feed", quoteString(string(config.Snapshot)), `members that a delivery lacks are deleted; or "changes"`)
	}
	b.writeColumnList("key", p.key, p.keyNote)
	stored := excludeColumns(p.columns, p.listControlColumns()...)
	groupAttributesByName(excludeColumns(stored, p.key...)).writeSettings(b)
	p.writeControls(b)
	writeRangeCheck(b, p.columns,
		"If so, set effective to the start and leave out the end; only a table with a surrogate key can be adopted.")
	p.writeTypes(b, stored)
}

func (p *dimensionPlan) writeControls(b *block) {
	if p.effective != nil {
		b.writeSetting("effective", quoteString(p.effective.name), "when a row became true")
	}
	if p.sequence != nil {
		b.writeSetting("sequence", quoteString(p.sequence.name), "orders changes that have one time")
	}
	if p.deleted == nil {
		return
	}
	b.writeSetting("deleted_when.column", quoteString(p.deleted.name), "marks the rows that are deletes")
	if p.deleteValues != nil {
		b.writeSetting("deleted_when.values", formatList(p.deleteValues...), "")
	}
}

// attributeGroups holds a dimension's attributes by the setting that lists them.
type attributeGroups struct{ type0, type1, type2, passthrough []*column }

// groupAttributesByName makes an attribute type 2 unless its name suggests another group.
func groupAttributesByName(attributes []*column) (groups attributeGroups) {
	for _, c := range attributes {
		switch {
		case c.matchesName(loadWords) || c.matchesName(changedWords) || c.matchesName(sequenceWords):
			groups.passthrough = append(groups.passthrough, c)
		case c.matchesName(originalWords):
			groups.type0 = append(groups.type0, c)
		case c.matchesName(correctedWords):
			groups.type1 = append(groups.type1, c)
		default:
			groups.type2 = append(groups.type2, c)
		}
	}
	return groups
}

func (groups attributeGroups) writeSettings(b *block) {
	b.writeColumnList("type2", groups.type2, "a change opens a new version")
	b.writeColumnList("type1", groups.type1, "a change overwrites every version")
	b.writeColumnList("type0", groups.type0, "the first value stays")
	for _, c := range groups.passthrough {
		pass := config.PassAlways
		if c.matchesName(onInsertWords) {
			pass = config.PassInsert
		} else if c.matchesName(onUpdateWords) {
			pass = config.PassUpdate
		}
		b.writeSetting(formatDottedKey("passthrough", c.name), quoteString(string(pass)), "stored, but never a change in itself")
	}
}
