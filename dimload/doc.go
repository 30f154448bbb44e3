// Package dimload keeps slowly changing dimensions in PostgreSQL.
//
// Describe the dimensions in a [config.Config], read from a file or written in
// Go, and call [Load] with a pgx pool. Each delivery commits whole or not at all,
// deliveries may come in any order, and repeating a call changes nothing.
//
//   - To load rows that your program makes, set [config.Source.Caller] and pass
//     them as [run.Options.Rows], or a file's bytes as [run.Options.Reader].
//   - To see what a load would do, call it inside [run.Rehearse].
//   - To revert a run, call [Undo]; to check a table, [Verify].
//   - To read one member's versions, call [History].
//   - To look keys up in your own code, get the dimension's [Cache].
//
// Errors match [fault.ErrUsage] or [fault.ErrRefused] where the settings or the
// data are at fault.
package dimload
