// Package historytest is the reference model with which tests compare the history rules
// and the loaders. It processes all of a member's observations at once, in time order.
package historytest

import (
	"maps"
	"slices"

	"github.com/starload/starload/internal/history"
)

// The columns of every test dimension.
const (
	Key = iota
	Tier
	City
	Name
	Joined
	PreviousCity
	CurrentCity
)

// Columns returns the role of each column.
func Columns() []history.Column {
	return []history.Column{
		{Role: history.KeyPart}, {Role: history.Type2}, {Role: history.Type2}, {Role: history.Type1}, {Role: history.Type0},
		{Role: history.Type3, Follows: City}, {Role: history.Type6, Follows: City},
	}
}

// Row makes values from tier, city, name and joined; "" is NULL.
func Row(texts ...string) history.Values {
	values := make(history.Values, len(Columns()))
	values[Key] = []byte("K")
	for i, text := range texts {
		if text != "" {
			values[Tier+i] = []byte(text)
		}
	}
	return values
}

// Replay returns the versions of a member with these observations, which are keyed by their times.
func Replay(rules *history.Rules, all map[int64]history.Observation) []history.Version {
	byStoredTime := map[int64]history.Observation{}
	for _, at := range slices.Sorted(maps.Keys(all)) {
		if o := all[at]; o.Kind != history.Unobserved {
			byStoredTime[rules.Floor(at)] = o
		}
	}
	var versions []history.Version
	var earliest, latest history.Values
	for _, at := range slices.Sorted(maps.Keys(byStoredTime)) {
		o := byStoredTime[at]
		versionCount := len(versions)
		isOpen := versionCount > 0 && versions[versionCount-1].To == history.MaxTime
		start := at
		if versionCount == 0 && !rules.FromObserved {
			start = rules.Beginning
		}
		deleteKind := history.ByFlag
		if o.Kind == history.Absent {
			deleteKind = history.ByAbsence
		}
		switch {
		case o.Kind == history.Present && isOpen && rules.Same(versions[versionCount-1].Values, o.Values, history.Type2):
		case o.Kind == history.Present:
			if isOpen {
				versions[versionCount-1].To = at
			}
			versions = append(versions, history.Version{From: start, To: history.MaxTime, Values: slices.Clone(o.Values)})
		case isOpen:
			versions[versionCount-1].To, versions[versionCount-1].DeleteKind = at, deleteKind
			continue
		case o.Kind == history.DeleteWithValues && start < at:
			versions = append(versions, history.Version{From: start, To: at, DeleteKind: deleteKind, Values: slices.Clone(o.Values)})
		default:
			continue
		}
		latest = o.Values
		if earliest == nil {
			earliest = o.Values
		}
	}
	for i := range versions {
		v := &versions[i]
		v.Current = v.To == history.MaxTime
		v.Values[Name], v.Values[Joined] = latest[Name], earliest[Joined]
		v.Values[CurrentCity] = versions[len(versions)-1].Values[City]
		for j := i - 1; j >= 0; j-- {
			if city := versions[j].Values[City]; !rules.Columns[City].Same(city, v.Values[City]) {
				v.Values[PreviousCity] = city
				break
			}
		}
	}
	return versions
}
