package source

import "slices"

// findHeaderByShape selects a header without expected names. rowsByDelimiter has the first rows for each
// candidate delimiter; the delimiter under which most rows have the same field count wins.
func findHeaderByShape(rowsByDelimiter [][]headerCandidate) headerCandidate {
	var best headerCandidate
	if len(rowsByDelimiter[0]) > 0 {
		best = rowsByDelimiter[0][0]
	}
	var bestWidth, bestCount int
	for _, rows := range rowsByDelimiter {
		width, count := findModalWidth(rows)
		if width < 2 || count < bestCount || count == bestCount && width <= bestWidth {
			continue
		}
		best = findFirstBelowTitles(rows, width)
		bestWidth = width
		bestCount = count
	}
	return best
}

// findModalWidth returns the most frequent field count of rows, and its frequency.
func findModalWidth(rows []headerCandidate) (width, count int) {
	counts := make(map[int]int)
	for _, r := range rows {
		n := len(r.names)
		counts[n]++
		if counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// findFirstBelowTitles returns the first row that has width fields and, unlike a padded title, is mostly filled. If
// that row has numbers, it may be data below a narrower header, which is then returned.
func findFirstBelowTitles(rows []headerCandidate, width int) headerCandidate {
	first := max(0, slices.IndexFunc(rows, func(h headerCandidate) bool { return len(h.names) >= width && 2*h.countFilled() > width }))
	for _, h := range slices.Backward(rows[:first+1]) {
		if h.countFilled() > 1 && !slices.ContainsFunc(h.names, startsWithDigit) {
			return h
		}
	}
	return rows[first]
}

func (h headerCandidate) countFilled() (count int) {
	for _, name := range h.names {
		if name != "" {
			count++
		}
	}
	return count
}

func startsWithDigit(name string) bool { return name != "" && name[0] >= '0' && name[0] <= '9' }
