package lookup

import (
	"context"
	"slices"

	"github.com/starload/starload/internal/dimcache"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/keycache"
)

// DimensionWriteLock is held by a fact load from when it first writes a dimension, or waits to lock one against writes, to its commit.
// One lock serves all dimensions, so that no order among them is needed.
var DimensionWriteLock = pg.Lock{Name: "the right to add placeholders"}

// InferredWriter inserts one transaction's inferred members and unknown members.
type InferredWriter struct {
	transaction *runner.Transaction
	run         *metadata.Run
	// chunkBytes limits the memory for each dimension's members.
	chunkBytes int64

	writers map[*Dimension]*dimensionWriter
	// hasUnknown caches the results of EnsureUnknownMember.
	hasUnknown    map[*Dimension]bool
	insertedCount int64
}

// dimensionWriter is the state of an [InferredWriter] for one dimension.
type dimensionWriter struct {
	writer *dimension.Writer
	// members has the current versions of the members that were missed.
	members *keycache.Cache
	encoder *dimcache.Encoder
	patch   *dimcache.Patch
}

// inferenceFailure says why no version could be inferred for a row.
type inferenceFailure struct {
	row   RowRef
	cause string
}

func newInferredWriter(t *runner.Transaction, started *metadata.Run, chunkBytes int64) *InferredWriter {
	w := &InferredWriter{transaction: t, run: started, chunkBytes: chunkBytes}
	w.Reset()
	return w
}

// Reset forgets what was written. Call it after rolling back to a savepoint from before the first write.
func (w *InferredWriter) Reset() {
	w.writers = map[*Dimension]*dimensionWriter{}
	w.hasUnknown = map[*Dimension]bool{}
	w.insertedCount = 0
}

// HasUsedNextval reports whether a surrogate key came from a sequence, so that a rollback would leave a gap in it.
func (w *InferredWriter) HasUsedNextval() bool {
	for _, state := range w.writers {
		if state.writer.UsedNextval() {
			return true
		}
	}
	return false
}

func (s *dimensionWriter) hasAllocated(surrogate int64) bool {
	return s.writer.AllocatedKeys.Contains(surrogate)
}

// LockDimensions waits for the table's earlier deliveries, and takes [DimensionWriteLock].
func (w *InferredWriter) LockDimensions(ctx context.Context) error {
	if err := w.transaction.WaitForPredecessor(ctx); err != nil {
		return err
	}
	return w.transaction.Tx.Lock(ctx, DimensionWriteLock)
}

// openWriter returns the writer for d, after locking the dimensions.
func (w *InferredWriter) openWriter(ctx context.Context, d *Dimension) (*dimensionWriter, error) {
	if state := w.writers[d]; state != nil {
		return state, nil
	}
	if err := d.Layout.RequireWritable(); err != nil {
		return nil, err
	}
	if err := w.LockDimensions(ctx); err != nil {
		return nil, err
	}
	tx := w.transaction.Tx
	// Others may have inserted inferred members while this transaction waited.
	targets, err := metadata.ReadTargets(ctx, tx, []int32{d.Target})
	if err != nil {
		return nil, err
	}
	if err := d.findCacheFile(ctx, tx, targets[d.Target]); err != nil {
		return nil, err
	}
	w.writers[d] = &dimensionWriter{
		writer:  d.Layout.NewWriter(tx, targets[d.Target], w.run),
		members: keycache.New(0),
		encoder: dimcache.NewEncoder(d.Layout, dimension.RangesOnly),
		patch:   dimcache.NewPatch(d.Layout, 2*w.chunkBytes),
	}
	return w.writers[d], nil
}

// EnsureUnknownMember reports whether d has the unknown member. It inserts that into a dimension that Starload loads.
func (w *InferredWriter) EnsureUnknownMember(ctx context.Context, d *Dimension) (hasUnknown bool, err error) {
	if hasUnknown, isCached := w.hasUnknown[d]; isCached {
		return hasUnknown, nil
	}
	defer func() { w.hasUnknown[d] = hasUnknown }()
	reader := d.Layout.NewReader(w.transaction.Tx)
	if hasUnknown, err = reader.HasUnknownMember(ctx); hasUnknown || err != nil || !d.Config.Source.IsSet() {
		return hasUnknown, err
	}
	state, err := w.openWriter(ctx, d)
	if err != nil {
		return false, err
	}
	// Another transaction may have inserted it while this one waited for the lock.
	if hasUnknown, err = reader.HasUnknownMember(ctx); hasUnknown || err != nil {
		return hasUnknown, err
	}
	return true, state.writer.InsertUnknownMember(ctx)
}

