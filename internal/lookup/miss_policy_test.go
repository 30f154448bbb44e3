package lookup_test

import (
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/lookup"
)

var allStrategies = []config.Strategy{config.Full, config.Partial, config.Merge}

func TestMissPolicies(t *testing.T) {
	f := newLoadedFixture(t)
	// Two hits, a NULL key, a NULL event time, and then three misses: one in a gap, and two of a new member.
	rows := []factRow{newRow(9, "A"), newRow(10, "A"), newRow(5, ""), newRow(0, "A"), newRow(15, "B"), newRow(5, "C"), newRow(6, "C")}
	for _, c := range []struct {
		policy          lookup.MissPolicy
		areStored       bool
		expectedMisses  string
		unresolvedCount int
		inferredCount   int64
	}{
		{lookup.Infer, false, "B:inferred C:inferred C:inferred", 0, 2},
		{lookup.Infer, true, "B:inferred C:inferred C:inferred", 0, 2},
		{lookup.AssignUnknown, false, "unknown unknown unknown", 3, 0},
		{lookup.AssignUnknown, true, "unknown unknown unknown", 3, 0},
		{lookup.AssignNull, false, "null null null", 3, 0},
		{lookup.AssignNull, true, "null null null", 3, 0},
		{lookup.Park, false, "parked parked parked", 0, 0},
		{lookup.Park, true, "unknown unknown unknown", 3, 0},
		{lookup.Reject, false, "rejected rejected rejected", 0, 0},
		{lookup.Reject, true, "unknown unknown unknown", 3, 0},
	} {
		for _, strategy := range allStrategies {
			req := request{policies: []lookup.MissPolicy{c.policy}, strategy: strategy, rows: rows, areStored: c.areStored}
			result := f.expectRows(req, "A:Leeds A:York unknown unknown "+c.expectedMisses)
			o := result.outcomes[0]
			if len(o.Misses) != 3 || o.NullKeyCount != 2 || len(o.Unresolved) != c.unresolvedCount ||
				result.inferredCount != c.inferredCount {
				t.Errorf("%+v, strategy %s: outcome %+v with %d inferred members", c, strategy, o, result.inferredCount)
			}
		}
	}
}

func TestExcludedRowCausesNoInferredMember(t *testing.T) {
	f := newLoadedFixture(t)
	for policy, excluded := range map[lookup.MissPolicy]string{lookup.Park: "parked", lookup.Reject: "rejected"} {
		// The inferring lookup comes first, and so finds its misses before the other excludes their rows.
		result := f.expectRows(request{
			policies: []lookup.MissPolicy{lookup.Infer, policy},
			rows:     []factRow{newRow(5, "X", "C"), newRow(5, "Y", "A"), newRow(5, "", "C")},
		}, excluded+" Y:inferred+A:Leeds "+excluded)
		dimtest.RequireEqual(t, result.inferredCount, 1)
		dimtest.RequireEqual(t, len(result.outcomes[0].Misses), 1)
		dimtest.RequireEqual(t, result.outcomes[0].NullKeyCount, 0)
	}
}

func TestRefusedInferredMemberFailsOnlyItsRows(t *testing.T) {
	f := newLoadedFixture(t)
	_, err := f.pool.Exec(t.Context(), "alter table dim_person add check (id <> 'X')")
	dimtest.RequireNoError(t, err)
	req := request{policies: []lookup.MissPolicy{lookup.Infer}, rows: []factRow{newRow(5, "W"), newRow(5, "X"), newRow(5, "Y")}}
	dimtest.RequireEqual(t, f.expectRows(req, "W:inferred rejected Y:inferred").inferredCount, 2)
	req.areStored = true
	dimtest.RequireEqual(t, len(f.expectRows(req, "W:inferred unknown Y:inferred").outcomes[0].Unresolved), 1)
}
