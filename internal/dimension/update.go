package dimension

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// updatePlan holds the changes to stored rows. Ranges first shrink and only then grow,
// so that no unique or exclusion constraint fails in between.
type updatePlan struct {
	layout             *Layout
	encoder            *rowEncoder
	writer             *Writer
	shrinking, growing []rowUpdate
	// final lists every changed row once.
	final        []rowUpdate
	rangeChanges []metadata.RangeChange
	// steps run before the new rows are inserted, and linkSteps after.
	steps, linkSteps []updateStep
	// emptiesRange is true if a step leaves a row with an empty range.
	emptiesRange bool
	// beforeImage is nil unless [Writer.KeepsBeforeImages] is set.
	beforeImage *metadata.BeforeImage
}

// updateStep is one UPDATE. Its changes are sorted by surrogate key.
type updateStep struct {
	pg.Statement
	changes []rowUpdate
}

// rowUpdate replaces the row old with next.
type rowUpdate struct {
	surrogate int64
	old, next Row
	// isLast is true if no later step writes the row.
	isLast bool
}

// planUpdates builds the UPDATE statements of edits. It does not use the transaction.
func (w *Writer) planUpdates(ctx context.Context, edits []Edit) (*updatePlan, error) {
	u := &updatePlan{layout: w.layout, writer: w, encoder: w.newRowEncoder()}
	hasUniqueBounds := w.layout.hasUniqueRangeBounds()
	for _, e := range edits {
		var emptyRanges *history.EmptyRangeAllocator
		if hasUniqueBounds {
			emptyRanges = w.layout.Rules.NewEmptyRangeAllocator(e.Member.Versions)
			for i := range e.After {
				if i >= len(e.Member.Versions) || !e.Member.Versions[i].IsEmpty() {
					emptyRanges.Relocate(&e.After[i])
				}
			}
		}
		for i := range e.Member.Versions {
			u.addVersion(&e, i, emptyRanges)
		}
	}
	if u.encoder.err != nil || len(u.final) == 0 {
		return u, u.encoder.err
	}
	if w.KeepsBeforeImages {
		u.beforeImage = u.buildBeforeImage()
	}
	links := u.deferLinks(edits)
	var err error
	if u.steps, err = u.buildSteps(ctx, u.shrinking, u.growing); err != nil {
		return nil, err
	}
	u.linkSteps, err = u.buildSteps(ctx, links)
	return u, err
}

// addVersion plans the change of the stored version with index i, in two steps if its range both loses and gains time.
func (u *updatePlan) addVersion(e *Edit, i int, emptyRanges *history.EmptyRangeAllocator) {
	stored := e.Member.rows[i]
	before := &e.Member.Versions[i]
	after := &e.After[i]
	next := u.encodeFinalRow(stored, before, after, e.restoredRows[before.Surrogate])
	if next == nil {
		return
	}
	change := rowUpdate{before.Surrogate, stored, next, true}
	u.final = append(u.final, change)
	intersection := *before
	intersection.From = max(before.From, after.From)
	intersection.To = min(before.To, after.To)
	intersection.Current = before.Current && after.Current
	if intersection.IsEmpty() {
		intersection.From, intersection.To = before.From, before.From
	}
	u.emptiesRange = u.emptiesRange || intersection.IsEmpty()
	u.addRangeChanges(before, &intersection)
	gainsTime := !after.IsEmpty() && (after.From != intersection.From || after.To != intersection.To)
	becomesCurrent := after.Current && !before.Current
	if !gainsTime && !becomesCurrent {
		u.shrinking = append(u.shrinking, change)
		return
	}
	emptyRanges.Relocate(&intersection)
	if interim := u.encoder.encodeChangedRow(stored, before, &intersection, false); interim != nil {
		u.shrinking = append(u.shrinking, rowUpdate{before.Surrogate, stored, interim, false})
		change.old = interim
	}
	u.growing = append(u.growing, change)
}

// encodeFinalRow returns the row that stored becomes, or nil if it is unchanged. A restored row gets its old update_run and written_at.
func (u *updatePlan) encodeFinalRow(stored Row, before, after *history.Version, restored Row) Row {
	if restored != nil {
		image, _ := u.layout.decodeVersion(restored) // newRestoreEdit has decoded it without error.
		if next := u.encoder.encodeChangedRow(restored, &image, after, false); next != nil {
			return next
		}
		return restored
	}
	next := u.encoder.encodeChangedRow(stored, before, after, u.writer.FillsNulls)
	if next != nil {
		u.encoder.stampRow(next)
	}
	return next
}

// addRangeChanges records the intervals of before that are not in intersection. Their facts need other keys.
func (u *updatePlan) addRangeChanges(before, intersection *history.Version) {
	if before.From < intersection.From {
		u.rangeChanges = append(u.rangeChanges, metadata.RangeChange{Surrogate: before.Surrogate, From: before.From, To: intersection.From})
	}
	if intersection.To < before.To {
		u.rangeChanges = append(u.rangeChanges, metadata.RangeChange{Surrogate: before.Surrogate, From: intersection.To, To: before.To})
	}
}

// executeSteps runs steps, and adds the rows that they finish to delta.
func (u *updatePlan) executeSteps(ctx context.Context, steps []updateStep, delta *metadata.Fingerprint) error {
	for _, s := range steps {
		if err := u.executeStep(ctx, s, delta); err != nil {
			return err
		}
	}
	return nil
}

