package run

import "time"

// Record is an entry of the run log.
type Record struct {
	Result
	Started time.Time `json:"started"`
}

// Finding is one failed check of a table, with the rows that violate it.
type Finding struct {
	// Check names the check, such as "overlap".
	Check string `json:"check"`
	// Problem says in a sentence what is wrong and what to do.
	Problem string `json:"problem"`
	Count   int64  `json:"count"`
	// Rows are the first violating rows, as text in the order of Columns, with nil for NULL.
	Columns []string    `json:"columns"`
	Rows    [][]*string `json:"rows"`
}

// Audit is the result of verifying one table. The table is valid if Findings is empty.
type Audit struct {
	Name     string    `json:"name"`
	Table    string    `json:"table"`
	Rows     int64     `json:"rows"`
	Findings []Finding `json:"findings"`
}

// Version is one row of a dimension, with its values as text.
type Version struct {
	Surrogate string `json:"surrogate"`
	// From is zero in a table without ranges, and To at the open end.
	From     time.Time          `json:"from,omitzero"`
	To       time.Time          `json:"to,omitzero"`
	Current  bool               `json:"current"`
	Deleted  bool               `json:"deleted"`
	Inferred bool               `json:"inferred"`
	Values   map[string]*string `json:"values"`
	// Run is the run that added the row, or 0 if Starload did not write it.
	Run int64 `json:"run"`
}

// Timeline is one member's history.
type Timeline struct {
	Name   string `json:"name"`
	Member string `json:"member"`
	// Columns orders the keys of each version's Values.
	Columns []string `json:"columns"`
	// Versions are in time order, empty ones included.
	Versions []Version      `json:"versions"`
	Changes  []LoggedChange `json:"changes"`
}

// LoggedChange is a change with the run that made it.
type LoggedChange struct {
	Run int64 `json:"run"`
	Change
}

// Explanation says which version a fact would get, and why.
type Explanation struct {
	Timeline
	At time.Time `json:"at"`
	// Match is nil when no version contains At.
	Match *Version `json:"match"`
	// Why gives the reasons as sentences. After a miss, they describe what each lookup would do.
	Why []string `json:"why"`
}

// Pruned counts the pruned runs, and the changes, rejects and undo records that were deleted.
type Pruned struct {
	Runs    int64 `json:"runs"`
	Changes int64 `json:"changes"`
	Rejects int64 `json:"rejects"`
	Undo    int64 `json:"undo"`
}
