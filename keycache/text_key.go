package keycache

import (
	"context"
	"errors"
	"time"
)

// KeyEncoder converts business keys from text to the bytes that a cache compares. It must be safe for concurrent use.
type KeyEncoder interface {
	// EncodeKey takes the text of each part of the key, in order.
	EncodeKey(ctx context.Context, parts []string) ([]byte, error)
	// Close is called by [Cache.Close].
	Close() error
}

// SetKeyEncoder enables [Cache.EncodeKey] and [Cache.LookupText]. A cache from dimload.Cache has its encoder already.
func (c *Cache) SetKeyEncoder(encoder KeyEncoder) { c.keyEncoder = encoder }

// EncodeKey returns the key for [Cache.Lookup] or [Keys], given the text of each of its parts.
func (c *Cache) EncodeKey(ctx context.Context, parts ...string) ([]byte, error) {
	if c.keyEncoder == nil {
		return nil, errors.New("the key cache is closed or has no key encoder; use dimload.Cache, or call SetKeyEncoder")
	}
	return c.keyEncoder.EncodeKey(ctx, parts)
}

// LookupText is [Cache.Lookup] for the text of each part of the key. It fails if a text is not a value of its column's type.
func (c *Cache) LookupText(ctx context.Context, at time.Time, parts ...string) (surrogate int64, found bool, err error) {
	key, err := c.EncodeKey(ctx, parts...)
	if err != nil {
		return 0, false, err
	}
	surrogate, found = c.Lookup(key, at.UnixMicro())
	return surrogate, found, nil
}
