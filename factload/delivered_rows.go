package factload

import (
	"context"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/sketch"
	"github.com/starload/starload/internal/source"
)

// deliveredRows is the [rowOrigin] of a delivery. It builds the delivery's sketch, and stores the rows that are parked.
type deliveredRows struct {
	tx        *pg.Tx
	env       dimension.Env
	table     *factTable
	target    *metadata.Target
	run       *metadata.Run
	hasher    *rowHasher
	collector *sketch.Collector
}

func (*deliveredRows) mayBeSorted() bool { return true }

func (r *deliveredRows) hashBatch(b *source.Batch, state *batchState) {
	if i := slices.IndexFunc(r.table.lookups, func(l *boundLookup) bool { return l.timeIndex == r.table.timeIndex }); i >= 0 {
		r.hasher.hashRows(b, state.lookups[i].Times, &state.hashes)
	} else {
		r.hasher.hashBatch(b, &state.hashes)
	}
}

func (r *deliveredRows) sampleChunk(c chunk) {
	for _, b := range c {
		addToSketch(r.collector, &b.State.hashes.Batch, b.Bad)
	}
}

func (r *deliveredRows) excludeFromSample(b *batch, row int) {
	r.collector.Exclude(&b.State.hashes.Batch, row)
}

func addToSketch(collector *sketch.Collector, hashes *sketch.Batch, unreadable []source.BadRow) {
	collector.Add(hashes)
	for _, row := range unreadable {
		collector.AddUnreadable(row.Raw)
	}
}

// parkRows stores the rows as text, which stays readable if a column's type changes.
func (r *deliveredRows) parkRows(ctx context.Context, c chunk, refs []lookup.RowRef, parked []metadata.Parked) error {
	for i := range parked {
		parked[i].Run = r.run.Run
		parked[i].Cells = map[string]*string{}
	}
	for columnIndex, cell := range r.table.listCellColumns() {
		column := r.table.sourceColumns[columnIndex]
		texts, err := r.env.Server.FormatValues(ctx, column.Type, r.env.Zone, len(refs), func(i int) []byte {
			return c[refs[i].Batch].Value(int(refs[i].Row), columnIndex)
		})
		if err != nil {
			return err
		}
		for i, text := range texts {
			// A column that is read as a second type needs a second cell only if that has other text.
			if first, exists := parked[i].Cells[column.Name]; !exists || first != nil && *first != string(text) {
				parked[i].Cells[cell.Name] = dimension.NullableString(text)
			}
		}
	}
	r.run.Parked += int64(len(parked))
	return r.target.Park(ctx, r.tx, parked)
}
