package factload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
)

// keyedCorrection removes the rows that a corrected delivery of a keyed fact stored and that its correction, which is staged, lacks.
type keyedCorrection struct {
	tx     *pg.Tx
	table  *factTable
	target *metadata.Target
	run    *metadata.Run
	// stageName is the name of the staged rows' table, and span bounds their event times.
	stageName string
	span      sketch.Span
	// corrected are the runs of the corrected delivery, and others the remaining runs that were not undone.
	corrected, others []metadata.KeyedRun
}

// findCorrectedRuns divides the table's runs into corrected and others. Unless isCertain, predecessors are only candidates.
func (c *keyedCorrection) findCorrectedRuns(ctx context.Context, predecessors []int64, isCertain bool) error {
	all, err := c.target.ListKeyedRuns(ctx, c.tx, metadata.Position{}, c.table.describeKey())
	if err != nil {
		return err
	}
	if !isCertain {
		if predecessors, err = c.findSuspectedRuns(ctx, predecessors, all); err != nil {
			return err
		}
	}
	for _, r := range all {
		if slices.Contains(predecessors, r.Run) {
			c.corrected = append(c.corrected, r)
		} else {
			c.others = append(c.others, r)
		}
	}
	return nil
}

// keyOverlap counts the keys of an earlier run, and those of them that are staged.
type keyOverlap struct {
	run                   metadata.KeyedRun
	keyCount, sharedCount int64
}

// findSuspectedRuns returns those of candidates that the delivery corrects. An undated path or a new name may
// hold other facts, so a run counts only if most of its keys, or of the delivery's, are shared.
func (c *keyedCorrection) findSuspectedRuns(
	ctx context.Context, candidates []int64, all []metadata.KeyedRun,
) (suspected []int64, err error) {
	overlaps, err := c.countSharedKeys(ctx, candidates, all)
	if err != nil {
		return nil, err
	}
	overlaps = slices.DeleteFunc(overlaps, func(o keyOverlap) bool { return 2*o.sharedCount <= min(o.keyCount, c.run.Read) })
	getShare := func(o keyOverlap) float64 { return float64(o.sharedCount) / float64(max(o.keyCount, c.run.Read)) }
	slices.SortFunc(overlaps, func(a, b keyOverlap) int {
		return cmp.Or(cmp.Compare(getShare(b), getShare(a)), cmp.Compare(b.run.Run, a.run.Run))
	})
	isPathMatched := false
	for _, o := range overlaps {
		// A path holds one delivery at a time, so only its best match is corrected.
		if !o.run.Replaced && o.run.Source == c.run.Source {
			if isPathMatched {
				continue
			}
			isPathMatched = true
		}
		if !o.run.Replaced && o.sharedCount < o.keyCount && o.run.Span.Precedes(c.span) {
			return nil, fault.Refused(fmt.Errorf("%s starts and ends later than run %d, as a rolling window does, "+
				"so --replace would remove %d rows that it merely no longer covers; nothing of it was written. Load it without --replace",
				c.run.Source, o.run.Run, o.keyCount-o.sharedCount))
		}
		suspected = append(suspected, o.run.Run)
	}
	return suspected, nil
}

// countSharedKeys returns the overlap of the stage with each of candidates that has a stored, unchanged or parked key.
func (c *keyedCorrection) countSharedKeys(
	ctx context.Context, candidates []int64, all []metadata.KeyedRun,
) (overlaps []keyOverlap, err error) {
	t := c.table
	deliveredSQL := fmt.Sprintf(`select %s::bigint as run, %s as key from %s f where %s
		union all select run, key from (%s) unchanged
		union all select run, %s from (%s) parked`,
		t.runColumn.Of("f"), t.keyTextSQL("f"), t.Table.SQL(), t.ofRunsSQL(candidates...),
		metadata.UnchangedKeysByRunSQL(candidates, t.describeKey()),
		t.keyTextSQL("parked"), t.parkedKeysSQL(c.target.ParkedSQL(candidates)))
	statement := pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(`select run, count(*), count(staged.key)
		from (%s) delivered left join (select %s as key from %s s) staged using (key) group by run`,
		deliveredSQL, t.keyTextSQL("s"), c.stageName)}
	err = c.tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		index := slices.IndexFunc(all, func(r metadata.KeyedRun) bool { return r.Run == pg.DecodeBigint(row[0]) })
		overlaps = append(overlaps, keyOverlap{run: all[index], keyCount: pg.DecodeBigint(row[1]), sharedCount: pg.DecodeBigint(row[2])})
		return nil
	})
	return overlaps, err
}

// parkedKeysSQL selects run and the key columns of the parked rows that query selects. A computed key column is NULL.
func (t *factTable) parkedKeysSQL(query string) string {
	var columns []string
	for _, c := range t.listKeyColumns() {
		name := c.Name
		if i := slices.Index(t.storedColumns, c); i >= 0 {
			name = t.sourceColumns[i].Name
		}
		columns = append(columns, fmt.Sprintf("(cells ->> %s)::%s as %s", pg.Literal(name), c.Type.Name, c.SQL()))
	}
	return fmt.Sprintf("select run, %s from (%s) parked", strings.Join(columns, ", "), query)
}

// listStandingRuns returns the numbers of those of runs that were not replaced.
func listStandingRuns(runs []metadata.KeyedRun) (numbers []int64) {
	for _, r := range runs {
		if !r.Replaced {
			numbers = append(numbers, r.Run)
		}
	}
	return numbers
}

// listKeyedRuns returns the numbers of runs.
func listKeyedRuns(runs []metadata.KeyedRun) (numbers []int64) {
	for _, r := range runs {
		numbers = append(numbers, r.Run)
	}
	return numbers
}

