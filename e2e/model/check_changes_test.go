package model

import (
	"fmt"
	"strings"

	"github.com/starload/starload/internal/historytest"
	"github.com/starload/starload/internal/pgtest"
)

func bySurrogate(rows []row) map[int64]row {
	all := map[int64]row{}
	for _, r := range rows {
		all[r.Surrogate] = r
	}
	return all
}

// checkSurrogates requires that a key never names another member, that only undo removes rows, and that no number is skipped.
func (w *warehouse) checkSurrogates(dim *dimension, rows []row) {
	w.t.Helper()
	// A failed run leaves a gap in a sequence that Starload cannot lock.
	gapless := !dim.undone && w.loaders == w.pool && !pgtest.Citus()
	for _, r := range rows {
		if owner, found := dim.memberBySurrogate[r.Surrogate]; found && owner != r.Member {
			w.t.Fatalf("key %d of %s named member %d, and now names %d", r.Surrogate, dim.name, owner, r.Member)
		}
		dim.memberBySurrogate[r.Surrogate] = r.Member
		if r.Surrogate <= 0 || gapless && r.Surrogate > int64(len(rows)) {
			w.t.Fatalf("%s has the key %d among %d rows", dim.name, r.Surrogate, len(rows))
		}
	}
	now := bySurrogate(rows)
	for _, r := range dim.rows {
		if _, found := now[r.Surrogate]; !found && !dim.justUndone {
			w.t.Fatalf("%s has lost %+v", dim.name, r)
		}
	}
}

// checkLogged requires that each value overwritten since the last check is an old value in the change log of the new runs.
func (w *warehouse) checkLogged(dim *dimension, rows []row) {
	w.t.Helper()
	var runs []string
	for _, d := range w.accepted {
		runs = append(runs, fmt.Sprint(d.run))
	}
	if len(runs) == 0 {
		return
	}
	type oldValue struct {
		Member        int
		Column, Value string
	}
	key := fmt.Sprintf("split_part(member, ', ', 1)::%s as id, nullif(split_part(member, ', ', 2), '')::int as part", dim.key.types[0])
	logged := map[oldValue]bool{}
	for _, old := range queryRows[oldValue](w, fmt.Sprintf(`select %s, key,
		coalesce(case key when 'tier' then trim_scale(value::numeric)::text else value end, '')
		from (select %s, old_values from starload.changes where dimension = '%s' and run in (%s) offset 0) c, jsonb_each_text(old_values)`,
		dim.key.member, key, dim.name, strings.Join(runs, ", "))) {
		logged[old] = true
	}
	now := bySurrogate(rows)
	for _, was := range dim.rows {
		for i, name := range valueColumns[:historytest.Joined+1] {
			if is, found := now[was.Surrogate]; found && is.Values[i] != was.Values[i] &&
				!logged[oldValue{was.Member, name, was.Values[i]}] {
				w.t.Fatalf("the change log of %s lacks the old %s of %+v, which is now %+v", dim.name, name, was, is)
			}
		}
	}
}
