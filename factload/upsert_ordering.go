package factload

import (
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
)

// markSuperseded marks the staged rows whose key a newer run has, so that they are not written.
// It refuses the delivery if a newer run may have a key without having written it, unless passesGuard returns true.
func (s *upsertSink) markSuperseded(ctx context.Context, newer []metadata.KeyedRun, passesGuard func() bool) error {
	if len(newer) == 0 {
		return nil
	}
	t := s.table
	var allRuns, standingRuns []int64
	var uncertain []metadata.KeyedRun
	for _, r := range newer {
		// The rows of a replaced run stay where its correction left them unchanged.
		allRuns = append(allRuns, r.Run)
		if !r.Replaced {
			standingRuns = append(standingRuns, r.Run)
		}
		if !r.Replaced && r.HasUnknownKeys || t.runColumn == nil {
			uncertain = append(uncertain, r)
		}
	}
	queries := []string{
		fmt.Sprintf("select starload_line from %s s where starload_key in (select key from (%s) parked)",
			s.stageName, s.target.ParkedSQL(allRuns)),
		fmt.Sprintf("select starload_line from %s s where %s in (%s)",
			s.stageName, t.keyTextSQL("s"), metadata.UnchangedKeysSQL(standingRuns, t.describeKey())),
	}
	if t.runColumn != nil {
		queries = append(queries, fmt.Sprintf("select starload_line from %s s join %s f on %s where %s",
			s.stageName, t.Table.SQL(), t.sameKeySQL(), t.ofRunsSQL(allRuns...)))
	}
	for _, query := range queries {
		if err := s.supersedeLines(ctx, query); err != nil {
			return err
		}
	}
	if err := s.checkUncertainRuns(ctx, uncertain, passesGuard); err != nil {
		return err
	}
	supersededKeysSQL := "select starload_key from " + s.stageName + " where starload_superseded"
	unparkedCount, err := s.target.DeleteParked(ctx, s.tx, s.runNumber, supersededKeysSQL)
	s.counts.Parked -= unparkedCount
	return err
}

// supersedeLines marks the staged rows whose lines query selects as superseded, and counts them.
func (s *upsertSink) supersedeLines(ctx context.Context, query string) error {
	lines := pg.TempName("lines")
	statement := pg.Statement{NoNestedLoop: true}
	if strings.Contains(query, s.table.sameKeySQL()) {
		statement = s.table.newKeyJoinStatement(s.counts.Read, "")
	}
	statement.SQL = fmt.Sprintf("create temporary table %s on commit drop as %s", lines, query)
	if err := s.tx.ForEachRawRow(ctx, statement, nil); err != nil {
		return err
	}
	markedCount, err := s.tx.ExecRaw(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(
		"update %s set starload_superseded = true where not starload_superseded and starload_line in (table %s)", s.stageName, lines)})
	if err != nil {
		return err
	}
	s.counts.Superseded += markedCount
	return s.tx.Exec(ctx, "drop table "+lines)
}

// checkUncertainRuns refuses to change a stored row that one of uncertain, newer runs with unknown keys, may have delivered unchanged.
// If passesGuard returns true, it instead marks every staged row with a stored key as superseded.
func (s *upsertSink) checkUncertainRuns(ctx context.Context, uncertain []metadata.KeyedRun, passesGuard func() bool) error {
	if len(uncertain) == 0 {
		return nil
	}
	t := s.table
	span := sketch.EmptySpan()
	for _, r := range uncertain {
		span = span.Union(r.Span)
	}
	storedLinesSQL := fmt.Sprintf("select starload_line from %s s join %s f on %s where not starload_superseded",
		s.stageName, t.Table.SQL(), t.sameKeySQL())
	var conflictCount int64
	// A row that a run delivered unchanged has an event time in that run's span.
	statement := t.newKeyJoinStatement(s.counts.Read, fmt.Sprintf("select count(*) from (%s and (starload_parked or %s) and %s) conflicts",
		storedLinesSQL, t.differsSQL(), t.withinSpanSQL(span)))
	err := s.tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		conflictCount = pg.DecodeBigint(row[0])
		return nil
	})
	switch {
	case err != nil || conflictCount == 0:
		return err
	case passesGuard():
		return s.supersedeLines(ctx, storedLinesSQL)
	}
	return fault.Refused(fmt.Errorf("%s is older than run %d (%s), and would change %d stored rows whose keys that run may have too; "+
		"nothing of it was written. Pass --force to load only its keys that are not stored, or undo the newer runs and load with --reload",
		s.sourceName, uncertain[0].Run, uncertain[0].Source, conflictCount))
}

// saveUnchangedKeys records the keys that the run delivers but does not write, for deliveries that come late or are corrected.
func (s *upsertSink) saveUnchangedKeys(ctx context.Context) error {
	c := s.counts
	unchangedCount := c.Read - c.Loaded - c.Parked - c.Rejected - c.Filtered
	if unchangedCount == 0 || unchangedCount >= sketch.MaxExactRows {
		return nil
	}
	return metadata.SaveUnchangedKeys(ctx, s.tx, s.runNumber, s.table.describeKey(), fmt.Sprintf(`select %s from %s s
		where (starload_superseded or not starload_parked)
			and not exists (select from %s changes where changes.starload_line = s.starload_line)`,
		s.table.keyTextSQL("s"), s.stageName, s.changesName))
}
