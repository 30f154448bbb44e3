package factload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
)

// writeChanges writes the staged rows that are new or differ, in place of the stored rows with their keys.
func (s *upsertSink) writeChanges(ctx context.Context) error {
	t := s.table
	changeCount, err := s.tx.ExecRaw(ctx, t.newKeyJoinStatement(s.counts.Read, fmt.Sprintf(`create temporary table %s on commit drop as
		select *, row_number() over (order by starload_line) - 1 as starload_ordinal from (
			select s.*, %s is not null as starload_stored from %s s left join %s f on %s
			where not starload_superseded and case when %[2]s is null then not starload_parked else starload_parked or %[6]s end) changes`,
		s.changesName, t.key.Column(0).Of("f"), s.stageName, t.Table.SQL(), t.sameKeySQL(), t.differsSQL())))
	if err != nil {
		return err
	}
	if err := s.refuseAmbiguous(ctx, changeCount); err != nil {
		return err
	}
	if changeCount == 0 {
		return nil
	}
	checker, err := s.setChecks.openChecker(ctx, s.tx, t.Table, physical.Upsert, t.listWrittenColumns())
	if err != nil {
		return err
	}
	written := pg.Statement{SQL: "select * from " + s.changesName + " where not starload_parked"}
	apply := func() error { return s.bisectChanges(ctx, changeCount) }
	s.isSetChecked, err = runChecked(ctx, checker, written, changeCount, s.lockMode, apply)
	return err
}

// bisectChanges applies the changeCount changes, and rejects those that the server refuses.
func (s *upsertSink) bisectChanges(ctx context.Context, changeCount int64) error {
	return s.tx.Bisect(ctx, 0, int(changeCount),
		func(from, to int) error {
			query := fmt.Sprintf("select * from %s where starload_ordinal >= %d and starload_ordinal < %d", s.changesName, from, to)
			return s.applyChanges(ctx, int64(to-from), query)
		},
		func(ordinal int, refusal pg.DataError) error { return s.rejectRefused(ctx, ordinal, refusal) })
}

// displaceParked removes the rows that earlier runs parked under the staged keys, and this run's repeated parked rows.
func (s *upsertSink) displaceParked(ctx context.Context) error {
	keysSQL := "select starload_key from " + s.stageName + " where not starload_superseded"
	displacedCount, repeatedCount, err := s.target.DisplaceParked(ctx, s.tx, s.runNumber, keysSQL)
	s.counts.Replaced += displacedCount
	s.counts.Parked -= repeatedCount
	return err
}

// deduplicateRows keeps the last staged row of each key, and refuses rows of one key that differ.
func (s *upsertSink) deduplicateRows(ctx context.Context) error {
	duplicates := pg.TempName("duplicates")
	duplicateCount, err := s.tx.ExecRaw(ctx, pg.Statement{SQL: fmt.Sprintf(`create temporary table %s on commit drop as
		select starload_key, max(starload_line) as last, min(starload_hash) <> max(starload_hash) as differ
		from %s group by 1 having count(*) > 1`, duplicates, s.stageName)})
	if err != nil {
		return err
	}
	if duplicateCount > 0 {
		if err := s.refuseDiffering(ctx, duplicates); err != nil {
			return err
		}
		_, err := s.tx.ExecRaw(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(`delete from %s s using %s duplicate
			where s.starload_key = duplicate.starload_key and starload_line < last`, s.stageName, duplicates)})
		if err != nil {
			return err
		}
	}

	return s.tx.Exec(ctx, fmt.Sprintf("drop table %s; analyze %s (%s)", duplicates, s.stageName, s.table.keyNamesSQL()))
}

// refuseDiffering names the first two rows that differ under a key of the temporary table duplicates. It returns nil if none do.
func (s *upsertSink) refuseDiffering(ctx context.Context, duplicates string) error {
	query := fmt.Sprintf(`select s.starload_line, other.starload_line, concat_ws(', ', %s)
		from (select starload_key from %s where differ order by last limit 1) duplicate
		join %[3]s s using (starload_key) join %[3]s other using (starload_key)
		where s.starload_hash <> other.starload_hash order by 1, 2 limit 1`, s.table.keyListSQL("s"), duplicates, s.stageName)
	var firstLine, secondLine int64
	var key string
	switch err := s.tx.QueryRow(ctx, query).Scan(&firstLine, &secondLine, &key); {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	}
	return fault.Refused(fmt.Errorf("%s line %d and line %d have the same key, %q, but differ; nothing of this delivery was written. "+
		"If they are different facts, add a column that tells them apart to key; otherwise remove the outdated one",
		s.sourceName, firstLine, secondLine, key))
}

