package dimension

import (
	"context"
	"errors"
	"fmt"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/history"
	"github.com/starload/starload/internal/pg"
)

// UnknownKey returns the unknown member's surrogate key, or nil if layout.unknown does not fit the column.
func (l *Layout) UnknownKey() []byte { return l.unknownKey }

// HasUnknownMember reports whether the table has the unknown member's row.
func (r Reader) HasUnknownMember(ctx context.Context) (found bool, err error) {
	l := r.Layout
	if l.unknownKey == nil {
		return false, nil
	}
	err = r.Tx.ForEachRawRow(ctx, pg.Statement{
		SQL:        fmt.Sprintf("select 1 from %s where %s = $1::%s limit 1", l.Table.SQL(), l.Surrogate.SQL(), l.Surrogate.Type.Name),
		Parameters: [][]byte{l.unknownKey},
	}, func([][]byte) error { found = true; return nil })
	return found, err
}

// InsertUnknownMember inserts the unknown member's row, which spans all time.
func (w *Writer) InsertUnknownMember(ctx context.Context) error {
	l := w.layout
	placeholderValues, err := l.parsePlaceholderValues(ctx)
	if err != nil {
		return err
	}
	v := history.Version{From: l.Rules.Beginning, To: history.MaxTime, Current: true, Links: history.Links{Number: 1}}
	v.Surrogate, _ = l.Surrogate.Type.Int(l.unknownKey)
	v.Links.Latest = v.Surrogate
	for part := range l.Keys.Len() {
		if c := l.Keys.Column(part); placeholderValues[part] == nil && c.NotNull {
			if placeholderValues[part], err = l.findSentinelKey(ctx, c); err != nil {
				return err
			}
		}
	}
	if l.Has(LookupHash) {
		placeholderValues[l.housekeepingIndexes[LookupHash]] = make([]byte, lookupHashSize)
	}
	_, err = w.copyRows(ctx, []*history.Version{&v}, placeholderValues)
	if dataError, isDataError := pg.AsDataError(err); isDataError {
		return l.schemaMismatchError("it refuses the unknown member (%s); give values that it accepts under placeholder, "+
			"or add the row with the key %s yourself",
			dataError.Cause(), l.Config.Layout.Unknown)
	}
	if err != nil {
		return err
	}
	added, err := w.newReader().readFingerprintWhere(ctx, fmt.Sprintf("d.%s = %d", l.Surrogate.SQL(), v.Surrogate), false)
	if err == nil && added.Rows == 0 {
		return l.schemaMismatchError("a trigger or rule drops the unknown member or changes its surrogate key; "+
			"add the row with the key %s yourself", l.Config.Layout.Unknown)
	}
	w.delta = w.delta.Plus(added)
	w.hasWritten = true
	return err
}

// findSentinelKey returns a value that no source should use, for the unknown member in the NOT NULL key column c.
func (l *Layout) findSentinelKey(ctx context.Context, c *pg.Column) (wire []byte, err error) {
	for _, text := range []string{"(unknown)", "-1", "?", "0001-01-01", "00000000-0000-0000-0000-000000000000"} {
		if wire, err = l.ParseValue(ctx, c, text); !errors.Is(err, fault.ErrUsage) {
			return wire, err
		}
	}
	return nil, l.schemaMismatchError("the unknown member needs a key, as the column %s is NOT NULL; give it one under placeholder", c.Name)
}
