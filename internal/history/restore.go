package history

import "slices"

// Restore undoes a run for one member. Rows in images, keyed by surrogate key, get their previous state; rows for which
// added is true get an empty range; and inferred versions created since are trimmed to fit.
func Restore(stored []Version, images map[int64]Version, added func(surrogate int64) bool) []Version {
	rows := slices.Clone(stored)
	for i := range rows {
		v := &rows[i]
		if image, overwritten := images[v.Surrogate]; overwritten {
			*v = image
		} else if added(v.Surrogate) {
			v.clearRange()
			v.Links = Links{}
		}
	}
	untouched := func(v *Version) bool {
		_, overwritten := images[v.Surrogate]
		return v.Inferred && !overwritten
	}
	if slices.ContainsFunc(rows, func(v Version) bool { return untouched(&v) }) {
		trimRanges(rows, untouched)
		SetLinks(rows)
	}
	return rows
}
