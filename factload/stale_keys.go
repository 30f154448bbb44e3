package factload

import (
	"context"
	"fmt"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
)

// staleKeyFinder finds the facts whose surrogate key named another member when they were
// loaded than it does now, because the dimension was dropped, emptied or replaced.
type staleKeyFinder struct {
	tx     *pg.Tx
	table  *factTable
	target *metadata.Target
}

// canRekeyByBusinessKey reports whether re-keying finds each fact's member without trusting its surrogate key.
func (l *boundLookup) canRekeyByBusinessKey() bool { return l.keyColumns != nil && *l.config.Rekey }

// holdsCurrentKeys reports whether the facts of a lookup, whose record may be nil, hold keys of its dimension's current generation.
func holdsCurrentKeys(recorded *metadata.Lookup, l *boundLookup, current metadata.KeyMap) bool {
	return recorded == nil || recorded.Dimension == l.dimension.Target && recorded.Generation == current.Generation
}

// buildCondition returns a condition that is true for the stale facts f, or "" if there can be none.
// With includeMissing, these include the facts whose key names no row.
func (s *staleKeyFinder) buildCondition(
	ctx context.Context, l *boundLookup, recorded *metadata.Lookup, current metadata.KeyMap, includeMissing bool,
) (string, error) {
	condition := fmt.Sprintf("%s <> %s", l.column.Of("f"), pg.Literal(l.dimension.Config.Layout.Unknown))
	hasMap, err := metadata.HasKeyMap(ctx, s.tx, recorded.Dimension)
	switch {
	case err != nil || !hasMap && recorded.Dimension == l.dimension.Target:
		return "", err
	case hasMap:
		memberKeys := runner.NewMemberKeys(l.layout, l.dimension.Target)
		changed, err := memberKeys.FindChangedKeys(ctx, s.tx, recorded.Dimension, recorded.Generation)
		keys := changed.Reassigned
		if includeMissing {
			keys = append(keys, changed.Missing...)
		}
		if err != nil || len(keys) == 0 || holdsCurrentKeys(recorded, l, current) && !changed.IsReplacement(&current) {
			return "", err
		}
		condition = fmt.Sprintf("%s = any(%s)", l.column.Of("f"), pg.IntegerArraySQL(keys, l.column.Type.Name))
	}
	if s.table.runColumn == nil || holdsCurrentKeys(recorded, l, current) || current.FirstRun == 0 {
		return condition, nil
	}
	reloaded, err := s.target.ListRunsFrom(ctx, s.tx, current.FirstRun)
	return fmt.Sprintf("%s and not coalesce(%s, false)", condition, s.table.ofRunsSQL(reloaded...)), err
}

// staleKeysError stops the loads of a fact table that has stale surrogate keys.
type staleKeysError struct{ refusal error }

func (e *staleKeysError) Error() string { return e.refusal.Error() }
func (e *staleKeysError) Unwrap() error { return e.refusal }

// keyGenerationGuard keeps facts from being re-keyed by surrogate keys that a replaced dimension has reassigned.
type keyGenerationGuard struct {
	finder staleKeyFinder
	scope  *lookup.Scope
	// acceptsStaleKeys is called only if there are stale keys. It returns true to override the refusal.
	acceptsStaleKeys func() bool
}

// adoptGeneration moves recorded, the checkpoint of l or nil, to the current generation of the dimension's keys, and marks all
// its facts as unchecked. It returns a [staleKeysError] if some are stale and store no business key to be re-keyed by.
func (g *keyGenerationGuard) adoptGeneration(ctx context.Context, l *boundLookup, recorded *metadata.Lookup) error {
	current := g.scope.States[l.dimension].KeyMap
	if holdsCurrentKeys(recorded, l, current) {
		return nil
	}
	if l.hasNumericKeys && !l.canRekeyByBusinessKey() {
		if err := g.refuseStaleKeys(ctx, l, recorded, current); err != nil {
			return err
		}
	}
	recorded.Dimension = l.dimension.Target
	recorded.Generation = current.Generation
	recorded.ChangeSeq = metadata.UncheckedSeq
	if err := g.restoreUnknownMember(ctx, l); err != nil {
		return err
	}
	return g.finder.target.SaveLookups(ctx, g.finder.tx, recorded)
}

