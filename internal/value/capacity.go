package value

import "strings"

// IsCapacityCause reports whether the cause of a bad value says that it is valid, but exceeds the length or range of its type.
func IsCapacityCause(cause string) bool {
	return strings.Contains(cause, "too long for ") || strings.Contains(cause, "out of range for ") ||
		strings.Contains(cause, "too large for ")
}
