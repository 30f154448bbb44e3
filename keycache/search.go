package keycache

// search is a binary search in progress. Its result is among the stepCount steps from firstStep on.
type search struct {
	history              history
	time                 int64
	firstStep, stepCount int
	// resultIndex is the index of the search's result in the batch.
	resultIndex int
}

// searchGroup interleaves the searches of up to groupSize long histories. Each search prefetches what
// it reads next and yields to the others, so that their cache misses overlap.
type searchGroup struct {
	searches [groupSize]search
	count    int
}

// add queues a search of h, which must not be empty.
func (g *searchGroup) add(h history, time int64, resultIndex int) {
	g.searches[g.count] = search{history: h, time: time, resultIndex: resultIndex}
	g.count++
	last := h.len() - 1
	prefetch(h.startPointer(last), h.startPointer(h.firstRecentStep()))
}

// findSurrogates sets surrogates[resultIndex] for each queued search as [history.findSurrogate] would, and empties the group.
func (g *searchGroup) findSurrogates(surrogates []int64) {
	searches := g.searches[:g.count]
	g.count = 0
	// The first activeCount elements of active are the indexes of the unfinished searches.
	var active [groupSize]uint8
	activeCount := 0
	for i := range searches {
		s := &searches[i]
		s.firstStep, s.stepCount = s.history.boundSearch(s.time)
		s.prefetchNextRead()
		active[activeCount] = uint8(i)
		activeCount += oneIf(s.stepCount > recentSteps)
	}
	for activeCount > 0 {
		previous := active[:activeCount]
		activeCount = 0
		for _, i := range previous {
			s := &searches[i]
			s.firstStep, s.stepCount = s.history.halveRange(s.time, s.firstStep, s.stepCount)
			s.prefetchNextRead()
			active[activeCount] = i
			activeCount += oneIf(s.stepCount > recentSteps)
		}
	}
	for i := range searches {
		s := &searches[i]
		surrogates[s.resultIndex] = s.history.searchRange(s.time, s.firstStep, s.stepCount)
	}
}

// prefetchNextRead prefetches the middle start of a long range, or all the starts and surrogates of a short one.
func (s *search) prefetchNextRead() {
	h := &s.history
	if s.stepCount > recentSteps {
		middle := h.startPointer(s.firstStep + s.stepCount>>1)
		prefetch(middle, middle)
	} else if s.stepCount > 0 {
		last := s.firstStep + s.stepCount - 1
		prefetch(h.startPointer(s.firstStep), h.startPointer(last))
		prefetch(h.surrogatePointer(s.firstStep), h.surrogatePointer(last))
	}
}

func (h history) startPointer(i int) *byte { return &h.data[i*startSize] }

func (h history) surrogatePointer(i int) *byte {
	return &h.data[h.len()*startSize+i*4<<(h.encodedSteps&1)]
}

func (h history) firstRecentStep() int { return max(h.len()-recentSteps, 0) }

// boundSearch returns a range that contains the last step that starts no later than t. It is empty if there is no such step.
// Most facts are recent, so it tries the last steps first.
func (h history) boundSearch(t int64) (firstStep, stepCount int) {
	n, recent := h.len(), h.firstRecentStep()
	switch {
	case t < h.start(0):
		return 0, 0
	case t >= h.start(n-1):
		return n - 1, 1
	case t >= h.start(recent):
		return recent, n - 1 - recent
	default:
		return 0, recent
	}
}

// halveRange returns the half of a range that contains the last step that starts no later than t.
func (h history) halveRange(t int64, firstStep, stepCount int) (newFirstStep, newStepCount int) {
	half := stepCount >> 1
	return firstStep + half&-oneIf(h.start(firstStep+half) <= t), stepCount - half
}

// searchRange returns the surrogate of the range's last step that starts no later than t, or [Miss] if the range is empty.
func (h history) searchRange(t int64, firstStep, stepCount int) int64 {
	if stepCount == 0 {
		return Miss
	}
	for stepCount > 1 {
		firstStep, stepCount = h.halveRange(t, firstStep, stepCount)
	}
	return h.surrogate(firstStep)
}

// findSurrogate returns the surrogate of the last step that starts no later than t.
func (h history) findSurrogate(t int64) int64 {
	if h.len() == 0 {
		return Miss
	}
	firstStep, stepCount := h.boundSearch(t)
	return h.searchRange(t, firstStep, stepCount)
}
