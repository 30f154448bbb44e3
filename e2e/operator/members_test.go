package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const initialCustomerCount = 4

// customerHistory is the source system's dimension. Customers join and move, and none leaves.
type customerHistory struct {
	// cities has, for each day, the city of each customer at its start. Customer i is "C<i>".
	cities [][]string
	// isExported has the days whose snapshots were exported.
	isExported map[int]bool
}

func newCustomerHistory() *customerHistory {
	return &customerHistory{cities: [][]string{slices.Repeat([]string{"Leeds"}, initialCustomerCount)}, isExported: map[int]bool{0: true}}
}

// extendTo generates the history up to day. It stays at 10 customers or fewer, which no dimension guard stops.
func (h *customerHistory) extendTo(r random, day int) {
	for len(h.cities) <= day {
		cities := slices.Clone(h.cities[len(h.cities)-1])
		cities[r.IntN(len(cities))] = pickOne(r, "York", "Bath", "Hull", "Ulm", "Pau")
		if len(cities) < 10 && r.isOneIn(2) {
			cities = append(cities, "Graz")
		}
		h.cities = append(h.cities, cities)
	}
}

// exportSnapshots exports each outstanding snapshot with probability 1/n, and reports whether one is older than an earlier export.
func (h *customerHistory) exportSnapshots(r random, n int) (isLate bool) {
	newestDay := slices.Max(slices.Collect(maps.Keys(h.isExported)))
	for day := range h.cities {
		if !h.isExported[day] && r.isOneIn(n) {
			h.isExported[day] = true
			isLate = isLate || day < newestDay
		}
	}
	return isLate
}

// getExpectedCity returns the city in the last exported snapshot up to day, else in the first that has the customer, else "".
func (h *customerHistory) getExpectedCity(customer, day int) string {
	city := ""
	for snapshotDay, cities := range h.cities {
		if h.isExported[snapshotDay] && customer < len(cities) && (snapshotDay <= day || city == "") {
			city = cities[customer]
		}
	}
	return city
}

func (h *customerHistory) formatSnapshot(day int) string {
	var text strings.Builder
	text.WriteString("customer_id,city\n")
	for customer, city := range h.cities[day] {
		fmt.Fprintf(&text, "C%d,%s\n", customer, city)
	}
	return text.String()
}
