package metadata

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
)

// FactDetails is what a run of a fact delivery records beyond its result.
type FactDetails struct {
	Sketch *sketch.Sketch
	// SketchColumns are the source columns that Sketch covers.
	SketchColumns []string
	// IsKeyed is true if the rows loaded by key. Only the span of Sketch is then stored.
	IsKeyed bool
	// UnlistedHash is nil unless the delivery is a file with unlisted columns.
	UnlistedHash  []byte
	FilledColumns []string
	Position      Position
	// OnRepeat is empty unless the delivery repeated another.
	OnRepeat config.OnRepeat
}

// Position is the sort key of a delivery in the order in which keyed facts apply.
type Position struct {
	At  time.Time
	Run int64
}

func (d *FactDetails) write(ctx context.Context, tx *pg.Tx, run int64) error {
	s := d.Sketch
	content, rowCount := s.Content, &s.RowCount
	if d.IsKeyed {
		content, rowCount = nil, nil
	}
	err := tx.Exec(ctx, `update starload.run_log set content = $2, earliest = $3, latest = $4, sketch_columns = $5, sketch_rows = $6,
			row_level = $7, shape_level = $8, unlisted_hash = $9, filled_columns = $10, ordered_at = $11, ordered_run = $12,
			on_repeat = nullif($13, '')
		where run = $1`, run, content, s.Span.Earliest, s.Span.Latest, d.SketchColumns, rowCount,
		s.Rows.Level, s.Shapes.Level, d.UnlistedHash, d.FilledColumns, d.Position.At, d.Position.Run, string(d.OnRepeat))
	if err != nil || d.IsKeyed {
		return err
	}
	return writeSegments(ctx, tx, run, s)
}

// Content identifies a delivery's rows.
type Content struct {
	// Listed is [sketch.Sketch.Content].
	Listed []byte
	// UnlistedHash is nil unless the delivery is a file with unlisted columns. FileDigest is of its decompressed bytes.
	UnlistedHash, FileDigest []byte
}

// FindContent returns a run that loaded content without a key, or nil. It prefers one whose rows are in the table.
func (t *Target) FindContent(ctx context.Context, tx *pg.Tx, content Content) (*File, error) {
	rows, _ := tx.Query(ctx, `select `+fileRunColumns+` from starload.run_log r where target = $1 and content = $2
		and ($3::bytea is null or unlisted_hash is null or unlisted_hash = $3
			or exists (select from starload.files f where f.target = $1 and f.run = r.run and coalesce(content_digest, digest) = $4))
		order by undone_at is null and replaced_by is null desc, run desc limit 1`,
		t.ID, content.Listed, content.UnlistedHash, content.FileDigest)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*File, error) {
		var f File
		return &f, row.Scan(&f.Run, &f.Undone, &f.Replaced, &f.OnRepeat)
	})
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

// KeyedRun describes a fact run that was not undone, for ordering the deliveries of a keyed fact.
type KeyedRun struct {
	Run      int64
	Source   string
	At       time.Time
	Replaced bool
	Span     sketch.Span
	// HasUnknownKeys is true if the run delivered keys that it did not write, and these were not recorded.
	HasUnknownKeys bool
	// LacksUndoData is true if the rows that the run overwrote were pruned.
	LacksUndoData bool
}

// ListKeyedRuns returns the runs that were not undone and come after a position, oldest first.
// keyColumns names the fact's key, as passed to [SaveUnchangedKeys].
func (t *Target) ListKeyedRuns(ctx context.Context, tx *pg.Tx, after Position, keyColumns string) ([]KeyedRun, error) {
	rows, _ := tx.Query(ctx, `select run, source, ordered_at, replaced_by is not null, earliest, latest,
			(counts ->> 'unchanged')::bigint > 0
			and (select key_columns from starload.unchanged_keys k where k.run = r.run) is distinct from $4,
			pruned and (counts ->> 'replaced')::bigint > 0
		from starload.run_log r where target = $1 and kind = 'fact' and undone_at is null
			and ordered_at >= $2 and (ordered_at, ordered_run) > ($2, $3) order by run`, t.ID, after.At, after.Run, keyColumns)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r KeyedRun, err error) {
		return r, row.Scan(&r.Run, &r.Source, &r.At, &r.Replaced, &r.Span.Earliest, &r.Span.Latest, &r.HasUnknownKeys, &r.LacksUndoData)
	})
}

