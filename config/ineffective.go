package config

import (
	"fmt"
	"strings"
)

// listIneffectiveSettings describes each setting that cannot take effect. The defaults must not have been filled in.
func (c *Config) listIneffectiveSettings(scope errorScope) (warnings []string) {
	add := func(entry errorScope, reasons settingReasons) {
		for _, setting := range sortedKeys(reasons) {
			warnings = append(warnings, fmt.Sprintf("%s%s has no effect %s; remove it", entry.prefix, setting, reasons[setting]))
		}
	}
	for i, d := range c.Dimensions {
		entry := scope.enterEntry("dimension", d.Name, i)
		add(entry, d.findIneffectiveSettings())
		add(entry.enterTable("source"), d.Source.findIneffectiveSettings())
	}
	for i, f := range c.Facts {
		entry := scope.enterEntry("fact", f.Name, i)
		add(entry, f.findIneffectiveSettings())
		add(entry.enterTable("source"), f.Source.findIneffectiveSettings())
	}
	return warnings
}

// settingReasons maps a setting to the circumstance in which it has no effect.
type settingReasons map[string]string

func (reasons settingReasons) addIfSet(reason string, isSet map[string]bool) {
	for setting, set := range isSet {
		if set {
			reasons[setting] = reason
		}
	}
}

func (d *Dimension) findIneffectiveSettings() settingReasons {
	reasons := settingReasons{}
	isSet := map[string]bool{"max_deletes": d.MaxDeletes != "", "max_changes": d.MaxChanges != ""}
	switch {
	case !d.Source.IsSet():
		isSet["max_rejects"] = d.MaxRejects != ""
		isSet["strategy"] = d.Strategy != ""
		isSet["effective"] = d.Effective != ""
		isSet["sequence"] = d.Sequence != ""
		isSet["deleted_when"] = d.DeletedWhen.Column != ""
		reasons.addIfSet("without a source", isSet)
	case strings.EqualFold(string(d.Feed), string(Changes)):
		reasons.addIfSet(`with feed = "changes", since it limits only snapshots`, isSet)
	}
	if d.Type1Scope != "" && len(d.Type1) == 0 && d.Source.IsSet() {
		reasons["type1_scope"] = "without type1 columns"
	}
	return reasons
}

func (f *Fact) findIneffectiveSettings() settingReasons {
	reasons := settingReasons{}
	if f.ForeignKeys && len(f.Lookups) == 0 {
		reasons["foreign_keys"] = "without a lookup"
	}
	return reasons
}

func (s Source) findIneffectiveSettings() settingReasons {
	reasons := settingReasons{}
	isSet := map[string]bool{"trim": s.Trim != nil, "delimiter": s.Delimiter != ""}
	switch format := s.FormatOf(s.Path); {
	case s.Table != "" || s.Query != "":
		isSet["null"] = len(s.Null) > 0
		reasons.addIfSet("on a table or query", isSet)
	case format == "parquet":
		isSet["null"] = len(s.Null) > 0
		isSet["encoding"] = s.Encoding != ""
		reasons.addIfSet("on Parquet", isSet)
	case format == "jsonl":
		reasons.addIfSet("on JSON Lines", isSet)
	}
	return reasons
}
