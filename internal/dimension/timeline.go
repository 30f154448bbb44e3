package dimension

import (
	"context"

	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/run"
)

// ReadTimeline returns a member's history for display, and the member itself. key has the text of each part.
func (r Reader) ReadTimeline(ctx context.Context, key []string) (run.Timeline, *Member, error) {
	l := r.Layout
	timeline := run.Timeline{Name: l.Config.Name, Versions: []run.Version{}, Changes: []run.LoggedChange{}}
	parts, err := l.ParseKey(ctx, key)
	if err != nil {
		return timeline, nil, err
	}
	encoded, _ := l.Keys.Append(nil, parts)
	members, err := r.FetchMembers(ctx, [][]byte{encoded}, AllColumns)
	if err != nil {
		return timeline, nil, err
	}
	m := &members[0]
	if len(m.rows) > 0 {
		parts = m.rows[0]
	}
	if timeline.Member, err = l.FormatKey(ctx, parts); err != nil {
		return timeline, nil, err
	}
	if err := l.describeVersions(ctx, &timeline, m); err != nil {
		return timeline, nil, err
	}
	return timeline, m, r.describeRuns(ctx, &timeline, m)
}

// describeVersions sets the versions and columns of timeline.
func (l *Layout) describeVersions(ctx context.Context, timeline *run.Timeline, m *Member) error {
	for i := range m.Versions {
		v := &m.Versions[i]
		timeline.Versions = append(timeline.Versions, run.Version{
			From: l.Env.Time(v.From), To: l.Env.Time(v.To), Current: v.Current,
			Deleted: v.DeleteKind != history.NotDeleted, Inferred: v.Inferred,
			Values: map[string]*string{}, Run: l.decodeNumber(InsertRun, m.rows[i]),
		})
	}
	for index := l.Keys.Len(); index <= len(l.Values); index++ {
		c := l.columns[index]
		texts, err := l.Env.Server.FormatValues(ctx, c.Type, l.Env.Zone, len(m.rows), func(i int) []byte { return m.rows[i][index] })
		if err != nil {
			return err
		}
		for i, text := range texts {
			if index == len(l.Values) {
				timeline.Versions[i].Surrogate = string(text)
			} else {
				timeline.Versions[i].Values[c.Name] = NullableString(text)
			}
		}
		if index < len(l.Values) {
			timeline.Columns = append(timeline.Columns, c.Name)
		}
	}
	return nil
}

// describeRuns sets the changes of timeline, and the run of each version if the table has no insert_run.
func (r Reader) describeRuns(ctx context.Context, timeline *run.Timeline, m *Member) error {
	l := r.Layout
	target, err := metadata.FindTargetIfSchemaExists(ctx, r.Tx, l.Table)
	if target == nil || err != nil {
		return err
	}
	if !l.Has(InsertRun) {
		keys := make([]int64, len(m.Versions))
		for i := range keys {
			keys[i] = m.Versions[i].Surrogate
		}
		runs, err := target.FindRunsByKeys(ctx, r.Tx, keys)
		if err != nil {
			return err
		}
		for i, id := range runs {
			timeline.Versions[i].Run = id
		}
	}
	timeline.Changes, err = target.ListChanges(ctx, r.Tx, timeline.Member)
	return err
}
