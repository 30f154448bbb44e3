// Package runner holds the life cycle of a delivery, for both loaders.
//
// A [Runner] is one call of a loader. [Runner.LoadTable] takes one table through these steps,
// and calls a [TableLoader] for what differs between a dimension and a fact table:
//
//  1. List: [Sources] lists the deliveries.
//  2. Plan: without a lock, a [FileIndex] separates pending deliveries from loaded ones.
//  3. Prepare: the loader does what must precede the first delivery.
//
// Then, for each pending delivery, in one [Transaction]:
//
//  4. Lock, and create the table if it does not exist.
//  5. Classify: the file is checked again under the locks. A [Classifier] compares its rows with earlier runs'.
//  6. Load: the loader writes the rows, between [Transaction.StartRun] and [Transaction.RecordRun].
//  7. Commit, in source order, and report the results.
//
// A stage of a loader takes only the parts that it needs: [DB], [Reporter], [Sources], [Overrides], [MemoryPlan], [Rejects].
// [Runner.Undo] and [Runner.VerifyEach] are the shared halves of undo and verify.
package runner
