package metadata

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
)

// segmentEntryCount is the number of row hashes in a segment, which is the unit that is read.
const segmentEntryCount = 4096

// SketchHeader describes the row sketch of a fact run whose rows are in the table.
type SketchHeader struct {
	Run    int64
	Source string
	// Columns are the source columns that the sketch covers, each starting with its name and a space. Nil means all.
	Columns []string
	// IsBuilt is false if the sketch must first be built from the stored rows.
	IsBuilt bool
	Span    sketch.Span
	// Content is nil for a run that loaded by key.
	Content []byte
}

// ListSketches returns the runs whose event times intersect span, and alsoRuns, oldest first. It omits undone and replaced runs.
func (t *Target) ListSketches(ctx context.Context, tx *pg.Tx, span sketch.Span, alsoRuns []int64) ([]*SketchHeader, error) {
	rows, _ := tx.Query(ctx, `select run, source, sketch_columns, sketch_rows is not null, earliest, latest, content from starload.run_log
		where (target = $1 and kind = 'fact' and latest >= $2 and earliest <= $3 or run = any($4::bigint[]))
		  and undone_at is null and replaced_by is null order by run`, t.ID, span.Earliest, span.Latest, alsoRuns)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*SketchHeader, error) {
		var h SketchHeader
		return &h, row.Scan(&h.Run, &h.Source, &h.Columns, &h.IsBuilt, &h.Span.Earliest, &h.Span.Latest, &h.Content)
	})
}

// FindSharingRuns returns the subset of runs whose sketch shares a hash with rows. It reads only segments whose range has one.
func FindSharingRuns(ctx context.Context, tx *pg.Tx, runs []int64, rows sketch.Set) (sharing []int64, err error) {
	hashes := make([]int64, len(rows.Entries))
	for i, e := range rows.Entries {
		hashes[i] = int64(e.Hash)
	}
	// width_bucket counts, by binary search, the hashes up to a value.
	statement := pg.Statement{ByIndex: true, Parameters: [][]byte{pg.EncodeBigints(runs), pg.EncodeBigints(hashes)}, SQL: `
		select run, entries from starload.sketch_segments where run = any($1::bigint[]) and segment > 0
		and width_bucket(last_hash, (select $2::bigint[])) > width_bucket(first_hash - 1, (select $2::bigint[]))`}
	var entries []sketch.Entry
	err = tx.ForEachRawRow(ctx, statement, func(row [][]byte) (err error) {
		if entries, err = sketch.DecodeEntries(entries[:0], row[1]); err != nil {
			return err
		}
		if rows.Intersects(entries) {
			sharing = append(sharing, pg.DecodeBigint(row[0]))
		}
		return nil
	})
	slices.Sort(sharing)
	return slices.Compact(sharing), err
}

// ReadSketch returns the whole sketch of a run.
func ReadSketch(ctx context.Context, tx *pg.Tx, h *SketchHeader) (*sketch.Sketch, error) {
	s := &sketch.Sketch{Span: h.Span, Content: h.Content}
	var segments [][]byte
	err := tx.QueryRow(ctx, `select sketch_rows, row_level, shape_level,
			array(select entries from starload.sketch_segments where run = $1 order by segment)
		from starload.run_log where run = $1`, h.Run).Scan(&s.RowCount, &s.Rows.Level, &s.Shapes.Level, &segments)
	for i := 0; i < len(segments) && err == nil; i++ {
		set := &s.Rows
		if i == 0 {
			set = &s.Shapes
		}
		set.Entries, err = sketch.DecodeEntries(set.Entries, segments[i])
	}
	return s, err
}

// ReplaceSketch stores s, which covers columns, as the sketch of an earlier run, and updates h.
func ReplaceSketch(ctx context.Context, tx *pg.Tx, h *SketchHeader, columns []string, s *sketch.Sketch) error {
	h.Columns, h.IsBuilt, h.Span = columns, true, s.Span
	err := tx.Exec(ctx, `with removed as (delete from starload.sketch_segments where run = $1)
		update starload.run_log set sketch_columns = $2, sketch_rows = $3, row_level = $4, shape_level = $5, earliest = $6, latest = $7
		where run = $1`, h.Run, columns, s.RowCount, s.Rows.Level, s.Shapes.Level, s.Span.Earliest, s.Span.Latest)
	if err != nil {
		return fmt.Errorf("store the row sketch of run %d: %w", h.Run, err)
	}
	return writeSegments(ctx, tx, h.Run, s)
}

func writeSegments(ctx context.Context, tx *pg.Tx, run int64, s *sketch.Sketch) error {
	columns := []string{"run", "segment", "first_hash", "last_hash", "entries"}
	var rows pg.CopyBuffer
	var encoded []byte
	var segment int32
	addSegment := func(entries []sketch.Entry) {
		encoded = sketch.AppendEntries(encoded[:0], entries)
		rows.StartRow(len(columns))
		rows.AddBigint(run)
		rows.AddInteger(segment)
		rows.AddBigint(int64(entries[0].Hash))
		rows.AddBigint(int64(entries[len(entries)-1].Hash))
		rows.AddWire(encoded)
		segment++
	}
	// Segment 0 must exist even if the sample of shapes is empty.
	addSegment(append([]sketch.Entry{{}}, s.Shapes.Entries...))
	for entries := range slices.Chunk(s.Rows.Entries, segmentEntryCount) {
		addSegment(entries)
	}
	return rows.CopyTo(ctx, tx, "starload.sketch_segments", columns...)
}