// refuseAmbiguous stops where a key names several stored rows, as it may in a table that was loaded without one.
func (s *upsertSink) refuseAmbiguous(ctx context.Context, changeCount int64) error {
	t := s.table
	if t.Table.IsUnique(t.listKeyColumns()...) {
		return nil
	}
	statement := t.newKeyJoinStatement(changeCount, fmt.Sprintf(`select concat_ws(', ', %[1]s) from %[2]s f
		join (select distinct %[3]s from %[4]s where starload_stored) s on %[5]s group by %[1]s having count(*) > 1 limit 1`,
		t.keyListSQL("f"), t.Table.SQL(), t.keyNamesSQL(), s.changesName, t.sameKeySQL()))
	return s.tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		return fault.Refused(fmt.Errorf("%s has several rows with the key %q, so it is not known which one %s replaces; "+
			"nothing of it was written. If they are different facts, add a column that tells them apart to key; "+
			"otherwise remove the extra rows (factload verify lists them)",
			t.Table.Name, row[0], s.sourceName))
	})
}

// applyChanges applies the rowCount rows that a query gives.
func (s *upsertSink) applyChanges(ctx context.Context, rowCount int64, rows string) error {
	t, inPlace := s.table, s.table.canUpdateInPlace()
	overwritten := t.newKeyJoinStatement(rowCount, fmt.Sprintf("join (%s and starload_stored) s on %s", rows, t.sameKeySQL()))
	replacedCount, err := t.saveBeforeImages(ctx, s.tx, s.runNumber, overwritten)
	if err != nil {
		return err
	}
	var updatedCount int64
	if replacedCount > 0 {
		if updatedCount, err = s.overwriteStored(ctx, rowCount, rows); err != nil {
			return err
		}
	}
	added := fmt.Sprintf("%s and not starload_parked and not (starload_stored and %t)", rows, inPlace)
	var addedCount int64
	droppedCount, err := s.tx.CountDroppedRows(ctx, t.Table, func() (int64, error) {
		columns := strings.Join(pg.QuoteAll(listNames(t.listWrittenColumns())), ", ")
		insert := fmt.Sprintf("insert into %s (%s) overriding system value select %[2]s from (%s order by starload_ordinal) s",
			t.Table.SQL(), columns, added)
		if addedCount, err = s.tx.ExecRaw(ctx, pg.Statement{SQL: insert}); err != nil || !t.Table.BeforeInsertTriggers {
			return addedCount, err
		}
		// The server does not count the rows that a trigger routes to another table.
		err := s.tx.QueryRow(ctx, "select count(*) from ("+added+") added").Scan(&addedCount)
		return addedCount, err
	})
	if err != nil {
		return err
	}
	if err := s.tx.CheckDeferred(ctx, t.Table); err != nil {
		return err
	}
	s.counts.Loaded += updatedCount + addedCount - droppedCount
	s.counts.Filtered += droppedCount
	s.counts.Replaced += replacedCount
	return nil
}

// overwriteStored updates the stored rows that have the keys of rows, and counts them.
// It deletes those whose new row is parked, or cannot be written in place.
func (s *upsertSink) overwriteStored(ctx context.Context, rowCount int64, rows string) (int64, error) {
	t, inPlace := s.table, s.table.canUpdateInPlace()
	if s.hasParkedRows || !inPlace {
		deleted := fmt.Sprintf("(%s and starload_stored and (starload_parked or %t) offset 0) s", rows, !inPlace)
		if err := t.requireUnreferenced(ctx, s.tx, fmt.Sprintf("exists (select from %s where %s)", deleted, t.sameKeySQL())); err != nil {
			return 0, err
		}
		statement := t.newKeyJoinStatement(rowCount, fmt.Sprintf("delete from %s f using %s where %s", t.Table.SQL(), deleted, t.sameKeySQL()))
		if _, err := s.tx.ExecRaw(ctx, statement); err != nil {
			return 0, err
		}
	}
	assignments := t.assignmentsSQL(t.listWrittenColumns())
	if !inPlace || assignments == "" {
		return 0, nil
	}
	update := fmt.Sprintf("update %s f set %s from (%s and starload_stored and not starload_parked offset 0) s where %s",
		t.Table.SQL(), assignments, rows, t.sameKeySQL())
	return s.tx.ExecRaw(ctx, t.newKeyJoinStatement(rowCount, update))
}

// rejectRefused removes the change with this ordinal from the stage, and passes it to the reject handler.
func (s *upsertSink) rejectRefused(ctx context.Context, ordinal int, refusal pg.DataError) error {
	bad := fault.BadRow{File: s.sourceName, Cause: refusal.Cause()}
	valueSQL := "''"
	if index := s.table.findRefusedColumn(refusal); index >= 0 && index < len(s.table.storedColumns) {
		bad.Column = s.table.sourceColumns[index].Name
		valueSQL = "coalesce(" + s.table.storedColumns[index].SQL() + "::text, '')"
	}
	// A rejected row replaces nothing, not even a parked one.
	statement := fmt.Sprintf(`delete from %s where starload_line = (select starload_line from %s where starload_ordinal = %d)
		returning starload_line, starload_raw, %s`, s.stageName, s.changesName, ordinal, valueSQL)
	err := s.tx.QueryRow(ctx, statement).Scan(&bad.Line, &bad.Raw, &bad.Value)
	if err != nil {
		return err
	}
	return s.rejects.Add(bad)
}
