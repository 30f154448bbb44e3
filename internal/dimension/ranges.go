package dimension

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// OpenEndThreshold is later than the end of any real history. A last version that ends after it has another tool's open end.
var OpenEndThreshold = time.Date(2070, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// nextDayOffset added to the start of a day gives a time in the next day, even across a daylight saving change.
const nextDayOffset = int64(30 * time.Hour / time.Microsecond)

// rangeCodec converts between the range columns and half-open microseconds.
type rangeCodec struct {
	fromType, toType value.Type
	zone             *value.Zone
	isInclusive      bool
	// unit is the finest step that both columns store, in microseconds; 0 for days.
	unit int64
	// openEndWire is the open end as stored, nil for NULL, and openEndTime is the same in microseconds.
	openEndWire []byte
	openEndTime int64
}

func (l *Layout) bindRanges() error {
	if l.Has(ValidFrom) != l.Has(ValidTo) || !l.Has(ValidFrom) && len(l.Config.Type2) > 0 {
		missing := ValidFrom
		if l.Has(ValidFrom) {
			missing = ValidTo
		}
		return l.Table.MissingColumnError("layout."+l.housekeeping[missing].Setting, l.housekeeping[missing].DefaultName)
	}
	l.Rules.Beginning = history.MinTime
	l.ranges.openEndTime = history.MaxTime
	if !l.HasRanges() {
		return nil
	}
	r := &l.ranges
	r.fromType = l.Housekeeping(ValidFrom).Type
	r.toType = l.Housekeeping(ValidTo).Type
	r.zone = l.Env.Zone
	r.isInclusive = l.Config.Layout.End == config.Inclusive
	if pg.IsTimestamp(r.fromType) && pg.IsTimestamp(r.toType) {
		r.unit = max(getResolution(r.fromType), getResolution(r.toType))
	}
	if r.unit != 1 {
		l.Rules.Floor = r.truncateTime
	}
	beginning, err := value.ParseTime(l.Config.Beginning, l.Env.Zone)
	if err != nil {
		return l.schemaMismatchError("beginning is %q: %v", l.Config.Beginning, err)
	}
	l.Rules.Beginning = r.truncateTime(beginning)
	return l.bindOpenEnd()
}

func (l *Layout) bindOpenEnd() (err error) {
	r := &l.ranges
	setting := l.Config.Layout.OpenEnd
	if setting == "null" {
		if l.Housekeeping(ValidTo).NotNull {
			return l.schemaMismatchError(`layout.open_end is "null", but its column %s is NOT NULL; `+
				`set it to the date that open rows have`, l.Housekeeping(ValidTo).Name)
		}
		return nil
	}
	at, err := value.ParseTime(setting, l.Env.Zone)
	if err != nil {
		return l.schemaMismatchError(`layout.open_end is %q: %v; write a date, "infinity" or "null"`, setting, err)
	}
	r.openEndWire = r.toType.AppendInstant(nil, at, l.Env.Zone)
	if r.openEndTime, _ = r.toType.Instant(r.openEndWire, l.Env.Zone); r.openEndTime <= l.Rules.Beginning {
		return l.schemaMismatchError("layout.open_end (%s) is not after beginning (%s)", setting, l.Config.Beginning)
	}
	return nil
}

// hasUniqueRangeBounds reports whether an empty range could violate a unique index on valid_from or valid_to.
func (l *Layout) hasUniqueRangeBounds() bool {
	return l.HasRanges() && slices.ContainsFunc(l.Table.Indexes, func(i pg.Index) bool {
		return i.Exclusive && (slices.Contains(i.Columns, l.Housekeeping(ValidFrom).Name) ||
			slices.Contains(i.Columns, l.Housekeeping(ValidTo).Name))
	})
}

// OpenEnd returns the time that represents the open end. No version can start or end there.
func (l *Layout) OpenEnd() int64 { return l.ranges.openEndTime }

// getResolution returns the smallest step of a timestamp type, in microseconds.
func getResolution(t value.Type) int64 {
	const finest = 6
	if t.Mod < 0 {
		return 1
	}
	return int64(math.Pow10(finest - int(t.Mod)))
}

// truncateTime rounds t down to what the range columns can store.
func (r *rangeCodec) truncateTime(t int64) int64 {
	switch {
	case t == history.MinTime || t == history.MaxTime:
		return t
	case r.unit == 0:
		return r.zone.StartOfDay(t)
	}
	return t - (t%r.unit+r.unit)%r.unit
}

// requireUnambiguous refuses a version boundary that the timestamp column c would read back as another instant.
// A local time in an hour that the clocks repeat always reads as its second occurrence.
func (l *Layout) requireUnambiguous(c *pg.Column, at int64) error {
	var wire [8]byte
	stored, _ := c.Type.Instant(c.Type.AppendInstant(wire[:0], at, l.Env.Zone), l.Env.Zone)
	if stored <= at || l.ranges.unit == 0 || at <= l.Rules.Beginning {
		return nil
	}
	alterations := make([]string, 2)
	for i, column := range []*pg.Column{l.Housekeeping(ValidFrom), l.Housekeeping(ValidTo)} {
		alterations[i] = fmt.Sprintf("ALTER %s TYPE timestamptz USING %s",
			column.SQL(), pg.InstantSQL(column.SQL(), column.Type, "", l.Env.Zone))
	}
	return fault.Refused(fmt.Errorf("a version of %s would start or end at %s, in an hour that the clocks of timezone %s repeat. "+
		"Its column %s has no time zone, "+
		"so it would read back as %s, and facts in between would get another version; nothing of this delivery was written. "+
		"Run: ALTER TABLE %s %s",
		l.Table.Name, l.Env.FormatTime(at), l.Env.Zone.Location(), c.Name, l.Env.FormatTime(stored),
		l.Table.SQL(), strings.Join(alterations, ", ")))
}

// decodeStart reads valid_from. NULL is [history.MinTime].
func (r *rangeCodec) decodeStart(wire []byte) (int64, bool) {
	if wire == nil {
		return history.MinTime, true
	}
	return r.fromType.Instant(wire, r.zone)
}

// decodeEnd reads valid_to as an exclusive end. It returns false for an open end other than the configured one.
func (r *rangeCodec) decodeEnd(wire []byte) (int64, bool) {
	if bytes.Equal(wire, r.openEndWire) {
		return history.MaxTime, true
	}
	at, ok := r.toType.Instant(wire, r.zone)
	switch {
	case ok && at == r.openEndTime && r.openEndWire != nil:
		return history.MaxTime, true
	case !ok || at >= r.openEndTime:
		return 0, false
	case !r.isInclusive || at == history.MinTime:
		return at, true
	case r.unit == 0:
		return r.zone.StartOfDay(r.zone.StartOfDay(at) + nextDayOffset), true
	}
	var shifted [8]byte
	return r.toType.Instant(shiftTimestamp(append(shifted[:0], wire...), r.unit), r.zone)
}

// shiftTimestamp adds micros to the timestamp at the end of wire, in place. For a timestamp without time zone that is local time.
func shiftTimestamp(wire []byte, micros int64) []byte {
	last := wire[len(wire)-8:]
	binary.BigEndian.PutUint64(last, uint64(pg.DecodeBigint(last)+micros))
	return wire
}

// appendEnd appends the valid_to of a closed version whose exclusive end is to.
func (r *rangeCodec) appendEnd(dst []byte, to int64) []byte {
	switch {
	case !r.isInclusive || to == history.MinTime:
		return r.toType.AppendInstant(dst, to, r.zone)
	case r.unit == 0:
		return r.toType.AppendInstant(dst, r.zone.StartOfDay(to-1), r.zone)
	default:
		return shiftTimestamp(r.toType.AppendInstant(dst, to, r.zone), -r.unit)
	}
}

// FromSQL is the start of the rows of alias, as a timestamptz.
func (l *Layout) FromSQL(alias string) string {
	if !l.HasRanges() {
		return "'-infinity'::timestamptz"
	}
	return fmt.Sprintf("coalesce(%s, '-infinity')", pg.InstantSQL(l.Housekeeping(ValidFrom).Of(alias), l.ranges.fromType, "", l.Env.Zone))
}

// ToSQL is the exclusive end of the rows of alias, as a timestamptz; infinity if they are open.
func (l *Layout) ToSQL(alias string) string {
	r := &l.ranges
	if !l.HasRanges() {
		return "'infinity'::timestamptz"
	}
	column := l.Housekeeping(ValidTo).Of(alias)
	step := ""
	if r.isInclusive && r.unit == 0 {
		step = "1 day"
	} else if r.isInclusive {
		step = fmt.Sprintf("%d microseconds", r.unit)
	}
	return fmt.Sprintf("(case when %s then %s else 'infinity' end)",
		l.isClosedSQL(column), pg.InstantSQL(column, r.toType, step, l.Env.Zone))
}

// ContainsSQL is true where the row of alias contains at, a timestamptz expression.
func (l *Layout) ContainsSQL(alias, at string) string {
	return fmt.Sprintf("(%[1]s >= %[2]s and (%[1]s < %[3]s or %[3]s = 'infinity'))", at, l.FromSQL(alias), l.ToSQL(alias))
}

// FastContainsSQL is a cheaper [Layout.ContainsSQL] that may be NULL or false for unusual rows. It is NULL where alias has no row.
func (l *Layout) FastContainsSQL(alias, at string) string {
	from, to := pg.InstantSQL(l.Housekeeping(ValidFrom).Of(alias), l.ranges.fromType, "", l.Env.Zone), l.ToSQL(alias)
	if r := &l.ranges; r.toType.Kind == value.Timestamptz && r.openEndWire != nil && !r.isInclusive {
		to = l.Housekeeping(ValidTo).Of(alias)
	}
	return fmt.Sprintf("(%[1]s >= %[2]s and %[1]s < %[3]s)", at, from, to)
}

// ForeignOpenEndSQL is true for the rows of alias with another tool's open end. The predicate last selects each member's last row.
func (l *Layout) ForeignOpenEndSQL(alias, last string) string {
	column := l.Housekeeping(ValidTo).Of(alias)
	return fmt.Sprintf("(case when %[1]s is null then %[2]t else %[3]s and %[4]s and %[5]s >= %[6]s end)",
		column, l.ranges.openEndWire != nil, l.isClosedSQL(column), last, l.ToSQL(alias), pg.Literal(Env{}.FormatTime(OpenEndThreshold)))
}

// isClosedSQL is true where column, the table's valid_to, is not the open end.
func (l *Layout) isClosedSQL(column string) string {
	if l.ranges.openEndWire == nil {
		return column + " is not null"
	}
	text, _ := l.ranges.toType.AppendText(nil, l.ranges.openEndWire, l.Env.Zone)
	return column + " <> " + pg.Literal(string(text))
}
