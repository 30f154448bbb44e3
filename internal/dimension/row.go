package dimension

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

// Row is a dimension row in binary form: the values, the surrogate key, the housekeeping
// columns and, if it was read for writing, its hash in the fingerprint.
type Row [][]byte

func (l *Layout) getSurrogate(row Row) []byte { return row[len(l.Values)] }

func (l *Layout) getRowHash(row Row) int64 { return pg.DecodeBigint(row[len(l.columns)]) }

// isSpecialMember reports whether row is a reserved row, such as the unknown member. Loading ignores those.
func (l *Layout) isSpecialMember(row Row) bool {
	wire := l.getSurrogate(row)
	if wire == nil || bytes.Equal(wire, l.unknownKey) {
		return true
	}
	n, isInt := l.Surrogate.Type.Int(wire)
	return isInt && n <= 0 && l.HasNumericKeys()
}

// decodeRange reads the surrogate key, range and current flag of row. It fails if they violate the layout.
func (l *Layout) decodeRange(row Row) (v history.Version, err error) {
	v.From, v.To = history.MinTime, history.MaxTime
	var ok bool
	if l.HasNumericKeys() {
		if v.Surrogate, ok = l.Surrogate.Type.Int(l.getSurrogate(row)); !ok {
			return v, l.layoutViolationError("a surrogate key that is no whole number", "Correct it", row)
		}
	}
	if v.Current, ok = l.decodeFlag(Current, row); !ok {
		return v, l.invalidFlagError(Current, row)
	}
	if !l.HasRanges() {
		return v, nil
	}
	if v.From, ok = l.ranges.decodeStart(row[l.housekeepingIndexes[ValidFrom]]); !ok {
		return v, l.layoutViolationError("a start that is no date", "Correct it", row)
	}
	if v.To, ok = l.ranges.decodeEnd(row[l.housekeepingIndexes[ValidTo]]); !ok || v.Current && v.To != history.MaxTime {
		return v, l.foreignOpenEndError(row)
	}
	return v, nil
}

// decodeVersion reads all of row. The version shares the row's values.
func (l *Layout) decodeVersion(row Row) (history.Version, error) {
	v, err := l.decodeRange(row)
	if err != nil {
		return v, err
	}
	v.Values = history.Values(row[:len(l.Values):len(l.Values)])
	var isSet [housekeepingCount]bool
	for _, f := range []HousekeepingColumn{Deleted, Inferred, LogicallyDeleted, Active, IsInsert, IsUpdate} {
		var ok bool
		if isSet[f], ok = l.decodeFlag(f, row); !ok {
			return v, l.invalidFlagError(f, row)
		}
	}
	v.Inferred = isSet[Inferred]
	switch {
	case isSet[LogicallyDeleted]:
		v.DeleteKind = history.ByFlag
	case isSet[Deleted], l.Has(Active) && !l.Has(Deleted) && !isSet[Active] && row[l.housekeepingIndexes[Active]] != nil:
		v.DeleteKind = history.ByAbsence
		if !l.HasRanges() {
			v.DeleteKind = history.ByFlag
		}
	}
	if !l.Has(Current) {
		v.Current = v.To == history.MaxTime && v.DeleteKind == history.NotDeleted && (!v.Inferred || v.From <= l.Rules.Beginning)
	}
	v.Links = history.Links{Number: l.decodeNumber(VersionNumber, row), Previous: l.decodeNumber(Previous, row),
		Next: l.decodeNumber(Next, row), Latest: l.decodeNumber(Latest, row)}
	if !l.Has(VersionNumber) && (isSet[IsInsert] || isSet[IsUpdate]) {
		v.Links.Number = 2
		if isSet[IsInsert] {
			v.Links.Number = 1
		}
	}
	return v, l.checkLookupHash(row)
}

// decodeNumber reads column f of row. NULL, and a column that the table lacks, are 0.
func (l *Layout) decodeNumber(f HousekeepingColumn, row Row) int64 {
	if !l.Has(f) || row[l.housekeepingIndexes[f]] == nil {
		return 0
	}
	n, _ := l.Housekeeping(f).Type.Int(row[l.housekeepingIndexes[f]])
	return n
}

// rowEncoder converts versions to rows, which it allocates in arena. err is the first error.
type rowEncoder struct {
	layout               *Layout
	runNumber, writtenAt int64
	arena                pg.Arena
	scratch              []byte
	err                  error
}

// encodeCell returns the binary form of n in column f, as [Layout.getExpectedValue] gives it.
func (e *rowEncoder) encodeCell(f HousekeepingColumn, n int64) []byte {
	c := e.layout.Housekeeping(f)
	if c.Type.Kind == value.Timestamp && (f == ValidFrom || f == ValidTo) && e.err == nil {
		e.err = e.layout.requireUnambiguous(c, n)
	}
	switch {
	case e.layout.housekeeping[f].Kind == config.FlagColumn:
		return e.layout.flagEncodings[f][n]
	case f == ValidTo && n == history.MaxTime:
		return e.layout.ranges.openEndWire
	case f == ValidTo:
		e.scratch = e.layout.ranges.appendEnd(e.scratch[:0], n)
	case e.layout.housekeeping[f].Kind == config.TimeColumn:
		e.scratch = c.Type.AppendInstant(e.scratch[:0], n, e.layout.Env.Zone)
	case n == 0 && !c.NotNull:
		return nil
	default:
		return e.encodeInteger(c, n)
	}
	return e.arena.Clone(e.scratch)
}

