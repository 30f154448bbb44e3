// Package embedded runs a private, persistent PostgreSQL that needs no setup.
//
// [Start] attaches to the server of a directory, and starts it if it is not running:
//
//	.starload/
//	    data/         the cluster, never deleted
//	    server.log    PostgreSQL's output since its latest start
//	    socket        the name of the directory that holds the Unix socket
//	    *.lock        see below
//
// The server is a child of a supervisor, a detached copy of the calling program, so every main function calls
// [RunSupervisorIfRequested] first. Each process that uses the server holds a shared lock on users.lock. The supervisor waits
// for the exclusive lock and then stops the server. The operating system releases the locks of a killed process, so
// this also works after kill -9.
//
// [Prepare] and [Cluster.Launch] are the layer below: a server that is a child
// of the calling process.
package embedded
