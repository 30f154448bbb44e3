package operator

import (
	"fmt"
	"strings"
)

var pathPatterns = map[layout]string{
	datedDirectories: "day={date}/part-*.csv*",
	datedFiles:       "sales_{date}_*.csv*",
	undatedFiles:     "sales_*.csv*",
}

// settings is the configuration of one seed.
type settings struct {
	layout layout
	// listsReceipt is true if the receipt number is stored. Every source has it.
	listsReceipt, hasKey bool
	onMiss, onRepeat     string
}

// newSettings gives any 20 consecutive seeds every layout: keyed once, keyless twice, and once with an unlisted receipt number.
func newSettings(r random, seed uint64) *settings {
	variant := seed / uint64(layoutCount) % 4
	s := &settings{layout: layout(seed % uint64(layoutCount)), listsReceipt: variant != 0, hasKey: variant == 1,
		onMiss: pickOne(r, "park", "infer")}
	if variant == 2 && r.isOneIn(2) {
		s.onRepeat = "replace"
	}
	return s
}

func (s *settings) hasFiles() bool { return pathPatterns[s.layout] != "" }

func (s *settings) formatTOML(rootDirectory string) string {
	lines := []string{
		`cache_dir = "cache"`,
		`[[dimension]]`, `name = "customer"`, `source.path = "` + rootDirectory + `/customers_{date}.csv"`, `key = ["customer_id"]`,
		`type2 = ["city"]`,
		`[[fact]]`, `name = "sales"`, `event_time = "sold_at"`,
	}
	switch s.layout {
	case stagingTable:
		lines = append(lines, `source.table = "staged"`)
	case asOfQuery:
		lines = append(lines, `source.query = "select * from staged where sold_at >= @as_of and sold_at < @as_of + interval '24 hours'"`)
	default:
		lines = append(lines, fmt.Sprintf("source.path = %q", rootDirectory+"/"+pathPatterns[s.layout]))
	}
	if s.listsReceipt {
		lines = append(lines, `columns = ["receipt", "cents"]`, `types = { receipt = "integer", cents = "integer" }`)
	} else {
		lines = append(lines, `columns = ["cents"]`, `types = { cents = "integer" }`)
	}
	if s.hasKey {
		lines = append(lines, `key = ["receipt"]`)
	}
	if s.onRepeat != "" && !s.hasKey {
		lines = append(lines, fmt.Sprintf("on_repeat = %q", s.onRepeat))
	}
	lines = append(lines, `[[fact.lookup]]`, `dimension = "customer"`, fmt.Sprintf("on_miss = %q", s.onMiss))
	return strings.Join(lines, "\n") + "\n"
}
