package metadata

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/starload/starload/internal/pg"
)

// RangeChange is an interval that was removed from a version's validity range. Facts in it need another surrogate key.
type RangeChange struct{ Surrogate, From, To int64 }

const (
	minEventTime    = math.MinInt64
	rangeChangeSize = 24
)

func appendBigints(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// AddRangeChanges stores changes under the next sequence number. The caller holds the dimension's exclusive lock, so
// sequence numbers follow commit order.
func (t *Target) AddRangeChanges(ctx context.Context, tx *pg.Tx, changes []RangeChange) error {
	if len(changes) == 0 {
		return nil
	}
	encoded := make([]byte, 0, len(changes)*rangeChangeSize)
	earliest := int64(math.MaxInt64)
	for _, change := range changes {
		encoded = appendBigints(encoded, change.Surrogate, change.From, change.To)
		earliest = min(earliest, change.From)
	}
	return t.insertRangeChanges(ctx, tx, earliest, encoded)
}

// insertRangeChanges increments t.ChangeSeq and stores encoded under it. A nil encoded affects every version.
func (t *Target) insertRangeChanges(ctx context.Context, tx *pg.Tx, earliest int64, encoded []byte) error {
	// The changes are stored only if some fact table looks up this dimension.
	return tx.ForEachRawRow(ctx, pg.Statement{Parameters: [][]byte{appendBigints(nil, earliest), encoded}, SQL: fmt.Sprintf(
		`with numbered as (update starload.targets set moves = moves + 1 where id = %d returning id, moves),
		inserted as (insert into starload.moves select id, moves, $1::bigint, $2::bytea from numbered
			where exists (select from starload.lookups where dimension = id))
		select moves from numbered`, t.ID)}, func(row [][]byte) error {
		t.ChangeSeq = pg.DecodeBigint(row[0])
		return nil
	})
}

// FindAffectedVersions returns the surrogate keys of the versions whose range changes since l.ChangeSeq may contain
// stored facts. If all is true, every version may be affected.
func (l *Lookup) FindAffectedVersions(ctx context.Context, tx *pg.Tx) (surrogates []int64, all bool, err error) {
	outlierTimes := map[int64][]int64{}
	maxEventTime := l.Bounds.HighWaterMark
	for _, f := range l.Bounds.Outliers {
		outlierTimes[f.Surrogate] = append(outlierTimes[f.Surrogate], f.At)
		maxEventTime = max(maxEventTime, f.At)
	}
	if maxEventTime == minEventTime {
		return nil, false, nil
	}
	query := fmt.Sprintf("select lost from starload.moves where target = %d and number > %d and earliest <= %d",
		l.Dimension, l.ChangeSeq, maxEventTime)
	err = tx.ForEachRawRow(ctx, pg.Statement{SQL: query}, func(row [][]byte) error {
		all = all || row[0] == nil
		for encoded := row[0]; len(encoded) > 0; encoded = encoded[rangeChangeSize:] {
			change := RangeChange{pg.DecodeBigint(encoded), pg.DecodeBigint(encoded[8:]), pg.DecodeBigint(encoded[16:])}
			if change.From <= l.Bounds.HighWaterMark || change.containsAny(outlierTimes[change.Surrogate]) {
				surrogates = append(surrogates, change.Surrogate)
			}
		}
		return nil
	})
	return surrogates, all, err
}

func (change RangeChange) containsAny(times []int64) bool {
	for _, t := range times {
		if change.From <= t && t <= change.To {
			return true
		}
	}
	return false
}
