package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// layout is where a source system puts its extracts.
type layout int

const (
	datedDirectories layout = iota
	datedFiles
	undatedFiles
	stagingTable
	asOfQuery
	layoutCount
)

var firstDay = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

func formatDay(day int) string { return firstDay.AddDate(0, 0, day).Format(time.DateOnly) }

// sale is one revision of a true fact. Its receipt number identifies the fact.
type sale struct{ receipt, day, minute, customer, cents int }

func (s sale) formatFields() []string {
	soldAt := fmt.Sprintf("%s %02d:%02d:00Z", formatDay(s.day), s.minute/60, s.minute%60)
	return []string{fmt.Sprint(s.receipt), fmt.Sprint("C", s.customer), soldAt, fmt.Sprint(s.cents)}
}

// extract is a file, the content of the staging table, or one day of the query's table.
// Its slices are replaced and never modified, so a shallow copy is a snapshot.
type extract struct {
	day int
	// serial is the number in a file's name.
	serial int
	sales  []sale
	// previousSales is the content before the last repricing, if nothing else has changed since.
	previousSales []sale
	isCompressed  bool
	// isStale is true if another extract has the same facts, and is the one that the source system corrects.
	isStale bool
	// hasSharedFacts is true if its facts were also exported under another name.
	hasSharedFacts bool
	// wasRelocated is true if its path has changed since it was first exported.
	wasRelocated bool
}

// exportState is all that withdrawing an export restores.
type exportState struct {
	rootDirectory string
	extracts      []extract
	// exported has the latest exported revision of each fact, by receipt number: the expected content of the fact table.
	exported map[int]sale
	// delayedWindow is a rolling window that was generated and has not arrived yet.
	delayedWindow *extract
}

func (s exportState) clone() exportState {
	s.extracts, s.exported = slices.Clone(s.extracts), maps.Clone(s.exported)
	return s
}

// sourceSystem generates the true facts and members, and exports them.
type sourceSystem struct {
	random
	exportState
	settings  *settings
	customers *customerHistory
	// minRowCount is the least number of rows in a new extract.
	minRowCount int
	// hasCoarseTimes gives all sales of a day one event time, so that many agree in event time and lookup key.
	hasCoarseTimes bool

	lastDay, lastReceipt, lastSerial int
	// skippedDays have not been exported yet, though later days have.
	skippedDays []int
	// purgedDays had files deleted whose facts are still true.
	purgedDays map[int]bool
	// asOfDay is the day that the query is to be run for.
	asOfDay int
}

func newSourceSystem(r random, s *settings) *sourceSystem {
	return &sourceSystem{
		random: r, settings: s, customers: newCustomerHistory(), purgedDays: map[int]bool{},
		rootDirectory: "in", exported: map[int]sale{},
		minRowCount: pickOne(r, 6, 6, 6, 6, 14, 14, 150), hasCoarseTimes: r.isOneIn(4),
	}
}

func (s *sourceSystem) allocateSerial() int {
	s.lastSerial++
	return s.lastSerial
}

func (s *sourceSystem) allocateReceipt() int {
	s.lastReceipt++
	return s.lastReceipt
}

// advanceDay returns the next day to export. It sometimes skips one, which is exported late.
func (s *sourceSystem) advanceDay() int {
	s.lastDay++
	if s.isOneIn(3) {
		s.skippedDays = append(s.skippedDays, s.lastDay)
		s.lastDay++
	}
	s.customers.extendTo(s.random, s.lastDay)
	return s.lastDay
}

// generateSales returns count new facts. The day's newest customer, whose snapshot may be outstanding, has many of them.
func (s *sourceSystem) generateSales(day, count int) []sale {
	sales := make([]sale, count)
	customerCount := len(s.customers.cities[day])
	for i := range sales {
		sales[i] = sale{s.allocateReceipt(), day, 12 * 60, min(s.IntN(customerCount+2), customerCount-1), 1 + s.IntN(1_000_000)}
		if !s.hasCoarseTimes {
			sales[i].minute = s.IntN(23 * 60)
		}
	}
	return sales
}

// generateBatch returns the new facts of one extract. Sometimes two of them differ only in their receipt numbers.
func (s *sourceSystem) generateBatch(day int) []sale {
	sales := s.generateSales(day, s.minRowCount+s.IntN(4))
	if s.isOneIn(4) {
		sales = append(sales, s.renumberSales(sales[:1])...)
	}
	return sales
}

