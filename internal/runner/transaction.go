package runner

import (
	"context"
	"errors"

	"github.com/starload/starload/internal/metadata"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/run"
)

// ErrSkipped is returned by [TableLoader.LoadDelivery] to roll the transaction back without a failure.
var ErrSkipped = errors.New("the delivery is skipped")

// Transaction is the transaction that loads one delivery, or maintains a table. It collects
// what must wait for the commit: results, and changes of in-memory state.
type Transaction struct {
	Tx     *pg.Tx
	Target *metadata.Target
	// Delivery is nil in [Runner.MaintainTable].
	Delivery *Delivery
	// Reread is the standing load that Delivery reads again, and Undone the undone load that --reload repeats. Each may be nil.
	Reread, Undone *metadata.File

	runner    *Runner
	entry     Entry
	tableName pg.Name
	ticket    *commitTicket
	// firstOwnRun is greater than the number of every run of the table before this call of the loader.
	firstOwnRun int64

	results []pendingResult
	// original is the earlier load whose rows the delivery turned out to have.
	original             *metadata.File
	errAfterCommit       error
	onCommit, onRollback []func()
}

// transact runs work on a copy of blank in a transaction with locks. It then calls the hooks, and reports the results.
func (r *Runner) transact(ctx context.Context, blank Transaction, locks []pg.Lock, work func(*Transaction) error) error {
	var t Transaction
	err := retryOnRestart(ctx, func() error {
		t = blank
		err := r.DB.runOnce(ctx, r.DB.withGlobalLock(locks), func(tx *pg.Tx) error {
			t.Tx = tx
			return work(&t)
		})
		hooks := t.onCommit
		if err != nil {
			hooks = t.onRollback
		}
		for _, hook := range hooks {
			hook()
		}
		return err
	})
	if errors.Is(err, ErrSkipped) {
		err = t.recordCopy(ctx)
	}
	if err != nil {
		return err
	}
	for _, result := range t.results {
		r.reportResult(result)
	}
	return t.errAfterCommit
}

// loadDelivery is the life cycle of a delivery between taking the locks and the commit.
func (t *Transaction) loadDelivery(ctx context.Context, loader TableLoader) error {
	table, err := loader.EnsureTable(ctx, t)
	if err != nil {
		return err
	}
	if err := t.ensureTarget(ctx, table); err != nil {
		return err
	}
	index, err := t.loadFileIndex(ctx)
	if err != nil {
		return err
	}
	earlier, err := index.findEarlierLoad(t.Delivery, t.entry)
	if err != nil {
		return err
	}
	if t.admitOrSkip(earlier) {
		// The file, or a copy of it, was loaded after the plan was made.
		if err := t.WaitForPredecessor(ctx); err != nil {
			return err
		}
		return index.saveRecognized(ctx)
	}
	if err := loader.LoadDelivery(ctx, t); err != nil {
		return err
	}
	if err := t.WaitForPredecessor(ctx); err != nil {
		return err
	}
	return t.Delivery.checkUnchanged()
}

func (t *Transaction) ensureTarget(ctx context.Context, table *pg.Table) (err error) {
	t.tableName = table.Name
	t.Target, err = metadata.EnsureTarget(ctx, t.Tx, t.entry.Name, table)
	return err
}

// loadFileIndex reads the records that concern the delivery: those of its paths, its as-of time and, if known, its digest.
func (t *Transaction) loadFileIndex(ctx context.Context) (*FileIndex, error) {
	paths := []string{t.Delivery.Name}
	var digest []byte
	for _, file := range t.Delivery.Files {
		paths = append(paths, file.Name)
		digest = file.digest
	}
	records, err := t.Target.ListRelatedFiles(ctx, t.Tx, paths, t.Delivery.AsOf, digest)
	return newFileIndex(t.Tx, t.Target.ID, t.runner.Config.Dir, records), err
}

// NewClassifier returns a classifier of the delivery against the runs that are committed now.
func (t *Transaction) NewClassifier(ctx context.Context) (*Classifier, error) {
	index, err := t.loadFileIndex(ctx)
	return &Classifier{tx: t.Tx, target: t.Target, delivery: t.Delivery, index: index}, err
}

