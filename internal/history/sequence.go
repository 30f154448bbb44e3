package history

import (
	"bytes"
	"slices"
)

// DropSuperseded orders change rows that have no time of their own, and were all given loadTime. It removes
// from observations those whose sequence is lower than that of the member's newest record from another load.
func (m *Member) DropSuperseded(observations []Observation, loadTime int64) []Observation {
	for _, newest := range slices.Backward(m.Records) {
		if newest.At != loadTime {
			return slices.DeleteFunc(observations, func(o Observation) bool { return bytes.Compare(o.Sequence, newest.Sequence) < 0 })
		}
	}
	return observations
}
