package run

import (
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
)

// Kind says what a run did.
type Kind string

// The kinds of run.
const (
	Dimension Kind = "dimension"
	Fact      Kind = "fact"
	// Reprocess re-keys stored facts and retries parked rows.
	Reprocess Kind = "reprocess"
)

// Status says how a delivery ended.
type Status string

// The ways that a delivery ends without an error.
const (
	Loaded  Status = "loaded"
	Skipped Status = "skipped"
	Undone  Status = "undone"
)

// WritePath names a method of writing rows that is faster than a plain COPY, and has the same result.
type WritePath string

// The write paths. A load chooses them automatically.
const (
	// PathNewTable fills a table that the load created, and then builds its indexes and validates its foreign keys.
	PathNewTable WritePath = "new table"
	// PathNewPartitions fills the partitions that the load created, and then attaches them.
	PathNewPartitions WritePath = "new partitions"
	// PathSetCheck checks each distinct value of a foreign key once, instead of once for each row.
	PathSetCheck WritePath = "foreign keys as a set"
)

// Result is the outcome of one delivery.
type Result struct {
	// Run is 0 in a dry run. For a skipped delivery it is the run that loaded it.
	Run    int64  `json:"run"`
	Kind   Kind   `json:"kind"`
	Status Status `json:"status"`
	Name   string `json:"name"`
	Table  string `json:"table"`
	Source string `json:"source"`
	// AsOf is zero for a fact delivery without a date.
	AsOf time.Time `json:"as_of,omitzero"`
	Counts
	// Strategies says which strategy served each dimension or lookup column.
	Strategies map[string]config.Strategy `json:"strategies,omitempty"`
	// WritePaths is empty if all rows were written by a plain COPY.
	WritePaths []WritePath `json:"write_paths,omitempty"`
	// Ignored are the source columns that the configuration does not list.
	Ignored []string `json:"ignored_columns,omitempty"`
	// Changes and Rejects hold only the first entries. The views starload.changes and starload.rejects have the rest.
	Changes []Change       `json:"changes,omitempty"`
	Rejects []fault.BadRow `json:"rejects,omitempty"`
	Seconds float64        `json:"seconds"`
}

// Counts always reconcile: Read = Loaded + Unchanged + Parked + Rejected + Filtered.
type Counts struct {
	Read      int64 `json:"read"`
	Loaded    int64 `json:"loaded"`
	Unchanged int64 `json:"unchanged"`
	Parked    int64 `json:"parked"`
	Rejected  int64 `json:"rejected"`
	// Filtered counts the rows that a trigger or rule of the table dropped.
	Filtered int64 `json:"filtered"`

	// A dimension's changes, by reason. A row with both kinds of change counts as type 2.
	Inserted int64 `json:"inserted"`
	Type2    int64 `json:"type2"`
	Type1    int64 `json:"type1"`
	Deleted  int64 `json:"deleted"`
	Returned int64 `json:"returned"`

	// Replaced counts the stored or parked facts that this delivery replaced.
	Replaced int64 `json:"replaced"`
	// Superseded counts the rows of a keyed fact that were not written because a newer delivery has their key. Unchanged
	// includes them.
	Superseded int64 `json:"superseded"`
	// Rekeyed counts surrogate keys rewritten in stored facts.
	Rekeyed int64 `json:"rekeyed"`
	// Misses counts lookups that found no version.
	Misses       int64 `json:"misses"`
	Placeholders int64 `json:"placeholders"`
	// NullKeys counts lookups whose business key or event time was NULL. They get the unknown member.
	NullKeys int64 `json:"null_keys"`
	// DeletesSuspended counts the current members that a snapshot lacks but
	// does not delete, because one of its rejected rows has no readable key.
	DeletesSuspended int64 `json:"deletes_suspended"`
	// Partitions counts the partitions that the delivery created.
	Partitions int64 `json:"partitions"`
}

// Change is an entry of the change log.
type Change struct {
	// Member is the business key as text; the parts of a compound key are joined by ", ".
	Member string `json:"member"`
	// Reason is insert, fill, type2, type1, type0, delete, return, late or correction.
	Reason string    `json:"reason"`
	At     time.Time `json:"at,omitzero"`
	// Old and New hold the columns that differ, as text, with nil for NULL.
	Old map[string]*string `json:"old"`
	New map[string]*string `json:"new"`
}
