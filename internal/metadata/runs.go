package metadata

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Coverage says which members a dimension's delivery observed.
type Coverage string

// A change feed has no coverage.
const (
	// Complete is a snapshot that observed every member.
	Complete Coverage = "whole"
	// Partial is a snapshot that deletes no members, because a row's key was unreadable.
	Partial Coverage = "partial"
)

// Run is one recorded delivery.
type Run struct {
	run.Result
	Target  int32
	Started time.Time
	Files   []File

	Coverage Coverage
	// Keys is the range of surrogate keys that the run allocated, or zero.
	Keys          KeyRange
	ColumnsBefore []string

	// Fact is nil except in the run of a fact delivery.
	Fact *FactDetails
	// WasKeyed is set by [FindUndoable] for a fact run that loaded by key.
	WasKeyed bool
}

// KeyRange is an inclusive range of surrogate keys.
type KeyRange struct{ First, Last int64 }

// Contains reports whether key is in the range.
func (r KeyRange) Contains(key int64) bool { return r.First > 0 && r.First <= key && key <= r.Last }

// StartRun allocates a run number and reads the server's clock. A dry run, which holds the global lock exclusively,
// does not advance the sequence.
func StartRun(ctx context.Context, tx *pg.Tx, isDryRun bool) (*Run, error) {
	number := "nextval('starload.run_numbers')"
	if isDryRun {
		number = "(select coalesce(max(run), 0) + 1 from starload.run_log)"
	}
	r := &Run{Status: run.Loaded}
	return r, tx.QueryRow(ctx, "select "+number+", clock_timestamp()").Scan(&r.Run, &r.Started)
}

// Record writes the run, and the files that it read.
func (r *Run) Record(ctx context.Context, tx *pg.Tx) error {
	counts, err := json.Marshal(r.Counts)
	if err != nil {
		return err
	}
	strategies, err := json.Marshal(r.Strategies)
	if err != nil {
		return err
	}
	var asOf *time.Time
	if !r.AsOf.IsZero() {
		asOf = &r.AsOf
	}
	ignored := make([]string, len(r.Ignored))
	for i, name := range r.Ignored {
		ignored[i] = escapeText(tx, name)
	}
	var writePaths []string
	for _, writePath := range r.WritePaths {
		writePaths = append(writePaths, string(writePath))
	}
	err = tx.QueryRow(ctx, `insert into starload.run_log
			(run, target, kind, source, as_of, started_at, seconds, counts, strategies, ignored,
			snapshot, first_key, last_key, columns_before, write_paths)
		values ($1, $2, $3, $4, $5, $6, extract(epoch from clock_timestamp() - $6), $7, $8, $9, nullif($10, ''), $11, $12, $13, $14)
		returning seconds`,
		r.Run, r.Target, string(r.Kind), escapeText(tx, r.Source), asOf, r.Started, string(counts), string(strategies), ignored,
		string(r.Coverage), r.Keys.First, r.Keys.Last, r.ColumnsBefore, writePaths).Scan(&r.Seconds)
	if err == nil && r.Fact != nil {
		err = r.Fact.write(ctx, tx, r.Run)
	}
	if err != nil {
		return err
	}
	for i := range r.Files {
		r.Files[i].Run = r.Run
	}
	return RecordFiles(ctx, tx, r.Target, r.Files)
}

// FindUndoable returns run id if it has this kind and can be undone now or already was. Otherwise it returns a usage error.
func FindUndoable(ctx context.Context, tx *pg.Tx, id int64, kind run.Kind) (*Run, error) {
	record, err := findRunRecord(ctx, tx, id)
	if err != nil {
		return nil, err
	}
	r := &Run{Result: record.Result}
	var latest *int64
	var pruned, retired bool
	err = tx.QueryRow(ctx, `select target, first_key, last_key, columns_before, content is null, pruned, retired,
			(select max(run) from starload.run_log l where l.target = r.target and l.kind = r.kind and undone_at is null)
		from starload.run_log r join starload.targets t on t.id = target where run = $1`, id).
		Scan(&r.Target, &r.Keys.First, &r.Keys.Last, &r.ColumnsBefore, &r.WasKeyed, &pruned, &retired, &latest)
	switch {
	case err != nil:
		return nil, err
	case r.Kind == run.Reprocess:
		err = errors.New("only re-keyed facts and retried parked rows; undo the dimension run that caused it, then run factload")
	case r.Kind != kind:
		program := "dimload"
		if r.Kind == run.Fact {
			program = "factload"
		}
		err = fmt.Errorf("loaded the %s %s; undo it with %s", r.Kind, r.Name, program)
	case r.Status == run.Undone:
		return r, nil
	case retired:
		err = fmt.Errorf("loaded an earlier table named %s, which is gone", r.Table)
	case pruned:
		err = errors.New("was pruned, so what it overwrote is no longer known; load a corrected delivery instead")
	case *latest != id:
		err = fmt.Errorf("is not the latest run of %s; undo run %d first", r.Table, *latest)
	default:
		return r, nil
	}
	return nil, fault.Usage(fmt.Errorf("run %d %w", id, err))
}

// MarkUndone records that the run was undone, deletes its metadata, and restores the runs and parked rows that it replaced.
func (r *Run) MarkUndone(ctx context.Context, tx *pg.Tx) error {
	r.Status = run.Undone
	return tx.Exec(ctx, fmt.Sprintf(`update starload.run_log set undone_at = clock_timestamp() where run = %[1]d;
		update starload.run_log set replaced_by = null where target = %[2]d and replaced_by = %[1]d;
		delete from starload.marks where target = %[2]d and run = %[1]d;
		delete from starload.overwritten where run = %[1]d;
		delete from starload.replaced_rows where run = %[1]d;
		delete from starload.sketch_segments where run = %[1]d;
		delete from starload.unchanged_keys where run = %[1]d;
		delete from starload.parked_rows where run = %[1]d;
		update starload.parked_rows set removed_by = null where removed_by = %[1]d`, r.Run, r.Target))
}

// HasFactsSince reports whether stored facts may hold surrogate keys that this dimension run allocated.
func (r *Run) HasFactsSince(ctx context.Context, tx *pg.Tx) (found bool, err error) {
	err = tx.QueryRow(ctx, `select exists (select from starload.run_log
		where run > $1 and undone_at is null and target in (select fact from starload.lookups where dimension = $2))`,
		r.Run, r.Target).Scan(&found)
	return found, err
}

// HighestUndoneKey returns the highest surrogate key known to have been used, even if its row was undone or deleted, or 0.
func (t *Target) HighestUndoneKey(ctx context.Context, tx *pg.Tx) (key int64, err error) {
	err = tx.QueryRow(ctx, `select greatest(max(last_key), (select last_key from starload.key_maps where target = $1), 0)
		from starload.run_log where target = $1 and undone_at is not null`, t.ID).Scan(&key)
	return key, err
}

// FindRunsByKeys returns, for each of keys, the run that allocated it, or 0.
func (t *Target) FindRunsByKeys(ctx context.Context, tx *pg.Tx, keys []int64) ([]int64, error) {
	rows, _ := tx.Query(ctx, `select (select coalesce(max(run), 0) from starload.run_log
			where target = $1 and first_key > 0 and key between first_key and last_key)
		from unnest($2::bigint[]) with ordinality k(key, ordinal) order by ordinal`, t.ID, keys)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

// NoAsOf is the as-of time of a delivery without an explicit one.
const NoAsOf = math.MinInt64

func nullableAsOf(asOf int64) *time.Time {
	if asOf == NoAsOf {
		return nil
	}
	t := time.UnixMicro(asOf)
	return &t
}
