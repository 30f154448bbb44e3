package dimension

import (
	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// HousekeepingColumn identifies a column whose values Starload computes, other than the surrogate key.
type HousekeepingColumn int

// The housekeeping columns, in the order of [config.Layout.HousekeepingColumns].
const (
	ValidFrom HousekeepingColumn = iota
	ValidTo
	Current
	Deleted
	Inferred
	InsertRun
	UpdateRun
	VersionNumber
	Previous
	Next
	Latest
	LogicallyDeleted
	Active
	IsInsert
	IsUpdate
	WrittenAt
	LookupHash
	housekeepingCount

	noIndex = -1
)

// defaultTypes are the types in which housekeeping columns are created.
var defaultTypes = map[config.ColumnKind]string{
	config.TimeColumn: "timestamptz", config.FlagColumn: "boolean", config.NumberColumn: "bigint", config.HashColumn: "bytea",
}

// listHousekeeping returns the housekeeping columns of d, indexed by [HousekeepingColumn].
func listHousekeeping(d *config.Dimension) [housekeepingCount]config.HousekeepingColumn {
	return [housekeepingCount]config.HousekeepingColumn(d.Layout.HousekeepingColumns())
}

func (l *Layout) bindHousekeeping() error {
	l.housekeeping = listHousekeeping(l.Config)
	for f, configured := range l.housekeeping {
		l.housekeepingIndexes[f] = noIndex
		name := configured.Name()
		if name == "" {
			continue
		}
		column := l.Table.Column(name)
		switch {
		case column == nil && configured.ConfiguredName == "":
		case column == nil && (configured.DefaultName != "" || !l.Config.Source.IsSet()):
			// Its values for the stored rows cannot be derived, so it cannot be added.
			return l.Table.MissingColumnError("layout."+configured.Setting, name)
		case column == nil:
			l.MissingColumns = append(l.MissingColumns, pg.ColumnDefinition{Name: name, Type: defaultTypes[configured.Kind]})
		case column.Generated && l.Config.Source.IsSet() && configured.ConfiguredName == "":
		case !canHoldKind(configured.Kind, column.Type):
			return l.schemaMismatchError("its column %s is %s, which cannot serve as layout.%s; name another column there",
				column.Name, column.Type.Name, configured.Setting)
		default:
			l.housekeepingIndexes[f] = len(l.columns)
			l.columns = append(l.columns, column)
		}
	}
	return nil
}

// canHoldKind reports whether a column of type t can be a housekeeping column of this kind.
func canHoldKind(kind config.ColumnKind, t value.Type) bool {
	switch kind {
	case config.TimeColumn:
		return pg.HoldsTime(t)
	case config.FlagColumn:
		return t.Kind == value.Bool || isNumber(t) || isTextual(t) || t.OID == bitOID
	case config.NumberColumn:
		return isNumber(t) || t.Kind == value.Text
	default:
		return t.Kind == value.Bytea
	}
}

// Housekeeping returns the table's column for f, or nil if it has none.
func (l *Layout) Housekeeping(f HousekeepingColumn) *pg.Column {
	if !l.Has(f) {
		return nil
	}
	return l.columns[l.housekeepingIndexes[f]]
}

// Has reports whether the table has any of columns.
func (l *Layout) Has(columns ...HousekeepingColumn) bool {
	for _, f := range columns {
		if l.housekeepingIndexes[f] != noIndex {
			return true
		}
	}
	return false
}

// HasRanges reports whether the table keeps history.
func (l *Layout) HasRanges() bool { return l.Has(ValidFrom) }

// HasLinks reports whether any column depends on a row's position among its member's versions.
func (l *Layout) HasLinks() bool {
	return l.Has(VersionNumber, Previous, Next, Latest, IsInsert, IsUpdate)
}

// toStoredDeleteKind returns the kind that reads back after kind is stored in the table's flags.
func (l *Layout) toStoredDeleteKind(kind history.DeleteKind) history.DeleteKind {
	switch {
	case kind == history.NotDeleted || !l.Has(Deleted, LogicallyDeleted, Active):
		return history.NotDeleted
	case !l.HasRanges() && kind == history.ByAbsence:
		return history.NotDeleted
	case kind == history.ByAbsence && !l.Has(Deleted, Active):
		return history.NotDeleted
	case l.DistinguishesDeleteKinds():
		return kind
	default:
		return history.ByAbsence
	}
}

// DistinguishesDeleteKinds reports whether the table stores a flagged delete differently from an absence.
func (l *Layout) DistinguishesDeleteKinds() bool {
	return l.Has(LogicallyDeleted) || !l.HasRanges() && l.Has(Deleted, Active)
}

// getExpectedValue returns the value of column f for v, as a number. It returns false if f does not depend on the version.
func (l *Layout) getExpectedValue(f HousekeepingColumn, v *history.Version) (int64, bool) {
	switch f {
	case ValidFrom:
		return v.From, true
	case ValidTo:
		return v.To, true
	case VersionNumber:
		return v.Links.Number, true
	case Previous:
		return v.Links.Previous, true
	case Next:
		return v.Links.Next, true
	case Latest:
		return v.Links.Latest, true
	case InsertRun, UpdateRun, WrittenAt, LookupHash:
		return 0, false
	default:
		if l.isFlagSet(f, v) {
			return 1, true
		}
		return 0, true
	}
}

// isFlagSet returns the value of the flag column f for v.
func (l *Layout) isFlagSet(f HousekeepingColumn, v *history.Version) bool {
	switch f {
	case Current:
		return v.Current
	case Inferred:
		return v.Inferred
	case Deleted:
		return v.DeleteKind == history.ByAbsence || v.DeleteKind == history.ByFlag && !l.Has(LogicallyDeleted)
	case LogicallyDeleted:
		return v.DeleteKind == history.ByFlag
	case Active:
		return v.DeleteKind == history.NotDeleted
	case IsInsert:
		return v.Links.Number == 1
	default:
		return v.Links.Number > 1
	}
}
