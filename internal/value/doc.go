// Package value turns the text of a source field into "wire": the binary form
// in which PostgreSQL sends and receives a value. A nil wire is NULL.
//
// An [Encoder] returns one of three results: the wire that the column would
// store, a short cause for refusing the text, or [ErrNeedsServer]. Only ordinary
// formats of common types are read here. For the rest a [Server] runs
// PostgreSQL's own input function, so that no rule of it is approximated.
//
// The methods of [Type] read wire back: for comparing, for printing, and as an
// integer or an instant. They expect wire made by an Encoder or by PostgreSQL.
//
// An instant is microseconds since the Unix epoch, with math.MinInt64 and
// math.MaxInt64 for -infinity and infinity.
package value
