package operator

import (
	"fmt"
	"slices"
)

// intent is what an export means, which the operator knows and Starload has to find out.
type intent int

const (
	// addsNothing exports change only the names or the form of files. They must not be refused.
	addsNothing intent = iota
	// addsFacts exports have only facts that were never exported.
	addsFacts
	// addsSimilarFacts exports have only new facts, which resemble loaded ones.
	addsSimilarFacts
	// revisesExtract exports have every fact of one earlier extract.
	revisesExtract
	// removesFacts exports correct an earlier extract, and lack some of its facts.
	removesFacts
	// regroupsFacts exports have facts of several earlier extracts, or some facts of one.
	regroupsFacts
)

// minSharedRowCount is how many unchanged rows an export under a new identity keeps, so that its overlap can be detected.
const minSharedRowCount = 4

// exportKind is one way of exporting. Its apply function returns false, and exports nothing, if the state does not allow it.
type exportKind struct {
	name    string
	intent  intent
	layouts []layout
	apply   func(*sourceSystem) bool
}

func (k *exportKind) getEventName() string { return "export: " + k.name }

var (
	allLayouts    = []layout{datedDirectories, datedFiles, undatedFiles, stagingTable, asOfQuery}
	fileLayouts   = []layout{datedDirectories, datedFiles, undatedFiles}
	windowLayouts = []layout{datedFiles, undatedFiles, stagingTable}
	partLayouts   = []layout{datedDirectories}

	newDayKind   = &exportKind{"new day", addsFacts, allLayouts, (*sourceSystem).exportNewDay}
	compressKind = &exportKind{"files compressed", addsNothing, fileLayouts, (*sourceSystem).compressFiles}
	moveKind     = &exportKind{"directory moved", addsNothing, allLayouts, (*sourceSystem).moveDirectory}

	exportKinds = []*exportKind{
		newDayKind, compressKind, moveKind,
		{"file renamed", addsNothing, fileLayouts, (*sourceSystem).renameFile},
		{"file copied", addsNothing, fileLayouts, (*sourceSystem).copyFile},
		{"late day", addsFacts, allLayouts, (*sourceSystem).exportSkippedDay},
		{"late part", addsFacts, fileLayouts, (*sourceSystem).exportLatePart},
		{"other till, equal but for the receipt numbers", addsSimilarFacts, fileLayouts, (*sourceSystem).exportEqualSales},
		{"other till, in place of the first", addsSimilarFacts, []layout{datedDirectories, stagingTable},
			(*sourceSystem).exportSimilarSales},
		{"grown in place", revisesExtract, allLayouts, (*sourceSystem).growExtract},
		{"amounts corrected in place", revisesExtract, allLayouts, (*sourceSystem).correctAmounts},
		{"correction reverted", revisesExtract, allLayouts, (*sourceSystem).revertCorrection},
		{"times corrected in place", revisesExtract, []layout{datedDirectories, datedFiles, asOfQuery}, (*sourceSystem).correctTimes},
		{"customer corrected in place", removesFacts, allLayouts, (*sourceSystem).correctCustomer},
		{"row removed in place", removesFacts, allLayouts, (*sourceSystem).removeRow},
		{"parts corrected under new names", regroupsFacts, []layout{datedDirectories, datedFiles}, (*sourceSystem).replaceParts},
		{"parts merged or split", regroupsFacts, partLayouts, (*sourceSystem).repartitionDay},
		{"rolling window", regroupsFacts, windowLayouts, (*sourceSystem).exportRollingWindow},
		{"late rolling window", regroupsFacts, []layout{datedFiles}, (*sourceSystem).exportDelayedWindow},
		{"week over its days", regroupsFacts, windowLayouts, (*sourceSystem).exportWeek},
		{"week over its days, one repriced", regroupsFacts, windowLayouts, (*sourceSystem).exportRepricedWeek},
	}
)

// applyRandomExport makes one export that the layout and the state allow, and returns its kind.
func (s *sourceSystem) applyRandomExport() *exportKind {
	if len(s.extracts) == 0 {
		s.exportNewDay()
		return newDayKind
	}
	for {
		// A kind that few layouts have is drawn more often in those.
		kind := pickOne(s.random, exportKinds...)
		if slices.Contains(kind.layouts, s.settings.layout) && (len(kind.layouts) <= 2 || s.isOneIn(2)) && kind.apply(s) {
			return kind
		}
	}
}

func isCurrent(e *extract) bool { return !e.isStale }

