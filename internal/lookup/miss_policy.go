package lookup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/history"
)

// MissPolicy is the setting on_miss: what happens to a row that no version contains.
type MissPolicy config.OnMiss

// The miss policies.
const (
	Infer         = MissPolicy(config.Infer)
	AssignUnknown = MissPolicy(config.Unknown)
	AssignNull    = MissPolicy(config.Null)
	Park          = MissPolicy(config.Park)
	Reject        = MissPolicy(config.Fail)
)

// FindMissPolicy returns the policy of configured, whose default depends on what layout can hold.
func FindMissPolicy(layout *dimension.Layout, configured *config.Lookup) (MissPolicy, error) {
	onMiss, err := layout.OnMiss(configured)
	return MissPolicy(onMiss), err
}

// Rows are the rows that [ResolveRows] resolves.
type Rows interface {
	// ListBatches returns the rows' batches for the resolver with this index.
	ListBatches(lookupIndex int) []*Batch
	// Exclude keeps rows out of the table. Rows that are stored already cannot be excluded, and ignore the call.
	Exclude(lookupIndex int, rows []RowRef, exclusion Exclusion)
	// DropExcluded removes from rows, in place, those that are excluded for any reason.
	DropExcluded(rows []RowRef) []RowRef
}

// Exclusion says why a row is parked or rejected.
type Exclusion struct {
	IsParked bool
	Cause    string
}

// Outcome lists the rows of one lookup that matched no version.
type Outcome struct {
	// Misses are the rows that count against max_misses.
	Misses []RowRef
	// Unresolved are the misses that stay in the table with the unknown member or NULL.
	Unresolved []RowRef
	// NullKeyCount counts the rows that stay in the table although their business key or event time is NULL.
	NullKeyCount int64
}

// ResolveRows gives every row a value in [Batch.Surrogates] for each of resolvers, whose strategies are selected,
// and returns an outcome for each. Rows are excluded first, so that no parked or rejected row causes an inferred member.
// A miss that gets no version and cannot be excluded gets NULL under [AssignNull], and otherwise the unknown member.
func ResolveRows(ctx context.Context, resolvers []*Resolver, rows Rows) (outcomes []Outcome, err error) {
	outcomes = make([]Outcome, len(resolvers))
	nullKeys := make([][]RowRef, len(resolvers))
	misses := make([][]RowRef, len(resolvers))
	for i, r := range resolvers {
		batches := rows.ListBatches(i)
		if nullKeys[i], misses[i], err = r.findVersions(ctx, batches); err != nil {
			return nil, err
		}
		if r.policy != Infer {
			outcomes[i].Misses = slices.Clone(misses[i])
		}
		if r.policy == Park || r.policy == Reject {
			rows.Exclude(i, misses[i], r.newMissExclusion())
		}
		// An excluded row may still be written to a stage.
		assignKey(batches, misses[i], NullKey)
		assignKey(batches, nullKeys[i], NullKey)
	}
	for i, r := range resolvers {
		if r.policy != Infer {
			continue
		}
		var failures []inferenceFailure
		outcomes[i].Misses, failures, err = r.scope.Inferred.resolveMisses(ctx, r.dimension, rows.ListBatches(i),
			rows.DropExcluded(misses[i]))
		if err != nil {
			return nil, err
		}
		misses[i] = nil
		for _, failure := range failures {
			rows.Exclude(i, []RowRef{failure.row}, Exclusion{Cause: failure.cause})
			misses[i] = append(misses[i], failure.row)
		}
	}
	for i, r := range resolvers {
		withoutVersion := rows.DropExcluded(nullKeys[i])
		outcomes[i].NullKeyCount = int64(len(withoutVersion))
		outcomes[i].Unresolved = rows.DropExcluded(misses[i])
		if r.policy != AssignNull {
			withoutVersion = append(withoutVersion, outcomes[i].Unresolved...)
		}
		if err := r.assignUnknownMember(ctx, rows.ListBatches(i), withoutVersion); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

func (r *Resolver) newMissExclusion() Exclusion {
	cause := fmt.Sprintf("no version of %s contains this %s at its %s",
		r.config.Dimension, strings.Join(r.config.Key, " and "), r.config.EventTime)
	if r.policy == Park {
		return Exclusion{IsParked: true, Cause: cause}
	}
	return Exclusion{Cause: cause + `, and on_miss is "fail"`}
}

// assignUnknownMember gives rows the unknown member. They keep [NullKey] if the dimension has none and cannot be given one.
func (r *Resolver) assignUnknownMember(ctx context.Context, batches []*Batch, rows []RowRef) error {
	if len(rows) == 0 {
		return nil
	}
	hasUnknown, err := r.scope.Inferred.EnsureUnknownMember(ctx, r.dimension)
	if hasUnknown {
		assignKey(batches, rows, UnknownMember)
	}
	return err
}

// describeEffect completes the sentence "the fact would ..." for a miss at eventTime of the member with versions.
func (p MissPolicy) describeEffect(layout *dimension.Layout, versions []history.Version, eventTime int64) string {
	switch p {
	case Park:
		return "wait in starload.parked"
	case AssignUnknown:
		return "get the unknown member"
	case AssignNull:
		return "get NULL"
	case Reject:
		return "be a bad row"
	default:
		inferred, err := layout.Rules.InferVersion(versions, eventTime)
		if err != nil {
			return "be a bad row, since no placeholder starts before beginning (" + layout.Config.Beginning + ")"
		}
		return "get a new placeholder that holds " + formatInterval(layout, inferred.From, inferred.To)
	}
}
