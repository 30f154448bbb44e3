package dimcache

import (
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/keycache"
)

// Patch collects the members that one [dimension.Writer] writes, for [Cache.Apply].
type Patch struct {
	// members is nil if the patch is incomplete: it exceeded maxBytes, or the table's triggers may write more.
	members  *keycache.Cache
	maxBytes int64
	encoder  *Encoder
	summary  dimension.WriteSummary
}

// NewPatch returns an empty patch that may grow to maxBytes.
func NewPatch(layout *dimension.Layout, maxBytes int64) *Patch {
	p := &Patch{maxBytes: maxBytes, encoder: NewEncoder(layout, dimension.WithDigest)}
	if !layout.Table.HasTriggers && maxBytes > 0 {
		p.members = keycache.New(0)
	}
	return p
}

// Reserve allocates space for memberCount members. It does nothing after the first Add.
func (p *Patch) Reserve(memberCount int) {
	if p.members != nil && p.members.Len() == 0 {
		p.members = keycache.New(memberCount)
	}
}

// Add records edits that were written. It may run concurrently with the writer's next write.
func (p *Patch) Add(edits []dimension.Edit) {
	if p.members == nil {
		return
	}
	for _, e := range edits {
		p.encoder.Put(p.members, e)
	}
	if p.members.Size() > p.maxBytes {
		p.members = nil
	}
}

// MayContain reports whether an edit of the member with this key may have been added.
func (p *Patch) MayContain(key []byte) bool {
	if p.members == nil {
		return true
	}
	_, found := p.members.Find(key)
	return found
}

// Finish completes the patch with the result of [dimension.Writer.Finish]. The patch is valid once the transaction commits.
func (p *Patch) Finish(summary dimension.WriteSummary) { p.summary = summary }
