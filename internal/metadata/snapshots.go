package metadata

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// SnapshotLog holds the as-of times and key ranges of a dimension's loaded snapshots, and reads its members' stored state.
type SnapshotLog struct {
	target int32
	// Times are the sorted as-of times of the snapshots that observed every member.
	Times []int64
	// Newest is the latest as-of time of any snapshot, or [history.MinTime].
	Newest int64
	// HasRecords is false while the dimension has no observation records.
	HasRecords bool
	// NeedsOrigins makes [SnapshotLog.FetchMemberStates] fill [MemberState.Sourced].
	NeedsOrigins bool
	// IsDryRun makes [RecordBatch] number its records itself, because a dry run must not advance a sequence.
	IsDryRun          bool
	dryRunRecordCount int64

	snapshots []snapshot
	// runByAsOf maps each as-of time to the last run that loaded a snapshot for it.
	runByAsOf map[int64]int64
	asOfByRun map[int64]int64
}

type snapshot struct {
	run, asOf int64
	coverage  Coverage
	keys      KeyRange
}

// ReadSnapshotLog reads a dimension's snapshots.
func (t *Target) ReadSnapshotLog(ctx context.Context, tx *pg.Tx) (*SnapshotLog, error) {
	m := &SnapshotLog{target: t.ID, Newest: history.MinTime, runByAsOf: map[int64]int64{}, asOfByRun: map[int64]int64{}}
	rows, _ := tx.Query(ctx, `select run, as_of, snapshot, first_key, last_key from starload.run_log
		where target = $1 and snapshot is not null and undone_at is null order by run`, t.ID)
	var s snapshot
	var asOf time.Time
	isComplete := map[int64]bool{}
	_, err := pgx.ForEachRow(rows, []any{&s.run, &asOf, &s.coverage, &s.keys.First, &s.keys.Last}, func() error {
		s.asOf = asOf.UnixMicro()
		m.Newest = max(m.Newest, s.asOf)
		m.AddSnapshot(s.run, s.asOf)
		isComplete[s.asOf] = s.coverage == Complete
		if s.keys.First > 0 {
			// Key numbering restarts only after the table was truncated, which removed the rows of earlier runs.
			m.snapshots = append(m.snapshots[:m.searchSnapshotByKey(s.keys.First)], s)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for at, complete := range isComplete {
		if complete {
			m.Times = append(m.Times, at)
		}
	}
	slices.Sort(m.Times)
	return m, tx.QueryRow(ctx, "select exists (select from starload.marks where target = $1)", t.ID).Scan(&m.HasRecords)
}

// searchSnapshotByKey returns the index of the first snapshot whose key range ends at or after key.
func (m *SnapshotLog) searchSnapshotByKey(key int64) int {
	return sort.Search(len(m.snapshots), func(i int) bool { return m.snapshots[i].keys.Last >= key })
}

// RemoveSnapshot removes the snapshot at asOf, which a correction replaces, and reports whether there was one.
func (m *SnapshotLog) RemoveSnapshot(asOf int64) bool {
	_, found := m.runByAsOf[asOf]
	delete(m.runByAsOf, asOf)
	m.Times = slices.DeleteFunc(m.Times, func(t int64) bool { return t == asOf })
	return found
}

// AddSnapshot registers run as the one that loads the snapshot at asOf.
func (m *SnapshotLog) AddSnapshot(run, asOf int64) {
	m.runByAsOf[asOf] = run
	m.asOfByRun[run] = asOf
}

// MemberState is the stored metadata of one member.
type MemberState struct {
	Records []history.ObservationRecord
	// Sourced also holds the records that another with the same time supersedes. It is sorted by time, then by load order.
	Sourced []history.SourcedRecord
	// RemovedAt is the time of the last [Removed] record, or [history.MaxTime].
	RemovedAt int64
	// firstSeenAt is the time of the last [FirstSeen] record, and firstChangeAt that of the earliest change row with
	// values. Each is [history.MaxTime] if there is none.
	firstSeenAt, firstChangeAt int64
}

// EmptyMemberState is the state of a member without records.
var EmptyMemberState = MemberState{RemovedAt: history.MaxTime, firstSeenAt: history.MaxTime, firstChangeAt: history.MaxTime}

// FirstSeenAt returns when first, a member's first non-inferred version, was first observed: the recorded time, else
// the as-of time of the snapshot that inserted it, else the time of its first change row, else [history.MaxTime].
func (m *SnapshotLog) FirstSeenAt(state *MemberState, first *history.Version) int64 {
	if state.firstSeenAt != history.MaxTime {
		return state.firstSeenAt
	}
	if asOf, known := m.AddedAt(first.Surrogate); known {
		return asOf
	}
	return state.firstChangeAt
}

// AddedAt returns the as-of time of the snapshot that allocated surrogate, if one did.
func (m *SnapshotLog) AddedAt(surrogate int64) (asOf int64, known bool) {
	if i := m.searchSnapshotByKey(surrogate); i < len(m.snapshots) && m.snapshots[i].keys.Contains(surrogate) {
		return m.snapshots[i].asOf, true
	}
	return 0, false
}

// AddChangeRow updates the state for the record of a change row, as the next fetch would.
func (state *MemberState) AddChangeRow(record history.ObservationRecord) {
	if record.Kind.HasValues() {
		state.firstChangeAt = min(state.firstChangeAt, record.At)
	}
}

// HasFirstSeenAt reports whether the member has a [FirstSeen] record.
func (state *MemberState) HasFirstSeenAt() bool { return state.firstSeenAt != history.MaxTime }

// FetchMemberStates returns the state of the member key(i) for each i below memberCount.
func (m *SnapshotLog) FetchMemberStates(ctx context.Context, tx *pg.Tx, memberCount int, key func(i int) []byte) ([]MemberState, error) {
	states := slices.Repeat([]MemberState{EmptyMemberState}, memberCount)
	if !m.HasRecords {
		return states, nil
	}
	members := pg.NewArray(value.ByteaType)
	for i := range memberCount {
		members.Add(key(i))
	}
	explicitAsOfSQL := "null::timestamptz"
	if m.NeedsOrigins {
		// A run without an explicit as-of time records its start time instead.
		explicitAsOfSQL = fmt.Sprintf(
			"case when m.kind < %d then (select nullif(as_of, started_at) from starload.run_log where run = m.run) end", FirstSeen)
	}
	var arena pg.Arena
	var records []history.SourcedRecord
	var index int64
	// With a plain join, statistics that lack this dimension could make the planner compare each record with each key.
	err := tx.ForEachRawRow(ctx, pg.Statement{ByIndex: true, Parameters: [][]byte{members.Wire()}, SQL: fmt.Sprintf(
		`select k.ordinal, m.run, m.kind, m.at, m.sequence, %s from unnest($1::bytea[]) with ordinality k(member, ordinal),
		lateral (select * from starload.marks where target = %d and member = k.member offset 0) m
		order by k.ordinal, m.serial`, explicitAsOfSQL, m.target)},
		func(row [][]byte) error {
			if next := pg.DecodeBigint(row[0]) - 1; next != index {
				m.applyRecords(&states[index], records)
				index = next
				records = records[:0]
			}
			records = append(records, decodeRecord(&arena, row[1:]))
			return nil
		})
	if len(records) > 0 {
		m.applyRecords(&states[index], records)
	}
	return states, err
}

// applyRecords fills state from one member's records, which are in load order. It overwrites records.
func (m *SnapshotLog) applyRecords(state *MemberState, records []history.SourcedRecord) {
	type runAndTime struct{ run, at int64 }
	withdrawn := map[runAndTime]bool{}
	observed := records[:0]
	for _, record := range records {
		asOf, fromSnapshot := m.asOfByRun[record.Run]
		switch {
		case record.Kind == FirstSeen:
			state.firstSeenAt = record.At
		case record.Kind == Removed:
			state.RemovedAt = record.At
		case record.Kind == withdrawnDelete:
			withdrawn[runAndTime{pg.DecodeBigint(record.Sequence), record.At}] = true
		case !fromSnapshot:
			observed = append(observed, record)
			state.AddChangeRow(record.ObservationRecord)
		case m.runByAsOf[asOf] == record.Run:
			observed = append(observed, record)
		}
	}
	if len(withdrawn) > 0 {
		observed = slices.DeleteFunc(observed, func(record history.SourcedRecord) bool {
			return record.Kind != history.Present && withdrawn[runAndTime{record.Run, record.At}]
		})
	}
	slices.SortStableFunc(observed, func(a, b history.SourcedRecord) int { return cmp.Compare(a.At, b.At) })
	state.Records = history.SelectRecords(observed)
	if m.NeedsOrigins {
		state.Sourced = slices.Clone(observed)
	}
}

// ForEachRemoved calls visit with the key of each member that is recorded as removed from the source.
func (m *SnapshotLog) ForEachRemoved(ctx context.Context, tx *pg.Tx, visit func(key []byte)) error {
	return tx.ForEachRawRow(ctx, pg.Statement{SQL: fmt.Sprintf(`select member from (
			select distinct on (member) member, at from starload.marks where target = %d and kind = %d order by member, serial desc
		) latest where at <> %d`, m.target, Removed, int64(history.MaxTime))}, func(row [][]byte) error {
		visit(row[0])
		return nil
	})
}

// FindObservedAfter returns the keys of the members with a record later than at, or nil if more than maxCount records are later.
func (m *SnapshotLog) FindObservedAfter(ctx context.Context, tx *pg.Tx, at, maxCount int64) (map[string]bool, error) {
	keys := map[string]bool{}
	var recordCount int64
	query := fmt.Sprintf("select member from starload.marks where target = %d and at > '%d' limit %d", m.target, at, maxCount+1)
	err := tx.ForEachRawRow(ctx, pg.Statement{SQL: query}, func(row [][]byte) error {
		keys[string(row[0])] = true
		recordCount++
		return nil
	})
	if recordCount > maxCount {
		return nil, err
	}
	return keys, err
}
