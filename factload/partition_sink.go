package factload

import (
	"context"
	"fmt"
	"iter"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/physical"
)

// partitionWriter creates the partitions that the rows of one transaction need.
type partitionWriter struct {
	partitioner *physical.Partitioner
	// timeIndex is the event time's index among the source columns.
	timeIndex int
	inferred  *lookup.InferredWriter
}

// openPartitionWriter returns nil unless the fact has the setting partition.
func (t *factTable) openPartitionWriter(ctx context.Context, tx *pg.Tx, scope *lookup.Scope) (*partitionWriter, error) {
	if t.config.Partition == "" {
		return nil, nil
	}
	column := t.findStoredColumn(t.config.EventTime)
	if column == nil {
		return nil, fault.Usage(fmt.Errorf("partition is set, but table %s does not store the event time %s; nothing was written. "+
			"Remove the setting", t.Table.Name, t.config.EventTime))
	}
	partitioner, err := physical.OpenPartitioner(ctx, tx, t.Table, column, t.config.Partition, t.zone)
	return &partitionWriter{partitioner: partitioner, timeIndex: t.timeIndex, inferred: scope.Inferred}, err
}

// routeRows calls visit for each row of c that is not excluded, with its index in c and its partition, which may be new or nil.
func (w *partitionWriter) routeRows(ctx context.Context, c chunk, visit func(chunkRow int, partition *physical.Partition)) error {
	firstRow := 0
	for _, b := range c {
		for row, wire := range b.Values(w.timeIndex) {
			if b.State.excluded != nil && b.State.isExcluded(row) {
				continue
			}
			partition, err := w.partitioner.EnsurePartition(ctx, wire)
			if err != nil {
				return err
			}
			visit(firstRow+row, partition)
		}
		firstRow += b.Len()
	}
	return nil
}

// attachPartitions attaches the partitions that were created since the last call.
func (w *partitionWriter) attachPartitions(ctx context.Context) error {
	if !w.partitioner.HasDetached() {
		return nil
	}
	// Attaching locks the dimensions that foreign keys reference, against the other loads' inferred members.
	if err := w.inferred.LockDimensions(ctx); err != nil {
		return err
	}
	return w.partitioner.AttachPartitions(ctx)
}

// wrapSink returns a sink that attaches the partitions for each chunk, empty, before it passes the chunk to inner. w may be nil.
func (w *partitionWriter) wrapSink(inner sink) sink {
	if w == nil {
		return inner
	}
	return &emptyPartitionSink{partitions: w, inner: inner}
}

// emptyPartitionSink is the result of [partitionWriter.wrapSink].
type emptyPartitionSink struct {
	partitions *partitionWriter
	inner      sink
}

func (s *emptyPartitionSink) writeChunk(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) error {
	if err := s.partitions.routeRows(ctx, c, func(int, *physical.Partition) {}); err != nil {
		return err
	}
	if err := s.partitions.attachPartitions(ctx); err != nil {
		return err
	}
	return s.inner.writeChunk(ctx, c, onRefused)
}

func (s *emptyPartitionSink) encodeKey(b *batch, row int) []byte { return s.inner.encodeKey(b, row) }

// detachedPartitionSink copies the rows of new partitions into these while they are standalone tables without indexes or
// foreign keys, and the other rows into the table. The caller attaches the partitions after the last chunk.
type detachedPartitionSink struct {
	partitions *partitionWriter
	parent     *appendSink
}

func (s *detachedPartitionSink) writeChunk(ctx context.Context, c chunk, onRefused func(row int, refusal pg.DataError) error) error {
	var parentRows []int32
	var detached []*physical.Partition
	rowsByPartition := map[*physical.Partition][]int32{}
	err := s.partitions.routeRows(ctx, c, func(chunkRow int, partition *physical.Partition) {
		if partition == nil || !partition.IsDetached {
			parentRows = append(parentRows, int32(chunkRow))
			return
		}
		rows := rowsByPartition[partition]
		if rows == nil {
			detached = append(detached, partition)
		}
		rowsByPartition[partition] = append(rows, int32(chunkRow))
	})
	if err != nil {
		return err
	}
	for _, partition := range detached {
		rows := selectRows(c, rowsByPartition[partition], onRefused)
		if err := s.parent.copyRows(ctx, partition.Name, rows, s.parent.appendRow); err != nil {
			return err
		}
	}
	if err := s.parent.copyToTable(ctx, selectRows(c, parentRows, onRefused)); err != nil {
		return err
	}
	s.parent.countLoaded(c)
	return nil
}

func (*detachedPartitionSink) encodeKey(*batch, int) []byte { return nil }

// selectRows returns the rows of c with the ascending indexes chunkRows. onRefused receives such an index.
func selectRows(c chunk, chunkRows []int32, onRefused func(row int, refusal pg.DataError) error) rowSelection {
	return rowSelection{
		count: len(chunkRows),
		iterate: func(from, to int) iter.Seq2[*batch, int] {
			return func(yield func(*batch, int) bool) {
				batchIndex, firstRow := 0, 0
				for _, chunkRow := range chunkRows[from:to] {
					for int(chunkRow) >= firstRow+c[batchIndex].Len() {
						firstRow += c[batchIndex].Len()
						batchIndex++
					}
					if !yield(c[batchIndex], int(chunkRow)-firstRow) {
						return
					}
				}
			}
		},
		onRefused: func(index int, refusal pg.DataError) error { return onRefused(int(chunkRows[index]), refusal) },
	}
}
