package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
)

// storedSale is a row of a fact table, or a parked one, which has only its order and amount.
type storedSale struct {
	Order, Amount int
	Parked        bool
	Sold          int64
	DateKey       string
	// Keys has one for each lookup, with 0 for NULL.
	Keys []int64
}

const unknownKey = -1

// expectedSales returns, by amount, the rows that must be stored or parked, and the expected count of each.
func (f *fact) expectedSales() (sales map[int]sale, times map[int]int) {
	sales, times = map[int]sale{}, map[int]int{}
	byOrder, lastOfPath := map[int]int{}, map[string]*delivery{}
	for _, d := range f.loaded {
		lastOfPath[d.path] = d
	}
	for _, d := range f.loaded {
		for _, s := range d.sales {
			if d.rejected[s.amount] || !f.keyed && lastOfPath[d.path] != d {
				continue
			}
			if f.keyed {
				delete(times, byOrder[s.order])
			}
			sales[s.amount], byOrder[s.order] = s, s.amount
			times[s.amount]++
		}
	}
	return sales, times
}

func (w *warehouse) readSales(f *fact) []storedSale {
	if !w.tableExists(f.sqlName) {
		return nil
	}
	var keys []string
	for _, l := range f.lookups {
		keys = append(keys, "coalesce("+l.role+"sk, 0)")
	}
	rows := queryRows[storedSale](w, fmt.Sprintf("select order_id, amount, false, %s, date_key::text, array[%s]::bigint[] from %s",
		w.microsSQL(w.localTimestampSQL("sold_at", f.timeType)), strings.Join(keys, ", "), f.sqlName))
	if len(w.seenRuns) == 0 {
		return rows
	}
	return append(rows, queryRows[storedSale](w,
		`select ("row" ->> 'order_id')::int, abs(("row" ->> 'amount')::int), true, 0, '', '{}'::bigint[] from starload.parked
			where fact = '`+f.name+"'")...)
}

// checkSales requires that no row is lost or duplicated, and that each was rejected or loaded as its policy says.
func (w *warehouse) checkSales(f *fact) {
	w.t.Helper()
	for _, d := range w.accepted {
		if slices.Contains(f.loaded, d) {
			w.checkRejects(f, d)
		}
	}
	sales, times := f.expectedSales()
	stored := map[int]bool{}
	for _, got := range w.readSales(f) {
		s := sales[got.Amount]
		times[got.Amount]--
		if times[got.Amount] < 0 || s.order != got.Order {
			w.t.Fatalf("%s has a row too many: %+v", f.name, got)
		}
		if got.Parked {
			continue
		}
		stored[got.Amount] = true
		if s.bad || got.Sold != s.sold || got.DateKey != w.formatTime(s.sold, "20060102") {
			w.t.Fatalf("%s has %+v for %+v", f.name, got, s)
		}
		if f.stored != nil && !f.stored[got.Amount] && !w.isConcurrent && f.hasMiss(s, config.Park, config.Fail) {
			w.t.Fatalf("%s has loaded %+v, for which there is no version", f.name, got)
		}
	}
	f.stored = stored
	for amount, missing := range times {
		if missing > 0 {
			w.t.Fatalf("%s has lost %+v", f.name, sales[amount])
		}
	}
}

func (w *warehouse) checkRejects(f *fact, d *delivery) {
	w.t.Helper()
	for _, s := range d.sales {
		// A placeholder may have come before the row or after it.
		mayFail := f.anyLookup(s, func(l *lookup, r row, found bool) bool {
			return l.onMiss == config.Fail && (!found || r.hasFlag("is_inferred"))
		})
		if d.rejected[s.amount] && !s.bad && !mayFail || !d.rejected[s.amount] && f.hasMiss(s, config.Fail) {
			w.t.Fatalf("%s: rejected is %t for %+v", d.path, d.rejected[s.amount], s)
		}
	}
}

// anyLookup reports whether test is true for the result of any lookup of s.
func (f *fact) anyLookup(s sale, test func(l *lookup, r row, found bool) bool) bool {
	for i, l := range f.lookups {
		if member, at, complete := s.lookupInput(i, l); complete {
			if r, found := l.dimension.findVersion(member, at); test(l, r, found) {
				return true
			}
		}
	}
	return false
}

// hasMiss reports whether a lookup with one of the policies has no version for a sale.
func (f *fact) hasMiss(s sale, policies ...config.OnMiss) bool {
	return f.anyLookup(s, func(l *lookup, _ row, found bool) bool { return !found && slices.Contains(policies, l.onMiss) })
}

// checkKeys runs after factload. It requires that every fact has the key for its event time, and that no resolvable row is parked.
func (w *warehouse) checkKeys(f *fact) {
	w.t.Helper()
	sales, _ := f.expectedSales()
	for _, got := range w.readSales(f) {
		s := sales[got.Amount]
		if got.Parked && !s.bad && !f.hasMiss(s, config.Park, config.Fail) {
			w.t.Fatalf("%s keeps %+v parked, though it has its versions", f.name, s)
		}
		for i, key := range got.Keys {
			if expected := f.lookups[i].expectedKey(s, i); key != expected {
				w.t.Fatalf("%s: order %d has %ssk %d, and the model has %d (0 is NULL, -2 a missing placeholder)", f.name, s.order,
					f.lookups[i].role, key, expected)
			}
		}
	}
}

func (l *lookup) expectedKey(s sale, i int) int64 {
	const missingPlaceholder = -2
	member, at, complete := s.lookupInput(i, l)
	switch r, found := l.dimension.findVersion(member, at); {
	case !complete:
		return unknownKey
	case found:
		return r.Surrogate
	case l.onMiss == config.Infer:
		return missingPlaceholder
	case l.onMiss == config.Null:
		return 0
	default:
		return unknownKey
	}
}
