package model

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// sale is a fact's source row.
type sale struct {
	// amount identifies the row's content: no two different rows share one.
	order, amount int
	// shipped is 0 for NULL.
	sold, shipped int64
	// members has one for each lookup.
	members []int
	bad     bool
}

// nullMember represents a NULL key.
const nullMember = -1

// deliverSales writes a random delivery for a fact table, and reports whether it needs --replace.
func (w *warehouse) deliverSales(f *fact) (replaces bool) {
	d := &delivery{path: f.name + time.Date(2025, 1, len(f.written)+1, 0, 0, 0, 0, time.UTC).Format("_2006-01-02.csv")}
	if len(f.written) > 0 && (f.keyed || !w.isConcurrent) && w.oneIn(3) {
		earlier := pickOne(w.random, f.written...)
		replaces = !f.keyed
		if replaces || w.oneIn(2) {
			d.path = earlier.path
		}
		d.sales = w.redeliverSales(f, earlier)
	}
	for range 1 + w.IntN(w.sales) {
		s := w.newSale(f)
		// Without a key these are two facts, and with one they collapse.
		d.sales = append(d.sales, s)
		if w.oneIn(10) {
			d.sales = append(d.sales, s)
		}
	}
	slices.SortStableFunc(d.sales, func(a, b sale) int { return a.members[0] - b.members[0] })
	header, rows := []string{"order_id", "amount", "sold_at", "shipped_at"}, make([]string, len(d.sales))
	for _, l := range f.lookups {
		header = append(header, l.dimension.key.columnNames(l.role)...)
	}
	for i, s := range d.sales {
		rows[i] = w.formatSale(f, s)
		if i > 0 && d.sales[i-1].amount == s.amount {
			rows[i] = rows[i-1]
		}
	}
	w.writeCSV(d.path, header, rows)
	f.written = append(f.written, d)
	f.addPending(d)
	return replaces
}

// redeliverSales returns some orders of an earlier delivery, half of them changed.
func (w *warehouse) redeliverSales(f *fact, earlier *delivery) (sales []sale) {
	taken := map[int]bool{}
	for _, s := range earlier.sales {
		if taken[s.order] || w.oneIn(4) {
			continue
		}
		taken[s.order] = true
		if w.oneIn(2) {
			changed := w.newSale(f)
			changed.order, s = s.order, changed
		}
		sales = append(sales, s)
	}
	return sales
}

func (w *warehouse) newSale(f *fact) sale {
	// Most times lie on or next to the edge of a range.
	randomTime := func() int64 {
		return w.tickTime(w.IntN(w.ticks+4)-2) + pickOne[int64](w.random, 0, 0, -1, 1, 7_200_000_000)
	}
	s := sale{order: w.nextSerial(), amount: w.lastSerial, sold: randomTime(), bad: w.oneIn(15)}
	if f.timeType == "date" {
		s.sold = w.startOfDay(s.sold)
	}
	if !w.oneIn(5) {
		s.shipped = randomTime()
	}
	for range f.lookups {
		// No dimension ever delivers the last of these members.
		member := w.IntN(w.members + 1)
		if w.oneIn(12) {
			member = nullMember
		}
		s.members = append(s.members, member)
	}
	return s
}

func (w *warehouse) formatSale(f *fact, s sale) string {
	fields := []string{fmt.Sprint(s.order), fmt.Sprint(s.amount), w.formatLocal(s.sold), ""}
	switch {
	case s.bad && f.existing && s.amount%(2+w.sales/50) == 0:
		// Only the server sees what is wrong with this. Such rows are slow to find, so there are few.
		fields[1] = "-" + fields[1]
	case s.bad:
		fields[1] += "x"
	}
	if f.timeType == "date" {
		fields[2] = w.formatTime(s.sold, time.DateOnly)
	}
	if s.shipped != 0 {
		fields[3] = w.formatTime(s.shipped, time.RFC3339Nano)
	}
	for i, l := range f.lookups {
		key := l.dimension.key.format(w.random, max(s.members[i], 0))
		if s.members[i] == nullMember {
			key[0] = ""
		}
		fields = append(fields, key...)
	}
	return strings.Join(fields, ",")
}

// lookupInput returns the member and time of a lookup, and false if either is NULL.
func (s sale) lookupInput(i int, l *lookup) (member int, at int64, complete bool) {
	at = s.sold
	if l.shipped {
		at = s.shipped
	}
	return s.members[i], at, s.members[i] != nullMember && at != 0
}
