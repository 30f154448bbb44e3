package history_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/historytest"
)

// formatVersions prints the observed versions in time order.
func formatVersions(versions []history.Version, shown ...int) []string {
	versions = slices.Clone(versions)
	slices.SortFunc(versions, func(x, y history.Version) int { return cmp.Compare(x.From, y.From) })
	var lines []string
	for _, v := range versions {
		if v.Inferred || v.IsEmpty() {
			continue
		}
		line := fmt.Appendf(nil, "[%d,%d) ending=%d current=%t", v.From, v.To, v.DeleteKind, v.Current)
		for _, column := range shown {
			line = fmt.Appendf(line, " %q", v.Values[column])
		}
		lines = append(lines, string(line))
	}
	return lines
}

// fakeStore simulates the table and the metadata tables.
type fakeStore struct {
	history.Applier
	member  history.Member
	records map[int64]history.ObservationRecord
	keys    int64
}

func newFakeStore(rules history.Rules) *fakeStore {
	return &fakeStore{Rules: rules, records: map[int64]history.ObservationRecord{}}
}

func (s *fakeStore) saveRows(rows []history.Version) {
	rows = slices.Clone(rows)
	for i := range rows {
		if rows[i].Surrogate == 0 {
			s.keys++
			rows[i].Surrogate = s.keys
		}
	}
	slices.SortStableFunc(rows, func(x, y history.Version) int { return cmp.Compare(x.From, y.From) })
	s.member.Versions = rows
}

func (s *fakeStore) apply(observations ...history.Observation) ([]history.Change, error) {
	outcome, err := s.Apply(&s.member, observations)
	if err != nil {
		return nil, err
	}
	s.saveRows(outcome.Versions)
	s.member.FirstSeenAt = outcome.FirstSeenAt
	for _, o := range observations {
		if old, found := s.records[o.At]; !found || string(old.Sequence) <= string(o.Sequence) {
			s.records[o.At] = o.ObservationRecord
		}
	}
	s.sortRecords()
	return outcome.Changes, nil
}

// applySnapshot remembers only what the metadata tables do: its time, and a row that is rejected or flagged.
func (s *fakeStore) applySnapshot(o history.Observation) ([]history.Change, error) {
	changes, err := s.apply(o)
	if o.Kind == history.Present || o.Kind == history.Absent {
		delete(s.records, o.At)
		s.sortRecords()
	}
	if i, found := slices.BinarySearch(s.Snapshots, o.At); !found {
		s.Snapshots = slices.Insert(s.Snapshots, i, o.At)
	}
	return changes, err
}

func (s *fakeStore) sortRecords() {
	s.member.Records = slices.SortedFunc(maps.Values(s.records), func(x, y history.ObservationRecord) int { return cmp.Compare(x.At, y.At) })
}

func (s *fakeStore) addInferredVersion(at int64) error {
	if slices.ContainsFunc(s.member.Versions, func(v history.Version) bool { return !v.IsEmpty() && v.Contains(at) }) {
		return nil
	}
	v, err := s.InferVersion(s.member.Versions, at)
	if v.Values == nil {
		v.Values = historytest.Row()
	}
	s.saveRows(append(s.member.Versions, v))
	return err
}
