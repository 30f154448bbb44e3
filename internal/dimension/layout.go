package dimension

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// FetchedRowBytes is about the memory that a stored row takes once it is fetched and decoded.
const FetchedRowBytes = 600

// Layout is a dimension's configuration, bound to its table. It is immutable, and safe for concurrent use.
type Layout struct {
	Table  *pg.Table
	Env    Env
	Config *config.Dimension
	Keys   *Keys
	// Values are the columns of [history.Values] that the table has, in the order of [ListValues].
	Values []ValueColumn
	// ComparedCount counts the type 2 and type 1 columns, which follow the key in Values.
	ComparedCount int
	Surrogate     *pg.Column
	Rules         history.Rules
	// MissingColumns are the configured columns that the table does not have yet.
	MissingColumns []pg.ColumnDefinition

	// columns are those of a [Row]: the values, the surrogate key, then the housekeeping columns.
	columns []*pg.Column
	// housekeeping has the setting, name and kind of every housekeeping column.
	housekeeping [housekeepingCount]config.HousekeepingColumn
	// housekeepingIndexes has each one's index in a [Row], or noIndex.
	housekeepingIndexes [housekeepingCount]int
	flagEncodings       [housekeepingCount]flagEncoding
	ranges              rangeCodec
	// hashSeed is a hash of the virtual columns' expressions, or 0 if no bound column is generated.
	hashSeed int64
	// unknownKey is the unknown member's surrogate key, or nil if layout.unknown does not fit the column.
	unknownKey []byte
}

// ValueColumn is a configured column other than the surrogate key and the housekeeping columns.
type ValueColumn struct {
	// ConfigName is its name in the configuration and in the source.
	ConfigName string
	Role       history.Role
	// Follows names the column that a type 3 or type 6 column derives from.
	Follows string
	// Column is nil in the result of [ListValues].
	Column *pg.Column
}

var passthroughRoles = map[config.Pass]history.Role{
	config.PassInsert: history.OnInsert, config.PassUpdate: history.OnUpdate, config.PassAlways: history.OnInsert | history.OnUpdate,
}

// ListValues returns a dimension's value columns: the key, types 2, 1 and 0, pass-through
// columns, and last those of types 3 and 6, which do not come from the source.
func ListValues(d *config.Dimension) []ValueColumn {
	var values []ValueColumn
	addValues := func(role history.Role, names []string) {
		for _, name := range names {
			values = append(values, ValueColumn{ConfigName: name, Role: role})
		}
	}
	addDerived := func(role history.Role, followed map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(followed)) {
			values = append(values, ValueColumn{ConfigName: name, Role: role, Follows: followed[name]})
		}
	}
	addValues(history.KeyPart, d.Key)
	addValues(history.Type2, d.Type2)
	addValues(history.Type1, d.Type1)
	addValues(history.Type0, d.Type0)
	for _, name := range slices.Sorted(maps.Keys(d.Passthrough)) {
		values = append(values, ValueColumn{ConfigName: name, Role: passthroughRoles[d.Passthrough[name]]})
	}
	addDerived(history.Type3, d.Type3)
	addDerived(history.Type6, d.Type6)
	return values
}

// Open binds d to the table with this name. It returns nil if there is no such table.
func Open(ctx context.Context, tx *pg.Tx, env Env, d *config.Dimension, name pg.Name) (*Layout, error) {
	described, err := tx.Describe(ctx, name)
	if described == nil || err != nil {
		return nil, err
	}
	if d.Source.IsSet() {
		if err := tx.ReportTypeMismatches(ctx, described, d.Types); err != nil {
			return nil, err
		}
	}
	return Bind(ctx, tx, env, d, described)
}

