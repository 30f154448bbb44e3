package model

import (
	"bytes"
	"maps"
	"slices"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

// timeline holds the loaded observations of one member.
type timeline struct {
	rules    *history.Rules
	observed map[int64]history.Observation
	// hasSuperseded is true if an observation was replaced by another with the same time, or the same day if ranges are
	// days. Types 0 and 1 then depend on the load order.
	hasSuperseded bool
	// ambiguousTimes are the times of rows that a correction replaced by a rejected row. They remain if the member would
	// otherwise be deleted.
	ambiguousTimes []int64
	// isIndeterminate is true if a rejected row withdrew one of several observations of a day, whose other values are not stored.
	isIndeterminate bool
}

func (w *warehouse) historyRules(dim *dimension) history.Rules {
	floor := func(at int64) int64 { return at }
	switch dim.rangeType {
	case "date", "integer":
		floor = w.startOfDay
	case "timestamp(0)":
		floor = func(at int64) int64 { return at - at%1_000_000 }
	}
	return history.Rules{Columns: historytest.Columns(), Beginning: w.beginningTime(), Floor: floor}
}

// buildTimelines gathers each member's observations from the deliveries that are loaded.
func (w *warehouse) buildTimelines(dim *dimension, fromObserved bool) []timeline {
	all, rules := make([]timeline, w.members+1), w.historyRules(dim)
	rules.FromObserved = fromObserved
	for member := range all {
		all[member] = timeline{rules: &rules, observed: map[int64]history.Observation{}}
	}
	for _, d := range dim.loaded {
		for _, o := range d.withAbsences(len(all)) {
			switch line := &all[o.member]; {
			case dim.feed == effectiveSnapshots:
				line.addEffective(dim, o.Observation, d.asOf)
			case o.Kind != history.Unobserved:
				line.addObservation(o.Observation)
			case dim.feed != changeFiles:
				line.withdrawObservation(o.At)
			}
		}
	}
	for member := range all {
		slots := map[int64]bool{}
		for at := range all[member].observed {
			slots[rules.Floor(at)] = true
		}
		all[member].hasSuperseded = all[member].hasSuperseded || len(slots) < len(all[member].observed)
	}
	return all
}

// withAbsences adds what a snapshot observes of the members that it lacks.
func (d *delivery) withAbsences(members int) []observation {
	if d.asOf == 0 {
		return d.observations
	}
	all, kind := make([]observation, members), history.Absent
	if d.hasUnreadableKey {
		kind = history.Unobserved
	}
	for member := range all {
		all[member] = observation{member, history.Observation{At: d.asOf, Kind: kind}}
	}
	for _, o := range d.observations {
		all[o.member] = o
	}
	return all
}

func (line *timeline) addObservation(o history.Observation) {
	earlier, found := line.observed[o.At]
	line.hasSuperseded = line.hasSuperseded || found
	if bytes.Compare(o.Sequence, earlier.Sequence) >= 0 {
		line.observed[o.At] = o
		line.ambiguousTimes = slices.DeleteFunc(line.ambiguousTimes, func(at int64) bool { return at == o.At })
	}
}

func (line *timeline) withdrawObservation(at int64) {
	earlier, found := line.observed[at]
	line.hasSuperseded = line.hasSuperseded || found
	for other := range line.observed {
		line.isIndeterminate = line.isIndeterminate || found && other != at && line.rules.Floor(other) == line.rules.Floor(at)
	}
	if earlier.Kind != history.Present {
		delete(line.observed, at)
	} else if !slices.Contains(line.ambiguousTimes, at) {
		line.ambiguousTimes = append(line.ambiguousTimes, at)
	}
}

// addEffective applies the rule for snapshots with effective times, by which the newest state is never erased.
func (line *timeline) addEffective(dim *dimension, o history.Observation, asOf int64) {
	state, since := history.Observation{Kind: history.Absent}, int64(history.MinTime)
	for _, at := range slices.Sorted(maps.Keys(line.observed)) {
		next := line.observed[at]
		if since == history.MinTime && next.Kind != history.Present && (line.rules.FromObserved || next.Kind != history.DeleteWithValues) {
			// Before its first version a member has no state to erase.
			continue
		}
		is, was := next.Kind == history.Present, state.Kind == history.Present
		if since == history.MinTime || is != was || is && !line.rules.Same(state.Values, next.Values, history.Type2) {
			since = line.rules.Floor(at)
		}
		state = next
	}
	compared := history.Type2
	if dim.has["name"] {
		compared |= history.Type1
	}
	switch present := state.Kind == history.Present; {
	case o.Kind == history.Unobserved,
		o.Kind == history.Present && present && line.rules.Same(state.Values, o.Values, compared),
		o.Kind != history.Present && !present && (since != history.MinTime || o.Kind != history.DeleteWithValues):
		return
	case line.rules.Floor(o.At) <= since:
		o.At = max(asOf, since)
	}
	for at := range line.observed {
		if line.rules.Floor(at) >= line.rules.Floor(o.At) {
			delete(line.observed, at)
			line.hasSuperseded = line.hasSuperseded || o.Kind != history.Present || line.rules.Floor(at) == line.rules.Floor(o.At)
		}
	}
	line.addObservation(o)
}

// allowedHistories returns the member's expected versions. If the rules allow the load order to matter, it returns
// every allowed result.
func (line *timeline) allowedHistories() [][]history.Version {
	if len(line.ambiguousTimes) > 0 {
		kept, withdrawn := *line, *line
		kept.ambiguousTimes = line.ambiguousTimes[1:]
		withdrawn.ambiguousTimes = line.ambiguousTimes[1:]
		withdrawn.observed = maps.Clone(line.observed)
		delete(withdrawn.observed, line.ambiguousTimes[0])
		return append(withdrawn.allowedHistories(), kept.allowedHistories()...)
	}
	observed := maps.Clone(line.observed)
	allowed := [][]history.Version{historytest.Replay(line.rules, observed)}
	for _, at := range slices.Sorted(maps.Keys(observed)) {
		// The values of a delete that only ended a version are not kept, so they
		// cannot make a first version when the earlier observations are withdrawn.
		if o := observed[at]; o.Kind == history.DeleteWithValues && line.hasSuperseded {
			o.Kind = history.DeleteKeyOnly
			observed[at] = o
			allowed = append(allowed, historytest.Replay(line.rules, observed))
		}
	}
	return allowed
}
