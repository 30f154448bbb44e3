package dimcache

import (
	"context"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/keycache"
)

// NewPartialStrategy returns the strategy partial, which fetches the requested members and keeps up to budget bytes of them.
func NewPartialStrategy(reader dimension.Reader, budget int64) keycache.Strategy {
	return keycache.NewPartial(memberFetcher{reader}, budget)
}

// memberFetcher adapts a reader to [keycache.NewPartial].
type memberFetcher struct{ reader dimension.Reader }

func (f memberFetcher) Fetch(ctx context.Context, keys *keycache.Keys, into *keycache.Cache) error {
	keyList := make([][]byte, keys.Len())
	for i := range keyList {
		keyList[i] = keys.At(i)
	}
	grouper := newRowGrouper(into, dimension.RangesOnly)
	if err := f.reader.SummarizeRows(ctx, keyList, grouper.addRow); err != nil {
		return err
	}
	return grouper.fillCache(ctx, f.reader)
}

// NewMergeStrategy returns the strategy merge, which advances scanner in step with sorted keys. The caller closes scanner.
func NewMergeStrategy(layout *dimension.Layout, scanner *dimension.Scanner) keycache.Strategy {
	return keycache.NewMerge(memberStream{scanner, NewEncoder(layout, dimension.RangesOnly)})
}

// memberStream adapts a scanner to [keycache.NewMerge].
type memberStream struct {
	scanner *dimension.Scanner
	encoder *Encoder
}

func (s memberStream) Next(ctx context.Context, into *keycache.Cache) ([]byte, error) {
	members, err := s.scanner.Next(ctx)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	s.encoder.putMembers(into, members)
	return members[len(members)-1].Key, nil
}
