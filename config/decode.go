package config

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2"

	"github.com/starload/starload/internal/identifier"
)

// literalSettings are stored as text, but also accept TOML's dates, numbers and booleans.
var literalSettings = []string{
	"beginning", "open_end", "unknown", "placeholder", "values", "null",
	"max_rejects", "max_deletes", "max_changes", "max_misses",
}

// decodeTable returns the settings of table that fit a field of the struct t, converted for mapstructure, and reports the others.
func decodeTable(scope errorScope, table map[string]any, t reflect.Type) map[string]any {
	fields := listSettingTypes(t)
	decoded := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		field, known := fields[name]
		if !known {
			reportUnknownSetting(scope, name, t)
			continue
		}
		s := settingDecoder{scope, name, slices.Contains(literalSettings, name)}
		if value := s.decodeValue(table[name], field); value != nil {
			decoded[name] = value
		}
	}
	return decoded
}

func listSettingTypes(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name := field.Tag.Get("mapstructure"); name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

// sections describes where the settings of each struct belong. In TOML a key belongs to the header above it, so a
// valid name in the wrong table is a common mistake.
var sections = []struct {
	table reflect.Type
	where string
}{
	{reflect.TypeFor[Config](), "at the top of the file, above the first [[table]]"},
	{reflect.TypeFor[Source](), `in a source, written with "source." before it`},
	{reflect.TypeFor[Dimension](), "directly under [[dimension]], above any [dimension.layout]"},
	{reflect.TypeFor[Layout](), "under [dimension.layout]"},
	{reflect.TypeFor[Fact](), "directly under [[fact]], above any [[fact.lookup]]"},
	{reflect.TypeFor[Lookup](), "under [[fact.lookup]]"},
}

func reportUnknownSetting(scope errorScope, name string, t reflect.Type) {
	known := slices.Sorted(maps.Keys(listSettingTypes(t)))
	var advice, elsewhere []string
	for _, section := range sections {
		if _, ok := listSettingTypes(section.table)[name]; ok {
			elsewhere = append(elsewhere, section.where)
		}
	}
	if len(elsewhere) > 0 {
		advice = append(advice, "it belongs "+strings.Join(elsewhere, ", or "))
	}
	closest := identifier.ClosestName(name, known)
	if closest != "" || len(elsewhere) == 0 {
		advice = append(advice, formatSuggestion(name, known))
	}
	scope.addProblem(formatKey(name), "unknown setting; %s", strings.Join(advice, "; or "))
	if closest != "" {
		scope.suppressProblems(closest)
	}
}

// formatKey quotes key only if it is empty or contains control characters or a backquote.
func formatKey(key string) string {
	if strconv.CanBackquote(key) && key != "" {
		return key
	}
	return strconv.Quote(key)
}

// settingDecoder converts the value of one TOML key. Each of its decode methods reports an invalid value and returns nil for it.
type settingDecoder struct {
	scope           errorScope
	name            string
	acceptsLiterals bool
}

// decodeValue converts value for a field of type t.
func (s settingDecoder) decodeValue(value any, t reflect.Type) any {
	switch {
	case t == reflect.TypeFor[Bytes]():
		return s.decodeBytes(value)
	case t == reflect.TypeFor[Duration]():
		return s.decodeDuration(value)
	case t == reflect.TypeFor[[]Index]():
		return s.decodeIndexes(value)
	case t.Kind() == reflect.String:
		return s.decodeText(value)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return s.decodeEntries(value, t.Elem())
	case t.Kind() == reflect.Slice:
		return s.decodeList(value)
	case t.Kind() == reflect.Map:
		return s.decodeMap(value, t.Elem())
	case t.Kind() == reflect.Struct:
		return s.decodeSubtable(value, t)
	case t == reflect.TypeFor[*int]():
		if _, ok := value.(int64); !ok {
			return s.reportMismatch(value, "a whole number, without quotes")
		}
		return value
	}
	if _, ok := value.(bool); !ok {
		return s.reportMismatch(value, "true or false, without quotes")
	}
	return value
}

func (s settingDecoder) decodeText(value any) any {
	if value == "" && s.name == "quote" && strings.HasSuffix(s.scope.prefix, "source.") {
		return s.reportInvalid(`is empty; write "none" for a file that quotes no values`)
	}
	if text, ok := value.(string); ok {
		return text
	}
	if s.acceptsLiterals {
		switch v := value.(type) {
		case time.Time:
			return v.Format(time.RFC3339Nano)
		case float64:
			return strconv.FormatFloat(v, 'f', -1, 64)
		case int64, bool, toml.LocalDate, toml.LocalDateTime, toml.LocalTime:
			return fmt.Sprint(v)
		}
	}
	return s.reportMismatch(value, "text in quotes")
}

// decodeList also accepts a single value as a list of one, unless it contains a comma.
func (s settingDecoder) decodeList(value any) any {
	items, ok := value.([]any)
	if text, isText := value.(string); isText && strings.Contains(text, ",") {
		return s.reportMismatch(value, `a list, such as ["a", "b"]`)
	}
	if !ok {
		items = []any{value}
	}
	var texts []any
	for _, item := range items {
		if text := s.decodeText(item); text != nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// decodeIndexes accepts a list whose elements are column names or lists of names, or a single name.
func (s settingDecoder) decodeIndexes(value any) any {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	var indexes []any
	for _, item := range items {
		if columns := s.decodeList(item); columns != nil {
			indexes = append(indexes, columns)
		}
	}
	return indexes
}

func (s settingDecoder) decodeMap(value any, element reflect.Type) any {
	table, ok := value.(map[string]any)
	if !ok {
		return s.reportMismatch(value, `a table, such as { column = "..." }`)
	}
	decoded := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		item := settingDecoder{s.scope.enterTable(s.name), formatKey(key), s.acceptsLiterals}
		if value := item.decodeValue(table[key], element); value != nil {
			decoded[key] = value
		}
	}
	return decoded
}

func (s settingDecoder) decodeSubtable(value any, t reflect.Type) any {
	table, ok := value.(map[string]any)
	if !ok {
		return s.reportMismatch(value, fmt.Sprintf(`a table, such as %s.%s = "..."`, s.name, t.Field(0).Tag.Get("mapstructure")))
	}
	return decodeTable(s.scope.enterTable(s.name), table, t)
}

func (s settingDecoder) decodeEntries(value any, t reflect.Type) any {
	expected := fmt.Sprintf("a list of tables, each headed [[%s]] in double brackets", s.name)
	if t == reflect.TypeFor[Lookup]() {
		expected = "a list of tables, each headed [[fact.lookup]] in double brackets"
	}
	items, ok := value.([]any)
	if !ok {
		return s.reportMismatch(value, expected)
	}
	entries := make([]any, len(items))
	for i, item := range items {
		table, ok := item.(map[string]any)
		if !ok {
			return s.reportMismatch(item, expected)
		}
		name, _ := table["name"].(string)
		entries[i] = decodeTable(s.scope.enterEntry(s.name, name, i), table, t)
	}
	return entries
}

func (s settingDecoder) decodeBytes(value any) any {
	size, err := humanize.ParseBytes(fmt.Sprint(value))
	if err != nil || size == 0 || size > math.MaxInt64 {
		return s.reportInvalid(`write a size above zero, such as "512MB" or "2GiB"`)
	}
	return Bytes(size)
}

func (s settingDecoder) decodeDuration(value any) any {
	length, err := time.ParseDuration(fmt.Sprint(value))
	if err != nil || length <= 0 {
		return s.reportInvalid(`write a duration above zero in hours, minutes or seconds, such as "26h" or "1h30m"`)
	}
	return length
}

// reportMismatch reports the kind of value but not value itself, which may be a connection string. It returns nil.
func (s settingDecoder) reportMismatch(value any, expected string) any {
	return s.reportInvalid(fmt.Sprintf("must be %s, not %s", expected, describeKind(value)))
}

// reportInvalid reports message, suppresses further problems of the setting, and returns nil.
func (s settingDecoder) reportInvalid(message string) any {
	s.scope.addProblem(s.name, "%s", message)
	s.scope.suppressProblems(s.name)
	return nil
}

func describeKind(value any) string {
	switch value.(type) {
	case string:
		return "text"
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return "a date or time"
}
