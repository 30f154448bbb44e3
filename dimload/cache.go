package dimload

import (
	"context"
	"math"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/keycache"
	"github.com/starload/starload/run"
)

// Cache returns a dimension's key cache as of now: the published file if it
// matches the table, else one built from the table. The caller closes it.
//
// [keycache.Cache.LookupText] takes a key of any type as text. For a type that only the server can parse, it opens a
// connection, which Close closes. [keycache.Cache.Lookup] takes the result of [keycache.Cache.EncodeKey], or a key encoded
// by hand: integers through [keycache.AppendInt], and text through [keycache.AppendText], in lower case where case is ignored.
func Cache(ctx context.Context, db run.DB, cfg *config.Config, name string) (*keycache.Cache, error) {
	var cache *dimcache.Cache
	err := readDimension(ctx, db, cfg, name, func(reader dimension.Reader) error {
		target, err := metadata.FindTargetIfSchemaExists(ctx, reader.Tx, reader.Layout.Table)
		if err != nil {
			return err
		}
		if target == nil {
			target = &metadata.Target{}
		}
		cache, err = openOrBuildCache(ctx, reader.Tx, reader.Layout, target, dimension.RangesOnly, &dimcache.Builder{}, math.MaxInt64)
		if err != nil {
			return err
		}
		cache.Members.SetKeyEncoder(textKeyEncoder{reader.Layout})
		return nil
	})
	if err != nil {
		cache.Release()
		return nil, err
	}
	return cache.Members, nil
}

// textKeyEncoder is the [keycache.KeyEncoder] of a dimension.
type textKeyEncoder struct{ layout *dimension.Layout }

func (e textKeyEncoder) EncodeKey(ctx context.Context, parts []string) ([]byte, error) {
	values, err := e.layout.ParseKey(ctx, parts)
	if err != nil {
		return nil, err
	}
	key, _ := e.layout.Keys.Append(nil, values) // No parsed value is NULL.
	return key, nil
}

// Close closes the converter's connection, if parsing a key has opened it again.
func (e textKeyEncoder) Close() error { return e.layout.Env.Server.Close(context.Background()) }
