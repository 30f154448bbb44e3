package factload

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
	"github.com/starload/starload/run"
)

// upsertSink copies the rows of a fact with a key into a stage, a temporary table, so that the server can tell which of them
// are new, changed or unchanged. After the last chunk, call deduplicateRows, writeChanges and dropTables.
type upsertSink struct {
	tx      *pg.Tx
	table   *factTable
	target  *metadata.Target
	encoder *rowEncoder
	keys    *rowKeyEncoder
	rejects rejectHandler
	// setChecks may be nil. lockMode is the mode of its check.
	setChecks *setChecks
	lockMode  physical.LockMode
	// runNumber is the run that saves the overwritten rows for undo.
	runNumber  int64
	sourceName string
	// counts receives Loaded, Filtered, Replaced and Superseded. Parked is reduced by the rows that turn out not to be parked.
	counts *run.Counts

	stageName    string
	stageColumns []string
	// changesName is the temporary table of the staged rows that writeChanges has to write.
	changesName string
	// hasParkedRows is true once a parked row is staged. Such a row removes the stored row with its key.
	hasParkedRows bool
	// isSetChecked is true if writeChanges has checked the foreign keys as a set.
	isSetChecked bool
}

// stageExtraColumns are the copied columns that a stage has beyond the table's.
var stageExtraColumns = []pg.ColumnDefinition{
	{Name: "starload_line", Type: "bigint"},
	{Name: "starload_hash", Type: "bigint"},
	{Name: "starload_parked", Type: "boolean"},
	{Name: "starload_key", Type: "bytea"},
	{Name: "starload_raw", Type: "bytea"},
}

// createStage must be called before the first chunk.
func (s *upsertSink) createStage(ctx context.Context) error {
	s.keys = newRowKeyEncoder(s.table)
	s.stageName, s.changesName = pg.TempName("stage"), pg.TempName("changes")
	var definitions []string
	for _, column := range s.table.listWrittenColumns() {
		s.stageColumns = append(s.stageColumns, column.Name)
		definitions = append(definitions, column.SQL()+" "+column.Type.Name)
	}
	for _, extra := range stageExtraColumns {
		s.stageColumns = append(s.stageColumns, extra.Name)
		definitions = append(definitions, extra.Name+" "+extra.Type)
	}
	return s.tx.Exec(ctx, fmt.Sprintf("create temporary table %s (%s, starload_superseded boolean default false) on commit drop",
		s.stageName, strings.Join(definitions, ", ")))
}

// writeChunk stages the parked rows too.
func (s *upsertSink) writeChunk(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) error {
	encodeRows := func(from, to int) iter.Seq2[[]byte, error] {
		return s.encoder.encodeRows(c.iterateRows(from, to), s.appendRow)
	}
	return s.tx.CopyBisecting(ctx, s.stageName, s.stageColumns, s.table.Table, c.countRows(), encodeRows, onRefused)
}

// appendRow appends one COPY row of the stage, or nothing if the row is rejected.
func (s *upsertSink) appendRow(dst []byte, b *batch, row int) []byte {
	e, isExcluded := b.State.excluded[row]
	if isExcluded && !e.isParked {
		return dst
	}
	dst = pg.AppendRow(dst, len(s.stageColumns))
	start := len(dst)
	dst = s.encoder.appendFields(dst, b, row)
	fields := dst[start:]

	var hash uint64
	if hashes := b.State.hashes.Whole; len(hashes) > 0 {
		hash = hashes[row]
	}
	var isParked [1]byte
	if e.isParked {
		isParked[0] = 1
		s.hasParkedRows = true
	}
	dst = pg.AppendField(pg.AppendBigint(pg.AppendBigint(dst, b.Line(row)), int64(hash)), isParked[:])
	dst = pg.EndField(s.keys.appendKey(pg.StartField(dst), fields, b, row), len(dst))
	if !s.rejects.KeepsRawRows() {
		return pg.AppendField(dst, nil)
	}
	return pg.AppendField(dst, b.Raw(row))
}

func (s *upsertSink) encodeKey(b *batch, row int) []byte {
	return s.keys.appendKey(nil, s.encoder.appendFields(nil, b, row), b, row)
}

// dropTables frees the temporary tables before the commit does, since a dry run has only one transaction for all deliveries.
func (s *upsertSink) dropTables(ctx context.Context) error {
	return s.tx.Exec(ctx, "drop table "+s.stageName+", "+s.changesName)
}
