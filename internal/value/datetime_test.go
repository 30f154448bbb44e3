package value_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/internal/value"
)

// testZones skip midnight, shift by half an hour, have negative summer time,
// repeat midnight, skipped a whole day, and had an offset in seconds until 1972.
var testZones = []string{"America/Santiago", "Australia/Lord_Howe", "Europe/Dublin", "America/Havana", "Pacific/Apia", "Africa/Monrovia"}

const dateTimeBytes = "0123456789-/.:, T+Z"

func generateTime(d randomSource) string {
	text := fmt.Sprintf(d.pick("%02d:%02d", "%02d:%02d", "%d:%02d"), d.IntN(25), d.IntN(61))
	if !d.oneIn(4) {
		text += fmt.Sprintf(":%02d", d.IntN(62))
	}
	if d.oneIn(8) {
		text = d.pick("24:00", "24:00:00", "23:59:60", "23:59:59", "00:00:00", "12:00:00", "11:59:60", "12:59:60")
	}
	if d.oneIn(3) {
		text += "." + d.randomDigits(d.IntN(18)) + d.pickRarely(3, "5")
	}
	offset := d.pick("+", "-") + fmt.Sprintf("%02d", d.IntN(17)) + d.pick("", ":00", ":30", "45", ":60", ":07:59")
	return text + d.pickRarely(6, " AM", " pm", "PM", "am") +
		d.pickRarely(2, "Z", "z", " UTC", offset, offset, offset, " "+offset) +
		d.pickRarely(15, " BC", " AD", " EST", " Europe/Paris", "+1", " UTC+3", " x")
}

func generateDate(d randomSource) string {
	year, month, day := 1900+d.IntN(200), d.IntN(12)+1, d.IntN(31)+1
	if d.oneIn(8) {
		year, month, day = []int{0, 1, 99, 1582, 1900, 1999, 2000, 2100, 9999, 10000}[d.IntN(10)], d.IntN(14), d.IntN(33)
	}
	name := time.Month(max(min(month, 12), 1)).String()
	name = d.pick(name, name[:3], strings.ToUpper(name[:3]), name[:min(len(name), 4)])
	layout := d.pick(
		"%04[1]d-%02[2]d-%02[3]d", "%04[1]d-%02[2]d-%02[3]d", "%04[1]d-%02[2]d-%02[3]d", "%04[1]d-%02[2]d-%02[3]d",
		"%[1]d-%[2]d-%[3]d", "%04[1]d/%02[2]d/%02[3]d", "%04[1]d.%02[2]d.%02[3]d", "%04[1]d%02[2]d%02[3]d",
		"%02[3]d.%02[2]d.%04[1]d", "%[3]d/%[2]d/%04[1]d", "%02[2]d/%02[3]d/%04[1]d", "%02[2]d-%02[3]d-%02[5]d", "%02[5]d/%[2]d/%[3]d",
		"%[3]d %[4]s %04[1]d", "%02[3]d-%[4]s-%02[5]d", "%[4]s %[3]d, %04[1]d", "%02[3]d%[4]s%04[1]d", "%[3]d. %[4]s %04[1]d",
		d.pick("Wed, %[3]d %[4]s %04[1]d", "%04[1]d-%[4]s-%02[3]d", "%[3]d %[2]d %04[1]d", "Mon %[3]d/%[2]d/%04[1]d", "%04[1]d.%03[3]d",
			"%02[5]d%02[2]d%02[3]d", "%[4]s-%[3]d-%02[5]d", "J24%04[1]d", "10:30 %[3]d/%[2]d/%04[1]d", "T103000 %[3]d/%[2]d/%04[1]d", "%[3]d %[4]s %[2]d"),
	)
	return fmt.Sprintf(layout, year, month, day, name, year%100)
}

func generateDateTime(d randomSource) string {
	text := generateDate(d)
	if !d.oneIn(3) {
		text += d.pick(" ", " ", " ", "T", "T", ", ", "  ") + generateTime(d)
	}
	if d.oneIn(40) {
		text = d.pick("infinity", "-infinity", "+infinity", "Infinity", "epoch", "abc", "", "-", "45322", "0000-00-00",
			"294276-12-30 23:59:59.5+00", "4713-01-01 BC")
	}
	return d.mutateText(text, dateTimeBytes)
}

