package dimension

import (
	"context"
	"fmt"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/history"
)

// parsePlaceholderValues returns the values of the setting placeholder, by their index in a [Row].
func (l *Layout) parsePlaceholderValues(ctx context.Context) (map[int][]byte, error) {
	placeholderValues := map[int][]byte{}
	for index, v := range l.Values {
		text, isGiven := l.Config.Placeholder[v.ConfigName]
		if !isGiven && v.Role == history.Type6 {
			text, isGiven = l.Config.Placeholder[v.Follows]
		}
		switch {
		case isGiven:
			var err error
			if placeholderValues[index], err = l.ParseValue(ctx, v.Column, text); err != nil {
				return nil, fmt.Errorf("placeholder: %w", err)
			}
		case v.Column.IsRequired() && v.Role != history.KeyPart:
			return nil, l.schemaMismatchError("a fact needs a placeholder or the unknown member, "+
				"but the column %s is NOT NULL and has no default; "+
				`give it a value under placeholder, such as placeholder = { %s = "..." }`, v.Column.Name, v.ConfigName)
		}
	}
	return placeholderValues, nil
}

// OnMiss returns the miss policy of lookup, whose default depends on whether the table can hold inferred versions.
func (l *Layout) OnMiss(lookup *config.Lookup) (config.OnMiss, error) {
	hasSource := l.Config.Source.IsSet()
	switch {
	case lookup.OnMiss == "" && hasSource && l.Has(Inferred) && l.Has(Current):
		return config.Infer, nil
	case lookup.OnMiss == "":
		return config.Park, nil
	case lookup.OnMiss != config.Infer:
		return lookup.OnMiss, nil
	case !hasSource:
		return "", l.schemaMismatchError(`on_miss = "infer" writes placeholders, but the dimension %s has no source, `+
			`so it is only read; choose "park", "unknown" or "null"`, l.Config.Name)
	case !l.Has(Inferred) && (l.HasRanges() || len(l.Config.Type0) > 0):
		return "", l.schemaMismatchError(`on_miss = "infer" needs a column that flags placeholders; ` +
			`add one and name it as layout.inferred, or choose "park"`)
	}
	return config.Infer, nil
}

// AddInferredVersion appends to e.After the inferred version for the time at, which none of its versions contains.
// key has the fact's key values. order is the version's [history.Version.Order].
func (l *Layout) AddInferredVersion(e *Edit, key [][]byte, at int64, order int) error {
	v, err := l.Rules.InferVersion(e.After, at)
	if err != nil {
		return fmt.Errorf("its time is before the setting beginning (%s) of the dimension %s, so no placeholder can cover it; "+
			"set an earlier beginning", l.Config.Beginning, l.Config.Name)
	}
	v.Order = order
	if v.Values == nil {
		v.Values = key
		if len(e.Member.Versions) > 0 {
			v.Values = e.Member.Versions[0].Values[:len(key)]
		}
	}
	e.After = append(e.After, v)
	return nil
}