// Bind is [Open] for a table that is already described.
func Bind(ctx context.Context, tx *pg.Tx, env Env, d *config.Dimension, described *pg.Table) (*Layout, error) {
	l := &Layout{Table: described, Env: env, Config: d}
	for _, step := range []func() error{
		func() error { return l.Table.RequirePrivileges("SELECT") },
		// A hidden member would be loaded a second time, and its facts would count as misses.
		func() error { return tx.RequireAllRowsReadable(ctx, described) },
		l.bindValues, l.bindSurrogate, l.bindHousekeeping, l.bindRanges,
		func() error { return l.bindHashSeed(ctx, tx) },
		func() error { return l.bindKeys(ctx, tx) },
		func() error { return l.detectFlagEncodings(ctx, tx) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	l.bindRules()
	return l, nil
}

func (l *Layout) bindValues() error {
	for _, v := range ListValues(l.Config) {
		v.Column = l.Table.Column(v.ConfigName)
		switch {
		case v.Column == nil && v.Role == history.KeyPart:
			return l.Table.MissingColumnError("key", v.ConfigName)
		case v.Column == nil || v.Follows != "" && l.Table.Column(v.Follows) == nil:
			if v.Column == nil {
				l.MissingColumns = append(l.MissingColumns, pg.ColumnDefinition{Name: v.ConfigName})
			}
			continue
		case v.Role == history.Type2 || v.Role == history.Type1:
			l.ComparedCount++
		}
		if v.Follows != "" {
			if followed := l.Table.Column(v.Follows); !areInterchangeable(followed.Type, v.Column.Type) {
				return l.schemaMismatchError("its column %s is %s, but follows %s, which is %s; give them one type",
					v.Column.Name, v.Column.Type.Name, followed.Name, followed.Type.Name)
			}
		}
		l.Values = append(l.Values, v)
		l.columns = append(l.columns, v.Column)
	}
	return nil
}

// areInterchangeable reports whether the two types have the same binary form for every value.
func areInterchangeable(a, b value.Type) bool {
	return a.OID == b.OID || a.Kind == value.Text && b.Kind == value.Text
}

func (l *Layout) bindSurrogate() (err error) {
	l.Surrogate = l.Table.Column(l.Config.SurrogateName())
	if l.Surrogate == nil {
		return l.Table.MissingColumnError("layout.surrogate", l.Config.SurrogateName())
	}
	l.columns = append(l.columns, l.Surrogate)
	if !l.HasNumericKeys() && l.Config.Source.IsSet() {
		return l.schemaMismatchError("its surrogate key %s is %s, and Starload gives out only numbers; "+
			"remove the source to only look the table up", l.Surrogate.Name, l.Surrogate.Type.Name)
	}
	l.unknownKey, err = value.NewEncoder(l.Surrogate.Type, value.Style{Zone: l.Env.Zone})(nil, []byte(l.Config.Layout.Unknown))
	if err != nil && l.HasNumericKeys() {
		return l.schemaMismatchError("layout.unknown is %q: %v", l.Config.Layout.Unknown, err)
	}
	return nil
}

// HasNumericKeys reports whether the surrogate keys are numbers.
func (l *Layout) HasNumericKeys() bool { return isNumber(l.Surrogate.Type) }

func isNumber(t value.Type) bool { return t.IsInteger() || t.Kind == value.Numeric }

func (l *Layout) bindRules() {
	l.Rules.FromObserved = l.Config.FirstVersion == config.FromObserved && l.HasRanges()
	l.Rules.Type1Current = l.Config.Type1Scope == config.ScopeCurrent
	l.Rules.OneRow = !l.HasRanges()
	l.Rules.Stores = l.toStoredDeleteKind
	for _, v := range l.Values {
		followedIndex := slices.IndexFunc(l.Values, func(other ValueColumn) bool { return other.ConfigName == v.Follows })
		c := history.Column{Role: v.Role, Follows: followedIndex}
		if typ := v.Column.Type; !typ.IsCanonical() {
			c.Equal = func(a, b []byte) bool { return bytes.Equal(typ.AppendCanonical(nil, a), typ.AppendCanonical(nil, b)) }
		}
		l.Rules.Columns = append(l.Rules.Columns, c)
	}
}

// RequireWritable returns an error if this role, or this configuration, cannot load the table.
func (l *Layout) RequireWritable() error {
	if err := l.Table.RequirePrivileges("INSERT", "UPDATE"); err != nil {
		return err
	}
	if err := l.Table.RequireWritable(l.columns); err != nil {
		return err
	}
	return l.requireSupportedWrites()
}

// ObservedColumns returns the names of the columns whose change causes a write.
func (l *Layout) ObservedColumns() []string {
	names := []string{}
	for _, v := range l.Values {
		if v.Role&history.Attributes != 0 {
			names = append(names, v.Column.Name)
		}
	}
	return names
}

// schemaMismatchError returns the usage error for a table that does not fit the configuration.
func (l *Layout) schemaMismatchError(format string, args ...any) error {
	return fault.Usage(fmt.Errorf("table %s does not fit the configuration: "+format, append([]any{l.Table.Name}, args...)...))
}

// MissingTableError returns the usage error for a dimension whose table is needed and does not exist.
func MissingTableError(d *config.Dimension, name pg.Name) error {
	advice := "check its table setting, or give it a source so that dimload creates it"
	if d.Source.IsSet() {
		advice = "dimload load creates it"
	}
	return fault.Usage(fmt.Errorf("the table %s of the dimension %s does not exist; %s", name, d.Name, advice))
}

// SourceColumns returns the names of the columns that d reads from its source: its values, then the control columns.
func SourceColumns(d *config.Dimension) []string {
	var names []string
	for _, v := range ListValues(d) {
		if v.Follows == "" {
			names = append(names, v.ConfigName)
		}
	}
	names = append(names, d.Effective, d.Sequence, d.DeletedWhen.Column, d.Source.AsOf)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// EstimateRowCount estimates the table's row count without reading it. target may be nil.
func (l *Layout) EstimateRowCount(target *metadata.Target) int64 {
	const typicalRowBytes = 100
	estimate := l.Table.Rows
	if target != nil && target.Fingerprint != nil {
		estimate = max(estimate, target.Fingerprint.Rows)
	}
	if estimate == 0 {
		return l.Table.Bytes / typicalRowBytes
	}
	return estimate
}
