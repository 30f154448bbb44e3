package dimload

import (
	"context"
	"errors"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/runner"
)

// differ is the first stage of a run. It selects the observations that may change a member.
type differ interface {
	// diff adds those observations to queue. The caller flushes it.
	diff(ctx context.Context, queue *chunkQueue) (diffCounts, error)
}

// diffCounts is the result of a differ. It is the zero value for a change feed.
type diffCounts struct {
	strategy config.Strategy
	// population counts the members that were live before the run. For a late snapshot it counts the stored members that it has a row for.
	population int64
	// suspendedDeleteCount counts the live members that the snapshot lacks, if a bad row has no readable key.
	suspendedDeleteCount int64
}

// errNeedsSorting restarts a snapshot's transaction with the strategy merge.
var errNeedsSorting = errors.New("the snapshot must be sorted")

// snapshotComparer holds the decisions and counts that do not depend on how a differ matches rows with members.
// A differ calls either comparePresent or compareAbsent once for each key.
type snapshotComparer struct {
	layout   *dimension.Layout
	delivery *runner.Delivery
	filter   snapshotFilter
	rejects  *rejectLog
	// presence lists the members that the snapshot observed, if it has an unreadable key and so does not observe all.
	presence *metadata.RecordBatch
	counts   diffCounts
}

// comparePresent reports whether a valid row with this kind and digest can change its member.
func (c *snapshotComparer) comparePresent(key []byte, stored storedMember, kind history.Kind, digest dimension.Digest) bool {
	summary := c.filter.summarizeMember(key, stored)
	summary.HasObservedValues = stored.state.Matches(digest)
	if summary.Status == history.Live || summary.Status == history.Ended && c.filter.prefilter.IsLate {
		c.counts.population++
	}
	return c.filter.prefilter.CanChange(&summary, kind)
}

// compareAbsent reports whether the lack of a valid row can change a stored member.
func (c *snapshotComparer) compareAbsent(key []byte, stored storedMember) bool {
	summary := c.filter.summarizeMember(key, stored)
	isRejected := c.rejects.badKeys[string(key)]
	if summary.Status == history.Live && !c.filter.prefilter.IsLate {
		c.counts.population++
	}
	if summary.Status == history.Live && c.rejects.hasUnreadableKey() && !isRejected && !summary.IsRemoved {
		c.counts.suspendedDeleteCount++
	}
	return !isRejected && c.filter.prefilter.CanChange(&summary, c.getAbsentKind())
}

func (c *snapshotComparer) getAbsentKind() history.Kind {
	if c.rejects.hasUnreadableKey() {
		return history.Unobserved
	}
	return history.Absent
}

// newAbsentRecord returns the observation of a member for which compareAbsent returned true.
func (c *snapshotComparer) newAbsentRecord(key []byte) record {
	return newKeyOnlyRecord(key, c.filter.asOf, c.getAbsentKind())
}

func (c *snapshotComparer) recordPresence(key []byte) {
	c.presence.Add(key, history.ObservationRecord{At: c.filter.asOf, Kind: history.Present})
}

// duplicateKeyError refuses a snapshot whose row at first has the key of second, but other values.
func (c *snapshotComparer) duplicateKeyError(ctx context.Context, first sourcePosition, second *record) error {
	member, err := c.layout.FormatKey(ctx, second.Values)
	if err != nil {
		return err
	}
	secondPosition := second.position.formatLine(c.delivery)
	if first.part == second.position.part {
		secondPosition = fmt.Sprintf("line %d", second.position.line)
	}
	return fault.Refused(fmt.Errorf("%s and %s have the same key, %q, but differ; nothing of this delivery was written. "+
		"A snapshot holds one row for each member: correct the key, or remove the outdated row. If they are two members, "+
		"key lacks a column. "+
		`If the source is a log of changes, set feed = "changes"; members that a delivery lacks are then no longer deleted`,
		first.formatLine(c.delivery), secondPosition, member))
}