func (e *rowEncoder) encodeInteger(c *pg.Column, n int64) []byte {
	var err error
	if e.scratch, err = c.Type.AppendInt(e.scratch[:0], n); err != nil && e.err == nil {
		e.err = fmt.Errorf("column %s of %s cannot hold %d. %s", c.Name, e.layout.Table.Name, n, e.layout.Table.WideningAdvice(c))
	}
	return e.arena.Clone(e.scratch)
}

// encodeNewRow returns the row to insert for v.
func (e *rowEncoder) encodeNewRow(v *history.Version) Row {
	row := Row(e.arena.NewRow(len(e.layout.columns)))
	copy(row, v.Values)
	row[len(e.layout.Values)] = e.encodeInteger(e.layout.Surrogate, v.Surrogate)
	for f := range housekeepingCount {
		if !e.layout.Has(f) {
			continue
		}
		switch n, isDerived := e.layout.getExpectedValue(f, v); {
		case isDerived:
			row[e.layout.housekeepingIndexes[f]] = e.encodeCell(f, n)
		case f == InsertRun, f == UpdateRun && e.layout.Housekeeping(f).NotNull:
			row[e.layout.housekeepingIndexes[f]] = e.encodeCell(f, e.runNumber)
		case f == WrittenAt:
			row[e.layout.housekeepingIndexes[f]] = e.encodeCell(f, e.writtenAt)
		case f == LookupHash:
			row[e.layout.housekeepingIndexes[f]] = e.layout.computeLookupHash(row)
		}
	}
	return row
}

// encodeChangedRow returns row, which stores before, changed to store after. It returns nil if nothing differs.
// Cells whose meaning is unchanged keep their bytes. If fillsNulls is true, NULL housekeeping cells get their values too.
func (e *rowEncoder) encodeChangedRow(row Row, before, after *history.Version, fillsNulls bool) Row {
	var next Row
	set := func(column int, wire []byte) {
		if (wire == nil) == (row[column] == nil) && bytes.Equal(wire, row[column]) {
			return
		}
		if next == nil {
			next = e.arena.NewRow(len(row))
			copy(next, row)
		}
		next[column] = wire
	}
	for i := e.layout.Keys.Len(); i < len(after.Values); i++ {
		set(i, after.Values[i])
	}
	for f := range housekeepingCount {
		if !e.layout.Has(f) {
			continue
		}
		missing := fillsNulls && row[e.layout.housekeepingIndexes[f]] == nil && f != ValidFrom
		old, _ := e.layout.getExpectedValue(f, before)
		if n, isDerived := e.layout.getExpectedValue(f, after); isDerived && (n != old || missing) {
			set(e.layout.housekeepingIndexes[f], e.encodeCell(f, n))
		} else if f == LookupHash && missing {
			set(e.layout.housekeepingIndexes[f], e.layout.computeLookupHash(row))
		}
	}
	return next
}

// stampRow sets update_run and written_at in a changed row.
func (e *rowEncoder) stampRow(row Row) {
	if e.layout.Has(UpdateRun) {
		row[e.layout.housekeepingIndexes[UpdateRun]] = e.encodeCell(UpdateRun, e.runNumber)
	}
	if e.layout.Has(WrittenAt) {
		row[e.layout.housekeepingIndexes[WrittenAt]] = e.encodeCell(WrittenAt, e.writtenAt)
	}
}

const (
	lookupHashSize = 20
	// unitSeparator stands between the parts of a key.
	unitSeparator = 0x1f
)

// computeLookupHash returns a prefix of the SHA-256 of the key's text, or nil if a part of the key is NULL.
func (l *Layout) computeLookupHash(row Row) []byte {
	text := make([]byte, 0, 64)
	for i := range l.Keys.parts {
		p := &l.Keys.parts[i]
		wire := row[i]
		if i > 0 {
			text = append(text, unitSeparator)
		}
		switch {
		case wire == nil:
			return nil
		case p.form == asText:
			text = l.Keys.AppendPart(text, i, wire)
			text = text[:len(text)-1]
		case p.form == asNumeric:
			text, _ = value.NumericType.AppendText(text, value.NumericFromKey(value.AppendNumericKey(nil, wire)), nil)
		default:
			text, _ = p.column.Type.AppendText(text, wire, nil)
		}
	}
	sum := sha256.Sum256(text)
	return sum[:lookupHashSize]
}

// IsMemberSQL is true for the rows of alias that have a complete key and are not reserved, as the unknown member is.
func (l *Layout) IsMemberSQL(alias string) string {
	surrogate := l.Surrogate.Of(alias)
	conditions := []string{surrogate + " is not null"}
	for _, part := range l.Keys.parts {
		conditions = append(conditions, part.column.Of(alias)+" is not null")
	}
	if l.HasNumericKeys() {
		conditions = append(conditions, surrogate+" > 0")
	}
	if l.unknownKey != nil {
		conditions = append(conditions, surrogate+" <> "+pg.Literal(l.Config.Layout.Unknown))
	}
	return "(" + strings.Join(conditions, " and ") + ")"
}
