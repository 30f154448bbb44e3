package configgen

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

func startOfYear(year int) int64 {
	return time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
}

var (
	// A start before farPast that most members share is the table's value for the setting beginning.
	farPast          = startOfYear(1971)
	defaultBeginning = startOfYear(1900)
)

// parseBound returns the start or end of a range in Unix microseconds, and math.MaxInt64 for NULL or an invalid value.
// Values without a zone are read in UTC, where every day has the same length.
func (d *existingDimension) parseBound(setting string, row int) int64 {
	t, err := value.ParseTime(d.layout[setting].values[row], nil)
	if err != nil {
		return math.MaxInt64
	}
	return t
}

func (d *existingDimension) getValidFrom(row int) int64 { return d.parseBound("valid_from", row) }
func (d *existingDimension) getValidTo(row int) int64   { return d.parseBound("valid_to", row) }
func (d *existingDimension) isOpen(row int) bool {
	return d.getValidTo(row) >= dimension.OpenEndThreshold
}

func (d *existingDimension) isEmptyRange(row int) bool {
	return d.hasRanges() && d.getValidTo(row) <= d.getValidFrom(row)
}

// groupVersionsByMember returns each member's rows, in time order.
func (d *existingDimension) groupVersionsByMember() map[string]rowIndexes {
	histories := map[string]rowIndexes{}
	for _, row := range d.members {
		key := joinValues(d.key, row)
		histories[key] = append(histories[key], row)
	}
	for _, versions := range histories {
		slices.SortFunc(versions, func(a, b int) int {
			return cmp.Or(cmp.Compare(d.getValidFrom(a), d.getValidFrom(b)), cmp.Compare(d.getValidTo(a), d.getValidTo(b)))
		})
	}
	return histories
}

// listAdjacentVersions returns each version with the one after it.
func (d *existingDimension) listAdjacentVersions() (pairs [][2]int) {
	for _, versions := range d.groupVersionsByMember() {
		for i := 1; i < len(versions); i++ {
			pairs = append(pairs, [2]int{versions[i-1], versions[i]})
		}
	}
	return pairs
}

// findMostFrequent returns the most frequent of the values, the least of them in a tie, and its count.
func findMostFrequent[V cmp.Ordered](counts map[V]int) (value V, count int) {
	for v, n := range counts {
		if n > count || n == count && v < value {
			value, count = v, n
		}
	}
	return value, count
}

// formatTimeSetting formats a stored time for a setting: as an ISO date if it is yyyymmdd or midnight, else unchanged.
func (d *existingDimension) formatTimeSetting(stored string) string {
	if isDigits([]byte(stored)) && len(stored) == len("20240131") {
		return stored[:4] + "-" + stored[4:6] + "-" + stored[6:]
	}
	day, _, _ := strings.Cut(stored, " ")
	exact, exactErr := value.ParseTime(stored, d.zone)
	if midnight, err := value.ParseTime(day, d.zone); cmp.Or(err, exactErr) == nil && midnight == exact {
		return day
	}
	return stored
}

// writeStart writes beginning if most first versions share a start before farPast, and otherwise first_version = "observed".
func (d *existingDimension) writeStart(b *block) {
	histories := d.groupVersionsByMember()
	starts := map[string]int{}
	stored := d.layout["valid_from"].values
	for _, versions := range histories {
		if d.getValidFrom(versions[0]) < farPast {
			starts[stored[versions[0]]]++
		}
	}
	if start, count := findMostFrequent(starts); count*2 > len(histories) {
		b.writeSetting("beginning", quoteString(d.formatTimeSetting(start)), "where each member's first version starts")
		return
	}
	b.writeSetting("first_version", quoteString(string(config.FromObserved)), `or "beginning", so that older facts find it too`)
	if len(d.members) == 0 {
		return
	}
	earliest := slices.MinFunc(d.members, func(a, b int) int { return cmp.Compare(d.getValidFrom(a), d.getValidFrom(b)) })
	if d.getValidFrom(earliest) < defaultBeginning {
		b.writeSetting("beginning", quoteString(d.formatTimeSetting(stored[earliest])), "the earliest start in the table")
	}
}

// writeEnds writes layout.open_end and layout.end.
func (d *existingDimension) writeEnds(b *block) {
	end := d.layout["valid_to"]
	ends := map[string]int{}
	for _, row := range d.members {
		if d.isOpen(row) {
			ends[end.values[row]]++
		}
	}
	note := "what open versions end with"
	if len(ends) > 1 {
		note = "CHECK: open versions end in several ways, and a load needs one"
	}
	switch open, count := findMostFrequent(ends); {
	case open == nullValue:
		b.writeSetting("open_end", quoteString("null"), note)
	case count > 0:
		b.writeSetting("open_end", quoteString(d.formatTimeSetting(open)), note)
	case d.getCatalogColumn(end).NotNull:
		b.writeDisabledSetting("open_end", quoteString("9999-12-31"), "the default; no open version shows it")
	default:
		b.writeSetting("open_end", quoteString("null"), "a guess; no open version shows it")
	}
	d.writeEndKind(b)
}

// writeEndKind infers layout.end from the most frequent gap between a version's end and the next version's start.
func (d *existingDimension) writeEndKind(b *block) {
	const second, day = int64(time.Second / time.Microsecond), int64(24 * time.Hour / time.Microsecond)
	gaps := map[int64]int{}
	for _, pair := range d.listAdjacentVersions() {
		if gap := d.getValidFrom(pair[1]) - d.getValidTo(pair[0]); gap >= 0 && gap <= day {
			gaps[gap]++
		}
	}
	inclusive := quoteString(string(config.Inclusive))
	step := day
	if t := d.getCatalogColumn(d.layout["valid_to"]).Type; pg.IsTimestamp(t) {
		step = 1
		if t.Mod >= 0 {
			step = second / int64(math.Pow10(int(t.Mod)))
		}
	}
	switch gap, count := findMostFrequent(gaps); {
	case count == 0:
		b.writeDisabledSetting("end", inclusive, "if valid_to is the last day that counts; no two versions show it")
	case gap == step:
		b.writeSetting("end", inclusive, "each version starts just after the one before it ends")
	case gap > 0 && (gap <= second || gap == day):
		b.writeComment("CHECK: versions end %s before the next one starts. A fact in between finds no version.",
			time.Duration(gap)*time.Microsecond)
	}
}
