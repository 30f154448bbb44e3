package operator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/run"
)

const (
	// declareKey and rereadDeliveries are the advice that is not a single flag.
	declareKey       = "key"
	rereadDeliveries = "--replace --reload"
	// maxAttemptCount bounds the commands for one export.
	maxAttemptCount = 8
)

// operator runs the commands. It knows what each export means, and learns what to do about a refusal only from its message.
type operator struct {
	random
	t         *testing.T
	counts    *eventCounts
	settings  *settings
	source    *sourceSystem
	warehouse *warehouse

	hasFactTable bool
	// rowCounts is the result of readFacts after the last command.
	rowCounts map[sale]int
	// loadedRuns are the fact runs of the current export, oldest first.
	loadedRuns []int64
	// hasSimilarFacts is true if distinct facts have been exported that their stored columns may not tell apart.
	hasSimilarFacts bool
	// keepsLoadedFiles is true if the current export only added files.
	keepsLoadedFiles bool
	// lastAction and stagingSQL are the last export or undo, and the last statements that filled the staging table.
	lastAction, stagingSQL string
}

func newOperator(t *testing.T, seed uint64, counts *eventCounts) *operator {
	// The source system has its own generator, so that a change in the operator's choices leaves most exports as they were.
	sourceRandom := random{rand.New(rand.NewPCG(seed, 1))}
	settings := newSettings(sourceRandom, seed)
	o := &operator{
		random: random{rand.New(rand.NewPCG(seed, 2))}, t: t, counts: counts,
		settings: settings, source: newSourceSystem(sourceRandom, settings), warehouse: newWarehouse(t),
	}
	if !settings.hasFiles() {
		o.warehouse.execSQL("create table staged (receipt integer, customer_id text, sold_at timestamptz, cents integer)")
	}
	return o
}

func (o *operator) beginAction(name string) {
	o.counts.add(name)
	o.lastAction = name
	o.warehouse.recordLine("\n# %s", name)
}

// publishExports writes the source system's state to the files and the staging table.
func (o *operator) publishExports() {
	o.warehouse.syncFiles(o.source.formatFiles())
	if statements := o.source.formatStagingSQL(); !o.settings.hasFiles() && statements != o.stagingSQL {
		o.stagingSQL = statements
		o.warehouse.execSQL(statements)
	}
}

// processNextExport has the source system export once, and ends with the fact table equal to all that it has exported.
func (o *operator) processNextExport() {
	before, hadKey := o.source.clone(), o.settings.hasKey
	kind := o.source.applyRandomExport()
	o.beginAction(kind.getEventName())
	if o.settings.hasFiles() && o.source.isOneIn(4) {
		o.source.exportNewDay() // a flag then applies to an ordinary delivery too
	}
	if o.source.customers.exportSnapshots(o.source.random, 3) {
		o.counts.add(eventLateSnapshot)
	}
	previousFiles := o.warehouse.files
	o.publishExports()
	o.keepsLoadedFiles = true
	for name, content := range previousFiles {
		o.keepsLoadedFiles = o.keepsLoadedFiles && o.warehouse.files[name] == content
	}
	o.hasSimilarFacts = o.hasSimilarFacts || kind.intent == addsSimilarFacts
	o.loadedRuns = nil
	if !o.loadFollowingAdvice(kind, before.exported) {
		o.withdrawExport(before)
		return
	}
	if hadKey == o.settings.hasKey && len(o.loadedRuns) > 0 && kind.intent != addsNothing && o.isOneIn(5) {
		o.undoAndReload(kind, before)
	}
}

// runLoad runs factload load, and reads the facts. It requires that a command that loaded no delivery changed none.
func (o *operator) runLoad(flags ...string) (cli.Document, string) {
	o.t.Helper()
	args := []string{"load", "--with-dimensions"}
	if o.settings.layout == asOfQuery {
		args = append(args, "--as-of", formatDay(o.source.asOfDay))
	}
	o.counts.add(eventCommand)
	document, stderr := o.warehouse.runProgram("factload", append(args, flags...)...)
	previousCounts, previousRunCount := o.rowCounts, len(o.loadedRuns)
	for _, result := range document.Results {
		if result.Kind == run.Fact && result.Status == run.Loaded {
			o.loadedRuns = append(o.loadedRuns, result.Run)
		}
	}
	o.rowCounts = o.readFacts()
	if len(o.loadedRuns) == previousRunCount && !maps.Equal(o.rowCounts, previousCounts) {
		o.t.Fatalf("after %q, a command that reports no loaded delivery changed the facts", o.lastAction)
	}
	return document, stderr
}

// loadFollowingAdvice loads until a command succeeds. It returns false if a refusal rightly has no advice that applies.
func (o *operator) loadFollowingAdvice(kind *exportKind, before map[int]sale, flags ...string) bool {
	o.t.Helper()
	for range maxAttemptCount {
		// The manual is true if with a key, only --replace removes the rows that a correction lacks.
		if o.settings.hasKey && kind.intent == removesFacts && len(flags) == 0 {
			flags = []string{"--replace"}
		}
		document, _ := o.runLoad(flags...)
		if document.OK {
			o.checkFacts(o.rowCounts, o.source.exported, o.source.exported)
			o.counts.add(eventConverged)
			return true
		}
		o.checkFacts(o.rowCounts, before, o.source.exported)
		choices := slices.DeleteFunc(o.parseAdvice(kind, document.Error),
			func(advice string) bool { return slices.Contains(flags, advice) })
		if len(choices) == 0 {
			if !o.isDeadEndAllowed(kind) {
				o.t.Fatalf("after %q, no advice applies with the flags %v:\n%s", o.lastAction, flags, document.Error)
			}
			return false
		}
		flags = o.applyAdvice(pickOne(o.random, choices...), flags)
	}
	o.t.Fatalf("after %q, %d commands that follow the advice were refused", o.lastAction, maxAttemptCount)
	return false
}

