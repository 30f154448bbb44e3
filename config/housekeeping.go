package config

import "cmp"

// ColumnKind is the class of types that a housekeeping column can have.
type ColumnKind int

// A housekeeping column holds a time, a flag, an integer or a binary hash.
const (
	TimeColumn ColumnKind = iota
	FlagColumn
	NumberColumn
	HashColumn
)

// insertRunColumn is the default name of the column with the run that added a row, in dimensions and facts.
const insertRunColumn = "insert_run"

// HousekeepingColumn is a column of a dimension table whose values Starload computes.
type HousekeepingColumn struct {
	// Setting is the key of [dimension.layout] that names the column.
	Setting string
	// DefaultName is empty for a column that is used only if it is configured.
	DefaultName string
	// ConfiguredName is the value of Setting, or empty.
	ConfiguredName string
	Kind           ColumnKind
}

// Name returns the configured name, else the default name. It is empty for a column that is not used.
func (c HousekeepingColumn) Name() string { return cmp.Or(c.ConfiguredName, c.DefaultName) }

// HousekeepingColumns returns every housekeeping column except the surrogate key, used or not,
// in the order in which Starload creates them.
func (l Layout) HousekeepingColumns() []HousekeepingColumn {
	return []HousekeepingColumn{
		{"valid_from", "valid_from", l.ValidFrom, TimeColumn},
		{"valid_to", "valid_to", l.ValidTo, TimeColumn},
		{"current", "is_current", l.Current, FlagColumn},
		{"deleted", "is_deleted", l.Deleted, FlagColumn},
		{"inferred", "is_inferred", l.Inferred, FlagColumn},
		{"insert_run", insertRunColumn, l.InsertRun, NumberColumn},
		{"update_run", "update_run", l.UpdateRun, NumberColumn},
		{"version", "", l.Version, NumberColumn},
		{"previous", "", l.Previous, NumberColumn},
		{"next", "", l.Next, NumberColumn},
		{"latest", "", l.Latest, NumberColumn},
		{"logically_deleted", "", l.LogicallyDeleted, FlagColumn},
		{"active", "", l.Active, FlagColumn},
		{"is_insert", "", l.IsInsert, FlagColumn},
		{"is_update", "", l.IsUpdate, FlagColumn},
		{"written_at", "", l.WrittenAt, TimeColumn},
		{"lookup_hash", "", l.LookupHash, HashColumn},
	}
}
