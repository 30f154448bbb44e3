package physical

import (
	"fmt"
	"strings"
)

// findFreeName returns stem, shortened if necessary, with suffix and, if isFree refuses that name, a number.
func findFreeName(stem, suffix string, isFree func(name string) (bool, error)) (string, error) {
	const maxNameBytes = 63
	for attempt := 1; ; attempt++ {
		ending := suffix
		if attempt > 1 {
			ending += fmt.Sprintf("_n%d", attempt)
		}
		name := strings.ToValidUTF8(stem[:min(len(stem), maxNameBytes-len(ending))], "") + ending
		if free, err := isFree(name); err != nil || free {
			return name, err
		}
	}
}