// extraDatePattern matches the shapes that load here though PostgreSQL may refuse them:
// a bare year or month, and a named month with any punctuation.
var extraDatePattern = regexp.MustCompile(`^[\s\v]*(\d{4}|\d{4}[-/]\d\d?|\d\d?[-/.]\d{4})[\s\v]*$|(?i)^[\s\v\d,./-]*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)`)

// extraTimePattern matches the times that load here though PostgreSQL may refuse them: those of Oracle, Db2 and SAS,
// and one that a weekday precedes.
var extraTimePattern = regexp.MustCompile(`\d\.\d\d\.\d\d|\d{4}:\d|(?i)\d[a-z]{3}\d\d:|^[\s\v]*(mon|wed)`)

// deliberateRefusals are parts of the causes for which a text that PostgreSQL reads is refused.
var deliberateRefusals = []string{
	"source.date_order", "what follows the date", "epoch", "year of two or four digits",
	"can be read in two ways", "occurs twice", "local time in timezone",
}

func isExpectedDateTimeDifference(text, cause string) bool {
	// The server always expects the month first, and so refuses some mixed punctuation, as in 8 Feb-25.
	if cause == "" || strings.HasPrefix(cause, "invalid input syntax") || strings.HasPrefix(cause, "date/time field") {
		return extraDatePattern.MatchString(text) || extraTimePattern.MatchString(text)
	}
	return slices.ContainsFunc(deliberateRefusals, func(part string) bool { return strings.Contains(cause, part) })
}

// posixOffset matches an offset that PostgreSQL takes, with the word before it, for a POSIX zone of the opposite sign.
var posixOffset = regexp.MustCompile(`(?i)(?:UTC *|([AP]M))([-+] *\d)`)

func translateOffsets(texts [][]byte) [][]byte {
	translated := make([][]byte, len(texts))
	for i, text := range texts {
		translated[i] = append([]byte{}, posixOffset.ReplaceAll(text, []byte("$1 $2"))...)
	}
	return translated
}

// translateToLocal replaces each text that names a zone with PostgreSQL's local time for that instant,
// except a midnight for a date column. A text names a zone if the session's zone does not change its instant.
func (o *oracle) translateToLocal(t *testing.T, typeName string, style value.Style, texts [][]byte) [][]byte {
	t.Helper()
	elsewhere := value.Style{Zone: loadZone(t, "Asia/Kathmandu"), DateOrder: style.DateOrder}
	others, written := o.store(t, value.TimestamptzType, elsewhere, texts), o.store(t, timestampType, style, texts)
	for i, instant := range o.store(t, value.TimestamptzType, style, texts) {
		isDate := typeName == "date" && strings.Contains(written[i].Printed+" ", " 00:00:00 ") && !endOfDay.Match(texts[i])
		if instant.Refusal == "" && bytes.Equal(instant.Wire, others[i].Wire) && !isDate {
			texts[i] = []byte(instant.Printed)
		}
	}
	return texts
}

var endOfDay = regexp.MustCompile(`24:00|59:60|59:59`)

func TestDateTimesMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	for i, c := range []struct{ typeName, order string }{
		{"date", "mdy"}, {"date", "dmy"}, {"timestamp", "dmy"}, {"timestamp(0)", "mdy"},
		{"timestamptz", "mdy"}, {"timestamptz", "dmy"}, {"timestamptz(3)", "ymd"},
	} {
		t.Run(c.typeName+" "+c.order, func(t *testing.T) {
			style := value.Style{Zone: loadZone(t, testZones[i%len(testZones)]), DateOrder: c.order}
			o.compare(t, comparison{c.typeName, style, generateDateTime, isExpectedDateTimeDifference, func(texts [][]byte) [][]byte {
				texts = translateOffsets(texts)
				if strings.HasPrefix(c.typeName, "timestamptz") {
					return texts
				}
				return o.translateToLocal(t, c.typeName, style, texts)
			}})
		})
	}
	for _, name := range []string{"time", "time(2)"} {
		t.Run(name, func(t *testing.T) {
			o.compare(t, comparison{
				typeName: name, generate: func(d randomSource) string { return d.mutateText(generateTime(d), dateTimeBytes) },
				isExpectedDifference: isExpectedDateTimeDifference, translate: translateOffsets,
			})
		})
	}
}

