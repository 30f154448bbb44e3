package dimload

import (
	"context"
	"encoding/json/jsontext"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
)

// changeLog collects the changes of one [writePlan].
type changeLog struct {
	columns []history.Column
	// omitsInserts keeps inserts out of the stored log. They get entries only until there are neededSampleCount.
	omitsInserts      bool
	neededSampleCount int

	entries []logEntry
	// omittedInsertCount counts the inserts that have no entry.
	omittedInsertCount int64
}

// logEntry is one change of one member.
type logEntry struct {
	history.Change
	// storedValues start with the member's key as it is stored.
	storedValues history.Values
	// isGuardedChange and isGuardedDelete are set in at most one entry of a member each: the one that its guard counts.
	isGuardedChange, isGuardedDelete bool
	// memberName, oldJSON and newJSON are set by formatEntries.
	memberName, oldJSON, newJSON []byte
}

// addOutcome appends one member's changes. The guards count them only if isInPopulation is true.
func (l *changeLog) addOutcome(outcome history.Outcome, isInPopulation bool) {
	mayCountChange, mayCountDelete := isInPopulation, isInPopulation
	for _, change := range outcome.Changes {
		if l.omitsInserts && change.Reason == history.Insert && len(l.entries) >= l.neededSampleCount {
			l.omittedInsertCount++
			continue
		}
		entry := logEntry{Change: change, storedValues: outcome.Versions[0].Values}
		if mayCountChange && l.countsForMaxChanges(&change) {
			entry.isGuardedChange = true
			mayCountChange = false
		}
		if mayCountDelete && change.Reason == history.Delete {
			entry.isGuardedDelete = true
			mayCountDelete = false
		}
		l.entries = append(l.entries, entry)
	}
}

// countsForMaxChanges reports whether change alters a type 1 or type 2 value. The first values of a newly listed column do not count.
func (l *changeLog) countsForMaxChanges(change *history.Change) bool {
	switch change.Reason {
	case history.Insert, history.Fill, history.Delete, history.Return, history.Changed0:
		return false
	}
	if change.Order == history.NoSourceRow || change.Old == nil {
		return false
	}
	for i := range l.columns {
		if c := &l.columns[i]; c.Role&(history.Type1|history.Type2) != 0 && !c.IsNewlyListed && !c.Same(change.Old[i], change.New[i]) {
			return true
		}
	}
	return false
}

// formatEntries prints each entry's key, and its differing values as JSON. It works by column, since the server prints some types.
func (l *changeLog) formatEntries(ctx context.Context, layout *dimension.Layout) error {
	names, err := layout.FormatKeys(ctx, len(l.entries), func(i int) [][]byte { return l.entries[i].storedValues })
	if err != nil {
		return err
	}
	for i := range l.entries {
		l.entries[i].memberName = names[i]
	}
	var differing []*logEntry
	for column, v := range layout.Values {
		if v.Role&history.Attributes == 0 {
			continue
		}
		differing = differing[:0]
		for i := range l.entries {
			if e := &l.entries[i]; (e.Old == nil) != (e.New == nil) || e.Old != nil &&
				!l.columns[column].Same(e.Old[column], e.New[column]) {
				differing = append(differing, e)
			}
		}
		if err := appendColumnJSON(ctx, layout, column, differing); err != nil {
			return err
		}
	}
	return nil
}

// appendColumnJSON adds the old and the new value of layout.Values[column] to each of entries.
func appendColumnJSON(ctx context.Context, layout *dimension.Layout, column int, entries []*logEntry) error {
	described := layout.Values[column].Column
	texts, err := layout.Env.Server.FormatValues(ctx, described.Type, layout.Env.Zone, 2*len(entries), func(i int) []byte {
		values := entries[i/2].Old
		if i%2 == 1 {
			values = entries[i/2].New
		}
		if values == nil {
			return nil
		}
		return values[column]
	})
	if err != nil {
		return err
	}
	quotedName := appendJSONString(nil, []byte(described.Name))
	for i, e := range entries {
		if e.Old != nil {
			e.oldJSON = appendJSONMember(e.oldJSON, quotedName, texts[2*i])
		}
		if e.New != nil {
			e.newJSON = appendJSONMember(e.newJSON, quotedName, texts[2*i+1])
		}
	}
	return nil
}

// appendJSONMember adds a name and its text to object, which is a complete JSON object or nil.
func appendJSONMember(object, quotedName, text []byte) []byte {
	if object == nil {
		object = append(make([]byte, 0, 64), '{')
	} else {
		object[len(object)-1] = ','
	}
	object = append(append(object, quotedName...), ':')
	return append(appendJSONString(object, text), '}')
}

// appendJSONString appends text in quotes, or null if it is nil.
func appendJSONString(dst, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	dst, _ = jsontext.AppendQuote(dst, text) // Its only error says that it replaced invalid UTF-8.
	return dst
}

// encodeEntries returns the formatted entries in the form in which they are stored.
func (l *changeLog) encodeEntries(runNumber int64) *metadata.ChangeLog {
	encoded := &metadata.ChangeLog{Run: runNumber}
	for i := range l.entries {
		if e := &l.entries[i]; !l.omitsInserts || e.Reason != history.Insert {
			encoded.Add(e.memberName, string(e.Reason), e.At, e.oldJSON, e.newJSON)
		}
	}
	return encoded
}
