package configgen

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/starload/starload/internal/value"
)

// typeSet is a bit set of the types and formats as which a value can be parsed.
type typeSet uint16

const (
	asInteger typeSet = 1 << iota
	// asNumber needs no source.decimal; the next two need it to be "." and ",".
	asNumber
	asPointNumber
	asCommaNumber
	// asBoolean is true or false, spelled out; asFlag also takes Y, no, 1 and the like.
	asBoolean
	asFlag
	asUUID
	// asTime needs no source.date_order; the next three each need theirs.
	asTime
	asDMY
	asMDY
	asYMD
	// asFullDate has a day, a month and a four-digit year, and so is unlikely to be anything but a date.
	asFullDate
	// asUnambiguousNumber is asNumber without the numbers like 1.250, whose point may separate thousands.
	asUnambiguousNumber
	// asDocument is a JSON object or array.
	asDocument

	asAnyTime   = asTime | asDMY | asMDY | asYMD
	asAnyNumber = asNumber | asPointNumber | asCommaNumber
)

// minSignificantCount is the number of values from which a shared format is unlikely to be chance.
const minSignificantCount = 10

// columnProfile summarizes all the values that were read from a column.
type columnProfile struct {
	// excludedTypes holds the types as which some value could not be parsed.
	excludedTypes         typeSet
	valueCount, nullCount int
	// Each of these is true if it holds for at least one value.
	hasComma, hasTimeOfDay, hasLeadingZeros bool
	// firstNonNumber is the value that followed at least minSignificantCount numbers, and is not one.
	firstNonNumber string
}

// fitsAny reports whether the column has values, and one of the types in r fits all of them.
func (p *columnProfile) fitsAny(r typeSet) bool { return p.valueCount > 0 && p.excludedTypes&r != r }

// typeCheck tests whether a value can be loaded as a type without loss. matchesShape and encode may each be nil.
type typeCheck struct {
	types        typeSet
	matchesShape func(text []byte) bool
	encode       value.Encoder
}

func newEncoder(kind value.Kind, s value.Style) value.Encoder {
	return value.NewEncoder(value.Type{Kind: kind, Mod: -1}, s)
}

var typeChecks = []typeCheck{
	{asInteger, isInteger, nil},
	{asNumber, isQuantity, newEncoder(value.Numeric, value.Style{})},
	{asPointNumber, isQuantity, newEncoder(value.Numeric, value.Style{Decimal: "."})},
	{asCommaNumber, isQuantity, newEncoder(value.Numeric, value.Style{Decimal: ","})},
	{asBoolean, isBooleanWord, nil},
	{asFlag, nil, newEncoder(value.Bool, value.Style{})},
	{asUUID, hasUUIDLength, newEncoder(value.UUID, value.Style{})},
	{asTime, nil, newEncoder(value.Timestamp, value.Style{})},
	{asDMY, nil, newEncoder(value.Timestamp, value.Style{DateOrder: "dmy"})},
	{asMDY, nil, newEncoder(value.Timestamp, value.Style{DateOrder: "mdy"})},
	{asYMD, nil, newEncoder(value.Timestamp, value.Style{DateOrder: "ymd"})},
	{asFullDate, isFullDate, nil},
	{asUnambiguousNumber, isQuantity, newEncoder(value.Numeric, value.Style{RefuseAmbiguousPoint: true})},
	{asDocument, startsAsDocument, newEncoder(value.JSONB, value.Style{})},
}

// dottedTimeOfDay is a time of day as Oracle and Db2 write it after a date.
var dottedTimeOfDay = regexp.MustCompile(`\d[- T]\d\d?\.\d\d\.\d\d`)

func startsAsDocument(text []byte) bool { return text[0] == '{' || text[0] == '[' }

// profiler applies typeChecks to values.
type profiler struct{ scratch []byte }

func (pr *profiler) addValue(p *columnProfile, text []byte) {
	if len(text) == 0 {
		p.nullCount++
		return
	}
	p.valueCount++
	p.hasComma = p.hasComma || bytes.IndexByte(text, ',') >= 0
	p.hasTimeOfDay = p.hasTimeOfDay || bytes.IndexByte(text, ':') >= 0 || len(text) > len("20240131T") && text[len("20240131")] == 'T'
	p.hasTimeOfDay = p.hasTimeOfDay ||
		p.excludedTypes&asAnyTime != asAnyTime && len(text) > len("1-JAN-24 1.00.") && dottedTimeOfDay.Match(text)
	p.hasLeadingZeros = p.hasLeadingZeros || hasLeadingZero(text) && isDigits(text)
	wasNumeric := p.fitsAny(asAnyNumber)
	for i := range typeChecks {
		if t := &typeChecks[i]; p.excludedTypes&t.types == 0 && !pr.passesCheck(t, text) {
			p.excludedTypes |= t.types
		}
	}
	if wasNumeric && !p.fitsAny(asAnyNumber) && p.valueCount > minSignificantCount {
		p.firstNonNumber = string(text)
	}
}