// Without source.date_order, a date loads only as the one reading that PostgreSQL's orders give.
func TestNoOrderIsGuessed(t *testing.T) {
	o := newOracle(t)
	dotted := regexp.MustCompile(`^[\s\v]*\d\d?\.\d\d?\.\d{4}`)
	texts := generateTexts(t, generateDateTime)
	got, _ := o.load(t, value.TimestamptzType, value.Style{}, texts)
	for _, order := range []string{"dmy", "mdy"} {
		for i, expected := range o.store(t, value.TimestamptzType, value.Style{DateOrder: order}, translateOffsets(texts)) {
			if got[i].Cause != "" || expected.Refusal != "" || order == "mdy" && dotted.Match(texts[i]) {
				continue
			}
			if problem := describeMismatch(value.TimestamptzType, nil, got[i], expected); problem != "" {
				t.Errorf("%q read as %s: %s", texts[i], order, problem)
			}
		}
	}
}

// generateNearTransition returns a local time, on the clock of either side, close to a change of offset.
func generateNearTransition(d randomSource, location *time.Location) time.Time {
	year := []int{1850 + d.IntN(130), 1980 + d.IntN(70), 2000 + d.IntN(7990)}[d.IntN(3)]
	at := time.Date(year, 1, 1+d.IntN(365), 0, 0, 0, 0, location)
	if start, end := at.ZoneBounds(); !end.IsZero() && d.oneIn(2) {
		at = end
	} else if !start.IsZero() {
		at = start
	}
	_, offset := at.Add(-time.Duration(d.IntN(2))).Zone()
	shift := time.Duration(d.IntN(9)-4)*30*time.Minute + time.Duration(d.IntN(3)-1)*time.Second
	return at.Add(shift).In(time.FixedZone("", offset))
}

func TestOffsetTransitionsMatchPostgreSQL(t *testing.T) {
	o := newOracle(t)
	for _, name := range testZones {
		t.Run(name, func(t *testing.T) {
			zone := loadZone(t, name)
			o.compare(t, comparison{typeName: "timestamptz", style: value.Style{Zone: zone}, generate: func(d randomSource) string {
				layout := d.pick(time.DateTime, time.DateTime, time.DateTime+".9999999", time.DateOnly, time.DateTime+"-07:00:00")
				return generateNearTransition(d, zone.Location()).Add(time.Duration(d.IntN(2)) * (time.Second - 1)).Format(layout)
			}})
		})
	}
}

func TestParseTime(t *testing.T) {
	zone := loadZone(t, "Europe/Berlin")
	for text, expected := range map[string]string{
		"2024-01-31": "2024-01-30T23:00:00Z", "20240731": "2024-07-30T22:00:00Z", "2024-01-31 18:30": "2024-01-31T17:30:00Z",
		"2024-01-31T18:30:00-03:00": "2024-01-31T21:30:00Z", "31 Jan 2024": "2024-01-30T23:00:00Z", "0001-01-01": "0000-12-31T23:06:32Z",
	} {
		at, err := value.ParseTime(text, zone)
		if got := time.UnixMicro(at).UTC().Format(time.RFC3339); err != nil || got != expected {
			t.Errorf("%s: got %s, %v; expected %s", text, got, err, expected)
		}
	}
	for _, text := range []string{"", "soon", "01/02/2024", "2024-02-30", "yesterday"} {
		if _, err := value.ParseTime(text, zone); err == nil || !strings.Contains(err.Error(), "2024-01-31") {
			t.Errorf("%q: got %v, expected an error with an example", text, err)
		}
	}
}
