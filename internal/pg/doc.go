// Package pg is Starload's PostgreSQL layer: connections, transactions, locks, names, the catalogue and binary COPY.
// Everything here works through a pooler in transaction mode: statements are unnamed, and settings and locks last for
// one transaction. Only a direct connection that Starload opens itself gets session settings.
//
// Everything here works through a pooler in transaction mode: statements are
// unnamed, and settings and locks last for one transaction. Only a direct
// connection that Starload opens itself gets session settings.
package pg
