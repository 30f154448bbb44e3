package runner

// ChunkRows is the most rows that are written at once.
const ChunkRows = 100_000

// MemoryPlan divides the setting memory. What it does not assign is headroom for the garbage collector.
type MemoryPlan struct {
	TotalBytes int64
	// CacheBytes is the limit for all key caches together.
	CacheBytes int64
	// ChunkBytes is how much of its source one job may read ahead, and also how much it may buffer for writing.
	ChunkBytes int64
}

// NewMemoryPlan divides totalBytes between the key caches and jobCount concurrent jobs.
func NewMemoryPlan(totalBytes int64, jobCount int) MemoryPlan {
	const minChunkBytes, maxChunkBytes = 1 << 20, 32 << 20
	return MemoryPlan{
		TotalBytes: totalBytes,
		CacheBytes: totalBytes / 2,
		ChunkBytes: min(max(totalBytes/12/int64(jobCount), minChunkBytes), maxChunkBytes),
	}
}
