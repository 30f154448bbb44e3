package metadata

import (
	"context"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/pg"
)

// sequencesLagSQL is true if run_numbers would repeat a run. Logical replication copies rows but no sequence.
const sequencesLagSQL = `coalesce((select max(run) from starload.run_log), 0) > coalesce(pg_sequence_last_value('starload.run_numbers'), 0)`

// advanceSequenceSQL moves a sequence forward to a value, and never back.
func advanceSequenceSQL(sequence, value string) string {
	return fmt.Sprintf("select setval(name, number) from (select %s::regclass, %s) target(name, number) "+
		"where number > coalesce(pg_sequence_last_value(name), 0)", sequence, value)
}

// advanceSequences moves every sequence of the schema past its stored values. The caller holds the warehouse lock exclusively.
func advanceSequences(ctx context.Context, tx *pg.Tx) error {
	statements := []string{advanceSequenceSQL("'starload.run_numbers'", "(select max(run) from starload.run_log)")}
	for _, identity := range []struct{ table, column string }{{"targets", "id"}, {"marks", "serial"}, {"parked_rows", "id"}} {
		statements = append(statements, advanceSequenceSQL(
			fmt.Sprintf("pg_get_serial_sequence('starload.%s', '%s')", identity.table, identity.column),
			fmt.Sprintf("(select max(%s) from starload.%s)", identity.column, identity.table)))
	}
	return tx.Exec(ctx, strings.Join(statements, "; "))
}

// SkipRunNumbers makes every later run's number greater than last.
func SkipRunNumbers(ctx context.Context, tx *pg.Tx, last int64) error {
	return tx.Exec(ctx, advanceSequenceSQL("'starload.run_numbers'", "$1::bigint"), last)
}
