package dimension

import (
	"slices"

	"github.com/starload/starload/internal/pg"
)

// listConstrainedLinks returns the row indexes of the link columns that have a foreign key to the table itself.
func (l *Layout) listConstrainedLinks() []int {
	var indexes []int
	for _, f := range []HousekeepingColumn{Previous, Next, Latest} {
		if l.Has(f) && slices.ContainsFunc(l.Table.Referencing, func(key pg.ForeignKey) bool {
			return key.SelfReferencing && slices.ContainsFunc(key.Columns, func(pair pg.ColumnPair) bool {
				return pair.Referencing == l.Housekeeping(f).Name
			})
		}) {
			indexes = append(indexes, l.housekeepingIndexes[f])
		}
	}
	return indexes
}

// deferLinks returns the updates that set links to new rows, to run after the insert. Until then such a link is NULL,
// or keeps its stored value in a NOT NULL column, so that its foreign key holds after every statement.
func (u *updatePlan) deferLinks(edits []Edit) []rowUpdate {
	linkIndexes := u.layout.listConstrainedLinks()
	if len(linkIndexes) == 0 {
		return nil
	}
	isNew := map[int64]bool{}
	for _, v := range listNewVersions(edits) {
		isNew[v.Surrogate] = true
	}
	var deferred []rowUpdate
	for _, changes := range [][]rowUpdate{u.shrinking, u.growing} {
		for i := range changes {
			change := &changes[i]
			interim := slices.Clone(change.next)
			linksNewRow := false
			for _, index := range linkIndexes {
				if change.next[index] == nil {
					continue
				}
				if target, _ := u.layout.columns[index].Type.Int(change.next[index]); isNew[target] {
					interim[index] = nil
					linksNewRow = true
					if u.layout.columns[index].NotNull {
						interim[index] = change.old[index]
					}
				}
			}
			if linksNewRow {
				deferred = append(deferred, rowUpdate{change.surrogate, interim, change.next, true})
				change.next = interim
				change.isLast = false
			}
		}
	}
	return deferred
}
