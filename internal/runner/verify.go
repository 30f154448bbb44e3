package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Check is one kind of violation that verify looks for.
type Check struct {
	Name, Description string
	// Condition is an SQL predicate that is true for the rows that violate the check.
	Condition string
	// Prefilter, if set, is a cheaper predicate that is true wherever Condition is. Adjacent checks may share one.
	Prefilter string
	// SelectExprs describe a violating row, under the headings in Columns.
	SelectExprs, Columns []string
}

// RunChecks counts the rows of fromSQL, a FROM clause, in one scan. Only if a prefilter matches some does it
// scan again, to count the violations of each check and to select the first of them.
func RunChecks(ctx context.Context, tx *pg.Tx, fromSQL string, checks []Check) (rowCount int64, findings []run.Finding, err error) {
	conditions := make([]string, len(checks))
	prefilters := make([]string, len(checks))
	for i, check := range checks {
		conditions[i] = check.Condition
		prefilters[i] = cmp.Or(check.Prefilter, check.Condition)
	}
	if !slices.Equal(conditions, prefilters) {
		counts, err := countMatchingRows(ctx, tx, fromSQL, "("+strings.Join(slices.Compact(prefilters), ") or (")+")")
		if err != nil || counts[1] == 0 {
			return counts[0], nil, err
		}
	}
	counts, err := countMatchingRows(ctx, tx, fromSQL, conditions...)
	if err != nil {
		return 0, nil, err
	}
	for i, check := range checks {
		if counts[i+1] == 0 {
			continue
		}
		rows, _ := tx.Query(ctx, fmt.Sprintf("select array[(%s)::text] from %s where %s limit %d",
			strings.Join(check.SelectExprs, ")::text, ("), fromSQL, check.Condition, fault.MaxListedRows))
		violations, err := pgx.CollectRows(rows, pgx.RowTo[[]*string])
		if err != nil {
			return 0, nil, err
		}
		findings = append(findings, run.Finding{
			Check: check.Name, Problem: check.Description, Count: counts[i+1], Columns: check.Columns, Rows: violations,
		})
	}
	return counts[0], findings, nil
}

// countMatchingRows returns the number of all rows of fromSQL, followed by the number that meet each condition.
func countMatchingRows(ctx context.Context, tx *pg.Tx, fromSQL string, conditions ...string) ([]int64, error) {
	aggregates := []string{"count(*)"}
	for _, condition := range conditions {
		aggregates = append(aggregates, "count(*) filter (where "+condition+")")
	}
	counts := make([]int64, len(aggregates))
	err := tx.QueryRow(ctx, fmt.Sprintf("select array[%s] from %s", strings.Join(aggregates, ", "), fromSQL)).Scan(&counts)
	return counts, err
}

// VerifyEach calls verify concurrently for tableCount tables, each in a transaction of its own.
// It omits the tables for which verify fails, since a result without findings means that its table is valid.
func (r *Runner) VerifyEach(
	ctx context.Context, tableCount int, verify func(tx *pg.Tx, index int) (run.Audit, error),
) ([]run.Audit, error) {
	audits := make([]run.Audit, tableCount)
	err := r.ForEach(ctx, tableCount, func(index int) error {
		return r.DB.InTx(ctx, func(tx *pg.Tx) error {
			audit, err := verify(tx, index)
			if err == nil {
				audits[index] = audit
			}
			return err
		})
	})
	return slices.DeleteFunc(audits, func(audit run.Audit) bool { return audit.Name == "" }), err
}
