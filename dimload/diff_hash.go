package dimload

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/keycache"
)

// hashDiffer is the strategy full: it looks each row of a snapshot up in the key cache.
// It returns errNeedsSorting if a key has a history of several rows, or if the new keys would exceed the budget.
type hashDiffer struct {
	batches  iter.Seq2[*batch, error]
	comparer *snapshotComparer
	cache    *keycache.Cache
	// reservePatch receives the expected number of members in a first load.
	reservePatch func(memberCount int)
	// budget limits the bytes of the cache, this differ and the patch together. maxReservedBytes limits what is allocated on an estimate.
	budget, maxReservedBytes                int64
	isFirstLoad, isSinglePart, isReplayable bool

	rowCount int64
	// cachedKeyRows has the first row of each key in cache.
	cachedKeyRows *occurrenceTable
	// newKeys maps each other key to an index of newKeyRows, which it stores as the surrogate key.
	newKeys    *keycache.Cache
	newKeyRows []occurrence
	// batchMembers has the cached member of each row in the current batch.
	batchMembers []keycache.Member
	arena        pg.Arena
}

func (d *hashDiffer) diff(ctx context.Context, queue *chunkQueue) (diffCounts, error) {
	d.comparer.counts.strategy = config.Full
	d.cachedKeyRows = newOccurrenceTable(d.cache.Len(), d.cache.Slots())
	d.newKeys = keycache.New(0)
	for b, err := range d.batches {
		if err != nil {
			return diffCounts{}, err
		}
		if err := d.diffBatch(ctx, b, queue); err != nil {
			return diffCounts{}, err
		}
	}
	maps.DeleteFunc(d.comparer.rejects.badKeys, func(key string, _ bool) bool { return d.hasValidRow([]byte(key)) })
	if d.comparer.rejects.hasUnreadableKey() {
		if err := d.recordAllPresent(ctx, queue.sink); err != nil {
			return diffCounts{}, err
		}
	}
	err := d.addAbsentMembers(ctx, queue)
	return d.comparer.counts, err
}

func (d *hashDiffer) diffBatch(ctx context.Context, b *batch, queue *chunkQueue) error {
	d.rowCount += b.countAllRows()
	if d.newKeyRows == nil && d.isFirstLoad && d.fitsBudget(b) {
		d.reserveNewKeys(b)
	}
	d.lookUpKeys(&b.parsed.keys)
	for i, member := range d.batchMembers {
		if !b.isValid(i) {
			continue
		}
		key, row := b.parsed.keys.At(i), &b.parsed.rows[i]
		if first, isDuplicate := d.recordKey(member, key, occurrence{b.getPosition(i).pack(), row.hash}); isDuplicate {
			if err := d.checkDuplicate(ctx, first, b, i); err != nil {
				return err
			}
			continue
		}
		if d.comparer.comparePresent(key, d.describeCached(member), row.Kind, row.digest) {
			if err := queue.addRecord(ctx, b.copyRecord(i, &d.arena)); err != nil {
				return err
			}
		}
	}
	if d.isReplayable && !d.fitsBudget(b) {
		return errNeedsSorting
	}
	return nil
}

// lookUpKeys sets batchMembers.
func (d *hashDiffer) lookUpKeys(keys *keycache.Keys) {
	d.batchMembers = slices.Grow(d.batchMembers[:0], keys.Len())[:keys.Len()]
	if d.newKeys.Len() > d.cache.Len()/2 {
		// The result is unused: this only prefetches the slots of newKeys into the CPU cache.
		d.newKeys.FindBatch(keys, d.batchMembers)
	}
	d.cache.FindBatch(keys, d.batchMembers)
}

func (d *hashDiffer) describeCached(member keycache.Member) storedMember {
	stored := storedMember{state: member.State(), lastChange: member.LastChange()}
	if d.comparer.filter.prefilter.IsLate {
		stored.surrogate, _ = member.At(stored.lastChange)
	}
	return stored
}

