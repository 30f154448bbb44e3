// Package dimension reads and writes a dimension's table, for both loaders.
//
//   - [Open] and [OpenOrCreate] bind a configuration to its table as a [Layout], which also builds SQL for that table.
//   - A [Reader] fetches members by key, scans them in key order, and computes statistics and the fingerprint.
//   - A [Writer] applies edits, with surrogate keys from a [KeyAllocator], and reverts a run for undo.
//   - [Keys] encodes business keys as bytes that compare as the columns do.
//
// This package is the only place where layouts are converted. Its callers see
// half-open ranges in microseconds, and no flag encodings, open ends or inclusive days.
package dimension
