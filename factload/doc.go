// Package factload loads fact tables in PostgreSQL, giving each row the
// surrogate key of the dimension version whose range contains its event time.
//
// Describe the facts and their dimensions in a [config.Config], and call [Load]
// with a pgx pool. It first re-keys the stored facts that dimension changes
// affect, then retries parked rows, then loads each new delivery in one transaction.
//
//   - To load rows that your program makes, set [config.Source.Caller] and pass
//     them as [run.Options.Rows], or a file's bytes as [run.Options.Reader].
//   - To see what a load would do, call it inside [run.Rehearse].
//   - To only re-key and retry, call [Reprocess].
//   - To revert a run, call [Undo]; to check a table, [Verify].
//   - To learn why a fact gets its key, call [Explain].
//
// Errors match [fault.ErrUsage] or [fault.ErrRefused] where the settings or the
// data are at fault.
package factload
