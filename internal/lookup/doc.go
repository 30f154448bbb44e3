// Package lookup finds the surrogate key of the dimension version that contains an event time.
// It serves loading, retrying parked rows, re-keying and explain, and knows nothing of the table that stores the keys.
//
//   - A [Registry] opens each [Dimension] once for a call of a loader, and owns its key cache.
//   - A [Scope] is the lookups' state in one transaction. It makes a [Resolver] for each lookup.
//   - [ResolveRows] gives rows their keys, a [Batch] at a time, and applies each lookup's [MissPolicy].
//   - An [InferredWriter] inserts the inferred members, which the manual calls placeholders.
//   - [Explain] describes one lookup to a person.
package lookup
