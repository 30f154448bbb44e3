package metadata

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
)

// Lookup is the re-key checkpoint of one surrogate key column of a fact table.
type Lookup struct {
	Fact      int32
	Column    string
	Dimension int32
	// Generation is that of the dimension's [KeyMap] whose keys the facts hold.
	Generation int32
	// ChangeSeq is the sequence number of the dimension's last range changes that were applied to the facts.
	ChangeSeq int64
	Bounds    EventTimeBounds
}

// EventTimeBounds is an upper bound on the event times of stored facts, so that a later dimension change needs no scan
// of the fact table. The latest facts are listed as Outliers, above HighWaterMark: otherwise a single row dated far in
// the future would force a scan on every load.
type EventTimeBounds struct {
	HighWaterMark int64
	Outliers      []KeyedAt
}

// KeyedAt is a fact's surrogate key and event time.
type KeyedAt struct{ Surrogate, At int64 }

const maxOutlierCount = 256

// EmptyBounds returns the bounds of an empty table.
func EmptyBounds() EventTimeBounds { return EventTimeBounds{HighWaterMark: minEventTime} }

// Add extends b to cover facts with the given surrogate keys and event times. It iterates backwards because files are
// usually sorted by time, so that HighWaterMark rises early.
func (b *EventTimeBounds) Add(surrogates, times []int64) {
	for i, at := range slices.Backward(times) {
		if at <= b.HighWaterMark {
			continue
		}
		b.Outliers = append(b.Outliers, KeyedAt{surrogates[i], at})
		if len(b.Outliers) == 2*maxOutlierCount {
			b.trimOutliers()
		}
	}
}

// Merge extends b to cover other.
func (b *EventTimeBounds) Merge(other EventTimeBounds) {
	b.HighWaterMark = max(b.HighWaterMark, other.HighWaterMark)
	b.Outliers = append(b.Outliers, other.Outliers...)
	b.trimOutliers()
}

// trimOutliers raises HighWaterMark until at most maxOutlierCount outliers remain.
func (b *EventTimeBounds) trimOutliers() {
	slices.SortFunc(b.Outliers, func(x, y KeyedAt) int { return cmp.Or(cmp.Compare(y.At, x.At), cmp.Compare(x.Surrogate, y.Surrogate)) })
	b.Outliers = slices.Compact(b.Outliers)
	if len(b.Outliers) > maxOutlierCount {
		b.HighWaterMark = max(b.HighWaterMark, b.Outliers[maxOutlierCount].At)
	}
	b.Outliers = slices.DeleteFunc(b.Outliers, func(k KeyedAt) bool { return k.At <= b.HighWaterMark })
}

// ReadLookups returns a fact table's lookups, by column.
func (t *Target) ReadLookups(ctx context.Context, tx *pg.Tx) (map[string]*Lookup, error) {
	lookups := map[string]*Lookup{}
	rows, _ := tx.Query(ctx, "select column_name, dimension, generation, moves, latest, beyond from starload.lookups where fact = $1", t.ID)
	l := Lookup{Fact: t.ID}
	var outliers []byte
	destinations := []any{&l.Column, &l.Dimension, &l.Generation, &l.ChangeSeq, &l.Bounds.HighWaterMark, &outliers}
	_, err := pgx.ForEachRow(rows, destinations, func() error {
		found := l
		for ; len(outliers) > 0; outliers = outliers[16:] {
			found.Bounds.Outliers = append(found.Bounds.Outliers, KeyedAt{pg.DecodeBigint(outliers), pg.DecodeBigint(outliers[8:])})
		}
		lookups[l.Column] = &found
		return nil
	})
	return lookups, err
}

