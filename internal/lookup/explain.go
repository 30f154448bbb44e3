package lookup

import (
	"context"
	"fmt"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// Explain says which version a row with the business key key, whose parts are text, and eventTime would get from layout, and why.
// After a miss it says what each lookup of facts would do.
func Explain(ctx context.Context, tx *pg.Tx, layout *dimension.Layout, facts []config.Fact, key []string, eventTime time.Time) (
	run.Explanation, error,
) {
	timeline, member, err := layout.NewReader(tx).ReadTimeline(ctx, key)
	explanation := run.Explanation{Timeline: timeline}
	if err != nil {
		return explanation, err
	}
	explanation.At = eventTime.In(layout.Env.Zone.Location())
	if index := findVersion(member.Versions, eventTime.UnixMicro()); index >= 0 {
		explanation.Match = &explanation.Versions[index]
		explanation.Why = describeMatch(layout, &member.Versions[index], explanation.Match.Surrogate)
		return explanation, nil
	}
	explanation.Why, err = describeMiss(layout, facts, member.Versions, eventTime.UnixMicro())
	return explanation, err
}

func describeMatch(layout *dimension.Layout, version *history.Version, surrogate string) []string {
	reason := fmt.Sprintf("The table keeps no history, so the member's one row, %s, serves every time.", surrogate)
	if layout.HasRanges() {
		reason = fmt.Sprintf("Version %s holds %s, which contains the event time.",
			surrogate, formatInterval(layout, version.From, version.To))
	}
	if version.Inferred {
		return []string{reason, "It is a placeholder: a fact needed it before the dimension's source had anything for that time."}
	}
	return []string{reason}
}

func describeMiss(layout *dimension.Layout, facts []config.Fact, versions []history.Version, eventTime int64) ([]string, error) {
	reasons := []string{describeGap(layout, versions, eventTime)}
	for _, fact := range facts {
		for i, configured := range fact.Lookups {
			if configured.Dimension != layout.Config.Name {
				continue
			}
			policy, err := FindMissPolicy(layout, &fact.Lookups[i])
			if err != nil {
				return nil, err
			}
			reasons = append(reasons, fmt.Sprintf("In %s, %s has on_miss = %q, so the fact would %s.",
				fact.Name, configured.Column, policy, policy.describeEffect(layout, versions, eventTime)))
		}
	}
	return reasons, nil
}

func describeGap(layout *dimension.Layout, versions []history.Version, eventTime int64) string {
	switch from, to, neighbor := history.FindGap(versions, eventTime); {
	case neighbor == nil:
		return "The dimension has no version of this member."
	case from == history.MinTime && to != history.MaxTime:
		return "The event time is before the member's first version, which starts at " + layout.Env.FormatTime(to) + "."
	case to == history.MaxTime:
		return "The member is deleted " + formatInterval(layout, from, to) + "."
	default:
		return "The event time is in a gap of the member's history, " + formatInterval(layout, from, to) + "."
	}
}

func formatInterval(layout *dimension.Layout, from, to int64) string {
	switch {
	case from == history.MinTime && to == history.MaxTime:
		return "for all time"
	case from == history.MinTime:
		return "until " + layout.Env.FormatTime(to)
	case to == history.MaxTime:
		return "from " + layout.Env.FormatTime(from) + " on"
	default:
		return "from " + layout.Env.FormatTime(from) + " until " + layout.Env.FormatTime(to)
	}
}
