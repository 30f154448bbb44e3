package dimcache

import (
	"cmp"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/keycache"
)

// Encoder converts members to cache entries. It reuses its buffers, so it is not safe for concurrent use.
type Encoder struct {
	layout     *dimension.Layout
	projection dimension.Projection
	digester   dimension.Digester
	ranges     []keycache.Version
	state      dimension.State
}

// NewEncoder returns an encoder whose entries have a [dimension.State] if projection is [dimension.WithDigest].
func NewEncoder(layout *dimension.Layout, projection dimension.Projection) *Encoder {
	return &Encoder{layout: layout, projection: projection}
}

// Put adds or replaces the entry of edit's member in cache, with the versions that it has after the edit.
func (e *Encoder) Put(cache *keycache.Cache, edit dimension.Edit) {
	e.ranges = append(e.ranges[:0], edit.Member.EarlierRanges...)
	for i := range edit.After {
		if v := &edit.After[i]; !v.IsEmpty() {
			e.ranges = append(e.ranges, keycache.Version{From: v.From, To: v.To, Surrogate: v.Surrogate})
		}
	}
	sortRanges(e.ranges)
	e.state = e.state[:0]
	if e.projection == dimension.WithDigest {
		e.state = e.digester.AppendState(e.state, e.layout, edit.After)
	}
	cache.Put(edit.Member.Key, e.ranges, e.state)
}

// putMembers adds stored members to cache, and interns their surrogate keys there if those are not numbers.
func (e *Encoder) putMembers(cache *keycache.Cache, members []dimension.Member) {
	for i := range members {
		m := &members[i]
		if !e.layout.HasNumericKeys() {
			for version := range m.Versions {
				m.Versions[version].Surrogate = cache.Intern(e.layout.OpaqueKey(m, version))
			}
		}
		e.Put(cache, dimension.Edit{Member: m, After: m.Versions})
	}
}

func sortRanges(ranges []keycache.Version) {
	slices.SortFunc(ranges, func(a, b keycache.Version) int { return cmp.Compare(a.From, b.From) })
}