func (s *sourceSystem) exportDay(day int) {
	s.addExtract(day, s.generateBatch(day))
	for s.settings.layout == datedDirectories && s.isOneIn(3) {
		s.addExtract(day, s.generateBatch(day))
	}
}

func (s *sourceSystem) exportNewDay() bool {
	s.exportDay(s.advanceDay())
	return true
}

func (s *sourceSystem) exportSkippedDay() bool {
	if len(s.skippedDays) == 0 {
		return false
	}
	s.exportDay(s.skippedDays[0])
	s.skippedDays = s.skippedDays[1:]
	return true
}

func (s *sourceSystem) exportLatePart() bool {
	day := pickOne(s.random, s.extracts...).day
	s.addExtract(day, s.generateBatch(day))
	return true
}

// exportEqualSales adds a file whose stored columns equal those of all, or of two, rows of an earlier file.
func (s *sourceSystem) exportEqualSales() bool {
	e := s.pickExtract(func(e *extract) bool { return !e.isStale && !e.hasSharedFacts })
	if e == nil {
		return false
	}
	sales := s.renumberSales(e.sales)
	if s.isOneIn(3) {
		sales = append(sales[:2], s.generateBatch(e.day)...)
	}
	s.addExtract(e.day, sales)
	return true
}

// exportSimilarSales deletes a day's loaded extracts, and exports other facts with the same times and customers.
func (s *sourceSystem) exportSimilarSales() bool {
	e := s.pickExtract(func(e *extract) bool { return !e.isStale && !e.hasSharedFacts })
	if e == nil {
		return false
	}
	day, sales := e.day, s.repriceSales(s.renumberSales(e.sales), len(e.sales))
	s.removeExtracts(day)
	s.purgedDays[day] = true
	s.addExtract(day, sales)
	return true
}

func (s *sourceSystem) compressFiles() bool {
	hasChanged := false
	for i := range s.extracts {
		if e := &s.extracts[i]; !e.isCompressed && !s.isOneIn(3) {
			e.isCompressed = true
			e.wasRelocated = true
			hasChanged = true
		}
	}
	return hasChanged
}

func (s *sourceSystem) moveDirectory() bool {
	s.rootDirectory = fmt.Sprint("in", s.allocateSerial())
	for i := range s.extracts {
		s.extracts[i].wasRelocated = s.settings.hasFiles()
	}
	return true
}

// renameFile leaves stale files alone: under a new name, nothing tells their old values from a correction.
func (s *sourceSystem) renameFile() bool {
	e := s.pickExtract(isCurrent)
	if e != nil {
		e.serial = s.allocateSerial()
		e.wasRelocated = true
		e.hasSharedFacts = e.hasSharedFacts || s.settings.hasKey
	}
	return e != nil
}

// copyFile needs a keyless fact: with a key, a copy is a delivery of its own, whose order against the original is undefined.
func (s *sourceSystem) copyFile() bool {
	e := s.pickExtract(isCurrent)
	if e == nil || s.settings.hasKey {
		return false
	}
	s.extracts = append(s.extracts, extract{day: e.day, serial: s.allocateSerial(), sales: e.sales, isStale: true})
	return true
}

// reviseExtract replaces the sales of a random eligible extract with the result of revise.
func (s *sourceSystem) reviseExtract(isEligible func(*extract) bool, revise func(*extract) []sale) bool {
	e := s.pickExtract(func(e *extract) bool { return !e.isStale && isEligible(e) })
	if e != nil {
		s.setSales(e, revise(e))
	}
	return e != nil
}

func (s *sourceSystem) growExtract() bool {
	return s.reviseExtract(isCurrent, func(e *extract) []sale {
		return slices.Concat(e.sales, s.generateSales(e.day, pickOne(s.random, 1, 3, 2*s.minRowCount)))
	})
}

func (s *sourceSystem) correctAmounts() bool {
	e := s.pickExtract(isCurrent)
	if e != nil {
		previousSales := e.sales
		s.setSales(e, s.repriceSales(e.sales, pickOne(s.random, 1, len(e.sales)/2, len(e.sales), len(e.sales))))
		e.previousSales = previousSales
	}
	return e != nil
}

func (s *sourceSystem) revertCorrection() bool {
	return s.reviseExtract(func(e *extract) bool { return e.previousSales != nil }, func(e *extract) []sale { return e.previousSales })
}

