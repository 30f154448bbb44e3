package history

import (
	"cmp"
	"slices"
	"sort"
)

// FindGap returns the longest interval around t that no version covers, and the version whose
// values an inferred version for it would copy. No version may contain t.
func FindGap(versions []Version, t int64) (from, to int64, model *Version) {
	from, to = MinTime, MaxTime
	var before, after, deleted *Version
	for i := range versions {
		switch v := &versions[i]; {
		case v.IsEmpty():
			if v.DeleteKind != NotDeleted {
				deleted = v
			}
		case v.To <= t && v.To > from:
			from, before = v.To, v
		case v.From > t && v.From < to:
			to, after = v.From, v
		}
	}
	return from, to, cmp.Or(before, after, deleted)
}

// InferVersion returns the inferred version for a time that no version contains.
func (r *Rules) InferVersion(versions []Version, t int64) (Version, error) {
	if t < r.Beginning {
		return Version{}, ErrBeforeBeginning
	}
	from, to, model := FindGap(versions, t)
	v := Version{From: max(from, r.Beginning), To: to, Inferred: true, Current: model == nil}
	if model != nil {
		v.Values = model.Values
	}
	return v, nil
}

// trimInferredVersions applies trimRanges to the inferred versions.
func trimInferredVersions(rows []Version) {
	if slices.ContainsFunc(rows, func(v Version) bool { return v.Inferred }) {
		trimRanges(rows, func(v *Version) bool { return v.Inferred })
	}
}

// trimRanges shrinks each row for which isTrimmable is true to its earliest interval that the other rows do not cover.
func trimRanges(rows []Version, isTrimmable func(*Version) bool) {
	var fixedVersions []*Version
	for _, v := range sortNonEmptyVersions(rows) {
		if !isTrimmable(v) {
			fixedVersions = append(fixedVersions, v)
		}
	}
	for i := range rows {
		v := &rows[i]
		if v.IsEmpty() || !isTrimmable(v) {
			continue
		}
		from, to := v.From, v.To
		first := sort.Search(len(fixedVersions), func(i int) bool { return fixedVersions[i].To > from })
		for _, fixed := range fixedVersions[first:] {
			if fixed.From > from || from >= to {
				to = min(to, fixed.From)
				break
			}
			from = fixed.To
		}
		switch {
		case from >= to:
			v.clearRange()
		case from != v.From || to != v.To:
			v.From, v.To, v.Current = from, to, false
		}
	}
}
