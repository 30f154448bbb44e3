package dimload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/internal/source"
)

// job is the load of one dimension within a call of [Load].
type job struct {
	runner *runner.Runner
	config *config.Dimension
	loader *tableLoader
	// done is closed when the job has ended. Other jobs may then read err, isOmitted and loader.
	done chan struct{}
	err  error
	// isOmitted is set if a dry run left the dimension out.
	isOmitted bool
}

// waitForPredecessors waits for the jobs of the dimensions listed earlier, if the source is a table or query of the warehouse.
// If the source would then read stale rows of one of them, it returns an error or, in a dry run, sets isOmitted.
// The caller must hold no lock and no memory, and all predecessors must have been started.
func (j *job) waitForPredecessors(ctx context.Context, predecessors []*job) error {
	if len(predecessors) == 0 || j.config.Source.Table == "" && j.config.Source.Query == "" {
		return nil
	}
	if isWarehouse, err := j.readsWarehouse(ctx); err != nil || !isWarehouse {
		return err
	}
	// A source is read through another connection, which cannot see the writes of an open transaction.
	_, isUncommitted := j.runner.DB.Handle().(pgx.Tx)
	var stale []*job
	for _, other := range predecessors {
		select {
		case <-other.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if other.err != nil || other.isOmitted || isUncommitted && other.loader.hasWritten {
			stale = append(stale, other)
		}
	}
	dependency, err := j.findDependency(ctx, stale)
	if dependency == nil {
		return err
	}
	switch name := dependency.config.Name; {
	case dependency.err != nil:
		return withKindOf(dependency.err,
			fmt.Errorf("not loaded, because its source depends on dimension %s, which failed; correct that, and load again", name))
	case j.runner.Env.IsDryRun:
		j.isOmitted = true
		j.runner.Reporter.Logf("%s: left out of this dry run, because its source depends on dimension %s and cannot see uncommitted rows; "+
			"counts of facts that look up %[1]s may differ in a real load. Load %[2]s, and repeat the dry run", j.config.Name, name)
		return nil
	default:
		return fault.Usage(fmt.Errorf("not loaded, because its source depends on dimension %s and cannot see the uncommitted rows of "+
			"the caller's "+
			"transaction; commit, and load again", name))
	}
}

// withKindOf gives err the exit code of cause.
func withKindOf(cause, err error) error {
	switch {
	case errors.Is(cause, fault.ErrUsage):
		return fault.Usage(err)
	case errors.Is(cause, fault.ErrRefused):
		return fault.Refused(err)
	default:
		return err
	}
}

// readsWarehouse reports whether source.database is unset or names the warehouse, by whatever address.
func (j *job) readsWarehouse(ctx context.Context) (bool, error) {
	if j.config.Source.Database == "" {
		return true, nil
	}
	conn, err := pg.Dial(ctx, j.config.Source.Database, "starload")
	if err != nil {
		return false, fmt.Errorf("connect to source.database: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	const identitySQL = "select pg_catalog.current_database() || ' ' || extract(epoch from pg_catalog.pg_postmaster_start_time())"
	var sourceID, warehouseID string
	if err := conn.QueryRow(ctx, identitySQL, pgx.QueryExecModeExec).Scan(&sourceID); err != nil {
		return false, fmt.Errorf("identify source.database: %w", err)
	}
	err = j.runner.DB.InTx(ctx, func(tx *pg.Tx) error { return tx.QueryRow(ctx, identitySQL).Scan(&warehouseID) })
	return sourceID == warehouseID, err
}

// findDependency returns the first of candidates whose table the source reads or may read, or nil.
func (j *job) findDependency(ctx context.Context, candidates []*job) (*job, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	configured := make([]string, len(candidates))
	for i, candidate := range candidates {
		configured[i] = candidate.config.Table
	}
	var tables []pg.Name
	err := j.runner.DB.InTx(ctx, func(tx *pg.Tx) (err error) {
		tables, err = tx.ResolveNames(ctx, configured)
		return err
	})
	if err != nil {
		return nil, err
	}
	// An uncommitted ALTER TABLE blocks the source's connection for as long as the transaction lasts.
	_, isUncommitted := j.runner.DB.Handle().(pgx.Tx)
	alteredIndex := slices.IndexFunc(candidates, func(candidate *job) bool { return isUncommitted && candidate.loader.hasAddedColumns })
	probeCtx := ctx
	if alteredIndex >= 0 {
		var cancel context.CancelFunc
		probeCtx, cancel = context.WithTimeout(ctx, sourceLockTimeout)
		defer cancel()
	}
	relations, callsFunction, err := j.listSourceRelations(probeCtx)
	if err != nil && probeCtx.Err() != nil && ctx.Err() == nil {
		return candidates[alteredIndex], nil
	}
	text := strings.ToLower(j.config.Source.Table + j.config.Source.Query)
	for i, table := range tables {
		// The source does not compile if it names a table or column that was not created or not committed.
		isMissing := errors.Is(err, fault.ErrUsage) && strings.Contains(text, strings.ToLower(table.Table))
		if isMissing || callsFunction || slices.Contains(relations, table) {
			return candidates[i], nil
		}
	}
	return nil, err
}

// sourceLockTimeout limits the wait for a table that the caller's own transaction may have locked.
const sourceLockTimeout = 5 * time.Second

// sourceRelationsSQL returns the relations that this transaction has locked and their partition ancestors, and whether $1 or
// a locked view calls a user-defined function, which can read any table. Preparing a query locks its relations, also behind views.
const sourceRelationsSQL = `with locked as (
		select relation from pg_catalog.pg_locks where pid = pg_catalog.pg_backend_pid() and locktype = 'relation'
	), relations as (
		select n.nspname::text, c.relname::text from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
		where c.oid in (select relation from locked union select pg_catalog.pg_partition_ancestors(relation)::oid from locked)
	)
	select coalesce(array_agg(nspname), '{}'), coalesce(array_agg(relname), '{}'), exists (
		select from pg_catalog.pg_proc p where p.oid >= 16384 and p.provolatile <> 'i'
			and not exists (select from pg_catalog.pg_depend where classid = 'pg_catalog.pg_proc'::regclass and objid = p.oid
				and deptype = 'e')
			and ($1 ~* ('\m' || regexp_replace(p.proname::text, '\W', '.', 'g') || '"?\s*\(') or exists (
				select from pg_catalog.pg_depend d join pg_catalog.pg_rewrite r on r.oid = d.objid join locked on relation = r.ev_class
				where d.classid = 'pg_catalog.pg_rewrite'::regclass and d.refclassid = 'pg_catalog.pg_proc'::regclass
					and d.refobjid = p.oid)))
	from relations`

// listSourceRelations prepares the source's query without running it, and returns the results of sourceRelationsSQL.
func (j *job) listSourceRelations(ctx context.Context) (relations []pg.Name, callsFunction bool, err error) {
	conn, err := pg.Dialer(j.runner.DB.Handle())(ctx)
	if err != nil {
		return nil, false, err
	}
	options := source.Options{Source: j.config.Source, Zone: j.runner.Env.Zone, Server: j.runner.Env.Server}
	in, err := source.OpenQuery(ctx, conn, time.Now().UnixMicro(), options)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = in.Close() }()
	var schemas, names []string
	err = conn.QueryRow(ctx, sourceRelationsSQL, pgx.QueryExecModeExec, j.config.Source.Query).Scan(&schemas, &names, &callsFunction)
	for i := range names {
		relations = append(relations, pg.Name{Schema: schemas[i], Table: names[i]})
	}
	return relations, callsFunction, err
}