// correctTimes leaves no row equal and no event time in place, so only the extract's identity shows the correction.
func (s *sourceSystem) correctTimes() bool {
	return s.reviseExtract(func(e *extract) bool { return !e.wasRelocated }, func(e *extract) []sale {
		return mapSales(e.sales, func(sale *sale) { sale.minute++ })
	})
}

// correctCustomer counts as a removal, since without a key the old row looks like a fact that the correction lacks.
func (s *sourceSystem) correctCustomer() bool {
	return s.reviseExtract(isCurrent, func(e *extract) []sale {
		sales := slices.Clone(e.sales)
		sale := &sales[s.IntN(len(sales))]
		sale.customer = (sale.customer + 1) % initialCustomerCount
		return sales
	})
}

func (s *sourceSystem) removeRow() bool {
	return s.reviseExtract(func(e *extract) bool { return !e.hasSharedFacts && len(e.sales) > minSharedRowCount+1 },
		func(e *extract) []sale {
			index := s.IntN(len(e.sales))
			return slices.Concat(e.sales[:index], e.sales[index+1:])
		})
}

// rewriteDay deletes the files of a random day, and exports their facts, repriced, in the files that regroup returns.
func (s *sourceSystem) rewriteDay(regroup func([][]sale) [][]sale) bool {
	e := s.pickExtract(func(e *extract) bool { return !e.isStale && !s.purgedDays[e.day] })
	if e == nil {
		return false
	}
	day := e.day
	var parts [][]sale
	for _, part := range s.removeExtracts(day) {
		parts = append(parts, s.repriceSales(part.sales, pickOne(s.random, 1, len(part.sales))))
	}
	for _, sales := range regroup(parts) {
		s.addExtract(day, sales).hasSharedFacts = true
	}
	return true
}

func (s *sourceSystem) replaceParts() bool {
	return s.rewriteDay(func(parts [][]sale) [][]sale { return parts })
}

func (s *sourceSystem) repartitionDay() bool {
	return s.rewriteDay(func(parts [][]sale) [][]sale {
		sales := slices.Concat(parts...)
		if len(parts) > 1 || len(sales) < 2*minSharedRowCount {
			return [][]sale{sales}
		}
		return [][]sale{sales[:len(sales)/2], sales[len(sales)/2:]}
	})
}

// exportWindow exports a new day together with the dayCount - 1 days before it, whose facts pass through revise.
func (s *sourceSystem) exportWindow(dayCount int, revise func([]sale) []sale) bool {
	day := s.lastDay + 1
	original := s.getExportedSales(day-dayCount+1, day)
	if len(original) == 0 {
		return false
	}
	revised := revise(original)
	if s.countExportedRevisions(revised) < minSharedRowCount {
		return false
	}
	s.lastDay = day
	s.customers.extendTo(s.random, day)
	for i := range s.extracts {
		if e := &s.extracts[i]; e.day > day-dayCount {
			e.isStale = true
		}
	}
	s.addExtract(day, slices.Concat(revised, s.generateBatch(day))).hasSharedFacts = true
	s.delayedWindow = &extract{day: day - 1, sales: original, isStale: true}
	return true
}

// countExportedRevisions returns how many of sales equal the latest exported revision.
func (s *sourceSystem) countExportedRevisions(sales []sale) int {
	count := 0
	for _, sale := range sales {
		if s.exported[sale.receipt] == sale {
			count++
		}
	}
	return count
}

func (s *sourceSystem) exportRollingWindow() bool {
	return s.exportWindow(3, func(sales []sale) []sale { return s.repriceSales(sales, s.IntN(2)) })
}

func (s *sourceSystem) exportWeek() bool {
	return s.exportWindow(7, slices.Clone)
}

func (s *sourceSystem) exportRepricedWeek() bool {
	return s.exportWindow(7, func(sales []sale) []sale {
		day := pickOne(s.random, sales...).day
		return mapSales(sales, func(sale *sale) {
			if sale.day == day {
				sale.cents++
			}
		})
	})
}

// exportDelayedWindow delivers the window of the day before the last window. Only one of its facts is new.
func (s *sourceSystem) exportDelayedWindow() bool {
	if s.delayedWindow == nil || s.countExportedRevisions(s.delayedWindow.sales) < minSharedRowCount {
		return false
	}
	window := *s.delayedWindow
	added := s.generateSales(window.day, 1)[0]
	window.serial = s.allocateSerial()
	window.sales = slices.Concat(window.sales, []sale{added})
	s.extracts = append(s.extracts, window)
	s.exported[added.receipt] = added
	s.delayedWindow = nil
	return true
}
