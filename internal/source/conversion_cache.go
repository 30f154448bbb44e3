package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/starload/starload/internal/value"
)

const (
	// maxCacheBytes is the size above which a conversionCache is cleared between blocks.
	maxCacheBytes = 1 << 20
	// cacheEntryOverhead is the approximate size of a map entry without its key and value bytes.
	cacheEntryOverhead = 96
)

// conversionCache holds the server's conversions of one column's texts, so that a column with
// few distinct values, such as an enum, soon needs no round trip.
type conversionCache struct {
	results map[string]value.Converted
	// pendingTexts have a zero entry in results until convertPending runs.
	pendingTexts [][]byte
	sizeBytes    int
}

// appendFallback handles err, which an encoder returned for text. It calls appendCached
// if the server must convert text, and otherwise returns err.
func (a *conversionCache) appendFallback(dst, text []byte, err error) ([]byte, error) {
	if errors.Is(err, value.ErrNeedsServer) {
		return a.appendCached(dst, text)
	}
	if respelled, ok := errors.AsType[value.NormalizedTextError](err); ok {
		return a.appendCached(dst, []byte(respelled))
	}
	return nil, err
}

// appendCached appends the server's wire for text to dst. For an uncached text it appends nothing and adds text to pendingTexts.
func (a *conversionCache) appendCached(dst, text []byte) ([]byte, error) {
	answer, ok := a.results[string(text)]
	if !ok {
		if a.results == nil {
			a.results = make(map[string]value.Converted)
		}
		a.results[string(text)] = answer
		a.pendingTexts = append(a.pendingTexts, bytes.Clone(text))
	}
	if answer.Cause != "" {
		return nil, errors.New(answer.Cause)
	}
	return append(dst, answer.Wire...), nil
}

// convertPending converts pendingTexts, which must not be empty, to the type of c in one call of server.
func (a *conversionCache) convertPending(ctx context.Context, server value.Server, c Column) error {
	if server == nil {
		return fmt.Errorf("column %s: only a database can read %.80q as %s", c.Name, a.pendingTexts[0], c.Type.Name)
	}
	converted, err := server.Convert(ctx, c.Type, a.pendingTexts)
	if err != nil {
		return fmt.Errorf("reading column %s as %s: %w", c.Name, c.Type.Name, err)
	}
	for i, answer := range converted {
		a.results[string(a.pendingTexts[i])] = answer
		a.sizeBytes += len(a.pendingTexts[i]) + len(answer.Wire) + len(answer.Cause) + cacheEntryOverhead
	}
	a.pendingTexts = nil
	return nil
}

// evictIfNeeded clears the cache if it exceeds maxCacheBytes, or if a failed block left texts pending.
func (a *conversionCache) evictIfNeeded() {
	if a.sizeBytes > maxCacheBytes || len(a.pendingTexts) > 0 {
		clear(a.results)
		a.pendingTexts, a.sizeBytes = nil, 0
	}
}
