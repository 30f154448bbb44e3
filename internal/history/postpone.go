package history

import (
	"bytes"
	"slices"
	"sort"
)

// Postponed is the Order of a delete from an earlier delivery that [Rules.PostponeDeletes] moved. It has no source row in this run.
const Postponed = -2

// ValueDigest identifies the type 1 and type 2 values of a change row.
type ValueDigest struct {
	// Layout identifies the digested columns. Only digests with equal layouts are comparable; 0 means that the values are unknown.
	Layout uint32
	Sum    [16]byte
}

// Origin identifies the delivery and the values of a change row.
type Origin struct {
	// AsOf is the delivery's explicit as-of time, or MinTime.
	AsOf   int64
	Digest ValueDigest
}

// SourcedRecord is a record with its origin and the run that stored it.
type SourcedRecord struct {
	ObservationRecord
	Origin
	Run int64
}

// ChangeDelivery describes a delivery of change rows that has an explicit as-of time.
type ChangeDelivery struct {
	AsOf          int64
	ComputeDigest func(Values) ValueDigest
}

// RecordsAt returns the subslice of records, which are sorted by time, whose time is t.
func RecordsAt(records []SourcedRecord, t int64) []SourcedRecord {
	from := sort.Search(len(records), func(i int) bool { return records[i].At >= t })
	to := sort.Search(len(records), func(i int) bool { return records[i].At > t })
	return records[from:to]
}

// SelectRecords returns one record for each time: the one with the highest sequence, else the last.
// The records must be sorted by time, and then in load order.
func SelectRecords(records []SourcedRecord) []ObservationRecord {
	selected := make([]ObservationRecord, 0, len(records))
	for i := range records {
		record := records[i].ObservationRecord
		last := len(selected) - 1
		if last < 0 || selected[last].At != record.At {
			selected = append(selected, record)
		} else if bytes.Compare(record.Sequence, selected[last].Sequence) >= 0 {
			selected[last] = record
		}
	}
	return selected
}

// PostponeDeletes moves to its delivery's as-of time each delete that repeats the effective time and the values
// of a row from a delivery with an earlier as-of time. Either of the two may be in observations, and the other
// in stored, which holds all of the member's records, sorted by time and then in load order.
//
// It returns the observations to apply, and the stored deletes that moved, which it also removes from m.Records.
// It reorders and overwrites observations.
func (r *Rules) PostponeDeletes(
	m *Member, stored []SourcedRecord, observations []Observation, d ChangeDelivery,
) ([]Observation, []SourcedRecord) {
	if len(stored) == 0 {
		return observations, nil
	}
	sortObservations(observations)
	var postponed []Observation
	var withdrawn []SourcedRecord
	kept, groupStart := observations[:0], 0
	for i, o := range observations {
		kept = append(kept, o)
		if i+1 < len(observations) && observations[i+1].At == o.At {
			// Of a delivery's rows with one time, only the last is compared.
			continue
		}
		tied := RecordsAt(stored, o.At)
		switch {
		case len(tied) == 0:
		case o.Kind == Present:
			for _, record := range findRepeatingDeletes(tied, &o, d) {
				withdrawn = append(withdrawn, record)
				postponed = append(postponed, Observation{At: record.AsOf, Kind: record.Kind, Values: o.Values, Order: Postponed})
			}
		case d.AsOf > o.At && r.repeatsEarlierRow(m, tied, &o, d):
			kept = kept[:groupStart]
			postponed = append(postponed, Observation{At: d.AsOf, Kind: o.Kind, Values: o.Values, Order: o.Order})
		}
		groupStart = len(kept)
	}
	if len(withdrawn) > 0 {
		m.Records = SelectRecords(slices.DeleteFunc(slices.Clone(stored), func(record SourcedRecord) bool {
			return slices.ContainsFunc(RecordsAt(withdrawn, record.At), func(w SourcedRecord) bool {
				return w.Run == record.Run && record.Kind != Present
			})
		}))
	}
	// The delete happened no later than its as-of time, so any other observation with that time supersedes it.
	postponed = slices.DeleteFunc(postponed, func(o Observation) bool {
		_, isStored := m.RecordAt(o.At)
		next := sort.Search(len(kept), func(i int) bool { return kept[i].At >= o.At })
		return isStored || next < len(kept) && kept[next].At == o.At
	})
	return append(kept, postponed...), withdrawn
}

// findRepeatingDeletes returns the records in tied that are deletes from later deliveries and repeat row.
func findRepeatingDeletes(tied []SourcedRecord, row *Observation, d ChangeDelivery) (deletes []SourcedRecord) {
	for _, record := range tied {
		if record.Kind == Present || record.AsOf <= max(d.AsOf, record.At) || isLowerSequence(record.Sequence, row.Sequence) {
			continue
		}
		// Without a comparable digest the values are unknown. Postponing the delete then preserves both observations.
		digest := d.ComputeDigest(row.Values)
		if record.Digest == digest || record.Digest.Layout != digest.Layout && record.Kind == DeleteWithValues {
			deletes = append(deletes, record)
		}
	}
	return deletes
}

// repeatsEarlierRow reports whether tied has the record of a row from an earlier delivery with the values of deletion.
func (r *Rules) repeatsEarlierRow(m *Member, tied []SourcedRecord, deletion *Observation, d ChangeDelivery) bool {
	digest := d.ComputeDigest(deletion.Values)
	return slices.ContainsFunc(tied, func(record SourcedRecord) bool {
		switch {
		case record.Kind != Present || record.AsOf == MinTime || record.AsOf >= d.AsOf || isLowerSequence(deletion.Sequence, record.Sequence):
			return false
		case record.Digest.Layout == digest.Layout:
			return record.Digest == digest
		default:
			values := r.reconstructValues(m, deletion)
			return values != nil && d.ComputeDigest(values) == digest
		}
	})
}

// reconstructValues returns the values that the member's versions show at the time of o, or nil if there is no version.
// Those that the table cannot tell are taken from o: type 1 values that a later row may have overwritten, and
// NULLs, since their column may have been added later.
func (r *Rules) reconstructValues(m *Member, o *Observation) Values {
	at := r.Truncate(o.At)
	index := sort.Search(len(m.Versions), func(i int) bool { return m.Versions[i].From > at }) - 1
	for index >= 0 && !m.Versions[index].isObserved() {
		index--
	}
	if index < 0 || !m.Versions[index].Contains(at) {
		return nil
	}
	values := slices.Clone(m.Versions[index].Values)
	hasLaterRecord := searchRecords(m.Records, o.At+1) < len(m.Records)
	for i := range r.Columns {
		if values[i] == nil || hasLaterRecord && r.Columns[i].Role == Type1 {
			values[i] = o.Values[i]
		}
	}
	return values
}

// isLowerSequence reports whether both sequences are set and a is lower than b.
func isLowerSequence(a, b []byte) bool { return len(a) > 0 && bytes.Compare(a, b) < 0 }
