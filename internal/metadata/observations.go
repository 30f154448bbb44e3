package metadata

import (
	"context"
	"encoding/binary"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// These kinds of record hold member state instead of an observation. The last record of each kind applies.
const (
	// FirstSeen records when a member was first observed, if that cannot be derived from other metadata.
	FirstSeen history.Kind = 101
	// Removed records when a member of a table without ranges was removed from its source, or [history.MaxTime] if it is present.
	Removed history.Kind = 102
	// withdrawnDelete cancels the deletes that one run recorded at the same time. Its sequence holds that run's number.
	withdrawnDelete history.Kind = 103
)

// hasOrigin, in the high byte of the column kind, says that the column sequence starts with
// originSize bytes of a [history.Origin]: the as-of time, the digest's layout and its sum.
const (
	hasOrigin  = 1
	originSize = 8 + 4 + 16
)

var recordColumns = []string{"serial", "target", "member", "run", "kind", "at", "sequence"}

// RecordBatch buffers a run's observation records, as binary COPY rows for starload.marks.
type RecordBatch struct {
	snapshots *SnapshotLog
	run       int64
	rows      pg.CopyBuffer
	// sequence is scratch space for a sequence that starts with an origin.
	sequence []byte
}

// NewRecordBatch starts an empty batch.
func (m *SnapshotLog) NewRecordBatch(run int64) *RecordBatch {
	return &RecordBatch{snapshots: m, run: run}
}

// Add buffers record for the member whose encoded business key is key.
func (b *RecordBatch) Add(key []byte, record history.ObservationRecord) {
	b.addRow(key, 0, record)
}

// AddWithOrigin is [RecordBatch.Add] for a change row whose origin a later delivery may need.
func (b *RecordBatch) AddWithOrigin(key []byte, record history.ObservationRecord, origin history.Origin) {
	b.sequence = appendBigints(b.sequence[:0], origin.AsOf)
	b.sequence = binary.BigEndian.AppendUint32(b.sequence, origin.Digest.Layout)
	b.sequence = append(b.sequence, origin.Digest.Sum[:]...)
	b.sequence = append(b.sequence, record.Sequence...)
	record.Sequence = b.sequence
	b.addRow(key, hasOrigin, record)
}

// WithdrawDelete cancels the delete in record, which an earlier run stored. Undoing this run restores it.
func (b *RecordBatch) WithdrawDelete(key []byte, record history.SourcedRecord) {
	b.Add(key, history.ObservationRecord{At: record.At, Kind: withdrawnDelete, Sequence: appendBigints(nil, record.Run)})
}

// addRow encodes record, with flags as the high byte of the column kind.
func (b *RecordBatch) addRow(key []byte, flags byte, record history.ObservationRecord) {
	m := b.snapshots
	m.HasRecords = true
	if m.IsDryRun {
		// These serials are greater than any from the identity column, and than those of the dry run's earlier runs.
		m.dryRunRecordCount++
		b.rows.StartRow(len(recordColumns))
		b.rows.AddBigint(1<<62 + b.run<<32 + m.dryRunRecordCount)
	} else {
		b.rows.StartRow(len(recordColumns) - 1)
	}
	b.rows.AddInteger(m.target)
	b.rows.AddWire(key)
	b.rows.AddBigint(b.run)
	b.rows.AddWire([]byte{flags, byte(record.Kind)})
	b.rows.AddBigint(record.At)
	b.rows.AddWire(record.Sequence)
}

// decodeRecord decodes the columns run, kind, at and sequence, followed by the run's explicit as-of time or NULL.
func decodeRecord(arena *pg.Arena, row [][]byte) history.SourcedRecord {
	record := history.SourcedRecord{
		Run: pg.DecodeBigint(row[0]), Kind: history.Kind(row[1][1]), At: pg.DecodeBigint(row[2]), AsOf: history.MinTime,
	}
	sequence := row[3]
	if row[1][0] == hasOrigin {
		record.AsOf = pg.DecodeBigint(sequence)
		record.Digest.Layout = binary.BigEndian.Uint32(sequence[8:])
		record.Digest.Sum = [16]byte(sequence[12:])
		sequence = sequence[originSize:]
	} else if row[4] != nil {
		record.AsOf, _ = value.TimestamptzType.Instant(row[4], nil)
	}
	record.Sequence = arena.Clone(sequence)
	return record
}

// Write stores the batch, and empties it.
func (b *RecordBatch) Write(ctx context.Context, tx *pg.Tx) error {
	defer b.rows.Reset()
	if b.snapshots.IsDryRun {
		return b.rows.CopyTo(ctx, tx, "starload.marks", recordColumns...)
	}
	return b.rows.CopyTo(ctx, tx, "starload.marks", recordColumns[1:]...)
}

// Size returns the number of buffered bytes.
func (b *RecordBatch) Size() int { return b.rows.Size() }
