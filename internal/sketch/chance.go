package sketch

import "math"

// SharedByChance is an upper estimate of how many sampled rows two unrelated deliveries would share.
//
// Rows with few distinct values are equal by chance. By the Good-Turing estimate, a further row equals
// one of a set with a probability of about the fraction of that set's rows that have an equal row.
// The result is 0 if the left set has no equal rows.
func (o Overlap) SharedByChance() int64 {
	if o.Left == 0 || o.Right == 0 {
		return 0
	}
	left, right := float64(o.Left), float64(o.Right)
	expected := min(float64(o.leftRepeats)/left*right, float64(o.rightRepeats+1)/right*left)
	const standardDeviations = 4
	return int64(expected + min(expected, standardDeviations*math.Sqrt(expected)))
}