// SaveLookups stores lookups of the fact table.
func (t *Target) SaveLookups(ctx context.Context, tx *pg.Tx, lookups ...*Lookup) error {
	var columns []string
	var dimensions, generations []int32
	var changeSeqs, highWaterMarks []int64
	var outliers [][]byte
	for _, l := range lookups {
		encoded := []byte{}
		for _, k := range l.Bounds.Outliers {
			encoded = appendBigints(encoded, k.Surrogate, k.At)
		}
		columns = append(columns, l.Column)
		dimensions = append(dimensions, l.Dimension)
		changeSeqs = append(changeSeqs, l.ChangeSeq)
		generations = append(generations, l.Generation)
		highWaterMarks = append(highWaterMarks, l.Bounds.HighWaterMark)
		outliers = append(outliers, encoded)
	}
	return tx.Exec(ctx, `insert into starload.lookups as l
		select $1::int, * from unnest($2::text[], $3::int[], $4::bigint[], $5::bigint[], $6::bytea[], $7::int[])
		on conflict (fact, column_name) do update set (dimension, moves, latest, beyond, generation)
			= (excluded.dimension, excluded.moves, excluded.latest, excluded.beyond, excluded.generation) where l <> excluded`,
		t.ID, columns, dimensions, changeSeqs, highWaterMarks, outliers, generations)
}

// InvalidateLookups makes the next factload recheck every row of a fact table.
func (t *Target) InvalidateLookups(ctx context.Context, tx *pg.Tx) error {
	return tx.Exec(ctx, "update starload.lookups set moves = $2 where fact = $1", t.ID, UncheckedSeq)
}

// UncheckedSeq is the value of [Lookup.ChangeSeq] that forces a recheck of every stored fact.
const UncheckedSeq = -1

// Unresolved is a member that has no version for stored facts with event times from Earliest to Latest.
type Unresolved struct {
	Member           []byte
	Earliest, Latest int64
}

// AddUnresolved records members as unresolved for this lookup.
func (l *Lookup) AddUnresolved(ctx context.Context, tx *pg.Tx, members []Unresolved) error {
	columns := []string{"fact", "column_name", "member", "earliest", "latest"}
	var rows pg.CopyBuffer
	for _, u := range members {
		rows.StartRow(len(columns))
		rows.AddInteger(l.Fact)
		rows.AddText(l.Column)
		rows.AddWire(u.Member)
		rows.AddBigint(u.Earliest)
		rows.AddBigint(u.Latest)
	}
	return rows.CopyTo(ctx, tx, "starload.unresolved", columns...)
}

// AnyUnresolved passes the unresolved members to isCovered, pageSize at a time, and reports whether any call returned true.
func (l *Lookup) AnyUnresolved(ctx context.Context, tx *pg.Tx, pageSize int,
	isCovered func([]Unresolved) (bool, error),
) (bool, error) {
	cursor, err := tx.DeclareCursor(ctx, "select member, earliest, latest from starload.unresolved where "+l.unresolvedFilterSQL())
	found := false
	for more := true; more && !found && err == nil; {
		var members []Unresolved
		var arena pg.Arena
		more, err = cursor.Fetch(ctx, pageSize, func(row [][]byte) error {
			members = append(members, Unresolved{arena.Clone(row[0]), pg.DecodeBigint(row[1]), pg.DecodeBigint(row[2])})
			return nil
		})
		if err == nil && len(members) > 0 {
			found, err = isCovered(members)
		}
	}
	if err != nil {
		return false, err
	}
	return found, cursor.Close(ctx)
}

// ClearUnresolved deletes the lookup's unresolved members.
func (l *Lookup) ClearUnresolved(ctx context.Context, tx *pg.Tx) error {
	return tx.Exec(ctx, "delete from starload.unresolved where "+l.unresolvedFilterSQL())
}

func (l *Lookup) unresolvedFilterSQL() string {
	return fmt.Sprintf("fact = %d and column_name = %s", l.Fact, pg.Literal(l.Column))
}

// MarkUndoDataStale records that the rows which the runs so far have overwritten may hold stale keys in the lookup's column.
func (l *Lookup) MarkUndoDataStale(ctx context.Context, tx *pg.Tx) error {
	return tx.Exec(ctx, `update starload.lookups set stale_through_run = (select max(run) from starload.run_log)
		where fact = $1 and column_name = $2`, l.Fact, l.Column)
}

// FindStaleUndoColumn returns a lookup column whose keys may be stale in the rows that run has overwritten, or "".
func (t *Target) FindStaleUndoColumn(ctx context.Context, tx *pg.Tx, run int64) (column string, err error) {
	err = tx.QueryRow(ctx, "select coalesce(min(column_name), '') from starload.lookups where fact = $1 and stale_through_run >= $2",
		t.ID, run).Scan(&column)
	return column, err
}
