package dimload

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/run"
)

const (
	// maxSamples is how many changes a result shows, apart from the first maxExamples of each reason.
	maxSamples = 20
	// maxExamples is also how many members a guard's message shows.
	maxExamples = 3
)

// writeCounts sums up the plans that a run has written. The zero value is ready to use.
type writeCounts struct {
	// loadedCount counts the source rows that caused a change.
	loadedCount        int64
	omittedInsertCount int64
	supersededCount    int64
	// entriesByReason counts the log entries of observations.
	entriesByReason map[history.Reason]int64
	guarded         guardedCounts
	samples         []run.Change
}

func (c *writeCounts) addPlan(plan *writePlan, env dimension.Env) {
	if c.entriesByReason == nil {
		c.entriesByReason = map[history.Reason]int64{}
	}
	c.omittedInsertCount += plan.log.omittedInsertCount
	c.loadedCount += plan.log.omittedInsertCount
	c.supersededCount += plan.supersededCount
	for i := range plan.log.entries {
		e := &plan.log.entries[i]
		if e.Order == history.NoSourceRow {
			continue
		}
		c.entriesByReason[e.Reason]++
		hasSourceRow := e.Order != history.Postponed && plan.records[e.Order].hasSourceRow()
		if hasSourceRow {
			c.loadedCount++
		}
		c.guarded.addEntry(e, hasSourceRow)
		if len(c.samples) < maxSamples || c.entriesByReason[e.Reason] <= maxExamples {
			c.samples = append(c.samples, newSample(e, env))
		}
	}
}

func newSample(e *logEntry, env dimension.Env) run.Change {
	sample := run.Change{Member: string(e.memberName), Reason: string(e.Reason), At: env.Time(e.At)}
	// Each is a valid object or nil, whose error leaves the map nil.
	_ = json.Unmarshal(e.oldJSON, &sample.Old)
	_ = json.Unmarshal(e.newJSON, &sample.New)
	return sample
}

// copyTo sets the counts of changes, and the samples, in result.
func (c *writeCounts) copyTo(result *run.Result) {
	counts := c.entriesByReason
	result.Loaded = c.loadedCount
	result.Inserted = c.omittedInsertCount + counts[history.Insert] + counts[history.Fill]
	result.Type2 = counts[history.Changed2] + counts[history.Late] + counts[history.Correction]
	result.Type1 = counts[history.Changed1] + counts[history.Changed0]
	result.Deleted = counts[history.Delete]
	result.Returned = counts[history.Return]
	result.Changes = c.samples
}

// guardedCounts counts the members of the population that a run changes and deletes.
type guardedCounts struct {
	changed, deleted memberCount
	// absentCount counts the deleted members that the snapshot has no row for.
	absentCount int64
}

// memberCount is a number of members, and a description of the first maxExamples.
type memberCount struct {
	count    int64
	examples []string
}

func (c *guardedCounts) addEntry(e *logEntry, hasSourceRow bool) {
	switch {
	case e.isGuardedChange:
		c.changed.addEntry(e)
	case e.isGuardedDelete:
		c.deleted.addEntry(e)
		if !hasSourceRow {
			c.absentCount++
		}
	}
}

func (c *memberCount) addEntry(e *logEntry) {
	c.count++
	if len(c.examples) == maxExamples {
		return
	}
	const maxJSONLength = 200
	text := fmt.Sprintf("%q %.*s", e.memberName, maxJSONLength, e.oldJSON)
	if e.newJSON != nil {
		text += fmt.Sprintf(" -> %.*s", maxJSONLength, e.newJSON)
	}
	c.examples = append(c.examples, strings.TrimSpace(text))
}
