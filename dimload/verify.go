package dimload

import (
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Verify checks the tables of the named dimensions, or of all. It uses only SQL on
// the tables and writes nothing, so it also serves for tables that another tool loads.
func Verify(ctx context.Context, db run.DB, cfg *config.Config, names []string) ([]run.Audit, error) {
	r, err := runner.New(db, cfg, run.Events{})
	if err != nil {
		return nil, err
	}
	defer r.Close(ctx)
	dimensions, err := runner.SelectEntries(r.Config.Dimensions, names, r.Config.Dimension)
	if err != nil {
		return nil, err
	}
	return r.VerifyEach(ctx, len(dimensions), func(tx *pg.Tx, i int) (run.Audit, error) {
		layout, err := r.OpenDimension(ctx, tx, dimensions[i].Name)
		if err != nil {
			return run.Audit{}, err
		}
		rowCount, findings, err := runner.RunChecks(ctx, tx, buildWindowSQL(layout), listChecks(layout))
		return run.Audit{
			Name: layout.Config.Name, Table: layout.Table.Name.String(), Rows: rowCount, Findings: append([]run.Finding{}, findings...),
		}, err
	})
}

// buildWindowSQL returns a FROM item d: the table, with columns p_* that relate each row to its member's other rows.
func buildWindowSQL(l *dimension.Layout) string {
	surrogate := l.Surrogate.Of("d")
	sameSurrogateCount := "count(*) over (partition by " + surrogate + ")"
	if l.Table.IsUnique(l.Surrogate) {
		sameSurrogateCount = "1"
	}
	return fmt.Sprintf(`(select d.*, %[1]s as p_member, %[2]s as p_from, %[3]s as p_to, %[4]s as p_same_surrogate_count,
			max(%[3]s) over (w rows between unbounded preceding and 1 preceding) as p_covered_until,
			row_number() over w as p_number, lag(%[5]s) over w as p_previous, lead(%[5]s) over w as p_next,
			last_value(%[5]s) over (w rows between unbounded preceding and unbounded following) as p_latest,
			count(*) filter (where %[6]s) over (w rows between unbounded preceding and unbounded following) as p_current_count
		from %[7]s d window w as (partition by %[8]s, %[1]s, %[2]s < %[3]s order by %[2]s, %[5]s)) d`,
		l.IsMemberSQL("d"), l.FromSQL("d"), l.ToSQL("d"), sameSurrogateCount, surrogate, l.FlagSQL("d", dimension.Current),
		l.Table.SQL(), strings.Join(l.Keys.ComparedSQL("d"), ", "))
}

// isNonEmptySQL is true for the rows of buildWindowSQL that belong to a member and contain some time.
const isNonEmptySQL = "p_member and p_from < p_to"

// listChecks returns the checks on the rows of buildWindowSQL that apply to the layout.
func listChecks(l *dimension.Layout) []runner.Check {
	overlap := newCheck(l, "overlap",
		"These versions start before an earlier version of their member ends, so a fact there has two keys. Correct the ranges.",
		isNonEmptySQL+" and p_covered_until > p_from")
	overlap.SelectExprs = append(overlap.SelectExprs, "p_previous", "p_covered_until")
	overlap.Columns = append(overlap.Columns, "follows", "covered until")
	checks := []runner.Check{
		overlap,
		newCheck(l, "surrogate key", "These rows have no surrogate key, or share one. Give each its own.",
			l.Surrogate.Of("d")+" is null or p_same_surrogate_count > 1"),
	}
	if l.HasRanges() {
		checks = append(checks,
			newCheck(l, "backward range", "These versions end before they start. Correct the ranges.", "p_member and p_from > p_to"),
			newCheck(l, "open end",
				"These versions look open but do not end at layout.open_end. Set it to this table's open end, or correct them.",
				isNonEmptySQL+" and "+l.ForeignOpenEndSQL("d", "p_next is null")))
	}
	if l.Has(dimension.Current) {
		isCurrent := l.FlagSQL("d", dimension.Current)
		isDeleted := fmt.Sprintf("(%s or %s)", l.FlagSQL("d", dimension.Deleted), l.FlagSQL("d", dimension.LogicallyDeleted))
		checks = append(checks,
			newCheck(l, "several current", "These members have more than one current version. Keep the flag on the open one.",
				"p_member and p_current_count > 1 and "+isCurrent, dimension.Current),
			newCheck(l, "current flag",
				"The current flag belongs on the open version of a member that is not deleted, and on no other. Correct it.",
				fmt.Sprintf("p_member and case when %s then not %s or %s else %[2]s and not %[3]s and not %s end",
					isCurrent, "p_to = 'infinity'", isDeleted, l.FlagSQL("d", dimension.Inferred)), dimension.Current))
	}
	checks = append(checks, listLinkChecks(l)...)
	if c := l.Housekeeping(dimension.LookupHash); c != nil {
		checks = append(checks, newCheck(l, "lookup hash",
			"The column "+c.Name+" does not hold Starload's hash of the key. Set it to "+l.LookupHashSQL("")+".",
			fmt.Sprintf("p_member and %s is distinct from %s", c.Of("d"), l.LookupHashSQL("d")), dimension.LookupHash))
	}
	return checks
}

// listLinkChecks returns a check for each column that numbers or links a member's versions.
func listLinkChecks(l *dimension.Layout) (checks []runner.Check) {
	for _, link := range []struct {
		column            dimension.HousekeepingColumn
		name, expectedSQL string
	}{
		{dimension.VersionNumber, "version number", "p_number"}, {dimension.Previous, "previous link", "p_previous"},
		{dimension.Next, "next link", "p_next"}, {dimension.Latest, "latest link", "p_latest"},
	} {
		c := l.Housekeeping(link.column)
		if c == nil {
			continue
		}
		check := newCheck(l, link.name,
			"The column "+c.Name+" does not follow the order of the member's versions. Set it to the expected value.",
			fmt.Sprintf("%s and coalesce(%s::text, '0') <> coalesce(%s::text, '0')",
				isNonEmptySQL, c.Of("d"), link.expectedSQL), link.column)
		check.SelectExprs = append(check.SelectExprs, link.expectedSQL)
		check.Columns = append(check.Columns, "expected")
		checks = append(checks, check)
	}
	return checks
}

// newCheck returns a check that shows a violating row's surrogate key, business key and range, and then extraColumns.
func newCheck(l *dimension.Layout, name, description, condition string, extraColumns ...dimension.HousekeepingColumn) runner.Check {
	check := runner.Check{Name: name, Description: description, Condition: condition}
	columns := []*pg.Column{l.Surrogate}
	for part := range l.Keys.Len() {
		columns = append(columns, l.Keys.Column(part))
	}
	for _, column := range append([]dimension.HousekeepingColumn{dimension.ValidFrom, dimension.ValidTo}, extraColumns...) {
		columns = append(columns, l.Housekeeping(column))
	}
	for _, column := range columns {
		if column != nil {
			check.SelectExprs = append(check.SelectExprs, column.Of("d"))
			check.Columns = append(check.Columns, column.Name)
		}
	}
	return check
}
