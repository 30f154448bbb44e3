package dimension

import (
	"context"
	"fmt"
	"sort"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// Member is the stored versions of one business key, sorted by start.
type Member struct {
	Key      []byte
	Versions []history.Version
	// EarlierRanges are the ranges of the versions that [Reader.FetchLatestVersions] did not read.
	EarlierRanges []keycache.Version
	rows          []Row
}

// Reader reads one dimension's table in one transaction.
type Reader struct {
	Layout *Layout
	Tx     *pg.Tx
}

// NewReader returns a reader of the table in tx.
func (l *Layout) NewReader(tx *pg.Tx) Reader { return Reader{Layout: l, Tx: tx} }

// indexScanDivisor gives the fraction of a table's rows, one in so many, up to which an index is faster than a sequential scan.
const indexScanDivisor = 8

// FetchMembers returns the members with these distinct keys, in their order. One that does not exist has no versions.
func (r Reader) FetchMembers(ctx context.Context, keys [][]byte, projection Projection) ([]Member, error) {
	l := r.Layout
	members := make([]Member, len(keys))
	s := l.newMemberSelectList(projection)
	var arena pg.Arena
	err := r.forEachRowOfKeys(ctx, keys, s, func(keyIndex int, cells [][]byte) error {
		if row := s.copyRow(&arena, cells); !l.isSpecialMember(row) {
			m := &members[keyIndex]
			if m.rows == nil {
				m.rows = make([]Row, 0, 4)
			}
			m.rows = append(m.rows, row)
		}
		return nil
	})
	for i := 0; i < len(members) && err == nil; i++ {
		members[i].Key = keys[i]
		err = l.decodeMember(&members[i], projection)
	}
	return members, err
}

// forEachRowOfKeys calls visit for each row that has one of keys, in no order.
func (r Reader) forEachRowOfKeys(ctx context.Context, keys [][]byte, s selectList, visit func(keyIndex int, cells [][]byte) error) error {
	l := r.Layout
	fetch := func(from, to int) error {
		keysSQL, on, parameters := l.Keys.buildKeyJoin("d", keys[from:to])
		statement := pg.Statement{Parameters: parameters, ByIndex: l.HasKeyIndex() && !l.prefersSeqScan(len(keys)), NoNestedLoop: true}
		statement.SQL = fmt.Sprintf("select k.ordinal, %s from %s join %s d on %s", s.sql, keysSQL, l.Table.SQL(), on)
		if statement.ByIndex {
			// The lateral subquery fixes the join order. With stale statistics the planner would otherwise scan the keys once for each row.
			statement.SQL = fmt.Sprintf("select k.ordinal, found.* from %s, lateral (select %s from %s d where %s offset 0) found",
				keysSQL, s.sql, l.Table.SQL(), on)
		}
		return r.Tx.ForEachRawRow(ctx, statement, func(cells [][]byte) error {
			return visit(from+int(pg.DecodeBigint(cells[0]))-1, cells[1:])
		})
	}
	switch {
	case len(keys) == 0:
		return nil
	case r.Tx.IsUTF8():
		return fetch(0, len(keys))
	default:
		// A key that the database's encoding cannot represent is not in the table.
		return r.Tx.Bisect(ctx, 0, len(keys), fetch, func(int, pg.DataError) error { return nil })
	}
}

// prefersSeqScan reports whether rowCount rows are known to be so large a part of the table that a sequential scan may be faster.
func (l *Layout) prefersSeqScan(rowCount int) bool {
	return l.Table.Rows > 0 && int64(rowCount) > l.Table.Rows/indexScanDivisor && rowCount > 10_000
}

// decodeMember sets m.Versions from m.rows, sorts both, and validates them.
func (l *Layout) decodeMember(m *Member, projection Projection) (err error) {
	if len(m.rows) == 0 {
		return nil
	}
	m.Versions = make([]history.Version, len(m.rows))
	for i, row := range m.rows {
		if projection == RangesOnly {
			m.Versions[i], err = l.decodeRange(row)
		} else {
			m.Versions[i], err = l.decodeVersion(row)
		}
		if err != nil {
			return err
		}
	}
	sort.Sort((*sortedByStart)(m))
	return l.validateMember(m)
}

// sortedByStart sorts a member's versions and rows together.
type sortedByStart Member

func (m *sortedByStart) Len() int { return len(m.rows) }
func (m *sortedByStart) Less(i, j int) bool {
	return compareByStart(&m.Versions[i], &m.Versions[j]) < 0
}
func (m *sortedByStart) Swap(i, j int) {
	m.Versions[i], m.Versions[j] = m.Versions[j], m.Versions[i]
	m.rows[i], m.rows[j] = m.rows[j], m.rows[i]
}