// recordKey stores current as the first row of key, unless the key has one: then it returns that.
func (d *hashDiffer) recordKey(member keycache.Member, key []byte, current occurrence) (first occurrence, isDuplicate bool) {
	if member.Found() {
		return d.cachedKeyRows.addOccurrence(member.Slot(), current)
	}
	if index, found := d.newKeys.Lookup(key, 0); found {
		return d.newKeyRows[index], true
	}
	d.newKeys.Put(key, []keycache.Version{{To: keycache.Forever, Surrogate: int64(len(d.newKeyRows))}}, nil)
	d.newKeyRows = append(d.newKeyRows, current)
	return current, false
}

// checkDuplicate returns nil if row i of b equals the first row of its key.
func (d *hashDiffer) checkDuplicate(ctx context.Context, first occurrence, b *batch, i int) error {
	switch {
	case first.rowHash == b.parsed.rows[i].hash:
		return nil
	case d.comparer.layout.Config.Effective != "":
		// Rows with different effective times are one history, which must be planned together.
		return errNeedsSorting
	default:
		return d.comparer.duplicateKeyError(ctx, unpackPosition(first.packedPosition), new(b.copyRecord(i, &d.arena)))
	}
}

// estimateNewKeyCount returns a low estimate of the new keys in the whole snapshot, from the rows up to the end of b.
func (d *hashDiffer) estimateNewKeyCount(b *batch) int64 {
	count := int64(len(d.newKeyRows))
	// The estimated row count is too rough to be used while fewer than a tenth of the keys are new.
	if d.isSinglePart && (d.isFirstLoad || 10*count > d.rowCount) {
		count = max(count, runner.EstimateRowCount(d.rowCount, b.source)-int64(d.cache.Len()))
	}
	return count
}

// fitsBudget reports whether the estimated new keys fit, both here and in the patch, if they are as long as those of b.
func (d *hashDiffer) fitsBudget(b *batch) bool {
	const overheadBytes = 125
	bytesPerNewKey := int64(overheadBytes + 2*len(b.parsed.keys.Data)/max(b.source.Len(), 1))
	return d.cache.Size()+int64(d.cache.Len())*bytesPerOccurrence+d.estimateNewKeyCount(b)*bytesPerNewKey <= d.budget
}

// reserveNewKeys allocates the tables of a first load once, so that they need not grow repeatedly.
func (d *hashDiffer) reserveNewKeys(b *batch) {
	const minBytesPerKey = 150
	count := int(min(d.estimateNewKeyCount(b), d.maxReservedBytes/minBytesPerKey))
	d.newKeys = keycache.New(count)
	d.newKeyRows = make([]occurrence, 0, count)
	d.reservePatch(count)
}

func (d *hashDiffer) hasValidRow(key []byte) bool {
	if member, isCached := d.cache.Find(key); isCached {
		return d.cachedKeyRows.hasSlot(member.Slot())
	}
	_, isNew := d.newKeys.Find(key)
	return isNew
}

// recordAllPresent writes an observation record for every key that has a valid row.
func (d *hashDiffer) recordAllPresent(ctx context.Context, txs txProvider) error {
	tx, err := txs.acquireTx(ctx)
	if err != nil {
		return err
	}
	for member := range d.cache.Members() {
		if d.cachedKeyRows.hasSlot(member.Slot()) {
			d.comparer.recordPresence(member.Key())
		}
	}
	for member := range d.newKeys.Members() {
		d.comparer.recordPresence(member.Key())
	}
	return d.comparer.presence.Write(ctx, tx)
}

// addAbsentMembers queues the members that have no valid row. It sorts them by key, to give the same result as [mergeDiffer].
func (d *hashDiffer) addAbsentMembers(ctx context.Context, queue *chunkQueue) error {
	var keys [][]byte
	for member := range d.cache.Members() {
		if !d.cachedKeyRows.hasSlot(member.Slot()) && d.comparer.compareAbsent(member.Key(), d.describeCached(member)) {
			keys = append(keys, member.Key())
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	for _, key := range keys {
		if err := queue.addRecord(ctx, d.comparer.newAbsentRecord(key)); err != nil {
			return err
		}
	}
	return nil
}
