package dimload

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
)

// orderMode says how a change delivery's rows are ordered among those of other deliveries.
type orderMode uint8

const (
	// orderByTime uses only the rows' times and, within one time, their sequences.
	orderByTime orderMode = iota
	// orderBySequence is for rows that have a sequence but no time.
	orderBySequence
	// orderByDelivery lets the stated as-of times order a delete that repeats the effective time of a row from another delivery.
	orderByDelivery
)

// changeOrder is an orderMode with its parameters.
type changeOrder struct {
	mode orderMode
	// delivery is set for orderByDelivery.
	delivery history.ChangeDelivery
}

// newChangeOrder selects the order for a delivery whose stated as-of time is asOf, or [metadata.NoAsOf].
func newChangeOrder(layout *dimension.Layout, asOf int64) changeOrder {
	switch d := layout.Config; {
	case d.Feed == config.Changes && asOf == metadata.NoAsOf && d.Sequence != "" && d.Effective == "":
		return changeOrder{mode: orderBySequence}
	case d.Feed == config.Changes && asOf != metadata.NoAsOf && d.Effective != "" && d.DeletedWhen.Column != "":
		return changeOrder{mode: orderByDelivery, delivery: history.ChangeDelivery{AsOf: asOf, ComputeDigest: newValueDigester(layout)}}
	default:
		return changeOrder{mode: orderByTime}
	}
}

// isControlColumn reports whether a source column controls loading. It may be stored too, but does not describe the member.
func isControlColumn(d *config.Dimension, name string) bool {
	return name == d.Effective || name == d.Sequence || name == d.DeletedWhen.Column
}

// newValueDigester returns a function that digests a row's type 1 and type 2 values, except control columns.
// That function is not safe for concurrent use.
func newValueDigester(layout *dimension.Layout) func(history.Values) history.ValueDigest {
	var description []byte
	isControl := make([]bool, len(layout.Values))
	for column := layout.Keys.Len(); column < layout.Keys.Len()+layout.ComparedCount; column++ {
		v := &layout.Values[column]
		isControl[column] = isControlColumn(layout.Config, v.ConfigName)
		description = fmt.Appendf(description, "%q %q %t,", v.Column.Name, v.Column.Type.Name, isControl[column])
	}
	columnsHash := uint32(xxhash.Sum64(description)) | 1
	var digester dimension.Digester
	return func(values history.Values) history.ValueDigest {
		return history.ValueDigest{Layout: columnsHash, Sum: digester.Digest(layout, func(column int) []byte {
			if isControl[column] {
				return nil
			}
			return values[column]
		})}
	}
}

// orderChanges returns the observations to apply to before, after comparing them with those of other deliveries.
func (o *observer) orderChanges(m *observedMember, before *history.Member, observations []history.Observation) []history.Observation {
	switch o.order.mode {
	case orderBySequence:
		kept := before.DropSuperseded(observations, o.asOf)
		m.supersededCount = int64(len(observations) - len(kept))
		return kept
	case orderByDelivery:
		kept, withdrawn := o.applier.PostponeDeletes(before, m.state.Sourced, observations, o.order.delivery)
		for _, deletion := range withdrawn {
			m.newRecords.WithdrawDelete(m.stored.Key, deletion)
		}
		m.state.Records = before.Records
		return kept
	default:
		return observations
	}
}

// saveChangeRow records a change row, unless the stored observation records imply it.
func (o *observer) saveChangeRow(m *observedMember, row *history.Observation) {
	known := history.Member{Records: m.state.Records}
	old, found := known.RecordAt(row.At)
	comparison := bytes.Compare(row.Sequence, old.Sequence)
	supersedes := !found || comparison > 0 || comparison == 0 && old.Kind != row.Kind
	if o.order.mode != orderByDelivery {
		if supersedes {
			m.newRecords.Add(m.stored.Key, row.ObservationRecord)
			m.state.AddChangeRow(row.ObservationRecord)
		}
		return
	}
	origin := history.Origin{AsOf: o.asOf, Digest: o.order.delivery.ComputeDigest(row.Values)}
	// Of equal rows only the earliest as-of time matters, while each delete can move to its own.
	isImplied := slices.ContainsFunc(history.RecordsAt(m.state.Sourced, row.At), func(stored history.SourcedRecord) bool {
		coversAsOf := stored.AsOf == o.asOf || row.Kind == history.Present && stored.AsOf < o.asOf
		return coversAsOf && stored.Kind == row.Kind && stored.Digest == origin.Digest && bytes.Equal(stored.Sequence, row.Sequence)
	})
	if supersedes || !isImplied {
		m.newRecords.AddWithOrigin(m.stored.Key, row.ObservationRecord, origin)
		m.state.AddChangeRow(row.ObservationRecord)
	}
}
