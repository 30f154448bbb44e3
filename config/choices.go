package config

// Feed determines what it means that a member is absent from a dimension's delivery.
type Feed string

// A snapshot deletes the absent members. A change feed leaves them unchanged.
const (
	Snapshot Feed = "snapshot"
	Changes  Feed = "changes"
)

// Scope says which versions a type 1 change is written to.
type Scope string

// A type 1 change goes to every version, or only to the newest.
const (
	ScopeAll     Scope = "all"
	ScopeCurrent Scope = "current"
)

// Pass determines which writes include a pass-through column.
type Pass string

// A pass-through column is written with new rows, with updates of values, or with both.
const (
	PassInsert Pass = "insert"
	PassUpdate Pass = "update"
	PassAlways Pass = "always"
)

// FirstVersion says where a member's history starts.
type FirstVersion string

// The first version starts at the dimension's Beginning, or when the member was first observed.
const (
	FromBeginning FirstVersion = "beginning"
	FromObserved  FirstVersion = "observed"
)

// End determines whether a version's range includes its stored end.
type End string

// The stored end is the first instant after the version, or its last day or microsecond.
const (
	Exclusive End = "exclusive"
	Inclusive End = "inclusive"
)

// OnMiss says what happens to a fact when no version contains its event time.
type OnMiss string

// The fact gets a placeholder version, is parked, gets the unknown member, gets NULL, or is a bad row.
const (
	Infer   OnMiss = "infer"
	Park    OnMiss = "park"
	Unknown OnMiss = "unknown"
	Null    OnMiss = "null"
	Fail    OnMiss = "fail"
)

// OnRepeat says what happens to a fact delivery that corrects or overlaps a loaded one.
type OnRepeat string

// The delivery is refused, replaces the rows that it repeats, or is added to them.
const (
	RepeatFail    OnRepeat = "fail"
	RepeatReplace OnRepeat = "replace"
	RepeatAppend  OnRepeat = "append"
)

// PartitionUnit is the range of event times that one partition holds, in the calendar of [Config.Timezone].
type PartitionUnit string

// A week starts on Monday.
const (
	PartitionDay   PartitionUnit = "day"
	PartitionWeek  PartitionUnit = "week"
	PartitionMonth PartitionUnit = "month"
	PartitionYear  PartitionUnit = "year"
)

// Strategy says how business keys are matched with a dimension's members.
type Strategy string

// Auto picks one of the others: the whole cache, a bounded cache filled on
// demand, or a merge of two sorted streams.
const (
	Auto    Strategy = "auto"
	Full    Strategy = "full"
	Partial Strategy = "partial"
	Merge   Strategy = "merge"
)
