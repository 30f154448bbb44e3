// Package physical creates the indexes, foreign keys and partitions that the configuration asks for,
// and lets a load satisfy them in bulk instead of row by row. It never drops any of them.
//
//   - [ListMissingIndexes] and [ListMissingReferences] compare a table with its configuration.
//   - A [Partitioner] creates range partitions as standalone tables, which can be filled before they are attached.
//   - A [ForeignKeyChecker] replaces the server's check of each row by one check of the distinct keys, which a [KeyCollector] gathers.
//   - [Analyze] updates the statistics after a large change.
//
// None of its statements takes a lock that blocks readers of an existing table.
package physical