// correctionOutcome counts the rows that a correction lacks and did not delete.
type correctionOutcome struct {
	// restoredCount rows have an earlier delivery's values again. keptCount rows stay, since another delivery has or may have their keys.
	restoredCount, keptCount int64
}

// removeMissingRows deletes or restores the rows of the corrected runs that the stage lacks, and marks those runs as replaced.
// Call it after the staged rows are written.
func (c *keyedCorrection) removeMissingRows(ctx context.Context) (outcome correctionOutcome, err error) {
	t := c.table
	corrected := listKeyedRuns(c.corrected)
	missingSQL := t.ofRunsSQL(corrected...) + " and not " + t.hasKeyInSQL(c.stageName)
	removableSQL := missingSQL + " and " + c.hasNoOtherDeliverySQL("f")
	if uncertain := c.findUncertainSpan(); uncertain.Earliest <= uncertain.Latest {
		removableSQL += " and not (" + t.withinSpanSQL(uncertain) + ")"
	}
	countSQL := fmt.Sprintf("select count(*) from %s f where %s", t.Table.SQL(), missingSQL)
	err = c.tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, SQL: countSQL}, func(row [][]byte) error {
		outcome.keptCount = pg.DecodeBigint(row[0])
		return nil
	})
	if err != nil {
		return outcome, err
	}
	removedCount, err := t.saveBeforeImages(ctx, c.tx, c.run.Run, pg.Statement{NoNestedLoop: true, SQL: "where " + removableSQL})
	if err != nil {
		return outcome, err
	}
	if outcome.restoredCount, err = c.restoreEarlierRows(ctx, removableSQL); err != nil {
		return outcome, err
	}
	if err := t.deleteRunRows(ctx, c.tx, corrected, removableSQL); err != nil {
		return outcome, err
	}
	parkedCount, err := c.target.ReplaceRuns(ctx, c.tx, c.run.Run, corrected)
	if err == nil && removedCount+parkedCount > 0 && c.run.Rejected > 0 {
		return outcome, fault.Refused(fmt.Errorf("%s has %d bad rows, which may be some of the %d rows that replacing would remove; "+
			"nothing of it was written. Correct them first", c.run.Source, c.run.Rejected, removedCount+parkedCount))
	}
	c.run.Replaced += removedCount + parkedCount
	outcome.keptCount -= removedCount
	return outcome, err
}

// hasNoOtherDeliverySQL is true for the rows of alias whose key no other run left unchanged, or had parked.
func (c *keyedCorrection) hasNoOtherDeliverySQL(alias string) string {
	t := c.table
	others := listStandingRuns(c.others)
	displaced := fmt.Sprintf("%s and run = any(%s)", metadata.DisplacedSQL(listKeyedRuns(c.corrected)), metadata.RunArraySQL(others))
	return fmt.Sprintf("not exists (select from (%s union all select %s from (%s) parked) other(key) where other.key = %s)",
		metadata.UnchangedKeysSQL(others, t.describeKey()), t.keyTextSQL("parked"), t.parkedKeysSQL(displaced), t.keyTextSQL(alias))
}

// findUncertainSpan bounds the event times of the rows of which it is not known whether another delivery has their key.
func (c *keyedCorrection) findUncertainSpan() sketch.Span {
	span := sketch.EmptySpan()
	for _, r := range c.others {
		if r.HasUnknownKeys && !r.Replaced {
			span = span.Union(r.Span)
		}
	}
	for _, r := range c.corrected {
		if r.LacksUndoData {
			span = span.Union(r.Span)
		}
	}
	return span
}

// restoreEarlierRows gives each key that the corrected delivery overwrote, and the correction lacks, the earlier delivery's row.
func (c *keyedCorrection) restoreEarlierRows(ctx context.Context, removableSQL string) (int64, error) {
	t := c.table
	images, err := t.readBeforeImages(ctx, c.tx, listKeyedRuns(c.corrected))
	if images == nil || err != nil || !images.canMatchByKey(t) || !slices.Contains(images.columns, t.runColumn) {
		return 0, err
	}
	earlier := &beforeImages{name: pg.TempName("images"), columns: images.columns}
	// The rows of a replaced run were removed on purpose, unless another delivery has their keys.
	obsoleteRuns := listKeyedRuns(c.corrected)
	for _, other := range c.others {
		if other.Replaced {
			obsoleteRuns = append(obsoleteRuns, other.Run)
		}
	}
	// A NULL or foreign run number marks a row that was in the table before Starload.
	createSQL := fmt.Sprintf(`create temporary table %[1]s on commit drop as
		select distinct on (%[2]s) s.* from %[3]s s
		where not coalesce(%[4]s = any(%[5]s), false) and %[6]s
			and not exists (select from %[7]s f where %[8]s)
			and not %[9]s
		order by %[2]s, starload_run desc`,
		earlier.name, t.keyListSQL("s"), images.name, t.runColumn.Of("s"), pg.IntegerArraySQL(obsoleteRuns, t.runColumn.Type.Name),
		c.hasNoOtherDeliverySQL("s"), c.stageName, t.sameKeySQL(), t.isKeyStoredSQL("not coalesce("+removableSQL+", false)"))
	restoredCount, err := c.tx.ExecRaw(ctx, pg.Statement{NoNestedLoop: true, SQL: createSQL})
	if err != nil || restoredCount == 0 {
		return 0, err
	}
	if err := earlier.upsertRows(ctx, c.tx, t); err != nil {
		return 0, err
	}
	// The dimensions may have changed since these rows were overwritten.
	return restoredCount, c.target.InvalidateLookups(ctx, c.tx)
}