// ReadPosition returns the position of an earlier run.
func ReadPosition(ctx context.Context, tx *pg.Tx, run int64) (p Position, err error) {
	err = tx.QueryRow(ctx, "select ordered_at, ordered_run from starload.run_log where run = $1", run).Scan(&p.At, &p.Run)
	return p, err
}

// SaveUnchangedKeys records the keys that a run delivered but did not write. keysSQL selects them as text.
func SaveUnchangedKeys(ctx context.Context, tx *pg.Tx, run int64, keyColumns, keysSQL string) error {
	return tx.ForEachRawRow(ctx, pg.Statement{NoNestedLoop: true, SQL: fmt.Sprintf(
		"insert into starload.unchanged_keys values (%d, %s, array(%s))", run, pg.Literal(keyColumns), keysSQL)}, nil)
}

// UnchangedKeysByRunSQL selects run and key, for each key that runs delivered but did not write.
func UnchangedKeysByRunSQL(runs []int64, keyColumns string) string {
	return fmt.Sprintf("select run, unnest(keys) as key from starload.unchanged_keys where run = any(%s) and key_columns = %s",
		RunArraySQL(runs), pg.Literal(keyColumns))
}

// UnchangedKeysSQL is [UnchangedKeysByRunSQL] without the column run.
func UnchangedKeysSQL(runs []int64, keyColumns string) string {
	return "select key from (" + UnchangedKeysByRunSQL(runs, keyColumns) + ") unchanged"
}

// RunArraySQL is a bigint[] constant.
func RunArraySQL(runs []int64) string { return pg.IntegerArraySQL(runs, "bigint") }

// CountRunRows returns the number of rows that runs loaded or parked, which bounds the rows stored with their run numbers.
func CountRunRows(ctx context.Context, tx *pg.Tx, runs []int64) (rowCount int64, err error) {
	err = tx.QueryRow(ctx, `select coalesce(sum((counts ->> 'loaded')::bigint + (counts ->> 'parked')::bigint), 0)
		from starload.run_log where run = any($1::bigint[])`, runs).Scan(&rowCount)
	return rowCount, err
}

// ListRunsFrom returns the fact runs whose number is at least first.
func (t *Target) ListRunsFrom(ctx context.Context, tx *pg.Tx, first int64) (runs []int64, err error) {
	err = tx.QueryRow(ctx, "select array(select run from starload.run_log where target = $1 and kind = 'fact' and run >= $2)",
		t.ID, first).Scan(&runs)
	return runs, err
}

// SetFilledColumns records columns as filled by each fact run that has no such record. Call it before adding columns.
func (t *Target) SetFilledColumns(ctx context.Context, tx *pg.Tx, columns []string) error {
	return tx.Exec(ctx, "update starload.run_log set filled_columns = $2 where target = $1 and kind = 'fact' and filled_columns is null",
		t.ID, columns)
}

// FindUnfilledColumns returns the subset of columns that some run whose rows are in the table did not fill, and those runs.
func (t *Target) FindUnfilledColumns(ctx context.Context, tx *pg.Tx, columns []string) (unfilled []string, runs []int64, err error) {
	err = tx.QueryRow(ctx, `select coalesce(array_agg(distinct name), '{}'), coalesce(array_agg(distinct run), '{}')
		from starload.run_log, unnest($2::text[]) name
		where target = $1 and not filled_columns @> $2 and name <> all(filled_columns) and undone_at is null and replaced_by is null
			and (counts ->> 'loaded')::bigint + (counts ->> 'parked')::bigint > 0`, t.ID, columns).Scan(&unfilled, &runs)
	return unfilled, runs, err
}

// MarkReread records that run has read the keyed delivery of an earlier run again.
func (t *Target) MarkReread(ctx context.Context, tx *pg.Tx, run, earlier int64) error {
	return tx.Exec(ctx, "update starload.run_log set replaced_by = $2 where target = $1 and run = $3", t.ID, run, earlier)
}

// CountStandingRuns counts the fact runs whose number is less than before and whose rows are in the table.
func (t *Target) CountStandingRuns(ctx context.Context, tx *pg.Tx, before int64) (runCount int64, err error) {
	err = tx.QueryRow(ctx, `select count(*) from starload.run_log where target = $1 and kind = 'fact' and run < $2
		and undone_at is null and replaced_by is null and (counts ->> 'read')::bigint > 0`, t.ID, before).Scan(&runCount)
	return runCount, err
}