func (pr *profiler) passesCheck(t *typeCheck, text []byte) bool {
	if t.matchesShape != nil && !t.matchesShape(text) {
		return false
	}
	var err error
	if t.encode != nil {
		pr.scratch, err = t.encode(pr.scratch[:0], text)
	}
	return err == nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isDigits(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return !isDigit(c) })
}

func hasLeadingZero(text []byte) bool { return len(text) > 1 && text[0] == '0' && isDigit(text[1]) }

func trimMinus(text []byte) []byte { return bytes.TrimPrefix(text, []byte("-")) }

// bigintDigits is how many digits always fit a bigint.
const bigintDigits = 18

func isInteger(text []byte) bool {
	digits := trimMinus(text)
	return isDigits(digits) && len(digits) <= bigintDigits && !hasLeadingZero(digits)
}

var unusualQuantity = regexp.MustCompile(`^[\d '\x{a0}\x{202f}\x{2019}]*[.,]\d+([eE][-+]?\d+)?$|^\d[eE][-+]\d+$`)

// accountingAmount has a currency symbol, or else decimals and a closing parenthesis or trailing sign.
var accountingAmount = regexp.MustCompile(`\p{Sc}|[.,]\d+[-)]$`)

// isQuantity is false for numbers that are more likely codes: 0042, +4930123, 12E4, 555 123 and very long ones.
func isQuantity(text []byte) bool {
	text = trimMinus(text)
	switch {
	case hasLeadingZero(text):
		return false
	case isDigits(text):
		return len(text) <= bigintDigits
	}
	return !slices.ContainsFunc(text, func(c byte) bool { return !isDigit(c) && c != '.' && c != ',' }) ||
		unusualQuantity.Match(text) || accountingAmount.Match(text)
}

func isBooleanWord(text []byte) bool {
	return bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))
}

// hasUUIDLength is false for a hash of 32 digits, which the uuid type would print with hyphens.
func hasUUIDLength(text []byte) bool { return len(text) == len("00000000-0000-0000-0000-000000000000") }

func isFullDate(text []byte) bool {
	var numberCount, digitCount int
	hasYear := false
	for i := 0; i <= len(text); i++ {
		if i < len(text) && isDigit(text[i]) {
			digitCount++
		} else if digitCount > 0 {
			numberCount++
			hasYear = hasYear || digitCount == len("2024")
			digitCount = 0
		}
	}
	const dateAndClockNumbers = 5 // as in 14-NOV-22 11.26.19
	return numberCount >= dateAndClockNumbers || hasYear && (numberCount >= 3 || numberCount == 2 && len(text) >= len("1 Jan 2024"))
}

func (c *column) isUntyped() bool { return c.declaredType == "" }

// isText reports whether the column is untyped or of a text type, so that its values may represent another type.
func (c *column) isText() bool {
	return c.isUntyped() || c.declaredType == "text" || strings.HasPrefix(c.declaredType, "character")
}

func (c *column) isDeclaredTime() bool {
	return c.declaredType == "date" || strings.HasPrefix(c.declaredType, "timestamp") && !strings.HasSuffix(c.declaredType, "]")
}

// isTime reports whether the column holds dates or timestamps. Values such as 2024 or 20240131 count only if its name
// matches timeWords.
func (c *column) isTime() bool {
	return c.isDeclaredTime() || c.fitsAny(asAnyTime) && (c.fitsAny(asFullDate) || c.matchesName(timeWords))
}

// isMeasure reports whether the column holds quantities, flags or JSON documents, which cannot be part of a key.
func (c *column) isMeasure() bool {
	isFractional := c.fitsAny(asAnyNumber) && !c.fitsAny(asInteger)
	isNamedAsQuantity := c.fitsAny(asInteger) && (c.matchesName(fractionWords) || c.matchesName(countWords))
	return c.isDocument() || !c.matchesName(identifierWords) && (isFractional || c.fitsAny(asBoolean) || isNamedAsQuantity)
}
