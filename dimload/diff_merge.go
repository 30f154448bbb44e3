package dimload

import (
	"bytes"
	"context"
	"iter"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
)

// sortingDiffer copies a snapshot to a staging table, and runs a [mergeDiffer] on that.
type sortingDiffer struct {
	batches  iter.Seq2[*batch, error]
	comparer *snapshotComparer
}

func (d *sortingDiffer) diff(ctx context.Context, queue *chunkQueue) (diffCounts, error) {
	incoming, err := createStagingTable(ctx, queue.sink)
	if err != nil {
		return diffCounts{}, err
	}
	for b, err := range d.batches {
		if err != nil {
			return diffCounts{}, err
		}
		if err := incoming.addBatch(ctx, b); err != nil {
			return diffCounts{}, err
		}
	}
	merger := &mergeDiffer{incoming: incoming, stagedAsOf: history.MinTime, comparer: d.comparer}
	counts, err := merger.diff(ctx, queue)
	if err != nil {
		return diffCounts{}, err
	}
	return counts, incoming.drop(ctx)
}

// mergeDiffer is the strategy merge, which needs no cache: the server sorts a staged snapshot and the table by key,
// and the differ merges them. It stages the rows that differ, and then queues them in source order.
type mergeDiffer struct {
	incoming *stagingTable
	// stagedAsOf selects the snapshot's rows in incoming.
	stagedAsOf int64
	comparer   *snapshotComparer

	tx      *pg.Tx
	scanner *dimension.Scanner
	// scannedMembers were read by scanner, and not yet compared.
	scannedMembers []dimension.Member
	// keyRows are the distinct rows of the current key.
	keyRows []stagedRecord
	// indexByTime indexes keyRows by effective time. It is nil until the key has a second row.
	indexByTime map[int64]int
	differing   *stagingTable
	absentCount int64
	digester    dimension.Digester
	stateBuffer dimension.State
}

func (d *mergeDiffer) diff(ctx context.Context, queue *chunkQueue) (_ diffCounts, err error) {
	d.comparer.counts.strategy = config.Merge
	if d.tx, err = queue.sink.acquireTx(ctx); err != nil {
		return diffCounts{}, err
	}
	if d.scanner, err = d.comparer.layout.NewReader(d.tx).OpenScanner(ctx, dimension.WithDigest); err != nil {
		return diffCounts{}, err
	}
	if d.differing, err = createStagingTable(ctx, queue.sink); err != nil {
		return diffCounts{}, err
	}
	// Nothing is queued before this returns, so d.tx stays free.
	if err := d.stageDifferences(ctx); err != nil {
		return diffCounts{}, err
	}
	return d.comparer.counts, d.differing.drainTo(ctx, queue, byOrdinal, len(d.comparer.layout.Values))
}

// stageDifferences compares all rows and all members.
func (d *mergeDiffer) stageDifferences(ctx context.Context) error {
	valueCount := len(d.comparer.layout.Values)
	err := d.incoming.forEachRecord(ctx, d.stagedAsOf, byKey, valueCount, func(r *stagedRecord) error { return d.addRow(ctx, r) })
	if err != nil {
		return err
	}
	if err := d.compareKeyRows(ctx); err != nil {
		return err
	}
	if _, err := d.advanceTo(ctx, nil); err != nil {
		return err
	}
	return d.comparer.presence.Write(ctx, d.tx)
}

// addRow adds the next row in key order to keyRows. It drops an exact duplicate, and refuses another row with the same time.
func (d *mergeDiffer) addRow(ctx context.Context, row *stagedRecord) error {
	if len(d.keyRows) > 0 && !bytes.Equal(row.record.key, d.keyRows[0].record.key) {
		if err := d.compareKeyRows(ctx); err != nil {
			return err
		}
	}
	if len(d.keyRows) == 0 {
		d.keyRows = append(d.keyRows, *row)
		d.indexByTime = nil
		return nil
	}
	if d.indexByTime == nil {
		d.indexByTime = map[int64]int{d.keyRows[0].record.At: 0}
	}
	switch index, found := d.indexByTime[row.record.At]; {
	case !found:
		d.indexByTime[row.record.At] = len(d.keyRows)
		d.keyRows = append(d.keyRows, *row)
	case d.keyRows[index].rowHash != row.rowHash:
		return d.comparer.duplicateKeyError(ctx, d.keyRows[index].record.position, &row.record)
	}
	return nil
}

// compareKeyRows stages keyRows if they can change their member, and empties keyRows.
func (d *mergeDiffer) compareKeyRows(ctx context.Context) error {
	rows := d.keyRows
	if len(rows) == 0 {
		return nil
	}
	d.keyRows = rows[:0]
	first := &rows[0].record
	stored, err := d.advanceTo(ctx, first.key)
	if err != nil {
		return err
	}
	delete(d.comparer.rejects.badKeys, string(first.key))
	if err := d.recordPresence(ctx, first.key); err != nil {
		return err
	}
	if canChange := d.comparer.comparePresent(first.key, stored, first.Kind, rows[0].digest); !canChange && len(rows) == 1 {
		return nil
	}
	for i := range rows {
		// One ordinal for all keeps the key's rows adjacent.
		if err := d.differing.addRecord(ctx, noAsOf, first.position.pack(), &rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *mergeDiffer) recordPresence(ctx context.Context, key []byte) error {
	if !d.comparer.rejects.hasUnreadableKey() {
		return nil
	}
	d.comparer.recordPresence(key)
	if d.comparer.presence.Size() <= stagingBufferBytes {
		return nil
	}
	return d.comparer.presence.Write(ctx, d.tx)
}

// advanceTo handles the stored members before key as absent, and returns the member with key. A nil key is after all members.
func (d *mergeDiffer) advanceTo(ctx context.Context, key []byte) (_ storedMember, err error) {
	notStored := storedMember{lastChange: history.MinTime}
	for {
		if len(d.scannedMembers) == 0 {
			if d.scannedMembers, err = d.scanner.Next(ctx); len(d.scannedMembers) == 0 {
				return notStored, err
			}
		}
		member := &d.scannedMembers[0]
		if key != nil && bytes.Compare(member.Key, key) > 0 {
			return notStored, nil
		}
		d.scannedMembers = d.scannedMembers[1:]
		stored := d.describeScanned(member.Versions)
		if bytes.Equal(member.Key, key) {
			return stored, nil
		}
		if d.comparer.compareAbsent(member.Key, stored) {
			const afterAllRows = 1 << 62
			d.absentCount++
			absent := stagedRecord{record: d.comparer.newAbsentRecord(member.Key)}
			if err := d.differing.addRecord(ctx, noAsOf, afterAllRows+d.absentCount, &absent); err != nil {
				return notStored, err
			}
		}
	}
}

// describeScanned returns what the cache would hold for these versions. The result is valid until the next call.
func (d *mergeDiffer) describeScanned(versions []history.Version) storedMember {
	d.stateBuffer = d.digester.AppendState(d.stateBuffer[:0], d.comparer.layout, versions)
	stored := storedMember{state: d.stateBuffer, lastChange: history.MinTime}
	for i := range versions {
		switch v := &versions[i]; {
		case v.IsEmpty():
		case v.To == history.MaxTime:
			stored.lastChange = v.From
			stored.surrogate = v.Surrogate
		default:
			stored.lastChange = v.To
		}
	}
	return stored
}
