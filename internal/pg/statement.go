package pg

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// Statement is SQL whose parameters and results are in binary form.
type Statement struct {
	SQL        string
	Parameters [][]byte
	// ByIndex makes the planner probe an index for each key. By default it overestimates that cost, and scans millions of
	// rows for a few thousand, or starts parallel workers that take longer than the probes.
	ByIndex bool
	// NoNestedLoop makes the planner use hash or merge joins, so that a join without a usable index
	// is never quadratic, whatever the statistics say. ByIndex overrides it.
	NoNestedLoop bool
}

// The planner settings of a [Statement], and the statements that reset them.
const (
	byIndexSQL = `select set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true),
		set_config('enable_mergejoin', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),
		set_config('enable_nestloop', 'on', true), set_config('enable_indexscan', 'on', true)`
	resetByIndexSQL = `select set_config('enable_seqscan', null, true), set_config('enable_hashjoin', null, true),
		set_config('enable_mergejoin', null, true), set_config('max_parallel_workers_per_gather', null, true),
		set_config('enable_nestloop', null, true), set_config('enable_indexscan', null, true)`
	noNestedLoopSQL      = `select set_config('enable_nestloop', 'off', true), set_config('enable_hashjoin', 'on', true)`
	resetNoNestedLoopSQL = `select set_config('enable_nestloop', null, true), set_config('enable_hashjoin', null, true)`
)

// plannerSettings returns the statements to run before and after s, or two empty strings.
func (s *Statement) plannerSettings() (set, reset string) {
	switch {
	case s.ByIndex:
		return byIndexSQL, resetByIndexSQL
	case s.NoNestedLoop:
		return noNestedLoopSQL, resetNoNestedLoopSQL
	default:
		return "", ""
	}
}

// ForEachRawRow runs s and calls visit for each row. The row's memory is valid only during the call.
func (tx *Tx) ForEachRawRow(ctx context.Context, s Statement, visit func(row [][]byte) error) error {
	_, err := tx.runStatement(ctx, s, visit)
	return err
}

// ExecRaw runs s, which must return no rows, and returns the number of affected rows.
func (tx *Tx) ExecRaw(ctx context.Context, s Statement) (int64, error) {
	return tx.runStatement(ctx, s, nil)
}

func (tx *Tx) runStatement(ctx context.Context, s Statement, visit func(row [][]byte) error) (affected int64, err error) {
	var batch pgconn.Batch
	binaryFormat := []int16{1}
	set, reset := s.plannerSettings()
	if set != "" {
		batch.ExecParams(set, nil, nil, nil, nil)
	}
	batch.ExecParams(s.SQL, s.Parameters, nil, binaryFormat, binaryFormat)
	if reset != "" {
		batch.ExecParams(reset, nil, nil, nil, nil)
	}
	results := tx.Conn().PgConn().ExecBatch(ctx, &batch)
	var callerErr error
	for i := 0; results.NextResult(); i++ {
		rows := results.ResultReader()
		isResult := set == "" || i == 1
		for isResult && callerErr == nil && rows.NextRow() {
			callerErr = visit(rows.Values())
		}
		// An error here is reported again by results.Close.
		if tag, _ := rows.Close(); isResult {
			affected = tag.RowsAffected()
		}
	}
	if err := results.Close(); err != nil {
		return 0, err
	}
	return affected, callerErr
}