// refuseStaleKeys returns a [staleKeysError] if a fact has a stale or missing key for l, unless acceptsStaleKeys returns true.
func (g *keyGenerationGuard) refuseStaleKeys(
	ctx context.Context, l *boundLookup, recorded *metadata.Lookup, current metadata.KeyMap,
) error {
	table := g.finder.table.Table
	condition, err := g.finder.buildCondition(ctx, l, recorded, current, true)
	if err != nil || condition == "" {
		return err
	}
	var staleCount int64
	err = g.finder.tx.QueryRow(ctx, fmt.Sprintf("select count(*) from %s f where %s", table.SQL(), condition)).Scan(&staleCount)
	switch {
	case err != nil:
		return err
	case staleCount == 0:
		// The stale facts were loaded again, so they remain only as undo data.
		return recorded.MarkUndoDataStale(ctx, g.finder.tx)
	case g.acceptsStaleKeys():
		return nil
	}
	return &staleKeysError{fault.Refused(fmt.Errorf("%s was dropped, emptied or replaced, so that the %s of %d facts in %s names another "+
		"member than it did, or none; nothing more is loaded into that table. To go on:\n%s",
		l.layout.Table.Name, l.column.Name, staleCount, table.Name, staleKeysAdvice))}
}

const staleKeysAdvice = `  restore the dimension's rows with their surrogate keys; or
  run factload load --replace --reload, which reads the loaded deliveries again; or
  if those keys still stand for the same members, as after business keys were renamed, run factload reprocess --force`

// restoreUnknownMember adds the unknown member to a dimension that has lost it, if facts hold its key.
func (g *keyGenerationGuard) restoreUnknownMember(ctx context.Context, l *boundLookup) error {
	if l.layout.UnknownKey() == nil {
		return nil
	}
	var isReferenced bool
	err := g.finder.tx.QueryRow(ctx, fmt.Sprintf("select count(*) > 0 from (select 1 from %s where %s = %s limit 1) held",
		g.finder.table.Table.SQL(), l.column.SQL(), pg.Literal(l.dimension.Config.Layout.Unknown))).Scan(&isReferenced)
	if err == nil && isReferenced {
		_, err = g.scope.Inferred.EnsureUnknownMember(ctx, l.dimension)
	}
	return err
}

// findStaleKeyChecks returns the checks of verify for facts whose key names another member than it did. It writes nothing.
func (t *factTable) findStaleKeyChecks(ctx context.Context, tx *pg.Tx) (checks []runner.Check, err error) {
	if hasKeyMaps, err := metadata.HasKeyMaps(ctx, tx); err != nil || !hasKeyMaps {
		return nil, err
	}
	target, err := metadata.FindTarget(ctx, tx, t.Table)
	if target == nil || err != nil {
		return nil, err
	}
	recorded, err := target.ReadLookups(ctx, tx)
	if err != nil {
		return nil, err
	}
	finder := staleKeyFinder{tx: tx, table: t, target: target}
	for _, l := range t.lookups {
		if !l.hasNumericKeys || l.keyColumns != nil || recorded[l.column.Name] == nil {
			continue
		}
		current, err := readKeyMapOf(ctx, tx, l)
		if err != nil {
			return nil, err
		}
		condition, err := finder.buildCondition(ctx, l, recorded[l.column.Name], current, false)
		if err != nil {
			return nil, err
		}
		if condition != "" {
			checks = append(checks, t.newCheck(l, "replaced dimension", condition,
				"The %s of these facts names another member of %s than when they were loaded. "+
					"Restore its rows, or run factload load --replace --reload."))
		}
	}
	return checks, nil
}

// refuseStaleUndo refuses to restore the rows that the run runNumber has overwritten, if their keys may be stale.
func refuseStaleUndo(ctx context.Context, tx *pg.Tx, target *metadata.Target, runNumber int64) error {
	column, err := target.FindStaleUndoColumn(ctx, tx, runNumber)
	if err != nil || column == "" {
		return err
	}
	return fault.Refused(fmt.Errorf("undoing run %d would restore facts whose %s is from before its dimension was replaced, and may name "+
		"another member now; nothing was written. Load the earlier content of the delivery with --replace instead", runNumber, column))
}

// readKeyMapOf sets the target of a lookup that was opened only for reading, and returns its key map.
func readKeyMapOf(ctx context.Context, tx *pg.Tx, l *boundLookup) (metadata.KeyMap, error) {
	target, err := metadata.FindTarget(ctx, tx, l.layout.Table)
	if target == nil || err != nil {
		return metadata.KeyMap{}, err
	}
	l.dimension.Target = target.ID
	keyMaps, err := metadata.ReadKeyMaps(ctx, tx, runner.NewMemberKeys(l.layout, l.dimension.Target))
	if err != nil {
		return metadata.KeyMap{}, err
	}
	return keyMaps[0], nil
}
