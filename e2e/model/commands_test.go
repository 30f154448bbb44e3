package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/run"
)

const dimloadName, factloadName = "dimload", "factload"

// command is one load or reprocess, which can be called through the Go API or run as a process.
type command struct {
	program, verb string
	run.Options
	// withDimensions is for processes only.
	withDimensions bool
}

func (c command) buildArgs() []string {
	args := slices.Concat([]string{c.verb}, c.Names, []string{"--jobs", fmt.Sprint(max(c.Jobs, 1))})
	if c.Strategy != "" {
		args = append(args, "--strategy", string(c.Strategy))
	}
	for i, set := range []bool{c.Replace, c.All, c.Reload, c.withDimensions} {
		if set {
			args = append(args, []string{"--replace", "--all", "--reload", "--with-dimensions"}[i])
		}
	}
	return args
}

func (c command) String() string { return c.program + " " + strings.Join(c.buildArgs(), " ") }

// nextCommand writes some deliveries, and returns the command that loads them.
func (w *warehouse) nextCommand() command {
	if w.oneIn(4) {
		w.script.addLine("rm cache")
		requireNoError(w.t, os.RemoveAll(filepath.Join(w.dir, "cache")))
	}
	switch n := w.IntN(10); {
	case n < 6:
		return w.nextDimload()
	case n < 9:
		return w.nextFactload()
	default:
		return w.reprocessCommand()
	}
}

func (w *warehouse) nextDimload() command {
	for range pickOne(w.random, 1, 1, 2, 3) {
		w.deliverTo(pickOne(w.random, w.dimensions...))
	}
	c := w.loadCommand(dimloadName)
	c.Strategy = pickOne(w.random, "", "", config.Full, config.Merge)
	return c
}

func (w *warehouse) nextFactload() command {
	replace := false
	for range pickOne(w.random, 1, 1, 2, 3) {
		replace = w.deliverSales(pickOne(w.random, w.facts...)) || replace
	}
	c := w.loadCommand(factloadName)
	c.Replace, c.Strategy = replace, pickOne(w.random, "", "", "", config.Full, config.Partial)
	return c
}

func (w *warehouse) reprocessCommand() command {
	return command{program: factloadName, verb: "reprocess", All: w.oneIn(4), Jobs: pickOne(w.random, 1, 4)}
}

// loadCommand names the program's tables that have files, since a path that matches none is an error.
func (w *warehouse) loadCommand(program string) command {
	c := command{program: program, verb: "load", Jobs: pickOne(w.random, 1, 4)}
	for _, t := range w.tablesOf(program) {
		if t.delivered {
			c.Names = append(c.Names, t.name)
		}
	}
	return c
}

func (w *warehouse) tablesOf(program string) []*table {
	if program == dimloadName {
		return w.allTables()[:len(w.dimensions)]
	}
	return w.allTables()[len(w.dimensions):]
}

func (w *warehouse) callLoader(db run.DB, c command) []run.Result {
	w.t.Helper()
	load := dimload.Load
	switch {
	case c.verb == "reprocess":
		load = factload.Reprocess
	case c.program == factloadName:
		load = factload.Load
	}
	c.OnMessage = func(message string) {
		if strings.Contains(message, "outside Starload") {
			w.t.Errorf("only Starload wrote to the tables, but %s says: %s", c, message)
		}
	}
	results, err := load(w.t.Context(), db, w.config, c.Options)
	requireNoError(w.t, err)
	return results
}

// runAndCheck runs c, and compares the tables with the model.
func (w *warehouse) runAndCheck(c command) []run.Result {
	w.t.Helper()
	w.script.addLine("%s", c)
	results := w.callLoader(w.loaders, c)
	w.checkAfter(c)
	return results
}

// checkAfter is for a command that has succeeded.
func (w *warehouse) checkAfter(c command) {
	w.t.Helper()
	w.checkTables()
	for _, t := range w.tablesOf(c.program) {
		if c.verb == "load" && len(t.pending) > 0 {
			w.t.Fatalf("%s was not loaded", t.pending[0].path)
		}
	}
	for _, f := range w.facts {
		if c.program == factloadName && (len(c.Names) == 0 || slices.Contains(c.Names, f.name)) {
			w.checkKeys(f)
		}
	}
}

// checkTables checks the invariant that the tables hold exactly the deliveries in the run log.
func (w *warehouse) checkTables() {
	w.t.Helper()
	w.readNewRuns()
	for _, dim := range w.dimensions {
		w.checkVersions(dim)
	}
	for _, f := range w.facts {
		w.checkSales(f)
	}
	w.accepted = nil
}

// undoLatestRun undoes the latest run of t, and returns its delivery.
func (w *warehouse) undoLatestRun(program string, t *table) *delivery {
	w.t.Helper()
	d := t.loaded[len(t.loaded)-1]
	t.loaded = t.loaded[:len(t.loaded)-1]
	w.callUndo(program, d.run)
	for _, dim := range w.dimensions {
		dim.undone = dim.undone || &dim.table == t
		dim.justUndone = &dim.table == t
	}
	for _, f := range w.facts {
		// The rows that come back need no version.
		f.stored = nil
	}
	w.checkTables()
	return d
}

func (w *warehouse) callUndo(program string, id int64) {
	w.t.Helper()
	w.script.addLine("%s undo %d", program, id)
	undo := dimload.Undo
	if program == factloadName {
		undo = factload.Undo
	}
	_, err := undo(w.t.Context(), w.loaders, w.config, id, run.Events{})
	requireNoError(w.t, err)
}

// reprocessAndVerify brings the facts up to date, and has both loaders verify every table that exists.
func (w *warehouse) reprocessAndVerify() {
	w.t.Helper()
	w.runAndCheck(command{program: factloadName, verb: "reprocess"})
	for _, program := range []string{dimloadName, factloadName} {
		verify := dimload.Verify
		if program == factloadName {
			verify = factload.Verify
		}
		for _, t := range w.tablesOf(program) {
			if !w.tableExists(t.sqlName) {
				continue
			}
			audits, err := verify(w.t.Context(), w.loaders, w.config, []string{t.name})
			requireNoError(w.t, err)
			for _, finding := range audits[0].Findings {
				w.t.Errorf("%s verify finds %d of %s in %s", program, finding.Count, finding.Check, t.sqlName)
			}
		}
	}
}
