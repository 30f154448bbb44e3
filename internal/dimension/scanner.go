package dimension

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/starload/starload/internal/pg"
)

// Scanner reads a whole dimension in the order of its encoded keys, one page at a time.
type Scanner struct {
	layout     *Layout
	projection Projection
	cursor     *pg.Cursor
	// partial is the last member read, whose rows may continue in the next page.
	partial Member
}

// ErrUnsortable is wrapped by the error of [Scanner.Next] if the server's order differs from that of the encoded keys.
var ErrUnsortable = errors.New("the server cannot sort its key as Starload does")

// OpenScanner starts a scan. It sees the table as it is now, whatever the transaction writes meanwhile.
func (r Reader) OpenScanner(ctx context.Context, projection Projection) (*Scanner, error) {
	l := r.Layout
	cursor, err := r.Tx.DeclareCursor(ctx, fmt.Sprintf("select %s from %s d order by %s",
		l.newMemberSelectList(projection).sql, l.Table.SQL(), l.Keys.OrderSQL("d")))
	return &Scanner{layout: l, projection: projection, cursor: cursor}, err
}

// Next returns the next complete members, and none at the end.
func (s *Scanner) Next(ctx context.Context) (members []Member, err error) {
	for len(members) == 0 && s.cursor != nil {
		if members, err = s.fetchPage(ctx); err != nil {
			return nil, err
		}
	}
	for i := range members {
		if err := s.layout.decodeMember(&members[i], s.projection); err != nil {
			return nil, err
		}
	}
	return members, nil
}

// fetchPage returns the members that the next page completes, not yet decoded. It closes the scanner after the last page.
func (s *Scanner) fetchPage(ctx context.Context) (members []Member, err error) {
	l := s.layout
	selected := s.layout.newMemberSelectList(s.projection)
	var arena pg.Arena
	var key []byte
	hasMore, err := s.cursor.Fetch(ctx, l.Env.PageRows, func(cells [][]byte) error {
		row := selected.copyRow(&arena, cells)
		var isComplete bool
		if key, isComplete = l.Keys.Append(key[:0], row); !isComplete || l.isSpecialMember(row) {
			return nil
		}
		switch order := slices.Compare(key, s.partial.Key); {
		case order < 0:
			return l.schemaMismatchError(`%w; use the strategy "full"`, ErrUnsortable)
		case order > 0 && s.partial.Key != nil:
			members = append(members, s.partial)
			fallthrough
		case order > 0:
			s.partial = Member{Key: arena.Clone(key)}
		}
		s.partial.rows = append(s.partial.rows, row)
		return nil
	})
	if err != nil || hasMore {
		return members, err
	}
	if s.partial.Key != nil {
		members = append(members, s.partial)
	}
	return members, s.Close(ctx)
}

// Close closes the cursor, unless the scan has reached its end.
func (s *Scanner) Close(ctx context.Context) error {
	cursor := s.cursor
	s.cursor = nil
	if cursor == nil {
		return nil
	}
	return cursor.Close(ctx)
}
