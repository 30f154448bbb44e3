package metadata

import (
	"context"
	"time"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Prune deletes the change log, rejects and undo data of the runs that started earlier than before. It keeps the run
// log, and all metadata that late-arriving data and duplicate detection need.
func Prune(ctx context.Context, db run.DB, before time.Time) (pruned run.Pruned, err error) {
	err = pg.InTx(ctx, db, "UTC", func(tx *pg.Tx) error {
		if found, err := SchemaExists(ctx, tx); err != nil || !found {
			return err
		}
		if err := tx.Lock(ctx, GlobalLock(true)); err != nil {
			return err
		}
		if err := Migrate(ctx, tx, false); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `with
			runs as (update starload.run_log set pruned = true where started_at < $1 and not pruned returning run),
			changes as (delete from starload.change_log where run in (select run from runs) returning 1),
			rejects as (delete from starload.rejected_rows where run in (select run from runs) returning 1),
			cells as (delete from starload.overwritten where run in (select run from runs) returning 1),
			facts as (delete from starload.replaced_rows where run in (select run from runs) returning 1),
			parked as (delete from starload.parked_rows where removed_by in (select run from runs) returning 1),
			sketches as (delete from starload.sketch_segments where run in (select run from starload.run_log
				where replaced_by in (select run from runs) or target in (select id from starload.targets where retired))),
			key_maps as (delete from starload.key_map_pages p where target in (select id from starload.targets where retired)
				and not exists (select from starload.lookups l join starload.targets f on f.id = l.fact and not f.retired
						where l.dimension = p.target)),
			moves as (delete from starload.moves m where not exists (select from starload.lookups l
				join starload.targets f on f.id = l.fact and not f.retired
						where l.dimension = m.target and l.moves between 0 and m.number - 1))
			select (select count(*) from runs), (select count(*) from changes), (select count(*) from rejects),
				(select count(*) from cells) + (select count(*) from facts) + (select count(*) from parked)`,
			before).Scan(&pruned.Runs, &pruned.Changes, &pruned.Rejects, &pruned.Undo)
	})
	return pruned, err
}
