package dimload

import (
	"bytes"
	"context"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/keycache"
)

// fetchedChunk is the input of the planner. members, observations and states have one element for each member.
type fetchedChunk struct {
	records []record
	members []dimension.Member
	// observations have their record's index as Order.
	observations [][]history.Observation
	states       []metadata.MemberState
}

// memberFetcher groups records by member, and reads as few of those members' stored rows as the planner needs.
type memberFetcher struct {
	table       *openTable
	snapshotLog *metadata.SnapshotLog
	// cache reflects the table at the start of the run. It is nil if it does not fit the budget.
	cache     *keycache.Cache
	prefilter history.Prefilter
	// isFirstLoad is true if the table was empty at the start of the run.
	isFirstLoad bool
	// mayHaveWritten reports whether this run may have written the member with key.
	mayHaveWritten func(key []byte) bool
}

// keysMayRepeat reports whether several chunks of one run can have records of the same member.
func keysMayRepeat(d *config.Dimension) bool { return d.Feed == config.Changes || d.Effective != "" }

// fetchesNothing reports whether no member can have stored rows or observation records.
func (f *memberFetcher) fetchesNothing() bool {
	return f.isFirstLoad && !keysMayRepeat(f.table.layout.Config) && !f.snapshotLog.HasRecords
}

// mayExist is false for a member that is known to have no rows.
func (f *memberFetcher) mayExist(key []byte) bool {
	if keysMayRepeat(f.table.layout.Config) && f.mayHaveWritten(key) {
		return true
	}
	if f.isFirstLoad || f.cache == nil {
		return !f.isFirstLoad
	}
	_, found := f.cache.Find(key)
	return found
}

// ensureKeyIndex gives a new table its index if fetching records would query it.
func (f *memberFetcher) ensureKeyIndex(ctx context.Context, tx *pg.Tx, records []record) error {
	if f.table.lacksKeyIndex && slices.ContainsFunc(records, func(r record) bool { return f.mayExist(r.key) }) {
		return f.table.ensureKeyIndex(ctx, tx)
	}
	return nil
}

// fetchChunk returns the members of records. tx may be nil if fetchesNothing is true.
func (f *memberFetcher) fetchChunk(ctx context.Context, tx *pg.Tx, records []record) (*fetchedChunk, error) {
	chunk := groupByMember(records, f.table.layout.Config.Feed)
	if err := f.fetchVersions(ctx, f.table.layout.NewReader(tx), chunk); err != nil {
		return nil, err
	}
	return chunk, f.fetchStates(ctx, tx, chunk)
}

// groupByMember returns a chunk whose members have only their keys.
func groupByMember(records []record, feed config.Feed) *fetchedChunk {
	members := make([]dimension.Member, 0, len(records))
	groups := make([][]history.Observation, 0, len(records))
	observations := make([]history.Observation, len(records))
	// A snapshot's rows of one key are adjacent, but a change feed's may be anywhere.
	var indexByKey map[string]int
	if feed == config.Changes {
		indexByKey = make(map[string]int, len(records))
	}
	for i := range records {
		r := &records[i]
		observations[i] = r.Observation
		observations[i].Order = i
		index := len(members) - 1
		isKnown := i > 0 && bytes.Equal(r.key, records[i-1].key)
		if feed == config.Changes {
			if index, isKnown = indexByKey[string(r.key)]; !isKnown {
				indexByKey[string(r.key)] = len(members)
			}
		}
		if isKnown {
			groups[index] = append(groups[index], observations[i])
		} else {
			members = append(members, dimension.Member{Key: r.key})
			groups = append(groups, observations[i:i+1:i+1])
		}
	}
	return &fetchedChunk{records: records, members: members, observations: groups}
}

// fetchVersions reads only the latest version of a member whose observation can change no other, and else all of them.
func (f *memberFetcher) fetchVersions(ctx context.Context, reader dimension.Reader, chunk *fetchedChunk) error {
	layout := reader.Layout
	mayFetchLatest := !keysMayRepeat(layout.Config) && f.cache != nil && f.cache.Len() > 0 && layout.HasRanges() && !layout.HasLinks()
	var fullIndexes, latestIndexes []int
	var cached []keycache.Member
	for i := range chunk.members {
		key := chunk.members[i].Key
		if mayFetchLatest && len(chunk.observations[i]) == 1 {
			member, _ := f.cache.Find(key)
			if f.prefilter.OnlyAppends(&history.MemberSummary{Status: dimension.State(member.State()).Status(),
				LastChange: member.LastChange()}) {
				latestIndexes = append(latestIndexes, i)
				cached = append(cached, member)
				continue
			}
		}
		if f.mayExist(key) {
			fullIndexes = append(fullIndexes, i)
		}
	}
	fetched, err := reader.FetchLatestVersions(ctx, cached)
	if err != nil {
		return err
	}
	for n, i := range latestIndexes {
		if m := &fetched[n]; len(m.Versions) == 1 && !layout.Rules.ChangesOlderVersions(&m.Versions[0], &chunk.observations[i][0]) {
			chunk.members[i] = *m
		} else {
			fullIndexes = append(fullIndexes, i)
		}
	}
	keys := make([][]byte, len(fullIndexes))
	for n, i := range fullIndexes {
		keys[n] = chunk.members[i].Key
	}
	if fetched, err = reader.FetchMembers(ctx, keys, dimension.AllColumns); err != nil {
		return err
	}
	for n, i := range fullIndexes {
		chunk.members[i] = fetched[n]
	}
	return nil
}

// fetchStates sets chunk.states.
func (f *memberFetcher) fetchStates(ctx context.Context, tx *pg.Tx, chunk *fetchedChunk) (err error) {
	chunk.states, err = f.snapshotLog.FetchMemberStates(ctx, tx, len(chunk.members), func(i int) []byte { return chunk.members[i].Key })
	return err
}