// resolveMisses gives each of misses a version of d, which it infers if none has been committed meanwhile.
// It returns the rows that got a version inferred in this transaction, and those that got none.
func (w *InferredWriter) resolveMisses(ctx context.Context, d *Dimension, batches []*Batch, misses []RowRef) (
	inferred []RowRef, failures []inferenceFailure, err error,
) {
	if len(misses) == 0 {
		return nil, nil, nil
	}
	state, err := w.openWriter(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	if state.members.Size() > w.chunkBytes {
		state.members = keycache.New(0)
	}
	uncovered := slices.DeleteFunc(slices.Clone(misses), func(ref RowRef) bool {
		_, isFound := state.members.Lookup(ref.GetInput(batches))
		return isFound
	})
	if failures, err = w.insertVersions(ctx, d, batches, uncovered); err != nil {
		return nil, nil, err
	}
	for _, ref := range misses {
		surrogate, isFound := state.members.Lookup(ref.GetInput(batches))
		if !isFound {
			continue
		}
		batches[ref.Batch].Surrogates[ref.Row] = surrogate
		if state.hasAllocated(surrogate) {
			inferred = append(inferred, ref)
		}
	}
	return inferred, failures, nil
}

// insertVersions fetches the members of rows, and inserts an inferred version for each event time that they do not cover.
func (w *InferredWriter) insertVersions(ctx context.Context, d *Dimension, batches []*Batch, rows []RowRef) ([]inferenceFailure, error) {
	var keys [][]byte
	indexByKey := map[string]int{}
	memberIndexes := make([]int, len(rows))
	for i, ref := range rows {
		key, _ := ref.GetInput(batches)
		index, isSeen := indexByKey[string(key)]
		if !isSeen {
			index = len(keys)
			indexByKey[string(key)] = index
			keys = append(keys, key)
		}
		memberIndexes[i] = index
	}
	members, err := d.Layout.NewReader(w.transaction.Tx).FetchMembers(ctx, keys, dimension.AllColumns)
	if err != nil {
		return nil, err
	}
	edits := make([]dimension.Edit, len(members))
	for i := range members {
		edits[i] = dimension.Edit{Member: &members[i], After: slices.Clone(members[i].Versions)}
	}
	causes := map[RowRef]string{}
	for i, ref := range rows {
		edit, b := &edits[memberIndexes[i]], batches[ref.Batch]
		eventTime := b.Times[ref.Row]
		if findVersion(edit.After, eventTime) >= 0 {
			continue
		}
		if err := d.Layout.AddInferredVersion(edit, b.GetKeyValues(int(ref.Row)), eventTime, i); err != nil {
			causes[ref] = err.Error()
		}
	}
	refusedByKey, err := w.writeEdits(ctx, d, edits)
	var failures []inferenceFailure
	for i, ref := range rows {
		cause, hasFailed := refusedByKey[string(keys[memberIndexes[i]])]
		if !hasFailed {
			cause, hasFailed = causes[ref]
		}
		if hasFailed {
			failures = append(failures, inferenceFailure{ref, cause})
		}
	}
	return failures, err
}

// findVersion returns the index of the version that contains eventTime, or -1.
func findVersion(versions []history.Version, eventTime int64) int {
	return slices.IndexFunc(versions, func(v history.Version) bool { return !v.IsEmpty() && v.Contains(eventTime) })
}

// writeEdits writes those of edits that add a version. It returns, by business key, why the server refused any.
func (w *InferredWriter) writeEdits(ctx context.Context, d *Dimension, edits []dimension.Edit) (map[string]string, error) {
	state := w.writers[d]
	refusedByKey := map[string]string{}
	additions := slices.DeleteFunc(slices.Clone(edits), func(e dimension.Edit) bool { return len(e.After) == len(e.Member.Versions) })
	err := w.transaction.Tx.Bisect(ctx, 0, len(additions),
		func(from, to int) error {
			err := state.writer.Write(ctx, additions[from:to])
			if err == nil {
				state.patch.Add(additions[from:to])
			}
			return err
		},
		func(index int, refusal pg.DataError) error {
			key := additions[index].Member.Key
			refusedByKey[string(key)] = "the dimension " + d.Config.Name + " refuses its placeholder: " + refusal.Cause()
			return nil
		})
	for _, edit := range edits {
		if _, isRefused := refusedByKey[string(edit.Member.Key)]; !isRefused {
			w.insertedCount += int64(len(edit.After) - len(edit.Member.Versions))
			state.encoder.Put(state.members, edit)
		}
	}
	return refusedByKey, err
}

// finishWriters records the writes in the metadata, and has the shared caches patched after the commit.
func (w *InferredWriter) finishWriters(ctx context.Context, states map[*Dimension]State) error {
	for d, state := range w.writers {
		summary, err := state.writer.Finish(ctx)
		if err != nil {
			return err
		}
		state.patch.Finish(summary)
		w.transaction.OnCommit(func() {
			d.cache.addPatch(state.patch)
			if state.writer.AllocatedKeys.First > 0 {
				d.hasNewInferred.Store(true)
			}
		})
		// If the dimension may have been replaced, only its exclusive lock allows comparing it with its key map.
		if !states[d].KeyMap.MayBeReplaced {
			if err := runner.NewMemberKeys(d.Layout, d.Target).Update(ctx, w.transaction.Tx); err != nil {
				return err
			}
		}
	}
	return nil
}
