// Package starload loads a whole star schema into PostgreSQL, and reads and prunes the run log.
//
// [Load] loads the dimensions and then the facts. The packages dimload and factload load, undo and verify
// one kind of table. Package config describes the tables, and package run has the options and results.
//
// An error matches fault.ErrUsage if the options or the configuration are wrong, and fault.ErrRefused
// if the data is refused. Any other error is a database or I/O failure.
package starload
