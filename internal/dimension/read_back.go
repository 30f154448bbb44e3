package dimension

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// checkWritten reads back the rows of a write that triggers or rules may have changed. insertedCount is the server's count of new rows.
// It returns a usage error if a key or range differs from the one written, and [pg.ErrFiltered] if a new row was dropped.
func (w *Writer) checkWritten(ctx context.Context, d PreparedWrite, u *updatePlan, insertedCount int64) error {
	expected := make(map[int64]Row, len(u.final)+len(d.added))
	for _, change := range u.final {
		expected[change.surrogate] = change.next
	}
	encoder := w.newRowEncoder()
	for _, v := range d.added {
		expected[v.Surrogate] = encoder.encodeNewRow(v)
	}
	missing, err := w.compareStored(ctx, expected)
	if err != nil {
		return err
	}
	dropped := slices.DeleteFunc(slices.Clone(d.added), func(v *history.Version) bool { return !missing[v.Surrogate] })
	if len(missing) > len(dropped) || insertedCount > int64(len(d.added)-len(dropped)) {
		return w.layout.rewrittenColumnError(w.layout.Surrogate)
	}
	if len(dropped) == 0 {
		return nil
	}
	// A row that was routed to a child table is not in insertedCount, so look for it under another surrogate key.
	if err := w.requireKnownSurrogates(ctx, d.edits); err != nil {
		return err
	}
	w.droppedVersions = dropped
	return pg.ErrFiltered
}

// compareStored compares the stored rows with expected, which is indexed by surrogate key, and returns the keys that have no row.
func (w *Writer) compareStored(ctx context.Context, expected map[int64]Row) (missing map[int64]bool, err error) {
	missing = make(map[int64]bool, len(expected))
	surrogates := make([]int64, 0, len(expected))
	for surrogate := range expected {
		missing[surrogate] = true
		surrogates = append(surrogates, surrogate)
	}
	selected := w.layout.newSelectList(RangesOnly, "")
	var arena pg.Arena
	err = w.tx.ForEachRawRow(ctx, w.layout.selectBySurrogate(selected.sql, surrogates), func(cells [][]byte) error {
		arena.Reset()
		stored := selected.copyRow(&arena, cells)
		surrogate, _ := w.layout.Surrogate.Type.Int(w.layout.getSurrogate(stored))
		if !missing[surrogate] {
			return w.layout.rewrittenColumnError(w.layout.Surrogate)
		}
		delete(missing, surrogate)
		if column := w.layout.findRewrittenColumn(expected[surrogate], stored); column != nil {
			return w.layout.rewrittenColumnError(column)
		}
		return nil
	})
	return missing, err
}

// findRewrittenColumn returns the first column of the business key, the range or the current flag in which the rows differ, or nil.
func (l *Layout) findRewrittenColumn(expected, stored Row) *pg.Column {
	for part := range l.Keys.Len() {
		if stored[part] == nil || !bytes.Equal(l.Keys.AppendPart(nil, part, expected[part]), l.Keys.AppendPart(nil, part, stored[part])) {
			return l.Keys.Column(part)
		}
	}
	for _, f := range []HousekeepingColumn{ValidFrom, ValidTo} {
		if !l.Has(f) {
			continue
		}
		expectedAt, _ := l.Housekeeping(f).Type.Instant(expected[l.housekeepingIndexes[f]], l.Env.Zone)
		if storedAt, _ := l.Housekeeping(f).Type.Instant(stored[l.housekeepingIndexes[f]], l.Env.Zone); storedAt != expectedAt {
			return l.Housekeeping(f)
		}
	}
	expectedCurrent, _ := l.decodeFlag(Current, expected)
	if storedCurrent, _ := l.decodeFlag(Current, stored); storedCurrent != expectedCurrent {
		return l.Housekeeping(Current)
	}
	return nil
}