// renumberSales returns other facts with the same values.
func (s *sourceSystem) renumberSales(sales []sale) []sale {
	return mapSales(sales, func(sale *sale) { sale.receipt = s.allocateReceipt() })
}

// repriceSales returns a copy in which the first count sales have other amounts.
func (s *sourceSystem) repriceSales(sales []sale, count int) []sale {
	return append(mapSales(sales[:count], func(sale *sale) { sale.cents += 1 + s.IntN(1000) }), sales[count:]...)
}

func mapSales(sales []sale, modify func(*sale)) []sale {
	result := slices.Clone(sales)
	for i := range result {
		modify(&result[i])
	}
	return result
}

// getExportedSales returns the exported facts of the days from first to last, by receipt number.
func (s *sourceSystem) getExportedSales(first, last int) []sale {
	var sales []sale
	for _, receipt := range slices.Sorted(maps.Keys(s.exported)) {
		if sale := s.exported[receipt]; first <= sale.day && sale.day <= last {
			sales = append(sales, sale)
		}
	}
	return sales
}

// addExtract exports sales as a new extract, which the staging table holds in place of the last one.
func (s *sourceSystem) addExtract(day int, sales []sale) *extract {
	if s.settings.layout == stagingTable {
		s.extracts = nil
	}
	e := extract{day: day, serial: s.allocateSerial()}
	if s.settings.layout == datedDirectories && len(s.getExportedSales(day, day)) == 0 {
		e.serial = 0 // every day has a part-0.csv
	}
	s.extracts = append(s.extracts, e)
	added := &s.extracts[len(s.extracts)-1]
	s.setSales(added, sales)
	return added
}

// setSales replaces the content of e. Facts that it no longer has were not true.
func (s *sourceSystem) setSales(e *extract, sales []sale) {
	for _, sale := range e.sales {
		delete(s.exported, sale.receipt)
	}
	for _, sale := range sales {
		s.exported[sale.receipt] = sale
	}
	e.sales = sales
	e.previousSales = nil
	s.asOfDay = e.day
}

// pickExtract returns a random extract for which isEligible is true, or nil.
func (s *sourceSystem) pickExtract(isEligible func(*extract) bool) *extract {
	for _, i := range s.Perm(len(s.extracts)) {
		if isEligible(&s.extracts[i]) {
			return &s.extracts[i]
		}
	}
	return nil
}

// removeExtracts deletes the files of day, and returns those that were not stale.
func (s *sourceSystem) removeExtracts(day int) []extract {
	removed := slices.DeleteFunc(slices.Clone(s.extracts), func(e extract) bool { return e.day != day || e.isStale })
	s.extracts = slices.DeleteFunc(s.extracts, func(e extract) bool { return e.day == day })
	return removed
}

// formatFiles returns the uncompressed content of every file, by path.
func (s *sourceSystem) formatFiles() map[string]string {
	files := map[string]string{"starload.toml": s.settings.formatTOML(s.rootDirectory)}
	for day := range s.customers.isExported {
		files[fmt.Sprintf("%s/customers_%s.csv", s.rootDirectory, formatDay(day))] = s.customers.formatSnapshot(day)
	}
	if !s.settings.hasFiles() {
		return files
	}
	for _, e := range s.extracts {
		lines := []string{"receipt,customer_id,sold_at,cents"}
		for _, sale := range e.sales {
			lines = append(lines, strings.Join(sale.formatFields(), ","))
		}
		path := strings.NewReplacer("{date}", formatDay(e.day), "*.csv*",
			fmt.Sprint(e.serial, ".csv")).Replace(pathPatterns[s.settings.layout])
		if e.isCompressed {
			path += ".gz"
		}
		files[s.rootDirectory+"/"+path] = strings.Join(lines, "\n") + "\n"
	}
	return files
}

// formatStagingSQL returns the statements that fill the staging table.
func (s *sourceSystem) formatStagingSQL() string {
	var rows []string
	for _, e := range s.extracts {
		for _, sale := range e.sales {
			rows = append(rows, "('"+strings.Join(sale.formatFields(), "', '")+"')")
		}
	}
	return "delete from staged; insert into staged values " + strings.Join(rows, ", ")
}
