package configgen

import (
	"fmt"
	"strings"
)

// style is the inferred format of a source's numbers and dates.
type style struct {
	decimal, dateOrder string
	// An example is a column whose values determine the setting. An undecided column needs the setting but does not determine it.
	decimalExample, dateOrderExample     *column
	undecidedDecimal, undecidedDateOrder *column
	// ambiguous is a column of numbers such as 1.250, whose values do not determine source.decimal.
	ambiguous *column
	// orders are the values of date_order that the dates allow.
	orders []string
}

var (
	typesByDecimal   = map[string]typeSet{"": asNumber, ".": asPointNumber, ",": asCommaNumber}
	typesByDateOrder = map[string]typeSet{"": asTime, "dmy": asDMY, "mdy": asMDY, "ymd": asYMD}
)

// chooseStyle infers source.decimal and source.date_order from the values of columns.
func chooseStyle(columns []*column) (s style) {
	s.chooseDecimal(filterColumns(columns, func(c *column) bool {
		return c.isUntyped() && !c.isTime() && !c.matchesName(codeWords) && c.fitsAny(asPointNumber|asCommaNumber) && !c.fitsAny(asInteger)
	}))
	s.chooseDateOrder(filterColumns(columns, func(c *column) bool { return c.isText() && c.isTime() }))
	return s
}

// chooseDecimal sets decimal if the columns numbers agree on it, and otherwise notes an undecided column.
func (s *style) chooseDecimal(numbers []*column) {
	point := findFirst(numbers, func(c *column) bool { return !c.fitsAny(asCommaNumber) })
	comma := findFirst(numbers, func(c *column) bool { return !c.fitsAny(asPointNumber) && c.hasComma })
	grouped := findFirst(numbers, func(c *column) bool { return !c.fitsAny(asNumber) })
	hasAmbiguousPoint := func(c *column) bool { return c.fitsAny(asNumber) && !c.fitsAny(asUnambiguousNumber) }
	s.ambiguous = findFirst(numbers, func(c *column) bool { return hasAmbiguousPoint(c) && c.fitsAny(asCommaNumber) })
	switch {
	case comma != nil && point == nil:
		s.decimal, s.decimalExample = ",", comma
	case comma != nil:
		s.undecidedDecimal = comma
	case point != nil && (grouped != nil || findFirst(numbers, hasAmbiguousPoint) != nil):
		s.decimal, s.decimalExample = ".", point
	case point == nil && grouped != nil:
		s.undecidedDecimal = grouped
	case point == nil && len(numbers) > 0:
		// All are like 1.250, which a load refuses in a file with semicolons, and otherwise reads as a fraction.
		s.undecidedDecimal = numbers[0]
	}
}

// chooseDateOrder lists the orders that fit all of the columns times, and sets dateOrder if there is only one.
func (s *style) chooseDateOrder(times []*column) {
	for _, order := range []string{"dmy", "mdy", "ymd"} {
		if findFirst(times, func(c *column) bool { return !c.fitsAny(typesByDateOrder[order]) }) == nil {
			s.orders = append(s.orders, order)
		}
	}
	if len(s.orders) == 1 {
		s.dateOrder = s.orders[0]
		s.dateOrderExample = findFirst(times,
			func(c *column) bool { return !c.fitsAny(asDMY) || !c.fitsAny(asMDY) },
			func(c *column) bool { return !c.fitsAny(asYMD) })
		return
	}
	s.undecidedDateOrder = findFirst(times, func(c *column) bool { return !c.fitsAny(asTime) })
}

func (s *style) writeSettings(b *block) {
	if s.ambiguous != nil && s.decimal != "," {
		b.writeComment(`CHECK: %s has numbers like 1.250, which source.decimal = "." reads as 1.25 and "," as 1250.`, s.ambiguous.name)
	}
	switch {
	case s.decimalExample != nil:
		b.writeSetting("source.decimal", quoteString(s.decimal), "as "+s.decimalExample.name+" shows")
	case s.undecidedDecimal != nil:
		b.writeDisabledSetting("source.decimal", quoteString(","), `or "."; the values of `+s.undecidedDecimal.name+" do not determine it")
	}
	switch {
	case s.dateOrderExample != nil:
		b.writeSetting("source.date_order", quoteString(s.dateOrder), "as "+s.dateOrderExample.name+" shows")
	case s.undecidedDateOrder != nil && len(s.orders) > 0:
		b.writeDisabledSetting("source.date_order", quoteString(s.orders[0]),
			`or "`+strings.Join(s.orders[1:], `" or "`)+`"; `+s.undecidedDateOrder.name+" cannot be read as dates until you choose")
	case s.undecidedDateOrder != nil:
		b.writeComment("The dates fit no single source.date_order, so %s cannot be read as dates.", s.undecidedDateOrder.name)
	}
}

// chooseType returns a type that holds every value of c without loss, and a comment on it. name is empty if the default applies.
func (s *style) chooseType(c *column) (name, note string) {
	switch {
	case !c.isUntyped():
		return "", ""
	case c.valueCount == 0:
		return "text", "no values to infer a type from"
	case c.hasLeadingZeros && !c.isTime():
		return "text", "keeps the leading zeros"
	case c.isTime() && !c.fitsAny(asInteger):
		return s.chooseTimeType(c)
	case c.fitsAny(asBoolean):
		return "boolean", ""
	case c.isDocument():
		return "jsonb", ""
	case c.fitsAny(asUUID):
		return "uuid", ""
	}
	return s.chooseNumberType(c)
}

func (s *style) chooseTimeType(c *column) (name, note string) {
	name = "date"
	if c.hasTimeOfDay {
		name = "timestamptz"
	}
	if !c.fitsAny(typesByDateOrder[s.dateOrder]) {
		return "text", "or " + quoteString(name) + ", once source.date_order is set"
	}
	return name, ""
}

func (s *style) chooseNumberType(c *column) (name, note string) {
	switch {
	case c.firstNonNumber != "":
		return "text", fmt.Sprintf("numbers until %.30q; if that means NULL, list it in source.null", c.firstNonNumber)
	case !c.fitsAny(asAnyNumber):
		return "", ""
	case c.matchesName(codeWords) || c.matchesName(identifierWords) && !c.fitsAny(asInteger):
		return "text", "a code, not a quantity"
	case c.fitsAny(asInteger) && (!c.matchesName(fractionWords) || c.matchesName(identifierWords) || c.matchesName(countWords)):
		return "bigint", ""
	case !c.fitsAny(typesByDecimal[s.decimal]):
		return "text", `or "numeric", once source.decimal is set`
	}
	return "numeric", ""
}
