package runner

import (
	"fmt"
	"slices"
	"sync"

	"github.com/starload/starload/run"
)

// Reporter calls the caller's [run.Events] one at a time, and collects the results. The zero value only collects.
type Reporter struct {
	events   run.Events
	isDryRun bool

	mutex   sync.Mutex
	results []run.Result
}

// Logf formats a message for OnMessage.
func (r *Reporter) Logf(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.events.OnMessage != nil {
		r.events.OnMessage(fmt.Sprintf(format, args...))
	}
}

// ReportProgress passes progress to OnProgress.
func (r *Reporter) ReportProgress(progress run.Progress) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.events.OnProgress != nil {
		r.events.OnProgress(progress)
	}
}

// ReportFlagUsed tells OnFlagUsed that flag has changed what the load does.
func (r *Reporter) ReportFlagUsed(flag run.Flag) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.events.OnFlagUsed != nil {
		r.events.OnFlagUsed(flag)
	}
}

// reportResult passes result to OnResult, and keeps it for [Reporter.ListResults].
func (r *Reporter) reportResult(result run.Result) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isDryRun && result.Status == run.Loaded {
		result.Run = 0
	}
	r.results = append(r.results, result)
	if r.events.OnResult != nil {
		r.events.OnResult(result)
	}
}

// ListResults returns the reported results, grouped by dimension or fact in the order of names.
func (r *Reporter) ListResults(names []string) []run.Result {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	slices.SortStableFunc(r.results, func(a, b run.Result) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	return r.results
}

// countChangedRows returns about how many rows the reported runs of the dimension or fact with this name have written or deleted.
func (r *Reporter) countChangedRows(name string) (count int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for i := range r.results {
		if result := &r.results[i]; result.Name == name && result.Status == run.Loaded {
			count += max(result.Loaded, result.Replaced) + result.Deleted + result.Rekeyed
		}
	}
	return count
}
