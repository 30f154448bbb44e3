package factload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// candidateFilter selects the facts that may need another key.
type candidateFilter struct {
	// clauses each follow "from <table> f", join the dimension as d, and end in a WHERE clause. Without any, no fact is a candidate.
	clauses    []string
	parameters [][]byte
}

// buildCandidateFilter returns the filter for the dimension's changes since the checkpoint, or for any mismatch if rechecksAll.
// It clears the record of unresolved facts if the filter selects those, since rechecking records them again.
func (r *rekeyer) buildCandidateFilter(ctx context.Context, rechecksAll bool) (filter candidateFilter, err error) {
	join := lookupJoin{r.lookup, r.env.Zone, "d"}
	var affected []int64
	if !rechecksAll {
		if affected, rechecksAll, err = r.checkpoint.FindAffectedVersions(ctx, r.tx); err != nil {
			return filter, err
		}
	}
	if rechecksAll {
		conditions := []string{join.outOfRangeSQL(), join.orphanedSQL()}
		if r.lookup.keyColumns != nil {
			conditions = append(conditions, join.wrongMemberSQL(), join.unresolvedSQL())
		}
		filter.clauses = []string{fmt.Sprintf("left join %s where (%s)", join.joinSQL(), strings.Join(conditions, " or "))}
		return filter, r.checkpoint.ClearUnresolved(ctx, r.tx)
	}
	if len(affected) > 0 {
		// Selecting the affected versions first makes the join so small that the scan of the facts is its only cost.
		layout := r.lookup.layout
		filter.parameters = [][]byte{pg.EncodeBigints(affected)}
		filter.clauses = []string{fmt.Sprintf("join (select * from %s where %s offset 0) d on %s where %s",
			layout.Table.SQL(), layout.SurrogateInSQL("", 1), join.conditionSQL(), join.outOfRangeSQL())}
	}
	hasResolvable, err := r.hasResolvableFacts(ctx)
	if err != nil || !hasResolvable {
		return filter, err
	}
	filter.clauses = append(filter.clauses, fmt.Sprintf("left join %s where %s", join.joinSQL(), join.unresolvedSQL()))
	return filter, r.checkpoint.ClearUnresolved(ctx, r.tx)
}

// hasResolvableFacts reports whether a version now intersects the event times of some stored facts that had none.
func (r *rekeyer) hasResolvableFacts(ctx context.Context) (bool, error) {
	if r.lookup.keyColumns == nil {
		return false, nil
	}
	return r.checkpoint.AnyUnresolved(ctx, r.tx, rekeyPageRows, func(intervals []metadata.Unresolved) (bool, error) {
		keys := make([][]byte, len(intervals))
		for i, interval := range intervals {
			keys[i] = interval.Member
		}
		versions, err := r.fetchVersions(ctx, keys)
		return slices.ContainsFunc(intervals, func(interval metadata.Unresolved) bool {
			return slices.ContainsFunc(versions[string(interval.Member)], func(v history.Version) bool {
				return !v.IsEmpty() && v.From <= interval.Latest && (interval.Earliest < v.To || v.To == history.MaxTime)
			})
		}), err
	})
}

// openCandidates returns a cursor of each [candidate] that filter selects.
// They are first collected in a temporary table, which unlike a cursor can be filled by a parallel scan.
func (r *rekeyer) openCandidates(ctx context.Context, filter candidateFilter) (*pg.Cursor, error) {
	l := r.lookup
	var selected []string
	for _, column := range r.listIdentityColumns() {
		selected = append(selected, column.Of("f"))
	}
	// A fixed order gives inferred members the same keys in every run, however the scan went.
	order := []string{fmt.Sprintf("c%d", surrogateIndex), fmt.Sprintf("c%d", eventTimeIndex)}
	for _, column := range l.keyColumns {
		order = append(order, fmt.Sprintf(`c%d collate "C"`, len(selected)))
		selected = append(selected, column.Of("f")+"::text")
	}
	for part := range l.layout.Keys.Len() {
		selected = append(selected, l.layout.Keys.Column(part).Of("d"))
	}
	for i := range selected {
		selected[i] += fmt.Sprintf(" as c%d", i)
	}
	var queries []string
	for _, clause := range filter.clauses {
		queries = append(queries, fmt.Sprintf("select %s from %s f %s and %s is not null",
			strings.Join(selected, ", "), r.table.Table.SQL(), clause, l.timeColumn.Of("f")))
	}
	name := pg.TempName("candidates")
	create := fmt.Sprintf("create temporary table %s on commit drop as %s", name, strings.Join(queries, " union all "))
	if err := r.tx.ForEachRawRow(ctx, pg.Statement{SQL: create, Parameters: filter.parameters}, nil); err != nil {
		return nil, err
	}
	return r.tx.DeclareCursor(ctx, fmt.Sprintf("select * from %s order by %s", name, strings.Join(order, ", ")))
}

// setColumnSQL is the statement that sets column to valueSQL in the rows f of table that match a row u of query under condition.
func setColumnSQL(table *pg.Table, column *pg.Column, valueSQL, query, condition string) string {
	if table.DistributedBy != column.Name {
		return fmt.Sprintf("update %s f set %s = %s from (%s) u where %s", table.SQL(), column.SQL(), valueSQL, query, condition)
	}
	// Citus cannot move a row to another shard by updating it.
	var names, values []string
	for _, other := range table.Columns {
		if other != column && !other.Generated {
			names = append(names, other.SQL())
			values = append(values, other.Of("f"))
		}
	}
	return fmt.Sprintf(`with moved as (delete from %[1]s f using (%s) u where %s returning %s, %s as starload_key)
		insert into %[1]s (%[6]s, %s) overriding system value select * from moved`,
		table.SQL(), query, condition, strings.Join(values, ", "), valueSQL, strings.Join(names, ", "), column.SQL())
}
