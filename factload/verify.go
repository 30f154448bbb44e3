package factload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// Verify checks the named fact tables, or all. It checks in SQL, from the tables
// alone, and writes nothing, so it also works on tables that another tool loads.
func Verify(ctx context.Context, db run.DB, cfg *config.Config, names []string) ([]run.Audit, error) {
	r, err := runner.New(db, cfg, run.Events{})
	if err != nil {
		return nil, err
	}
	defer r.Close(ctx)
	facts, err := runner.SelectEntries(r.Config.Facts, names, r.Config.Fact)
	if err != nil {
		return nil, err
	}
	return r.VerifyEach(ctx, len(facts), func(tx *pg.Tx, i int) (run.Audit, error) {
		t, err := openExistingTable(ctx, r, tx, facts[i].Name)
		if err != nil {
			return run.Audit{}, err
		}
		return t.verifyRows(ctx, tx)
	})
}

// verifyRows runs the checks of all lookups in one scan, and then looks for duplicate keys unless a unique index prevents them.
func (t *factTable) verifyRows(ctx context.Context, tx *pg.Tx) (run.Audit, error) {
	audit := run.Audit{Name: t.config.Name, Table: t.Table.Name.String(), Findings: []run.Finding{}}
	tables := []string{t.Table.SQL() + " f"}
	var checks []runner.Check
	for i, l := range t.lookups {
		j := lookupJoin{l, t.zone, fmt.Sprintf("d%d", i)}
		tables = append(tables, j.joinSQL())
		checks = append(checks, t.listLookupChecks(j)...)
	}
	staleKeyChecks, err := t.findStaleKeyChecks(ctx, tx)
	if err != nil {
		return audit, err
	}
	rows, findings, err := runner.RunChecks(ctx, tx, strings.Join(tables, " left join "), append(checks, staleKeyChecks...))
	audit.Rows = rows
	audit.Findings = append(audit.Findings, findings...)
	if err != nil || t.key == nil || t.Table.IsUnique(t.listKeyColumns()...) {
		return audit, err
	}
	key := t.key.ComparedSQL("")
	duplicatesSQL := fmt.Sprintf("(select %[1]s, count(*) as starload_rows from %[2]s group by %[1]s having count(*) > 1) duplicates",
		strings.Join(key, ", "), t.Table.SQL())
	_, findings, err = runner.RunChecks(ctx, tx, duplicatesSQL, []runner.Check{{
		Name: "duplicate key", Description: "These keys name more than one fact. Remove the extra rows.", Condition: "true",
		SelectExprs: append(key, "starload_rows"), Columns: append(listNames(t.listKeyColumns()), "rows"),
	}})
	audit.Findings = append(audit.Findings, findings...)
	return audit, err
}

// newCheck describes a check of one lookup. description is a format for the lookup's column and its dimension.
// extraColumns has further columns to show, each as a name and an expression.
func (t *factTable) newCheck(l *boundLookup, name, condition, description string, extraColumns ...string) runner.Check {
	c := runner.Check{Name: name, Condition: condition, Description: fmt.Sprintf(description, l.column.Name, l.layout.Table.Name)}
	// A few of the fact's own columns help to find it.
	const shownColumnCount = 4
	leadingColumns := t.storedColumns[:min(len(t.storedColumns), shownColumnCount)]
	for _, column := range slices.Concat(leadingColumns, []*pg.Column{l.timeColumn}, l.keyColumns, []*pg.Column{l.column}) {
		if column != nil && !slices.Contains(c.Columns, column.Name) {
			c.SelectExprs = append(c.SelectExprs, column.Of("f"))
			c.Columns = append(c.Columns, column.Name)
		}
	}
	for i := 0; i < len(extraColumns); i += 2 {
		c.Columns = append(c.Columns, extraColumns[i])
		c.SelectExprs = append(c.SelectExprs, extraColumns[i+1])
	}
	return c
}

func (t *factTable) listLookupChecks(j lookupJoin) []runner.Check {
	checks := []runner.Check{t.newCheck(j.lookup, "orphaned fact", j.orphanedSQL(),
		"The %s of these facts names no row of %s. Restore those rows; "+
			"where facts store their business key, factload reprocess --all finds others.")}
	if j.lookup.timeColumn != nil && j.lookup.layout.HasRanges() {
		checks = append(checks, t.newCheck(j.lookup, "outside its range", j.outOfRangeSQL(),
			"The %s of these facts names a version in %s whose range does not contain their event time. Run factload reprocess --all.",
			"version from", j.lookup.layout.FromSQL(j.alias), "version to", j.lookup.layout.ToSQL(j.alias)))
		checks[0].Prefilter, checks[1].Prefilter = j.mismatchPrefilterSQL(), j.mismatchPrefilterSQL()
	}
	if j.lookup.keyColumns != nil {
		checks = append(checks, t.newCheck(j.lookup, "wrong member", j.wrongMemberSQL(),
			"The %s of these facts names a version in %s of another member than their business key does. Run factload reprocess --all.",
			"member", j.lookup.layout.Keys.Column(0).Of(j.alias)))
	}
	return checks
}
