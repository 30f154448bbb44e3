package dimension

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// beforeImage has the overwritten values of one row, by their index in it.
type beforeImage map[int][]byte

// RequireUndoable refuses a table whose row-level security, rules or foreign keys would keep [Writer.Restore] from finishing.
func (l *Layout) RequireUndoable() error {
	if err := l.Table.RequireAllRowsVisible(); err != nil {
		return err
	}
	return l.requireSupportedWrites()
}

// Restore reverts what the writer's run wrote. It deletes the rows that the run added if mayDelete
// is true and nothing references them. Otherwise they stay, with an empty range.
func (w *Writer) Restore(ctx context.Context, mayDelete bool) error {
	images, err := w.readBeforeImages(ctx)
	if err != nil {
		return err
	}
	added := fmt.Sprintf("d.%s between %d and %d", w.layout.Surrogate.SQL(), max(w.run.Keys.First, 1), w.run.Keys.Last)
	keys, err := w.findMemberKeys(ctx, added, slices.Collect(maps.Keys(images)))
	if err != nil {
		return err
	}
	if mayDelete {
		if err := w.deleteUnreferenced(ctx, added); err != nil {
			return err
		}
	}
	for page := range slices.Chunk(keys, w.layout.Env.PageRows) {
		members, err := w.newReader().FetchMembers(ctx, page, AllColumns)
		if err != nil {
			return err
		}
		edits := make([]Edit, len(members))
		for i := range members {
			if edits[i], err = w.newRestoreEdit(&members[i], images); err != nil {
				return err
			}
		}
		if err := w.Write(ctx, edits); err != nil {
			return err
		}
	}
	if mayDelete && slices.ContainsFunc(w.layout.Table.Referencing, func(key pg.ForeignKey) bool { return key.SelfReferencing }) {
		// The restored rows no longer link to the added ones.
		return w.deleteUnreferenced(ctx, added)
	}
	return nil
}

// readBeforeImages returns the run's before images by surrogate key. If it wrote a value twice, the earlier image counts.
func (w *Writer) readBeforeImages(ctx context.Context) (map[int64]beforeImage, error) {
	parts, err := w.run.ReadBeforeImages(ctx, w.tx)
	images := map[int64]beforeImage{}
	for _, part := range parts {
		indexes := make([]int, len(part.Columns))
		for i, name := range part.Columns {
			indexes[i] = slices.IndexFunc(w.layout.columns, func(c *pg.Column) bool {
				return c.Name == name && c.Type.Name == part.Types[i]
			})
			if indexes[i] < 0 {
				return nil, fault.Usage(fmt.Errorf("run %d wrote the column %s (%s) of %s, "+
					"which has since been retyped or left the configuration; put it back to undo the run",
					w.run.Run, name, part.Types[i], w.layout.Table.Name))
			}
		}
		for data := part.Cells; len(data) > 0; {
			var wire []byte
			wire, data = pg.CutField(data)
			surrogate, _ := w.layout.Surrogate.Type.Int(wire)
			image := images[surrogate]
			if image == nil {
				image = beforeImage{}
			}
			for _, index := range indexes[1:] {
				image[index], data = pg.CutField(data)
			}
			if !w.run.Keys.Contains(surrogate) {
				images[surrogate] = image
			}
		}
	}
	return images, err
}

// findMemberKeys returns the sorted business keys of the rows d that meet condition or have one of surrogates.
func (w *Writer) findMemberKeys(ctx context.Context, condition string, surrogates []int64) ([][]byte, error) {
	columns := make([]string, w.layout.Keys.Len())
	for i := range columns {
		columns[i] = w.layout.Keys.Column(i).Of("d")
	}
	var keys [][]byte
	err := w.tx.ForEachRawRow(ctx, pg.Statement{Parameters: [][]byte{pg.EncodeBigints(surrogates)}, SQL: fmt.Sprintf(
		"select %[1]s from %[2]s d where %[3]s union all select %[1]s from %[2]s d where %[4]s",
		strings.Join(columns, ", "), w.layout.Table.SQL(), condition, w.layout.SurrogateInSQL("d", 1))}, func(row [][]byte) error {
		if key, isComplete := w.layout.Keys.Append(nil, row); isComplete {
			keys = append(keys, key)
		}
		return nil
	})
	slices.SortFunc(keys, slices.Compare)
	return slices.CompactFunc(keys, slices.Equal), err
}

// newRestoreEdit returns the edit that gives m's rows their before images, and empties those that the run added.
func (w *Writer) newRestoreEdit(m *Member, images map[int64]beforeImage) (Edit, error) {
	e := Edit{Member: m, restoredRows: map[int64]Row{}}
	versions := map[int64]history.Version{}
	for i, v := range m.Versions {
		image, isOverwritten := images[v.Surrogate]
		if !isOverwritten {
			continue
		}
		row := slices.Clone(m.rows[i])
		for index, wire := range image {
			row[index] = wire
		}
		var err error
		if versions[v.Surrogate], err = w.layout.decodeVersion(row); err != nil {
			return e, err
		}
		e.restoredRows[v.Surrogate] = row
	}
	e.After = history.Restore(m.Versions, versions, w.run.Keys.Contains)
	for i := range e.After {
		if v := &e.After[i]; !w.layout.HasRanges() && v.IsEmpty() {
			// Without ranges a row cannot become empty, so it stays for its facts, as an inferred version.
			*v = m.Versions[i]
			v.Inferred = true
		}
	}
	return e, nil
}

// deleteUnreferenced deletes the rows d for which condition holds, except those that a foreign key references, whatever its
// referential action.
func (w *Writer) deleteUnreferenced(ctx context.Context, condition string) error {
	if slices.Contains(w.layout.Table.InsteadRules, "DELETE") {
		return nil
	}
	table := w.layout.Table
	unreferencedSQL := table.UnreferencedSQL("d")
	if table.Distributed {
		// Citus cannot join this DELETE with a distributed table. A foreign key that raises its error at once keeps all the rows instead.
		if slices.ContainsFunc(table.Referencing, func(key pg.ForeignKey) bool { return key.OnDelete.ModifiesRows() || key.Deferrable }) {
			return nil
		}
		unreferencedSQL = "true"
	} else if len(table.Referencing) > 0 {
		// The lock waits for transactions that are inserting references, so that the next statement sees those.
		if err := w.tx.Exec(ctx, fmt.Sprintf("select count(*) from (select from %s d where %s for update) locked",
			table.SQL(), condition)); err != nil {
			return err
		}
	}
	var delta metadata.Fingerprint
	statement := pg.Statement{NoNestedLoop: true}
	statement.SQL = fmt.Sprintf("delete from %s d where %s and %s returning %s", table.SQL(), condition, unreferencedSQL, w.layout.hashSQL())
	err := w.tx.Savepoint(ctx, func() error {
		return w.tx.ForEachRawRow(ctx, statement, func(row [][]byte) error {
			delta.Remove(pg.DecodeBigint(row[0]))
			return nil
		})
	})
	if _, isDataError := pg.AsDataError(err); isDataError {
		// A trigger or a foreign key forbids the delete, so the rows stay with an empty range.
		return nil
	}
	if delta.Rows < 0 {
		w.delta = w.delta.Plus(delta)
		w.hasWritten = true
	}
	return err
}
