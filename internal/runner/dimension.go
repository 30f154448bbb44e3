package runner

import (
	"context"

	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
)

// OpenDimension opens the table of the dimension with this name, which must exist.
func (r *Runner) OpenDimension(ctx context.Context, tx *pg.Tx, name string) (*dimension.Layout, error) {
	configured, err := r.Config.Dimension(name)
	if err != nil {
		return nil, err
	}
	tableName, err := tx.ResolveName(ctx, configured.Table)
	if err != nil {
		return nil, err
	}
	table, err := dimension.Open(ctx, tx, r.Env, configured, tableName)
	if table == nil && err == nil {
		return nil, dimension.MissingTableError(configured, tableName)
	}
	return table, err
}

// DetectExternalChanges compares actual with the fingerprint that target expects, and records and logs a difference.
// The caller holds the dimension's exclusive lock.
func (r *Runner) DetectExternalChanges(
	ctx context.Context, tx *pg.Tx, table *dimension.Layout, target *metadata.Target, actual metadata.Fingerprint,
) error {
	isChanged, err := target.DetectExternalChanges(ctx, tx, actual)
	if isChanged && table.Config.Source.IsSet() {
		r.Reporter.Logf("%s was changed outside Starload, so factload rechecks all its facts", table.Table.Name)
	}
	return err
}

// PublishCache saves the cache file of the dimension with this name. A failure is only logged, since the next load can rebuild the file.
func (r *Runner) PublishCache(name string, cache *dimcache.Cache) {
	if err := cache.Publish(); err != nil {
		r.Reporter.Logf("%s: its key cache was not saved, so the next load rebuilds it (%v); check cache_dir", name, err)
	}
}
