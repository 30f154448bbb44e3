package source

import (
	"cmp"
	"strings"
)

const decimalDigits = "0123456789"

// CompareNames orders paths naturally: runs of digits compare by value, so c_9 precedes c_10, and all else bytewise.
// It returns 0 only for equal strings; names that differ only in leading zeros are ordered bytewise.
func CompareNames(a, b string) int {
	for restA, restB := a, b; ; {
		numberA, afterA := cutNumber(restA)
		numberB, afterB := cutNumber(restB)
		var order int
		switch {
		case restA == "" || restB == "":
			return cmp.Or(cmp.Compare(len(restA), len(restB)), strings.Compare(a, b))
		case len(afterA) < len(restA) && len(afterB) < len(restB):
			order = cmp.Or(cmp.Compare(len(numberA), len(numberB)), strings.Compare(numberA, numberB))
			restA, restB = afterA, afterB
		default:
			order = cmp.Compare(restA[0], restB[0])
			restA, restB = restA[1:], restB[1:]
		}
		if order != 0 {
			return order
		}
	}
}

// cutNumber splits text after its leading digits, and returns those without leading zeros.
func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, decimalDigits)
	return strings.TrimLeft(text[:len(text)-len(rest)], "0"), rest
}
