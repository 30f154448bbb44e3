package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// factsQuery returns the stored and the parked facts. It reads the receipt number through jsonb, since it may be unlisted.
const factsQuery = `
	select coalesce(receipt::int, 0), (extract(epoch
		from sold_at - $1::timestamptz) / 60)::int, substr(customer_id, 2)::int, cents, city, is_parked
	from (
		select to_jsonb(f) ->> 'receipt' as receipt, sold_at, d.customer_id, cents, coalesce(city, '') as city, false as is_parked
		from fact_sales f left join dim_customer d using (customer_sk)
		union all
		select "row" ->> 'receipt', ("row" ->> 'sold_at')::timestamptz, "row" ->> 'customer_id', ("row" ->> 'cents')::int, '', true
		from starload.parked
	) facts`

// readFacts returns how often each row is stored or parked. It requires that each has the version of its event time.
func (o *operator) readFacts() map[sale]int {
	o.t.Helper()
	ctx := o.t.Context()
	pool := o.warehouse.pool
	rowCounts := map[sale]int{}
	if !o.hasFactTable {
		requireNoError(o.t, pool.QueryRow(ctx, "select to_regclass('fact_sales') is not null").Scan(&o.hasFactTable))
		if !o.hasFactTable {
			return rowCounts
		}
	}
	var (
		row      sale
		minutes  int
		city     string
		isParked bool
	)
	events := map[string]bool{}
	rows, _ := pool.Query(ctx, factsQuery, pgx.QueryExecModeExec, firstDay)
	_, err := pgx.ForEachRow(rows, []any{&row.receipt, &minutes, &row.customer, &row.cents, &city, &isParked}, func() error {
		row.day, row.minute = minutes/(24*60), minutes%(24*60)
		rowCounts[o.projectStoredColumns(row)]++
		if expected := o.source.customers.getExpectedCity(row.customer, row.day); city != expected {
			return fmt.Errorf("fact %v (parked: %t) has city %q, expected %q", row.formatFields(), isParked, city, expected)
		}
		events[eventParked] = events[eventParked] || isParked
		events[eventPlaceholder] = events[eventPlaceholder] || !isParked && city == ""
		return nil
	})
	requireNoError(o.t, err)
	for name, hasOccurred := range events {
		if hasOccurred {
			o.counts.add(name)
		}
	}
	return rowCounts
}

func (o *operator) projectStoredColumns(s sale) sale {
	if !o.settings.listsReceipt {
		s.receipt = 0
	}
	return s
}

// checkFacts requires that rowCounts has each true fact once, in its revision of either before or after, and nothing else.
// A fact that only one of the two has may be absent. With before equal to after, the comparison is exact.
func (o *operator) checkFacts(rowCounts map[sale]int, before, after map[int]sale) {
	o.t.Helper()
	remaining := maps.Clone(rowCounts)
	consumeRow := func(s sale) bool {
		s = o.projectStoredColumns(s)
		if remaining[s] == 0 {
			return false
		}
		remaining[s]--
		return true
	}
	var problems []string
	var changed, optional []int
	all := maps.Clone(before)
	maps.Copy(all, after)
	// Unchanged facts are matched first, since rows without a receipt number can be equal.
	for _, receipt := range slices.Sorted(maps.Keys(all)) {
		switch {
		case before[receipt] == sale{} || after[receipt] == sale{}:
			optional = append(optional, receipt)
		case before[receipt] != after[receipt]:
			changed = append(changed, receipt)
		case !consumeRow(after[receipt]):
			problems = append(problems, fmt.Sprint("missing: ", after[receipt].formatFields()))
		}
	}
	for _, receipt := range changed {
		if !consumeRow(after[receipt]) && !consumeRow(before[receipt]) {
			problems = append(problems, fmt.Sprint("missing: ", after[receipt].formatFields()))
		}
	}
	for _, receipt := range optional {
		consumeRow(all[receipt])
	}
	missingCount := len(problems)
	for row, count := range remaining {
		problems = append(problems, slices.Repeat([]string{fmt.Sprint("duplicated or outdated: ", row.formatFields())}, count)...)
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		o.t.Fatalf("after %q, %d facts are missing and %d rows are duplicated or outdated; the first:\n%s",
			o.lastAction, missingCount, len(problems)-missingCount, strings.Join(problems[:min(len(problems), 6)], "\n"))
	}
}
