package dimcache

import (
	"github.com/starload/starload/internal/dimension"
	"github.com/starload/starload/internal/metadata"
)

// A cache takes about bytesPerVersion for each version, and bytesPerMember for each member in addition to its key and state.
const (
	bytesPerVersion = 12
	bytesPerMember  = 18
)

// EstimateBuildBytes returns about the memory that building a cache from unsorted rows takes, if keys are short. target may be nil.
func EstimateBuildBytes(layout *dimension.Layout, target *metadata.Target) int64 {
	const shortKeyBytes = 12
	rowCount := layout.EstimateRowCount(target)
	return estimateUnsortedBytes(dimension.TableStats{RowCount: rowCount, KeyBytes: rowCount * shortKeyBytes})
}

// estimateUnsortedBytes returns the peak memory of buildUnsorted in the worst case, where each member has one row.
func estimateUnsortedBytes(stats dimension.TableStats) int64 {
	const bytesPerRow, keyCopies = 120, 4
	return stats.RowCount*bytesPerRow + stats.KeyBytes*keyCopies
}

// estimateCacheBytes returns the size of a finished cache.
func estimateCacheBytes(stats dimension.TableStats, projection dimension.Projection) int64 {
	memberBytes := bytesPerMember + stats.KeyBytes/max(stats.RowCount, 1)
	if projection == dimension.WithDigest {
		memberBytes += int64(len(dimension.Digest{}))
	}
	return stats.RowCount*bytesPerVersion + stats.MemberCount*memberBytes
}
