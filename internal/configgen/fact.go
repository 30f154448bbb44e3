package configgen

import (
	"slices"

	"github.com/starload/starload/config"
)

// factPlan holds the inferred settings of a fact table.
type factPlan struct {
	*sample
	name string
	// eventTime is nil if the source has no times.
	eventTime *column
	lookups   []lookup
	// unmatched names the dimensions whose keys the source lacks.
	unmatched []string
	// stored are the columns that are neither the event time nor a lookup's key.
	stored []*column
}

func planFact(s *sample, name string, dimensions []config.Dimension) *factPlan {
	p := &factPlan{sample: s, name: name, eventTime: findEventTime(s)}
	p.stored = excludeColumns(s.columns, p.eventTime)
	reserved := []string{"insert_run"}
	for _, d := range dimensions {
		found := findLookups(s.columns, d)
		if len(found) == 0 {
			p.unmatched = append(p.unmatched, d.Name)
		}
		for _, l := range found {
			l.nameColumn(reserved)
			reserved = append(reserved, l.column)
			p.lookups = append(p.lookups, l)
			p.stored = excludeColumns(p.stored, l.key...)
		}
	}
	if p.eventTime == nil {
		reserved = append(reserved, config.FileDate)
	}
	s.markRequired(p.eventTime)
	nameColumns(s.columns, reserved)
	return p
}

// findEventTime prefers a column without NULLs whose name suggests an event. It returns nil if there is no time
// column, or if all have NULLs and the file name has a date.
func findEventTime(s *sample) *column {
	times := filterColumns(s.columns, func(c *column) bool {
		return c.isTime() || s.readCount == 0 && c.isText() && c.matchesName(timeWords)
	})
	withoutNulls := filterColumns(times, func(c *column) bool { return c.nullCount == 0 && !c.isOptional })
	if len(withoutNulls) > 0 || s.isDated() {
		times = withoutNulls
	}
	own := filterColumns(times, func(c *column) bool { return !c.matchesName(loadWords) && !c.matchesName(changedWords) })
	if len(own) > 0 {
		times = own
	}
	// A year or a month has the lowest priority.
	isPrecise := func(c *column) bool { return c.isDeclaredTime() || c.fitsAny(asFullDate) }
	return findFirst(times,
		func(c *column) bool { return isPrecise(c) && c.matchesName(happenedWords) },
		isPrecise, newNameMatcher(happenedWords), func(*column) bool { return true })
}

func (p *factPlan) writeEntry(b *block) {
	p.writeEntryHeader(b, "[[fact]]", p.name)
	p.writeEventTime(b)
	b.writeColumnList("columns", p.stored, "")
	// Commented out: if the key is unique only by chance, later facts would replace earlier ones.
	if key := p.findKey(); key != nil {
		b.writeDisabledSetting("key", formatList(listNames(key)...),
			"unique in the rows read; if set, a row delivered again replaces the stored one")
	}
	p.writeTypes(b, p.stored)
	p.writePhysicalDesign(b)
	for _, name := range p.unmatched {
		b.writeComment("No column matches the key of dimension %s. To look it up, add a [[fact.lookup]] with dimension and key.",
			quoteString(name))
	}
	if len(p.lookups)+len(p.unmatched) == 0 {
		b.writeComment("There are no dimensions to look up yet. Draft them first, with dimload init.")
	}
	for _, l := range p.lookups {
		l.writeEntry(b)
	}
}

func (p *factPlan) writeEventTime(b *block) {
	c := p.eventTime
	switch {
	case c == nil && p.isDated():
		b.writeSetting("event_time", quoteString(config.FileDate), "the date in the file's name")
		return
	case c == nil:
		b.writeSetting("event_time", quoteString(config.FileDate),
			"CHECK: no column holds times; name one, put {date} in the path, or load with --as-of")
		return
	case c.nullCount > 0:
		b.writeSetting("event_time", quoteString(c.name), "CHECK: it is empty in some rows, which a load rejects")
	default:
		b.writeSetting("event_time", quoteString(c.name), "picks the version of each dimension")
	}
	if !c.isUntyped() && c.isText() {
		b.writeSetting(formatDottedKey("types", c.name), quoteString("timestamptz"), "")
	}
}

// findKey looks for a key that starts with an identifier of the fact itself, or else consists of its lookups and time.
func (p *factPlan) findKey() []*column {
	all := p.selectRows(func(int) bool { return true })
	if len(all) < 2 {
		return nil
	}
	own := filterColumns(p.stored, func(c *column) bool {
		return (c.matchesName(identifierWords) || c.matchesName(lineWords)) && !c.matchesName(loadWords) && all.hasNoNulls(c)
	})
	if key := findKey(own, all.isUniqueBy); key != nil {
		return key
	}
	grain := excludeColumns(excludeColumns(p.columns, p.stored...), p.eventTime)
	if p.eventTime == nil || len(grain) == 0 {
		return nil
	}
	grain = append(grain, p.eventTime)
	if slices.ContainsFunc(grain, func(c *column) bool { return !all.hasNoNulls(c) }) || !all.isUniqueBy(grain...) {
		return nil
	}
	return grain
}
