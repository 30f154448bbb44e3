package dimension

import (
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// FetchLatestVersions reads only the last version of each cached member, by its surrogate key, so its cost
// does not depend on the length of their histories. A member whose row does not match the cache gets no versions.
func (r Reader) FetchLatestVersions(ctx context.Context, cached []keycache.Member) ([]Member, error) {
	l := r.Layout
	members := make([]Member, len(cached))
	indexes := make(map[int64]int, len(cached))
	surrogates := make([]int64, len(cached))
	var ranges []keycache.Version
	for i, c := range cached {
		start := len(ranges)
		ranges = c.AppendVersions(ranges)
		last := len(ranges) - 1
		members[i] = Member{Key: c.Key(), EarlierRanges: ranges[start:last:last]}
		surrogates[i] = ranges[last].Surrogate
		indexes[ranges[last].Surrogate] = i
	}
	if len(cached) == 0 {
		return members, nil
	}
	slices.Sort(surrogates)
	s := l.newMemberSelectList(AllColumns)
	rows := make([]Row, len(cached))
	var arena pg.Arena
	err := r.Tx.ForEachRawRow(ctx, l.selectBySurrogate(s.sql, surrogates), func(cells [][]byte) error {
		row := s.copyRow(&arena, cells)
		surrogate, _ := l.Surrogate.Type.Int(l.getSurrogate(row))
		i := indexes[surrogate]
		rows[i] = row
		members[i].rows = rows[i : i+1 : i+1]
		return nil
	})
	var key []byte
	for i := 0; i < len(members) && err == nil; i++ {
		if m := &members[i]; m.rows != nil {
			if key, _ = l.Keys.Append(key[:0], m.rows[0]); slices.Equal(key, m.Key) {
				err = l.decodeMember(m, AllColumns)
			}
		}
	}
	return members, err
}

// selectBySurrogate selects selectList from the rows d that have one of these surrogate keys.
func (l *Layout) selectBySurrogate(selectList string, surrogates []int64) pg.Statement {
	return pg.Statement{
		SQL:        fmt.Sprintf("select %s from %s d where %s", selectList, l.Table.SQL(), l.SurrogateInSQL("d", 1)),
		Parameters: [][]byte{pg.EncodeBigints(surrogates)}, ByIndex: l.Table.IsIndexed(l.Surrogate) && !l.prefersSeqScan(len(surrogates)),
	}
}

// SurrogateInSQL is true for the rows of alias whose surrogate key is in the parameter with this number, made by [pg.EncodeBigints].
func (l *Layout) SurrogateInSQL(alias string, parameter int) string {
	// In the column's own type, the list can be hashed as well as looked up in an index.
	return fmt.Sprintf("%s = any($%d::bigint[]::%s[])", l.Surrogate.Of(alias), parameter, l.Surrogate.Type.Name)
}
