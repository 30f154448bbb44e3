package lookup_test

import (
	"strings"
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/lookup"
	"github.com/starload/starload/internal/pg"
)

func TestExplain(t *testing.T) {
	r := newLoadedFixture(t).newRunner()
	for _, c := range []struct {
		id     string
		day    int
		onMiss config.OnMiss
		// matchIndex is the index of the matching version, or -1.
		matchIndex int
		// phrases has a part of each expected reason.
		phrases []string
	}{
		{"A", 9, config.Infer, 0, []string{"until 2025-01-10"}},
		{"A", 10, config.Infer, 1, []string{"holds from 2025-01-10"}},
		{"B", 15, config.Infer, -1, []string{"in a gap", "new placeholder that holds from 2025-01-10"}},
		{"C", 5, config.Park, -1, []string{"no version", "starload.parked"}},
		{"C", 5, config.Unknown, -1, []string{"no version", "unknown member"}},
		{"C", 5, config.Null, -1, []string{"no version", "get NULL"}},
		{"C", 5, config.Fail, -1, []string{"no version", "bad row"}},
	} {
		facts := []config.Fact{{Name: "sales", Lookups: []config.Lookup{
			{Dimension: "other", Column: "other_key"},
			{Dimension: "person", Column: "person_key", OnMiss: c.onMiss},
		}}}
		dimtest.RequireNoError(t, r.DB.InTx(t.Context(), func(tx *pg.Tx) error {
			layout, err := r.OpenDimension(t.Context(), tx, "person")
			dimtest.RequireNoError(t, err)
			explanation, err := lookup.Explain(t.Context(), tx, layout, facts, []string{c.id}, time.UnixMicro(dimtest.Day(c.day)))
			dimtest.RequireNoError(t, err)
			if c.matchIndex < 0 {
				dimtest.RequireEqual(t, explanation.Match, nil)
			} else {
				dimtest.RequireEqual(t, explanation.Match, &explanation.Versions[c.matchIndex])
			}
			dimtest.RequireEqual(t, len(explanation.Why), len(c.phrases))
			for i, phrase := range c.phrases {
				if !strings.Contains(explanation.Why[i], phrase) {
					t.Errorf("%s on day %d: reason %q lacks %q", c.id, c.day, explanation.Why[i], phrase)
				}
			}
			return nil
		}))
	}
}
