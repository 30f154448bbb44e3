package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

func (a *app) newVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [NAME...]",
		Short: "Check the tables themselves, and list the offending rows",
		Long: fmt.Sprintf(`Check every %s table, or those named, for faults such as
%s.
Only the tables are read, so it also audits what another tool loaded.
The exit code is 3 if anything is found.`, a.tableKind, a.verifyChecks),
		Example:           fmt.Sprintf("  %[1]s verify\n  %[1]s verify %[2]s --json", a.name, a.exampleName),
		ValidArgsFunction: a.completeNames,
		RunE:              a.wrapAction(a.verifyTables),
	}
}

func (a *app) verifyTables(ctx context.Context, names []string) error {
	return a.withWarehouse(ctx, func(pool *pgxpool.Pool, cfg *config.Config) error {
		audits, err := a.verify(ctx, pool, cfg, names)
		a.document.Audits = append([]run.Audit{}, audits...)
		var found []string
		for i, audit := range audits {
			a.document.Audits[i].Findings = append([]run.Finding{}, audit.Findings...) // [] in JSON, not null
			a.printAudit(audit)
			for _, finding := range audit.Findings {
				found = append(found, fmt.Sprintf("%s in %s (%d)", finding.Check, audit.Table, finding.Count))
			}
		}
		if len(found) > 0 {
			err = errors.Join(err, fault.Refused(fmt.Errorf("verify found: %s", strings.Join(found, ", "))))
		}
		return err
	})
}

func (c *console) printAudit(audit run.Audit) {
	verdict := "valid"
	if n := int64(len(audit.Findings)); n > 0 {
		verdict = formatCount(n, "kind of fault", "kinds of fault")
	}
	c.printf("%s: %s, %s: %s", audit.Name, audit.Table, formatCount(audit.Rows, "row", "rows"), verdict)
	for _, finding := range audit.Findings {
		c.printBlankLine()
		c.printFinding(finding)
	}
	if len(audit.Findings) > 0 {
		c.printBlankLine()
	}
}

func (c *console) printFinding(finding run.Finding) {
	c.printf("%s (%d): %s", finding.Check, finding.Count, finding.Problem)
	if len(finding.Rows) == 0 {
		return
	}
	g := grid{header: finding.Columns}
	for _, values := range finding.Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = formatValue(value)
		}
		g.rows = append(g.rows, row)
	}
	c.printGrid(g)
	if more := finding.Count - int64(len(finding.Rows)); more > 0 {
		c.printf("and %d more", more)
	}
}
