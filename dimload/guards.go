package dimload

import (
	"errors"
	"fmt"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/rowlimit"
	"github.com/starload/starload/internal/runner"
	"github.com/starload/starload/run"
)

// guards refuses a run whose as-of time or counts indicate a bad extract.
type guards struct {
	layout    *dimension.Layout
	delivery  *runner.Delivery
	overrides *runner.Overrides
	// isLate is true for a snapshot that is older than the newest one.
	isLate bool
	// forceScope is the result of describeForceScope.
	forceScope string
}

// describeForceScope returns the part of a refusal that says what else --force would affect.
func describeForceScope(d *config.Dimension, delivery *runner.Delivery, options *run.Options) string {
	switch {
	case d.Source.AsOf != "":
		return "--force passes the guards of every waiting snapshot in the source, and those of every other dimension that the command " +
			"loads"
	case len(delivery.Files) > 0 && options.Reader == nil && options.Path == "" && strings.Contains(d.Source.Path, "{date}"):
		// --source adds the other parts of a dated snapshot. It would leave out those of an undated one, and delete their members.
		return "--force passes the guards of every waiting file, so give dimload load only the NAME " + d.Name +
			", and this file as --source"
	default:
		return "--force passes the guards of every delivery that the command loads, so give dimload load only the NAME " + d.Name
	}
}

// checkAsOf refuses an as-of time that is in the future, or that is before newestSnapshot although the rows are not.
func (g *guards) checkAsOf(asOf, newestSnapshot int64) error {
	configured, env := g.layout.Config, g.layout.Env
	var problem string
	switch older := fmt.Sprintf("is older than the newest snapshot (%s)", env.FormatTime(newestSnapshot)); {
	case asOf >= min(g.layout.OpenEnd(), dimension.OpenEndThreshold):
		problem = "is too far ahead to be told from layout.open_end; check the date"
	case g.isLate && configured.Effective != "":
		problem = older + ", and snapshots with the setting effective must come in order. " +
			"Undo the newer runs, newest first, and load with --reload; keep their files, as only those that exist load again. " +
			"Removing this snapshot instead leaves all of its rows out of the history"
	case g.isLate && g.delivery.IgnoresAsOf() && configured.Source.AsOf == "" && !g.overrides.PassesGuard():
		problem = older + ", so today's rows would be stamped onto the past. " +
			"Leave out --as-of, or pass --force if the table really holds that day; " + g.forceScope
	default:
		return g.overrides.CheckAsOf(g.delivery.Name, asOf)
	}
	return fault.Refused(fmt.Errorf("%s: its as-of time (%s) %s", g.delivery.Name, env.FormatTime(asOf), problem))
}

// checkCounts refuses a snapshot that is empty or exceeds max_deletes or max_changes, unless --force is given.
// population is [diffCounts.population].
func (g *guards) checkCounts(readCount, population int64, counts *guardedCounts) error {
	configured := g.layout.Config
	if g.isLate {
		population += counts.absentCount
	}
	// When the server rejects a row, a member's rows can be written separately, and the member counted twice.
	deletedCount, changedCount := min(counts.deleted.count, population), min(counts.changed.count, population)
	var problem string
	switch {
	case configured.Feed == config.Changes:
	case readCount == 0:
		problem = fmt.Sprintf("%s: the snapshot is empty, which is refused whatever max_deletes says; nothing was written. "+
			"Check the extract. If there really are no members, pass --force, which deletes all %d; %s",
			g.delivery.Name, counts.deleted.count, g.forceScope)
	case deletedCount > rowlimit.MaxRows(configured.MaxDeletes, population):
		problem = g.describeExcess(exceededLimit{
			verb: "delete", setting: "max_deletes", limit: configured.MaxDeletes, count: deletedCount, examples: counts.deleted.examples,
		}, population)
	case changedCount > rowlimit.MaxRows(configured.MaxChanges, population):
		problem = g.describeExcess(exceededLimit{
			verb: "change", setting: "max_changes", limit: configured.MaxChanges, count: changedCount, examples: counts.changed.examples,
			otherDeleteCount: counts.deleted.count,
		}, population)
	}
	if problem == "" || g.overrides.PassesGuard() {
		return nil
	}
	return fault.Refused(errors.New(problem))
}

// exceededLimit holds the parts of the message for max_deletes or max_changes.
type exceededLimit struct {
	verb, setting string
	limit         config.Limit
	count         int64
	examples      []string
	// otherDeleteCount is mentioned in addition to count, unless it is 0.
	otherDeleteCount int64
}

func (g *guards) describeExcess(e exceededLimit, population int64) string {
	members := "current members"
	if g.isLate {
		members = "members at its as-of time"
	}
	var deletes string
	if e.otherDeleteCount > 0 {
		deletes = fmt.Sprintf(" It would also delete %d.", e.otherDeleteCount)
	}
	return fmt.Sprintf("%s would %s %d of the %d %s, and %s is %s; nothing of it was written.%s For example:\n  %s\n"+
		"Check the extract (--dry-run --force shows more). If it is right, raise %[6]s or pass --force.\n%[10]s",
		g.delivery.Name, e.verb, e.count, population, members, e.setting, e.limit, deletes, strings.Join(e.examples, "\n  "), g.forceScope)
}
