package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

// observation is a dimension's source row. One that is to be rejected is Unobserved.
type observation struct {
	member int
	history.Observation
}

// anchorMember is the member that every snapshot has, under a new city, so that none is empty or equals another.
const anchorMember = 0

// deliverTo writes a random delivery for a dimension.
func (w *warehouse) deliverTo(dim *dimension) {
	if dim.feed == changeFiles {
		w.writeChanges(dim)
	} else {
		w.writeSnapshot(dim)
	}
}

func (w *warehouse) writeChanges(dim *dimension) {
	d := &delivery{path: fmt.Sprintf("%s_%06d.csv", dim.name, w.nextSerial())}
	var rows []string
	for range 1 + w.IntN(2*w.members) {
		o := w.newObservation(dim, w.IntN(w.members), w.tickTime(w.IntN(w.ticks))+pickOne[int64](w.random, 0, 0, 0, 250_000))
		if dim.has["sequence"] {
			o.Sequence = []byte{pickOne[byte](w.random, 9, 10, 11)}
		}
		d.observations = append(d.observations, o)
		rows = append(rows, w.formatObservation(dim, o))
	}
	w.writeCSV(d.path, dim.csvHeader(), rows)
	dim.addPending(d)
}

func (w *warehouse) writeSnapshot(dim *dimension) {
	d := &delivery{asOf: w.tickTime(w.IntN(w.ticks))}
	if dim.feed == effectiveSnapshots {
		d.asOf = w.tickTime(3 * (1 + len(dim.snapshots)))
	}
	var rows []string
	for _, member := range w.Perm(w.members) {
		o := w.newObservation(dim, member, d.asOf)
		if member == anchorMember {
			o.Kind, o.Values = history.Present, historytest.Row("1.5", fmt.Sprint("City ", w.nextSerial()), "Anchor", "2001-01-01")
		} else if w.oneIn(4) {
			continue
		}
		if dim.feed == effectiveSnapshots {
			o.At = w.tickTime(w.IntN(3*(1+len(dim.snapshots)) + 1))
		}
		d.observations = append(d.observations, o)
		rows = append(rows, w.formatObservation(dim, o))
	}
	d.hasUnreadableKey = w.oneIn(10)
	if d.hasUnreadableKey {
		rows = append(rows, strings.Repeat(",", len(dim.key.types))+w.formatLocal(d.asOf)+",,U,1.5,,,,")
	}
	dim.snapshots[d.asOf] = rows
	d.path = dim.name + w.formatTime(d.asOf, "_2006-01-02T1504")
	switch dim.feed {
	case snapshotParts:
		cut := w.IntN(len(rows) + 1)
		w.writeCSV(d.path+"_part1.csv", dim.csvHeader(), rows[:cut])
		w.writeCSV(d.path+"_part2.csv", dim.csvHeader(), rows[cut:])
	case snapshotSeries:
		var all []string
		for _, asOf := range slices.Backward(slices.Sorted(maps.Keys(dim.snapshots))) {
			all = append(all, dim.snapshots[asOf]...)
		}
		w.writeCSV(dim.name+".csv", dim.csvHeader(), all)
	default:
		w.writeCSV(d.path+".csv", dim.csvHeader(), rows)
	}
	dim.addPending(d)
}

// newObservation draws from few values, so that members often return to an earlier state.
func (w *warehouse) newObservation(dim *dimension, member int, at int64) observation {
	values := []string{pickOne(w.random, "1.5", "2.5"), pickOne(w.random, "York", "Köln", ""), pickOne(w.random, "Ann", "Bo", "Zoë"),
		pickOne(w.random, "2001-01-01", "2002-02-02")}
	for i, before := range dim.latest[member] {
		if !w.oneIn(3) {
			values[i] = before
		}
	}
	dim.latest[member] = values
	o := observation{member, history.Observation{At: at, Kind: history.Present, Values: historytest.Row(values...)}}
	switch {
	case w.oneIn(12):
		o.Kind = history.Unobserved
	case dim.has["deleted_when"] && w.oneIn(5):
		o.Kind = pickOne(w.random, history.DeleteWithValues, history.DeleteKeyOnly)
	}
	return o
}

func (dim *dimension) csvHeader() []string {
	return append(dim.key.columnNames(""), "at", "lsn", "op", "tier", "city", "name", "joined", "batch")
}

func (w *warehouse) formatObservation(dim *dimension, o observation) string {
	op, sequence := "U", ""
	if len(o.Sequence) > 0 {
		sequence = fmt.Sprint(o.Sequence[0])
	}
	var values []string
	for _, value := range o.Values[historytest.Tier : historytest.Joined+1] {
		values = append(values, string(value))
	}
	values[0] += pickOne(w.random, "", "0")
	switch o.Kind {
	case history.DeleteWithValues:
		op = "D"
	case history.DeleteKeyOnly:
		op, values = "D", make([]string, len(values))
	case history.Unobserved:
		// Only the server sees what is wrong with a negative tier. Such rows are slow to find, so there are few.
		values[0] = "much"
		if dim.has["constraints"] && w.oneIn(1+w.members/4) {
			values[0] = "-1"
		}
	}
	return strings.Join(slices.Concat(dim.key.format(w.random, o.member), []string{w.formatLocal(o.At), sequence, op}, values,
		[]string{fmt.Sprint(w.lastSerial)}), ",")
}
