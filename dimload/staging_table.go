package dimload

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
)

// stagingTable is a temporary table of records, which the server sorts.
type stagingTable struct {
	txs  txProvider
	name string
	// buffer holds the rows that were not sent yet, in the binary COPY format.
	buffer []byte
}

// stagedRecord is a record with the [parsedRow] fields that comparing it needs.
type stagedRecord struct {
	record  record
	digest  dimension.Digest
	rowHash uint64
}

// stagingOrder is an ORDER BY list for a stagingTable.
type stagingOrder string

const (
	byOrdinal stagingOrder = "ordinal"
	byKey     stagingOrder = "key, ordinal"
)

const (
	stagingBufferBytes = 2 << 20
	maxStagingPageRows = 20_000
	// noAsOf is the as-of time of all records in a table that drainTo reads.
	noAsOf = 0
)

func createStagingTable(ctx context.Context, txs txProvider) (*stagingTable, error) {
	t := &stagingTable{txs: txs, name: pg.TempName("stage")}
	return t, t.execSQL(ctx, "create temporary table "+t.name+" (as_of bigint, key bytea, ordinal bigint, record bytea) on commit drop")
}

func (t *stagingTable) execSQL(ctx context.Context, sql string) error {
	tx, err := t.txs.acquireTx(ctx)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, sql)
}

// addBatch adds the valid rows of b, each under its source.as_of or else [history.MinTime].
func (t *stagingTable) addBatch(ctx context.Context, b *batch) error {
	var arena pg.Arena
	for i := range b.parsed.rows {
		if !b.isValid(i) {
			continue
		}
		staged := stagedRecord{record: b.copyRecord(i, &arena), digest: b.parsed.rows[i].digest, rowHash: b.parsed.rows[i].hash}
		if err := t.addRecord(ctx, b.readAsOf(i), staged.record.position.pack(), &staged); err != nil {
			return err
		}
	}
	return nil
}

// addRecord stores a record under asOf. ordinal is its sort key for [byOrdinal].
func (t *stagingTable) addRecord(ctx context.Context, asOf, ordinal int64, staged *stagedRecord) error {
	const columnCount = 4
	t.buffer = pg.AppendBigint(pg.AppendRow(t.buffer, columnCount), asOf)
	t.buffer = pg.AppendBigint(pg.AppendField(t.buffer, staged.record.key), ordinal)
	start := len(t.buffer)
	t.buffer = pg.EndField(appendStagedRecord(pg.StartField(t.buffer), staged), start)
	if len(t.buffer) < stagingBufferBytes {
		return nil
	}
	return t.flush(ctx)
}

// appendStagedRecord encodes all of staged but its key.
func appendStagedRecord(dst []byte, staged *stagedRecord) []byte {
	r := &staged.record
	dst = append(append(dst, byte(r.Kind)), staged.digest[:]...)
	for _, n := range []int64{r.At, r.position.pack(), int64(staged.rowHash)} {
		dst = binary.AppendVarint(dst, n)
	}
	dst = pg.AppendField(pg.AppendField(dst, r.Sequence), r.raw)
	for _, wire := range r.Values {
		dst = pg.AppendField(dst, wire)
	}
	return dst
}

// decodeStagedRecord is the inverse of appendStagedRecord. The result refers to key and data.
func decodeStagedRecord(arena *pg.Arena, key, data []byte, valueCount int) (staged stagedRecord) {
	r := &staged.record
	r.key = key
	r.Kind = history.Kind(data[0])
	staged.digest = dimension.Digest(data[1:])
	data = data[1+len(staged.digest):]
	cutVarint := func() int64 {
		n, size := binary.Varint(data)
		data = data[size:]
		return n
	}
	r.At = cutVarint()
	r.position = unpackPosition(cutVarint())
	staged.rowHash = uint64(cutVarint())
	r.Sequence, data = pg.CutField(data)
	r.raw, data = pg.CutField(data)
	if len(data) > 0 {
		r.Values = arena.NewRow(valueCount)
	}
	for i := range r.Values {
		r.Values[i], data = pg.CutField(data)
	}
	return staged
}

func (t *stagingTable) flush(ctx context.Context) error {
	tx, err := t.txs.acquireTx(ctx)
	if err != nil {
		return err
	}
	rows := t.buffer
	t.buffer = rows[:0]
	return tx.CopyBytes(ctx, t.name, []string{"as_of", "key", "ordinal", "record"}, rows)
}

// createIndex writes the buffered records, and indexes the table by as-of time.
func (t *stagingTable) createIndex(ctx context.Context) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	return t.execSQL(ctx, fmt.Sprintf("create index on %[1]s (as_of); analyze %[1]s (as_of)", t.name))
}

// forEachRecord calls visit for the records under asOf, which have valueCount values or none. visit may use the transaction.
func (t *stagingTable) forEachRecord(
	ctx context.Context, asOf int64, order stagingOrder, valueCount int, visit func(*stagedRecord) error,
) error {
	if err := t.flush(ctx); err != nil {
		return err
	}
	tx, err := t.txs.acquireTx(ctx)
	if err != nil {
		return err
	}
	cursor, err := tx.DeclareCursor(ctx, fmt.Sprintf("select key, record from %s where as_of = '%d'::bigint order by %s",
		t.name, asOf, order))
	if err != nil {
		return err
	}
	var page []stagedRecord
	// The first page is short, since the width of the records is not known yet.
	pageRows := 100
	for hasMore := true; hasMore; {
		var arena pg.Arena
		page = page[:0]
		pageBytes := 1
		hasMore, err = cursor.Fetch(ctx, pageRows, func(row [][]byte) error {
			page = append(page, decodeStagedRecord(&arena, arena.Clone(row[0]), arena.Clone(row[1]), valueCount))
			pageBytes += len(row[1])
			return nil
		})
		pageRows = max(min(maxStagingPageRows, stagingBufferBytes*len(page)/pageBytes), 1)
		for i := 0; i < len(page) && err == nil; i++ {
			err = visit(&page[i])
		}
		if err != nil {
			return err
		}
		// visit may have started a write.
		if _, err := t.txs.acquireTx(ctx); err != nil {
			return err
		}
	}
	return cursor.Close(ctx)
}

// drainTo adds the records under noAsOf to queue, and drops the table.
func (t *stagingTable) drainTo(ctx context.Context, queue *chunkQueue, order stagingOrder, valueCount int) error {
	err := t.forEachRecord(ctx, noAsOf, order, valueCount, func(staged *stagedRecord) error { return queue.addRecord(ctx, staged.record) })
	if err != nil {
		return err
	}
	return t.drop(ctx)
}

func (t *stagingTable) drop(ctx context.Context) error { return t.execSQL(ctx, "drop table "+t.name) }
