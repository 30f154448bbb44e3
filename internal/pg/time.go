package pg

import (
	"cmp"
	"fmt"

	"github.com/starload/starload/internal/value"
)

// HoldsTime reports whether type t can represent a time: as a timestamp, a date or a yyyymmdd number.
func HoldsTime(t value.Type) bool {
	return IsTimestamp(t) || t.Kind == value.Date || t.Kind == value.Int4 || t.Kind == value.Int8 || t.Kind == value.Numeric
}

// IsTimestamp reports whether t is timestamp or timestamptz.
func IsTimestamp(t value.Type) bool { return t.Kind == value.Timestamp || t.Kind == value.Timestamptz }

// fullZoneNames replaces the zone names that AT TIME ZONE reads as abbreviations, which have no daylight saving time.
var fullZoneNames = map[string]string{"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"}

// InstantSQL is [value.Type.Instant] in SQL, after adding an interval if that is not
// empty. It names the zone, as the workers of Citus do not share the session's.
func InstantSQL(expression string, t value.Type, interval string, zone *value.Zone) string {
	switch t.Kind {
	case value.Timestamp, value.Timestamptz:
	case value.Date:
		expression += "::timestamp"
	default:
		expression = fmt.Sprintf("make_date(%[1]s::int / 10000, %[1]s::int / 100 %% 100, %[1]s::int %% 100)::timestamp", expression)
	}
	if interval != "" {
		expression = fmt.Sprintf("(%s + interval '%s')", expression, interval)
	}
	if t.Kind == value.Timestamptz {
		return expression
	}
	name := zone.Location().String()
	return fmt.Sprintf("(%s at time zone %s)", expression, Literal(cmp.Or(fullZoneNames[name], name)))
}
