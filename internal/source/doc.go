// Package source turns files, tables, queries and a caller's rows into batches
// of values in PostgreSQL's binary form, each row with its line number.
//
// [ListFiles] finds files. [OpenFile], [OpenQuery] and [OpenRows] give an [Input],
// [Input.Bind] matches the requested columns to it, and [Stream] reads it:
//
//	one goroutine      several goroutines                    the caller
//	readBlock     -->  splitRow, converter.appendField,  -->  batches, in order
//	(whole rows)       the caller's prepare
//
// A format supplies only a formatReader and its splitter. Column matching, NULLs,
// conversion and bad rows are shared, so equal data gives equal values
// whatever the format.
package source
