package dimension

import (
	"bytes"
	"context"
	"fmt"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// RowSummary is what a key cache needs of one stored row. Its slices are valid only during the call that receives it.
type RowSummary struct {
	Key   []byte
	Range keycache.Version
	// OpaqueKey is the surrogate key if those are not numbers, and else nil.
	OpaqueKey []byte
	// State is that of a member with only this row. It is empty under [RangesOnly].
	State State
}

// SummarizeAllRows calls visit for each row of each member, in no order. It returns the table's fingerprint as of the same scan.
func (r Reader) SummarizeAllRows(ctx context.Context, projection Projection, visit func(*RowSummary)) (metadata.Fingerprint, error) {
	s := r.Layout.newSummarizer(projection, r.Layout.hashSQL())
	var fingerprint metadata.Fingerprint
	statement := pg.Statement{SQL: fmt.Sprintf("select %s from %s d", s.selected.sql, r.Layout.Table.SQL())}
	err := r.Tx.ForEachRawRow(ctx, statement, func(cells [][]byte) error {
		fingerprint.Add(pg.DecodeBigint(cells[len(cells)-1]))
		isMember, err := s.summarizeRow(cells)
		if isMember {
			visit(&s.summary)
		}
		return err
	})
	return fingerprint, err
}

// SummarizeRows calls visit for each row of the members with these distinct keys, in no order, under [RangesOnly].
func (r Reader) SummarizeRows(ctx context.Context, keys [][]byte, visit func(*RowSummary)) error {
	s := r.Layout.newSummarizer(RangesOnly, "")
	return r.forEachRowOfKeys(ctx, keys, s.selected, func(keyIndex int, cells [][]byte) error {
		isMember, err := s.summarizeRow(cells)
		// If the server finds two of the keys equal, it returns their rows twice.
		if isMember && bytes.Equal(s.summary.Key, keys[keyIndex]) {
			visit(&s.summary)
		}
		return err
	})
}

// summarizer converts selected cells to a [RowSummary], reusing its buffers.
type summarizer struct {
	layout     *Layout
	projection Projection
	selected   selectList
	row        Row
	digester   Digester
	summary    RowSummary
}

func (l *Layout) newSummarizer(projection Projection, hashSQL string) *summarizer {
	selected := l.newSelectList(projection, hashSQL)
	return &summarizer{layout: l, projection: projection, selected: selected, row: make(Row, selected.rowWidth)}
}

// summarizeRow sets s.summary from cells. It returns false for an invalid row, and for one that belongs to no member.
func (s *summarizer) summarizeRow(cells [][]byte) (isMember bool, err error) {
	l := s.layout
	row := s.row
	for i, index := range s.selected.rowIndexes {
		row[index] = cells[i]
	}
	if l.isSpecialMember(row) {
		return false, nil
	}
	if s.summary.Key, isMember = l.Keys.Append(s.summary.Key[:0], row); !isMember {
		return false, nil
	}
	var versions [1]history.Version
	if s.projection == RangesOnly {
		versions[0], err = l.decodeRange(row)
	} else if versions[0], err = l.decodeVersion(row); err == nil {
		s.summary.State = s.digester.AppendState(s.summary.State[:0], l, versions[:])
	}
	s.summary.Range = keycache.Version{From: versions[0].From, To: versions[0].To, Surrogate: versions[0].Surrogate}
	if !l.HasNumericKeys() {
		s.summary.OpaqueKey = l.getSurrogate(row)
	}
	return err == nil, err
}

// OpaqueKey returns the stored surrogate key of m.Versions[versionIndex], for a table whose keys are not numbers.
func (l *Layout) OpaqueKey(m *Member, versionIndex int) []byte {
	return l.getSurrogate(m.rows[versionIndex])
}

// AreValidRanges reports whether a member's non-empty ranges, sorted by start, neither overlap nor have another tool's open end.
func AreValidRanges(ranges []keycache.Version) bool {
	for i := 1; i < len(ranges); i++ {
		if ranges[i].From < ranges[i-1].To {
			return false
		}
	}
	return len(ranges) == 0 || !isForeignOpenEnd(ranges[len(ranges)-1].To)
}
