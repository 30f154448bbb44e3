package factload

import (
	"context"
	"fmt"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// ofRunsSQL is true for the rows f that these runs wrote.
func (t *factTable) ofRunsSQL(runs ...int64) string {
	return fmt.Sprintf("%s = any(%s)", t.runColumn.Of("f"), pg.IntegerArraySQL(runs, t.runColumn.Type.Name))
}

// skipForeignRunNumbers advances the run numbers past the values of insert_run in rows that Starload did not load.
func (t *factTable) skipForeignRunNumbers(ctx context.Context, tx *pg.Tx) error {
	if t.runColumn == nil {
		return nil
	}
	// No run reaches ten digits, so a column of timestamps needs no gap.
	query := fmt.Sprintf(`select coalesce(max(case when %[1]s::text ~ '^[0-9]{1,9}(\.0*)?$' then %[1]s::text::numeric end), 0)::bigint
		from %s`, t.runColumn.SQL(), t.Table.SQL())
	var maxRunNumber int64
	if err := tx.QueryRow(ctx, query).Scan(&maxRunNumber); err != nil || maxRunNumber == 0 {
		return err
	}
	return metadata.SkipRunNumbers(ctx, tx, maxRunNumber)
}

// deleteRunRows deletes the rows f of runs that meet condition. It refuses if other rows have these runs' numbers.
func (t *factTable) deleteRunRows(ctx context.Context, tx *pg.Tx, runs []int64, condition string) error {
	maxRowCount, err := metadata.CountRunRows(ctx, tx, runs)
	if err != nil {
		return err
	}
	deletedCount, err := t.deleteRows(ctx, tx, t.ofRunsSQL(runs...)+" and "+condition)
	if err != nil || deletedCount <= maxRowCount {
		return err
	}
	return fault.Refused(fmt.Errorf("%s has %d rows whose %s is %d, but that run loaded only %d, so the others came from elsewhere; "+
		"nothing was written. Set their %[3]s to NULL in SQL, and run the command again",
		t.Table.Name, deletedCount, t.runColumn.Name, runs[0], maxRowCount))
}

// deleteRows deletes the rows f that meet condition, and counts them. It refuses if another row references one of them.
func (t *factTable) deleteRows(ctx context.Context, tx *pg.Tx, condition string) (int64, error) {
	if err := t.requireWriteCommand("DELETE"); err != nil {
		return 0, err
	}
	if err := t.requireUnreferenced(ctx, tx, condition); err != nil {
		return 0, err
	}
	return tx.ExecRaw(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf("delete from %s f where %s", t.Table.SQL(), condition)})
}

// requireUnreferenced refuses to delete the rows f that meet condition if another row references one of them.
func (t *factTable) requireUnreferenced(ctx context.Context, tx *pg.Tx, condition string) error {
	for i := range t.Table.Referencing {
		if err := t.checkForeignKey(ctx, tx, &t.Table.Referencing[i], condition); err != nil {
			return err
		}
	}
	return nil
}

// checkForeignKey is requireUnreferenced for one foreign key.
func (t *factTable) checkForeignKey(ctx context.Context, tx *pg.Tx, key *pg.ForeignKey, condition string) error {
	// Only the server can check a key that is unreadable or self-referencing. It does so unless ON DELETE modifies rows.
	if (!key.Readable || key.SelfReferencing) && !key.OnDelete.ModifiesRows() {
		return nil
	}
	var referencedCount int64
	statement := pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf("select count(*) from %s f where %s and %s",
		t.Table.SQL(), condition, key.ReferencedSQL("f"))}
	err := tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
		referencedCount = pg.DecodeBigint(row[0])
		return nil
	})
	switch {
	case err != nil || referencedCount == 0:
		return err
	case !key.Readable:
		return fault.Usage(fmt.Errorf("deleting rows of %s would change the rows of %s that reference them, which this role cannot read; "+
			"nothing was written. Run: GRANT SELECT ON %[2]s TO <role>", t.Table.Name, key.Table))
	default:
		return fault.Refused(fmt.Errorf("%d rows of %s would be deleted, but rows of %s reference them through the foreign key %s; "+
			"nothing was written. Remove or change those rows first", referencedCount, t.Table.Name, key.Table, key.Name))
	}
}

// requireWriteCommand refuses a role that may not run an INSERT, UPDATE or DELETE on the table, and a rule that would rewrite it.
func (t *factTable) requireWriteCommand(command string) error {
	if t.Table.HasRule(command) {
		return fault.Usage(fmt.Errorf("table %s has a rule on %s, so Starload cannot tell what a write does; nothing was written. "+
			"Replace the rule with a trigger, or disable it", t.Table.Name, command))
	}
	return t.Table.RequirePrivileges(command)
}

// newNoRunColumnError refuses operation, which needs the column insert_run, on a table without it.
func (t *factTable) newNoRunColumnError(operation string) error {
	return fault.Usage(fmt.Errorf("%s needs to know which rows a run added, but %s has no column %s; nothing was written. "+
		"Add it as bigint for the runs to come. The rows loaded so far can only be removed in SQL",
		operation, t.Table.Name, runColumnName))
}