// parseAdvice returns what message offers and is true of the export. An advice that is listed twice is chosen more often.
func (o *operator) parseAdvice(kind *exportKind, message string) []string {
	offersReplace, offersAppend := strings.Contains(message, "\n  pass --replace"), strings.Contains(message, "\n  pass --append")
	var choices []string
	switch {
	case strings.Contains(message, rereadDeliveries):
		return []string{rereadDeliveries}
	case offersReplace:
		o.counts.add(eventReplaceOffered)
	case strings.Contains(message, "--force"):
		o.counts.add(eventForceOffered)
		return []string{"--force"}
	default:
		o.counts.add(eventReplaceWithheld)
	}
	switch kind.intent {
	case addsNothing:
		return nil
	case addsFacts, addsSimilarFacts:
		if offersAppend {
			choices = append(choices, "--append", "--append", "--append")
		}
	default:
		if offersReplace {
			choices = append(choices, slices.Repeat([]string{"--replace"}, 7)...)
		}
	}
	// A receipt number that was not stored can be filled in only from files that are still as they were loaded.
	canFillReceipts := o.settings.hasFiles() && len(o.source.purgedDays) == 0 && o.keepsLoadedFiles
	if strings.Contains(message, "key = [") && !o.settings.hasKey && (o.settings.listsReceipt || canFillReceipts) {
		choices = append(choices, declareKey)
	}
	return choices
}

// applyAdvice returns the flags of the next command.
func (o *operator) applyAdvice(advice string, flags []string) []string {
	o.counts.add("advice: " + advice)
	switch advice {
	case declareKey:
		o.settings.hasKey = true
		o.publishExports()
		return slices.DeleteFunc(flags, func(flag string) bool { return flag != "--reload" })
	case rereadDeliveries:
		return strings.Fields(advice)
	default:
		return append(flags, advice)
	}
}

// isDeadEndAllowed reports whether the stored columns may be too few to tell which rows an export replaces.
// With a stored receipt number or a key, the advice must always lead to the exported facts.
func (o *operator) isDeadEndAllowed(kind *exportKind) bool {
	isAmbiguous := kind.intent == regroupsFacts || kind.intent == removesFacts || kind.intent == revisesExtract && o.hasSimilarFacts
	return isAmbiguous && !o.settings.listsReceipt && !o.settings.hasKey
}

// undoRuns undoes the runs of the current export, which must leave exactly the facts of before.
func (o *operator) undoRuns(before map[int]sale) {
	o.t.Helper()
	for _, number := range slices.Backward(slices.Sorted(slices.Values(o.loadedRuns))) {
		o.counts.add(eventCommand)
		if document, _ := o.warehouse.runProgram("factload", "undo", fmt.Sprint(number)); !document.OK {
			o.t.Fatalf("undo of run %d was refused: %s", number, document.Error)
		}
	}
	o.loadedRuns = nil
	o.rowCounts = o.readFacts()
	o.checkFacts(o.rowCounts, before, before)
}

// withdrawExport has the source system withdraw an export that cannot be loaded.
func (o *operator) withdrawExport(before exportState) {
	o.beginAction(eventWithdrawn)
	o.undoRuns(before.exported)
	o.source.exportState = before
	o.source.asOfDay = before.extracts[0].day
	o.publishExports()
}

// undoAndReload undoes the export, requires that it stays undone until --reload is passed, and loads it again.
func (o *operator) undoAndReload(kind *exportKind, before exportState) {
	o.beginAction(eventUndo)
	o.undoRuns(before.exported)
	relocation := pickOne(o.random, nil, moveKind, compressKind)
	if relocation != nil && o.settings.hasFiles() && relocation.apply(o.source) {
		o.publishExports()
	}
	document, stderr := o.runLoad(pickOne(o.random, nil, []string{"--force"})...)
	o.checkFacts(o.rowCounts, before.exported, before.exported)
	if !document.OK || !strings.Contains(stderr, "--reload") {
		o.t.Fatalf("a load after undo has exit code %d, expected 0 and a message with --reload:\n%s", document.ExitCode, stderr)
	}
	o.counts.add(eventReload)
	if !o.loadFollowingAdvice(kind, before.exported, "--reload") {
		o.t.Fatalf("%q was loaded and undone, and no advice loads it again", kind.name)
	}
}

// checkFinalState exports every outstanding snapshot. A load without flags must then leave every fact on its true version.
func (o *operator) checkFinalState() {
	o.lastAction = "the last snapshots"
	o.warehouse.recordLine("\n# %s", o.lastAction)
	o.source.customers.exportSnapshots(o.random, 1)
	o.publishExports()
	if document, _ := o.runLoad(); !document.OK {
		o.t.Fatalf("a load with no new facts was refused: %s", document.Error)
	}
	o.checkFacts(o.rowCounts, o.source.exported, o.source.exported)
	if document, _ := o.warehouse.runProgram("factload", "verify"); !document.OK {
		o.t.Fatalf("factload verify: %+v", document.Audits)
	}
}
