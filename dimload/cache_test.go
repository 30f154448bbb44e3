package dimload_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

func TestCacheLooksUpKeysOfEveryTypeByText(t *testing.T) {
	t.Parallel()
	pool := pgtest.Pool(t)
	for sqlType, c := range map[string]struct{ stored, equal string }{
		"integer":     {"42", "042"},
		"numeric":     {"1.50", "1.5"},
		"date":        {"2025-03-01", "2025-03-01"},
		"timestamptz": {"2025-03-01 12:00+00", "2025-03-01T13:00:00+01:00"},
		"uuid":        {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"},
		"inet":        {"192.0.2.1", "192.0.2.1/32"},
	} {
		cfg := &config.Config{CacheDir: t.TempDir(), Dimensions: []config.Dimension{{
			Name: sqlType, Source: config.Source{Caller: true}, Key: []string{"id"}, Types: map[string]string{"id": sqlType},
		}}}
		_, err := dimload.Load(t.Context(), pool, cfg,
			run.Options{Names: []string{sqlType}, Reader: strings.NewReader("id\n" + c.stored + "\n")})
		dimtest.RequireNoError(t, err)
		cache, err := dimload.Cache(t.Context(), pool, cfg, sqlType)
		dimtest.RequireNoError(t, err)
		if surrogate, found, err := cache.LookupText(t.Context(), time.Now(), c.equal); surrogate != 1 || !found || err != nil {
			t.Errorf("%s %q: got %d, %t, %v, expected the key 1", sqlType, c.equal, surrogate, found, err)
		}
		for _, invalid := range [][]string{{"invalid"}, {c.equal, c.equal}} {
			if _, err := cache.EncodeKey(t.Context(), invalid...); !errors.Is(err, fault.ErrUsage) {
				t.Errorf("%s %q: got %v, expected a usage error", sqlType, invalid, err)
			}
		}
		dimtest.RequireNoError(t, cache.Close())
	}
}
