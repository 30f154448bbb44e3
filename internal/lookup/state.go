package lookup

import (
	"cmp"
	"context"
	"slices"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// State is what the metadata says of a dimension.
type State struct {
	Target *metadata.Target
	// KeyMap is zero for a dimension whose surrogate keys are not numbers.
	KeyMap metadata.KeyMap
}

// ListSharedLocks returns the locks that keep dimload out of dimensions, and admit other lookups. They are in locking order.
func ListSharedLocks(dimensions []*Dimension) []pg.Lock {
	locks := make([]pg.Lock, len(dimensions))
	for i, d := range dimensions {
		locks[i] = runner.SharedLock(run.Dimension, d.Layout.Table.Name)
	}
	slices.SortFunc(locks, func(a, b pg.Lock) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(locks)
}

// ReadStates returns the state of each of dimensions, which are open.
func ReadStates(ctx context.Context, tx *pg.Tx, dimensions []*Dimension) (map[*Dimension]State, error) {
	ids := make([]int32, len(dimensions))
	for i, d := range dimensions {
		ids[i] = d.Target
	}
	targets, err := metadata.ReadTargets(ctx, tx, ids)
	if err != nil {
		return nil, err
	}
	keyMaps, err := readKeyMaps(ctx, tx, dimensions)
	states := map[*Dimension]State{}
	for _, d := range dimensions {
		states[d] = State{Target: targets[d.Target], KeyMap: keyMaps[d.Target]}
	}
	return states, err
}

// readKeyMaps returns the key maps of those dimensions whose surrogate keys are numbers, by target.
func readKeyMaps(ctx context.Context, tx *pg.Tx, dimensions []*Dimension) (map[int32]metadata.KeyMap, error) {
	var numeric []*metadata.MemberKeys
	for _, d := range dimensions {
		if d.Layout.HasNumericKeys() {
			numeric = append(numeric, runner.NewMemberKeys(d.Layout, d.Target))
		}
	}
	keyMaps, err := metadata.ReadKeyMaps(ctx, tx, numeric...)
	byTarget := map[int32]metadata.KeyMap{}
	for i, keyMap := range keyMaps {
		byTarget[numeric[i].Target] = keyMap
	}
	return byTarget, err
}

// UpdateKeyMaps brings the key maps of dimensions up to date, each under its dimension's exclusive lock.
func (r *Registry) UpdateKeyMaps(ctx context.Context, dimensions []*Dimension) error {
	var keyMaps map[int32]metadata.KeyMap
	err := r.runner.DB.InTx(ctx, func(tx *pg.Tx) (err error) {
		keyMaps, err = readKeyMaps(ctx, tx, dimensions)
		return err
	})
	if err != nil {
		return err
	}
	for _, d := range dimensions {
		if keyMap := keyMaps[d.Target]; !keyMap.MayBeReplaced && !keyMap.IsBehind {
			continue
		}
		err := r.runner.DB.InLockedTx(ctx, d.listExclusiveLocks(), func(tx *pg.Tx) error {
			return r.runner.UpdateKeyMap(ctx, tx, d.Layout, d.Target)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
