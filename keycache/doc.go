// Package keycache answers one question quickly: which surrogate key did this
// business key have at this time? It knows nothing about databases.
//
// Encode keys with [AppendInt], [AppendText] and [AppendBytes], give each member
// its history with [Cache.Put], and ask with [Cache.Lookup] or, several times
// faster, [Cache.LookupBatch]. [Cache.Save] and [Open] share a cache between
// processes. When a dimension does not fit in memory, [Partial] and [Merge] give
// the same answers behind the [Strategy] interface. Times are microseconds since
// the Unix epoch.
//
// # Memory layout
//
// A cache is a linearly probed table of 8-byte slots over an arena of records.
// Neither holds pointers, so the garbage collector never scans them, and a file
// is used exactly as it is mapped.
//
//	slots   ┌───────────┬──────────────────────────────┬───────────┬─
//	        │ 0 (empty) │ tag: 28 bits │ address: 36   │    ...    │
//	        └───────────┴──────────────────────┬───────┴───────────┴─
//	        ┌──────────────────────────────────┘
//	        ▼
//	record  ┌─────────────────────┬─────┬───────────┬────────────────┬───────┐
//	        │ key, state and step │ key │ starts    │ surrogates     │ state │
//	        │ counts: 3 varints   │     │ 8 bytes   │ 4 or 8 bytes   │       │
//	        └─────────────────────┴─────┴───────────┴────────────────┴───────┘
//
// The tag is the top of the key's hash. It picks the slot, so the table grows
// without reading a record, but it never identifies a member: keys are always
// compared whole. A history is a sorted list of steps, each saying "from this
// start on, this surrogate"; a gap or a closed end is a step to [Miss]:
//
//	versions  [Jan, Mar) 7   [Mar, May) 9             [Aug, Forever) 12
//	steps     Jan → 7        Mar → 9      May → Miss  Aug → 12
//
// So a lookup costs two cache misses, one for the slot and one for the record,
// and a batch overlaps those of many keys. It also interleaves the binary searches
// of long histories. Records never change or move: Put appends a new one and
// repoints the slot.
//
// # File layout
//
//	header │ metadata │ checksum │ arena │ slots │ label arena │ label slots │ checksum
package keycache
