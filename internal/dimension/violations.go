package dimension

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
)

// layoutViolationError returns the refusal of stored rows that violate the layout. It shows the rows, and then advice.
func (l *Layout) layoutViolationError(violation, advice string, rows ...Row) error {
	var b strings.Builder
	fmt.Fprintf(&b, "table %s has %s; nothing was written", l.Table.Name, violation)
	for _, row := range rows {
		var cells []string
		for i, c := range l.columns {
			if i < l.Keys.Len() || i == len(l.Values) || i > len(l.Values) && (row[i] != nil || i == l.housekeepingIndexes[ValidTo]) {
				cells = append(cells, c.Name+" = "+l.formatValue(c, row[i]))
			}
		}
		b.WriteString("\n  " + strings.Join(cells, ", "))
	}
	return fault.Refused(fmt.Errorf("%s\n%s", &b, advice))
}

// formatValue formats a value of c for a message.
func (l *Layout) formatValue(c *pg.Column, wire []byte) string {
	if wire == nil {
		return "NULL"
	}
	text, isPrinted := c.Type.AppendText(nil, wire, l.Env.Zone)
	switch {
	case isTextual(c.Type):
		return strconv.Quote(string(wire))
	case isPrinted:
		return string(text)
	default:
		return fmt.Sprintf("%x", wire)
	}
}

func (l *Layout) foreignOpenEndError(row Row) error {
	found := "null"
	if wire := row[l.housekeepingIndexes[ValidTo]]; wire != nil {
		found = l.formatValue(l.Housekeeping(ValidTo), wire)
	}
	return l.layoutViolationError(fmt.Sprintf("a row that looks open but does not end at layout.open_end (%s)", l.Config.Layout.OpenEnd),
		fmt.Sprintf("If that is this table's open end, set open_end = %q under [dimension.layout]; else correct the row. "+
			"dimload verify lists them all", found), row)
}

func (l *Layout) invalidFlagError(f HousekeepingColumn, row Row) error {
	return l.layoutViolationError("a flag in "+l.Housekeeping(f).Name+" that is neither yes nor no",
		"Spell it as a boolean, 0 and 1, or Y and N, or name another column as layout."+l.housekeeping[f].Setting, row)
}

// checkLookupHash returns an error if row has a lookup hash that differs from the computed one.
func (l *Layout) checkLookupHash(row Row) error {
	if !l.Has(LookupHash) || row[l.housekeepingIndexes[LookupHash]] == nil ||
		bytes.Equal(row[l.housekeepingIndexes[LookupHash]], l.computeLookupHash(row)) {
		return nil
	}
	return l.layoutViolationError("a hash in "+l.Housekeeping(LookupHash).Name+" that another formula made",
		"Name a new column as layout.lookup_hash, which Starload adds and fills, or update this one to: "+l.LookupHashSQL(""), row)
}

// LookupHashSQL computes the lookup hash of the rows of alias.
func (l *Layout) LookupHashSQL(alias string) string {
	parts := make([]string, l.Keys.Len())
	for i := range parts {
		p := &l.Keys.parts[i]
		column := p.column.Of(alias)
		switch {
		case p.folder != nil:
			parts[i] = p.folder.foldSQL(column)
		case p.form == asNumeric:
			parts[i] = "trim_scale(" + column + ")::text"
		default:
			parts[i] = column + "::text"
		}
	}
	return fmt.Sprintf("substr(sha256(convert_to(%s, 'UTF8')), 1, %d)",
		strings.Join(parts, fmt.Sprintf(" || chr(%d) || ", unitSeparator)), lookupHashSize)
}

// compareByStart orders a member's versions. An empty one comes before a version with the same start.
func compareByStart(a, b *history.Version) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Surrogate, b.Surrogate))
}

// validateMember returns an error if m's versions, which are sorted by start, overlap or end with another tool's open end.
func (l *Layout) validateMember(m *Member) error {
	last := -1
	for i := range m.Versions {
		if m.Versions[i].IsEmpty() {
			continue
		}
		if last >= 0 && m.Versions[i].From < m.Versions[last].To {
			return l.layoutViolationError("versions of one member that overlap", l.getOverlapAdvice(), m.rows[last], m.rows[i])
		}
		last = i
	}
	if last >= 0 && isForeignOpenEnd(m.Versions[last].To) {
		return l.foreignOpenEndError(m.rows[last])
	}
	return nil
}

// isForeignOpenEnd reports whether the end of a member's last version looks like an open end other than the configured one.
func isForeignOpenEnd(lastEnd int64) bool {
	return lastEnd >= OpenEndThreshold && lastEnd != history.MaxTime
}

func (l *Layout) getOverlapAdvice() string {
	if !l.HasRanges() {
		return "A table without ranges holds one row for each key. Name its range columns as layout.valid_from and layout.valid_to, " +
			"or check the key setting"
	}
	return "Correct their ranges, or check the settings key and layout.end. dimload verify lists every overlap"
}
