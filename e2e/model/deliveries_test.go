package model

import (
	"fmt"
	"slices"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/run"
)

// delivery is what the model keeps of a file, or of a snapshot.
type delivery struct {
	path string
	// asOf is 0 unless it is a snapshot.
	asOf         int64
	observations []observation
	sales        []sale
	// hasUnreadableKey is true if the snapshot has an extra row without a key, so that it deletes no members.
	hasUnreadableKey bool

	run int64
	// rejected holds the amounts of the sales that its run rejected.
	rejected map[int]bool
}

// table is a dimension or a fact table, with its pending and loaded deliveries.
type table struct {
	name, sqlName string
	// existing says that the test creates it, and not Starload.
	existing bool
	// delivered says that its source matches a file.
	delivered bool
	// loaded is in the order of the runs, and lacks those that were undone.
	pending, loaded []*delivery
	// pruned counts the first of loaded, which can no longer be undone.
	pruned int
}

// addPending registers d, whose file was written. It replaces a pending delivery with the same path.
func (t *table) addPending(d *delivery) {
	t.pending = append(slices.DeleteFunc(t.pending, func(p *delivery) bool { return p.path == d.path }), d)
	t.delivered = true
}

type recordedRun struct {
	Run, AsOf                                 int64
	Kind                                      run.Kind
	Name, Source                              string
	Read, Loaded, Unchanged, Parked, Rejected int64
	RejectedLines                             []int
}

// readNewRuns reads from the run log which deliveries have been loaded. Each must be loaded once, and completely.
func (w *warehouse) readNewRuns() {
	w.t.Helper()
	if !w.tableExists("starload.runs") {
		return
	}
	for _, r := range queryRows[recordedRun](w, `select run, coalesce((extract(epoch from as_of) * 1000000)::bigint, 0), kind, name, source,
			rows_read, loaded, unchanged, parked, rejected, array(select line from starload.rejects x where x.run = r.run)
		from starload.runs r order by run`) {
		if w.seenRuns[r.Run] {
			continue
		}
		w.seenRuns[r.Run] = true
		if r.Read != r.Loaded+r.Unchanged+r.Parked+r.Rejected || min(r.Loaded, r.Unchanged, r.Parked) < 0 ||
			int64(len(r.RejectedLines)) != r.Rejected {
			w.t.Fatalf("the counts do not reconcile: %+v", r)
		}
		if r.Kind != run.Reprocess {
			w.recordLoadedRun(r)
		}
	}
}

func (w *warehouse) recordLoadedRun(r recordedRun) {
	w.t.Helper()
	tables := w.allTables()
	t := tables[slices.IndexFunc(tables, func(t *table) bool { return t.name == r.Name })]
	i := slices.IndexFunc(t.pending, func(d *delivery) bool { return d.path == r.Source || d.asOf != 0 && d.asOf == r.AsOf })
	if i < 0 {
		w.t.Fatalf("a run loaded a delivery that was not pending: %+v", r)
	}
	d := t.pending[i]
	rows := len(d.observations) + len(d.sales)
	if d.hasUnreadableKey {
		rows++
	}
	if r.Read != int64(rows) {
		w.t.Fatalf("%s has %d rows, but its run is %+v", d.path, rows, r)
	}
	good := slices.DeleteFunc(slices.Clone(d.observations), func(o observation) bool { return o.Kind == history.Unobserved })
	if r.Read-r.Rejected < int64(len(good)) {
		w.t.Fatalf("good rows of %s were rejected: %v", d.path,
			queryRows[text](w, fmt.Sprint("select cause from starload.rejects where run = ", r.Run)))
	}
	d.run, d.rejected = r.Run, map[int]bool{}
	for _, line := range r.RejectedLines {
		const firstLine = 2
		if d.sales != nil {
			d.rejected[d.sales[line-firstLine].amount] = true
		}
	}
	t.pending = slices.Delete(t.pending, i, i+1)
	t.loaded = append(t.loaded, d)
	w.accepted = append(w.accepted, d)
}

func (w *warehouse) allTables() (all []*table) {
	for _, dim := range w.dimensions {
		all = append(all, &dim.table)
	}
	for _, f := range w.facts {
		all = append(all, &f.table)
	}
	return all
}
