package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// NewMemberKeys describes a dimension, whose surrogate keys are numbers, for its [metadata.KeyMap].
func NewMemberKeys(t *dimension.Layout, target int32) *metadata.MemberKeys {
	parts := make([]string, t.Keys.Len())
	for i := range parts {
		// The hash survives a change of the key's type or of ignore_case.
		c := t.Keys.Column(i)
		parts[i] = c.Of("d")
		if c.Type.Kind == value.Numeric {
			parts[i] = "trim_scale(" + parts[i] + ")"
		}
		parts[i] += `::text collate "C"`
	}
	return &metadata.MemberKeys{
		Target: target, Table: t.Table, SurrogateSQL: t.Surrogate.Of("d"), MemberSQL: t.IsMemberSQL("d"),
		KeyHashSQL: fmt.Sprintf("hashtext(lower(%s))", strings.Join(parts, " || chr(31) || ")),
	}
}

// UpdateKeyMap records which member each surrogate key names, if a fact looks the dimension up.
// The caller holds the dimension's lock exclusively.
func (r *Runner) UpdateKeyMap(ctx context.Context, tx *pg.Tx, t *dimension.Layout, target int32) error {
	isLookedUp := slices.ContainsFunc(r.Config.Facts, func(f config.Fact) bool {
		return slices.ContainsFunc(f.Lookups, func(l config.Lookup) bool { return l.Dimension == t.Config.Name })
	})
	if !isLookedUp || !t.HasNumericKeys() {
		return nil
	}
	return NewMemberKeys(t, target).Update(ctx, tx)
}