// requireKnownSurrogates fails if an edited member has a stored row that its edit does not list.
func (w *Writer) requireKnownSurrogates(ctx context.Context, edits []Edit) error {
	keys := make([][]byte, len(edits))
	for i, e := range edits {
		keys[i] = e.Member.Key
	}
	selected := w.layout.newSelectList(RangesOnly, "")
	var arena pg.Arena
	return w.newReader().forEachRowOfKeys(ctx, keys, selected, func(i int, cells [][]byte) error {
		row := selected.copyRow(&arena, cells)
		surrogate, _ := w.layout.Surrogate.Type.Int(w.layout.getSurrogate(row))
		if w.layout.isSpecialMember(row) || slices.ContainsFunc(edits[i].After,
			func(v history.Version) bool { return v.Surrogate == surrogate }) ||
			slices.ContainsFunc(edits[i].Member.EarlierRanges, func(v keycache.Version) bool { return v.Surrogate == surrogate }) {
			return nil
		}
		// A member fetched by FetchLatestVersions omits its empty versions.
		if v, err := w.layout.decodeRange(row); err == nil && v.IsEmpty() {
			return nil
		}
		return w.layout.rewrittenColumnError(w.layout.Surrogate)
	})
}

func (l *Layout) rewrittenColumnError(c *pg.Column) error {
	advice := "Make it leave that column as Starload writes it"
	if c == l.Surrogate {
		advice = fmt.Sprintf("Make it assign %s only where that is NULL, and name its sequence as layout.sequence", c.Name)
	}
	return l.schemaMismatchError("a trigger or rule changes its column %s, so facts would get the wrong version; "+
		"nothing of this delivery was written. %s", c.Name, advice)
}

// CountFiltered counts one source row in Filtered, after its write failed with [pg.ErrFiltered] and was rolled back.
// It inserts the dropped versions once more, to keep the trigger's side effects, such as a copy in another table.
func (w *Writer) CountFiltered(ctx context.Context) error {
	w.FilteredCount++
	surrogates := make([]int64, len(w.droppedVersions))
	for i, v := range w.droppedVersions {
		surrogates[i] = v.Surrogate
	}
	errNotDropped := errors.New("the row was inserted")
	err := w.tx.Savepoint(ctx, func() error {
		if _, err := w.insertVersions(ctx, w.droppedVersions); err != nil {
			return err
		}
		return w.tx.ForEachRawRow(ctx, w.layout.selectBySurrogate("1", surrogates), func([][]byte) error { return errNotDropped })
	})
	// Without the updates that were rolled back, the trigger may decide differently.
	if _, isDataError := pg.AsDataError(err); isDataError || errors.Is(err, errNotDropped) {
		return nil
	}
	return err
}

// requireSupportedWrites refuses rules and foreign keys under which a version cannot be closed.
func (l *Layout) requireSupportedWrites() error {
	if slices.Contains(l.Table.InsteadRules, "UPDATE") {
		return l.schemaMismatchError("it has a rule ON UPDATE DO INSTEAD, so Starload cannot change a stored version; " +
			"nothing was written. " +
			"Drop the rule, or make it DO ALSO")
	}
	for _, key := range l.Table.Referencing {
		if key.Period && !key.Deferrable && l.HasRanges() {
			return l.schemaMismatchError("the PERIOD foreign key %s of %s is checked between closing a version and inserting its "+
				"successor; nothing was written. "+
				"Run: ALTER TABLE %s ALTER CONSTRAINT %s DEFERRABLE", key.Name, key.Table, key.Table, pg.Quote(key.Name))
		}
	}
	return nil
}

// explainEmptyRange turns err into a usage error if the server refused an empty version because of a WITHOUT OVERLAPS key.
func (l *Layout) explainEmptyRange(err error, d PreparedWrite, u *updatePlan) error {
	index := slices.IndexFunc(l.Table.Constraints, func(c pg.Constraint) bool {
		return strings.Contains(c.Definition, " WITHOUT OVERLAPS)")
	})
	if _, isDataError := pg.AsDataError(err); !isDataError || index < 0 {
		return err
	}
	if !u.emptiesRange && !slices.ContainsFunc(d.added, func(v *history.Version) bool { return v.IsEmpty() }) {
		return err
	}
	return l.schemaMismatchError("this change leaves a version with an empty range, which keeps its surrogate key for the facts that "+
		"name it, "+
		"but the constraint %s (%s) forbids empty ranges; nothing was written. "+
		"Replace it with EXCLUDE USING gist (<key> WITH =, <range> WITH &&), which forbids the same overlaps",
		l.Table.Constraints[index].Name, l.Table.Constraints[index].Definition)
}