// admitOrSkip decides on a delivery with the content of earlier, which may be nil.
// It either adds the result "skipped" and returns true, or sets Reread or Undone.
func (t *Transaction) admitOrSkip(earlier *metadata.File) (isSkipped bool) {
	switch {
	case earlier == nil:
	case t.Delivery.isForced && !earlier.Undone:
		t.Reread = earlier
	case earlier.IsStanding() && earlier.Run >= t.firstOwnRun, t.runner.Overrides.ShouldSkip(earlier):
		// What this very call has loaded is not read again, whatever the flags.
		t.AddSkipped(t.Delivery.AsOf, earlier)
		return true
	case earlier.Undone:
		t.Undone = earlier
	default:
		t.Reread = earlier
		t.runner.Reporter.ReportFlagUsed(run.FlagReplace)
		t.runner.Reporter.ReportFlagUsed(run.FlagReload)
	}
	return false
}

// SkipDuplicate handles a delivery whose rows turned out to be those of earlier, which may be nil.
// It returns [ErrSkipped], unless a flag asks to load them again: then it sets Reread or Undone.
func (t *Transaction) SkipDuplicate(earlier *metadata.File) error {
	if !t.admitOrSkip(earlier) {
		return nil
	}
	t.original = earlier
	return ErrSkipped
}

// recordCopy follows the rollback of a skipped delivery. It records a duplicate file under the run that has its rows,
// so that the next load does not parse it.
func (t *Transaction) recordCopy(ctx context.Context) error {
	if err := t.WaitForPredecessor(ctx); err != nil {
		return err
	}
	files := t.Delivery.DescribeFiles()
	if t.original == nil || len(files) == 0 || files[0].Digest == nil {
		return nil
	}
	files[0].Run = t.original.Run
	files[0].IsCopy = true
	return t.runner.DB.InTx(ctx, func(tx *pg.Tx) error { return metadata.RecordFiles(ctx, tx, t.Target.ID, files) })
}

// AddSkipped adds the result "skipped" for the rows of the delivery with the as-of time asOf, which earlier has loaded.
func (t *Transaction) AddSkipped(asOf int64, earlier *metadata.File) {
	skipped := SkippedDelivery{&Delivery{Name: t.Delivery.Name, AsOf: asOf}, earlier}
	t.results = append(t.results, t.runner.newSkippedResult(t.entry, t.tableName, skipped))
}

// AddResult adds a result for which no run is recorded.
func (t *Transaction) AddResult(result run.Result) {
	t.results = append(t.results, pendingResult{result: result})
}

// FindLastRun returns the highest run number among the results so far, or 0.
func (t *Transaction) FindLastRun() (last int64) {
	for _, pending := range t.results {
		last = max(last, pending.result.Run)
	}
	return last
}

// StartRun allocates the next run number. The run has the delivery's name and as-of time, and no counts.
func (t *Transaction) StartRun(ctx context.Context) (*metadata.Run, error) {
	started, err := metadata.StartRun(ctx, t.Tx, t.runner.Env.IsDryRun)
	if err != nil {
		return nil, err
	}
	started.Kind = t.entry.Kind
	started.Name = t.entry.Name
	started.Table = t.tableName.String()
	started.Target = t.Target.ID
	if t.Delivery != nil {
		started.Source = t.Delivery.Name
		started.AsOf = t.runner.Env.Time(t.Delivery.AsOf)
	}
	t.ticket.markStarted()
	return started, nil
}

// RecordRun computes the count Unchanged of finished, writes it to the run log, and adds its result.
func (t *Transaction) RecordRun(ctx context.Context, finished *metadata.Run) error {
	finished.Unchanged = finished.Read - finished.Loaded - finished.Parked - finished.Rejected - finished.Filtered
	if err := finished.Record(ctx, t.Tx); err != nil {
		return err
	}
	t.AddResult(finished.Result)
	return nil
}

// WaitForPredecessor waits until the table's earlier deliveries have committed, and returns the error of the first that failed.
func (t *Transaction) WaitForPredecessor(ctx context.Context) error {
	return t.ticket.waitForPredecessor(ctx)
}

// FailAfterCommit makes err the delivery's error, although the transaction commits and its results are reported.
func (t *Transaction) FailAfterCommit(err error) { t.errAfterCommit = err }

// OnCommit registers a function to call after the commit, before the results are reported.
func (t *Transaction) OnCommit(hook func()) { t.onCommit = append(t.onCommit, hook) }

// OnRollback registers a function to call if the transaction fails, is skipped with [ErrSkipped], or restarts.
func (t *Transaction) OnRollback(hook func()) { t.onRollback = append(t.onRollback, hook) }
