// Package bench compares Starload's speed with other ways to do the same work.
//
//	go test ./bench -run '^$' -bench 'Facts$' -timeout 0
//	make bench-report    # everything, as Markdown tables and a chart
//
// Each benchmark compares candidates. They run on seeded data, in an order that
// rotates each round, and it fails unless all of them end with the same result.
// The loaders run as whole processes, built from this checkout; SQL baselines
// run in psql; the bare COPY is sent from within the benchmark.
//
// The server is private, with shared_buffers=2GB, work_mem=512MB, jit=off,
// max_wal_size=16GB and durability on. Vacuum and a checkpoint run between the
// runs, never during one.
//
// # Metrics
//
// All are medians. ns/op is the first candidate's time, and rows the size of the
// work. The others are named for a candidate:
//
//	sql.sec                 its time
//	sql.ratio               its time over the first candidate's
//	starload.peak-MB        the peak resident memory of its process, mapped files included (Linux only)
//	starload.read, .written rows of the watched table, as the server counted them
//	partial.trips           round trips to the server
//	batch.allocs            heap allocations for all the lookups
//	batch.B/version         memory for a version, beyond the keys
//
// # Flags
//
//	-rounds 3               runs of each candidate
//	-scale 0.01             multiplies the size of every workload
//	-huge                   adds the shapes of ten times the usual size
//	-without sql,duckdb     leaves these candidates out
//
// DuckDB takes part when STARLOAD_BENCH_DUCKDB names its program. It loads its
// installed postgres extension, or the file in STARLOAD_BENCH_DUCKDB_EXTENSION,
// and never downloads one.
package bench
