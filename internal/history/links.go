package history

import (
	"cmp"
	"slices"
)

// Links relate a version to the other versions of its member. They are zero in an empty version, and a surrogate key of 0 means none.
type Links struct {
	Number                 int64
	Previous, Next, Latest int64
}

// SetLinks sets the links of one member's rows, which all have surrogate keys.
func SetLinks(rows []Version) {
	for i := range rows {
		rows[i].Links = Links{}
	}
	ordered := sortNonEmptyVersions(rows)
	for i, v := range ordered {
		v.Links.Number = int64(i + 1)
		v.Links.Latest = ordered[len(ordered)-1].Surrogate
		if i > 0 {
			v.Links.Previous, ordered[i-1].Links.Next = ordered[i-1].Surrogate, v.Surrogate
		}
	}
}

// sortNonEmptyVersions returns pointers to the non-empty rows, sorted by From.
func sortNonEmptyVersions(rows []Version) []*Version {
	ordered := make([]*Version, 0, len(rows))
	for i := range rows {
		if !rows[i].IsEmpty() {
			ordered = append(ordered, &rows[i])
		}
	}
	slices.SortFunc(ordered, func(x, y *Version) int { return cmp.Compare(x.From, y.From) })
	return ordered
}
