package dimcache

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/keycache"
)

// rowGrouper groups unordered rows by member, and then puts the members into a cache.
type rowGrouper struct {
	cache     *keycache.Cache
	hasStates bool

	// memberIndexes maps each key to its member's index, which it stores as the surrogate key.
	memberIndexes *keycache.Cache
	// keys, lastNodes and states are indexed by member.
	keys      keycache.Keys
	lastNodes []int32
	states    []inlineState
	// nodePages hold one linked list of ranges for each member. Pages grow without copying.
	nodePages [][]rangeNode
	nodeCount int32

	// pendingKeys and pendingRows are looked up in memberIndexes as one batch, so that CPU cache misses overlap.
	pendingKeys keycache.Keys
	pendingRows []pendingRow
}

// rangeNode is an element of a member's linked list. previous is a node index, or noNode.
type rangeNode struct {
	version  keycache.Version
	previous int32
}

// inlineState is a [dimension.State] without a heap allocation.
type inlineState struct {
	bytes dimension.Digest
	size  uint8
}

type pendingRow struct {
	version keycache.Version
	state   inlineState
}

const (
	groupBatchSize = 512
	nodesPerPage   = 1 << 14
	noNode         = -1
)

func newRowGrouper(cache *keycache.Cache, projection dimension.Projection) *rowGrouper {
	return &rowGrouper{cache: cache, hasStates: projection == dimension.WithDigest, memberIndexes: keycache.New(0)}
}

func (g *rowGrouper) addRow(summary *dimension.RowSummary) {
	row := pendingRow{version: summary.Range}
	row.state.size = uint8(copy(row.state.bytes[:], summary.State))
	if summary.OpaqueKey != nil {
		row.version.Surrogate = g.cache.Intern(summary.OpaqueKey)
	}
	g.pendingKeys.Add(summary.Key)
	g.pendingRows = append(g.pendingRows, row)
	if len(g.pendingRows) == groupBatchSize {
		g.flushPending()
	}
}

// maxMemberCount returns an upper bound of the number of members among the added rows.
func (g *rowGrouper) maxMemberCount() int { return len(g.lastNodes) + len(g.pendingRows) }

// flushPending appends the pending rows to their members' lists.
func (g *rowGrouper) flushPending() {
	var times, memberIndexes [groupBatchSize]int64
	rowCount := len(g.pendingRows)
	g.memberIndexes.LookupBatch(&g.pendingKeys, times[:rowCount], memberIndexes[:rowCount])
	for i := range g.pendingRows {
		member := memberIndexes[i]
		if member == keycache.Miss {
			member = g.findOrAddMember(g.pendingKeys.At(i))
		}
		row := &g.pendingRows[i]
		// The longest state is the member's: a live row's outranks a closed row's.
		if g.hasStates && row.state.size > g.states[member].size {
			g.states[member] = row.state
		}
		if row.version.From >= row.version.To {
			continue
		}
		if g.nodeCount%nodesPerPage == 0 {
			g.nodePages = append(g.nodePages, make([]rangeNode, 0, min(nodesPerPage, max(int(g.nodeCount), rowCount))))
		}
		page := &g.nodePages[len(g.nodePages)-1]
		*page = append(*page, rangeNode{row.version, g.lastNodes[member]})
		g.lastNodes[member] = g.nodeCount
		g.nodeCount++
	}
	g.pendingKeys.Reset()
	g.pendingRows = g.pendingRows[:0]
}

// findOrAddMember returns the index of a member that was unknown at the start of the current batch.
func (g *rowGrouper) findOrAddMember(key []byte) int64 {
	if index, found := g.memberIndexes.Lookup(key, 0); found {
		return index
	}
	index := int64(len(g.lastNodes))
	g.memberIndexes.Put(key, []keycache.Version{{To: keycache.Forever, Surrogate: index}}, nil)
	g.keys.Add(key)
	g.lastNodes = append(g.lastNodes, noNode)
	if g.hasStates {
		g.states = append(g.states, inlineState{})
	}
	return index
}

// fillCache puts all members into the cache. It fails at the first whose ranges violate the layout.
func (g *rowGrouper) fillCache(ctx context.Context, reader dimension.Reader) error {
	g.flushPending()
	g.memberIndexes = nil
	var ranges []keycache.Version
	for member, index := range g.lastNodes {
		ranges = ranges[:0]
		for index != noNode {
			node := &g.nodePages[index/nodesPerPage][index%nodesPerPage]
			ranges = append(ranges, node.version)
			index = node.previous
		}
		slices.Reverse(ranges)
		sortRanges(ranges)
		if !dimension.AreValidRanges(ranges) {
			// FetchMembers finds the same violation, and its error shows the rows.
			_, err := reader.FetchMembers(ctx, [][]byte{g.keys.At(member)}, dimension.RangesOnly)
			return cmp.Or(err, fmt.Errorf("table %s changed while it was read; run the command again", reader.Layout.Table.Name))
		}
		var state []byte
		if g.hasStates {
			state = g.states[member].bytes[:g.states[member].size]
		}
		g.cache.Put(g.keys.At(member), ranges, state)
	}
	return nil
}
