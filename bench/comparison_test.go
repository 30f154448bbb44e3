package bench

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	rounds   = flag.Int("rounds", 3, "runs of each candidate")
	scale    = flag.Float64("scale", 1, "multiplies the size of every workload")
	huge     = flag.Bool("huge", false, "add the shapes of ten times the usual size")
	excluded = flag.String("without", "", "candidates to leave out, separated by commas")
)

// applyScale applies -scale to a size.
func applyScale(n int) int { return max(min(n, 10), int(float64(n)**scale)) }

// appendIfHuge appends more to usual if -huge is set.
func appendIfHuge[T int | sizeAndBudget](usual []T, more ...T) []T {
	if *huge {
		return append(usual, more...)
	}
	return usual
}

// metrics maps a unit to its measured value.
type metrics map[string]float64

// candidate is one implementation in a comparison. Only run is timed.
type candidate struct {
	name string
	// prepare, if set, is called before each run.
	prepare func()
	// run may return additional metrics.
	run func() metrics
	// counters, if set, is read before and after each run, and the differences are added to the run's metrics.
	counters func() metrics
	// result returns a checksum of the output of the runs.
	result func() string
}

// comparison is one workload and its candidates. Ratios are relative to the first candidate.
type comparison struct {
	rows int
	// generateInput, if set, is called before each round.
	generateInput func()
	// quiesce, if set, completes background work, such as a checkpoint, before each run.
	quiesce    func()
	candidates []candidate
}

// samples maps each candidate's name to its metrics, one entry for each round.
type samples map[string][]metrics

// runComparison runs c as a benchmark, and reports the medians.
func runComparison(b *testing.B, c comparison) {
	b.Helper()
	c.candidates = slices.DeleteFunc(c.candidates, func(one candidate) bool {
		return slices.Contains(strings.Split(*excluded, ","), one.name)
	})
	if len(c.candidates) == 0 {
		b.Skip("-without leaves no candidate")
	}
	all := samples{}
	for b.Loop() {
		for round := range *rounds {
			c.runRound(round, all)
		}
	}
	c.requireEqualResults(b)
	first := all.computeMedians(c.candidates[0].name)["sec"]
	b.ReportMetric(first*1e9, "ns/op")
	b.ReportMetric(float64(c.rows), "rows")
	for name := range all {
		medians := all.computeMedians(name)
		medians["ratio"] = medians["sec"] / first
		for unit, value := range medians {
			b.ReportMetric(value, name+"."+unit)
		}
	}
}

// runRound runs each candidate once, in an order that round rotates, and adds the metrics to into.
func (c comparison) runRound(round int, into samples) {
	callIfSet(c.generateInput)
	for i := range c.candidates {
		one := c.candidates[(i+round)%len(c.candidates)]
		callIfSet(one.prepare)
		callIfSet(c.quiesce)
		into[one.name] = append(into[one.name], one.runOnce())
	}
}

func callIfSet(optional func()) {
	if optional != nil {
		optional()
	}
}

func (c candidate) runOnce() metrics {
	count := c.counters
	if count == nil {
		count = func() metrics { return nil }
	}
	before := count()
	start := time.Now()
	own := c.run()
	elapsed := time.Since(start)
	after := count()
	measurements := metrics{"sec": elapsed.Seconds()}
	maps.Copy(measurements, own)
	for unit := range after {
		measurements[unit] = after[unit] - before[unit]
	}
	return measurements
}

// requireEqualResults fails unless all candidates have the same result.
func (c comparison) requireEqualResults(tb testing.TB) {
	tb.Helper()
	first := c.candidates[0]
	expected := first.result()
	for _, other := range c.candidates[1:] {
		if got := other.result(); got != expected {
			tb.Errorf("the results differ: %s has %s, %s has %s", first.name, expected, other.name, got)
		}
	}
}

func (s samples) computeMedians(candidate string) metrics {
	byUnit := map[string][]float64{}
	for _, measurements := range s[candidate] {
		for unit, value := range measurements {
			byUnit[unit] = append(byUnit[unit], value)
		}
	}
	medians := metrics{}
	for unit, values := range byUnit {
		medians[unit] = computeMedian(values)
	}
	return medians
}

func computeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