// finishUpdates removes the replaced rows from delta, and saves their values for undo.
func (u *updatePlan) finishUpdates(ctx context.Context, delta *metadata.Fingerprint) error {
	var unhashed []int64
	for _, change := range u.final {
		if u.writer.AllocatedKeys.Contains(change.surrogate) {
			continue
		}
		delta.Remove(u.layout.getRowHash(change.old))
		if u.layout.Table.Partitioned {
			unhashed = append(unhashed, change.surrogate)
		}
	}
	if len(unhashed) > 0 {
		err := u.writer.tx.ForEachRawRow(ctx, u.layout.selectBySurrogate(u.layout.hashSQL(), unhashed), func(row [][]byte) error {
			delta.Add(pg.DecodeBigint(row[0]))
			return nil
		})
		if err != nil {
			return err
		}
	}
	if u.beforeImage == nil {
		return nil
	}
	return u.beforeImage.Write(ctx, u.writer.tx, u.encoder.runNumber)
}

// listChangedIndexes returns the row index of the surrogate key, then those of the columns that any of changes alters.
func (l *Layout) listChangedIndexes(changes []rowUpdate) []int {
	indexes := []int{len(l.Values)}
	for index := range l.columns {
		if slices.ContainsFunc(changes, func(c rowUpdate) bool {
			return (c.old[index] == nil) != (c.next[index] == nil) || !bytes.Equal(c.old[index], c.next[index])
		}) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// buildSteps returns one step for each group of changes that is not empty.
func (u *updatePlan) buildSteps(ctx context.Context, groups ...[]rowUpdate) ([]updateStep, error) {
	var steps []updateStep
	for _, changes := range groups {
		if len(changes) == 0 {
			continue
		}
		statement, err := u.buildStatement(ctx, changes)
		if err != nil {
			return nil, err
		}
		steps = append(steps, updateStep{statement, changes})
	}
	return steps, nil
}

// buildStatement sorts changes, and returns their UPDATE.
func (u *updatePlan) buildStatement(ctx context.Context, changes []rowUpdate) (pg.Statement, error) {
	l := u.layout
	// In key order, the index and the table are read sequentially.
	slices.SortFunc(changes, func(a, b rowUpdate) int { return cmp.Compare(a.surrogate, b.surrogate) })
	indexes := l.listChangedIndexes(changes)
	if len(indexes) == 1 {
		// A restored row that is already right must still be written, since finishUpdates removes its old hash from the fingerprint.
		indexes = append(indexes, len(l.columns)-1)
	}
	types := make([]value.Type, len(indexes))
	assignments := make([]string, len(indexes))
	for i, index := range indexes {
		types[i] = l.columns[index].Type
		assignments[i] = fmt.Sprintf("%s = u.c%d", l.columns[index].SQL(), i)
	}
	s, err := l.Env.Server.Unnest(ctx, types, len(changes), func(row, column int) []byte { return changes[row].next[indexes[column]] })
	if err != nil {
		return s, err
	}
	s.ByIndex = l.Table.HasBtree(l.Surrogate) && !l.prefersSeqScan(len(changes))
	s.NoNestedLoop = true
	condition := "= u.c0"
	hash := l.hashSQL()
	if s.ByIndex {
		// For an equality, stale statistics can make the planner read the whole index and scan u once for each row.
		condition = "between u.c0 and u.c0"
	}
	if l.Table.Partitioned {
		// RETURNING has no xmin for a row that moves to a partition with other column numbers, so finishUpdates reads the hashes.
		hash = "null"
	}
	s.SQL = fmt.Sprintf("update %s d set %s from (%s) u where d.%[4]s %[5]s returning d.%[4]s::bigint, %[6]s",
		l.Table.SQL(), strings.Join(assignments[1:], ", "), s.SQL, l.Surrogate.SQL(), condition, hash)
	return s, nil
}

// executeStep runs s, and fails unless it updates exactly its rows.
func (u *updatePlan) executeStep(ctx context.Context, s updateStep, delta *metadata.Fingerprint) error {
	l := u.layout
	changes := s.changes
	writtenCount := 0
	err := u.writer.tx.ForEachRawRow(ctx, s.Statement, func(row [][]byte) error {
		i, found := slices.BinarySearchFunc(changes, pg.DecodeBigint(row[0]), func(c rowUpdate, key int64) int {
			return cmp.Compare(c.surrogate, key)
		})
		if !found {
			return l.rewrittenColumnError(l.Surrogate)
		}
		writtenCount++
		if changes[i].isLast && !l.Table.Partitioned && !u.writer.AllocatedKeys.Contains(changes[i].surrogate) {
			delta.Add(pg.DecodeBigint(row[1]))
		}
		return nil
	})
	if err == nil && writtenCount < len(changes) && l.Table.HasTriggers {
		return l.schemaMismatchError("a trigger skipped %d of %d updates, so the versions would overlap or keep old values; "+
			"nothing of this delivery was written. "+
			"Make it return the row for Starload's updates", len(changes)-writtenCount, len(changes))
	}
	if err == nil && writtenCount != len(changes) {
		return fmt.Errorf("table %s: an update of %d rows by %s wrote %d; nothing was kept. Check that its values are unique, "+
			"and that no trigger or other program interferes",
			l.Table.Name, len(changes), l.Surrogate.Name, writtenCount)
	}
	return err
}

// buildBeforeImage returns the old values of the columns that the plan changes.
func (u *updatePlan) buildBeforeImage() *metadata.BeforeImage {
	l := u.layout
	image := &metadata.BeforeImage{}
	indexes := l.listChangedIndexes(u.final)
	for _, index := range indexes {
		image.Columns = append(image.Columns, l.columns[index].Name)
		image.Types = append(image.Types, l.columns[index].Type.Name)
	}
	for _, change := range u.final {
		for _, index := range indexes {
			image.Cells = pg.AppendField(image.Cells, change.old[index])
		}
	}
	return image
}
