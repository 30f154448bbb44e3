package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/run"
)

// Document is what --json prints: one for each invocation, also after a failure.
// The first three fields are always present; each of the others belongs to the commands named.
type Document struct {
	// Command is the program and its subcommand, such as "dimload load".
	Command  string `json:"command"`
	OK       bool   `json:"ok"`
	ExitCode int    `json:"exit_code"`
	// Error is the message that standard error also has.
	Error string `json:"error,omitempty"`
	// BadRows are the first bad rows of each delivery that they stopped.
	BadRows []fault.BadRow `json:"bad_rows,omitempty"`

	// Results has each delivery of load, reprocess and undo, up to a failure.
	Results []run.Result `json:"results,omitzero"`
	// DryRun says that Results were rolled back.
	DryRun bool `json:"dry_run,omitempty"`
	// Audits has each table of verify.
	Audits []run.Audit `json:"audits,omitzero"`
	// Runs has the recent runs, or the one asked for with its changes and rejects.
	Runs []run.Record `json:"runs,omitzero"`
	// Timeline is the result of history.
	Timeline *run.Timeline `json:"timeline,omitempty"`
	// Explanation is the result of explain.
	Explanation *run.Explanation `json:"explanation,omitempty"`
	// Pruned is the result of prune.
	Pruned *run.Pruned `json:"pruned,omitempty"`
	// Output is the text of init, psql, completion, --help and --version.
	Output string `json:"output,omitempty"`
}

// hasJSONFlag parses --json without cobra, because a command line that cobra refuses also gets a document.
func hasJSONFlag(args []string) bool {
	if slices.Contains(args, cobra.ShellCompRequestCmd) || slices.Contains(args, cobra.ShellCompNoDescRequestCmd) {
		return false
	}
	isRequested := false
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if name, value, hasValue := strings.Cut(arg, "="); name == "--json" {
			on, _ := strconv.ParseBool(value)
			isRequested = on || !hasValue
		}
	}
	return isRequested
}

func (a *app) writeDocument(command string, failure error) error {
	a.document.Output = a.captured.String()
	text, err := a.document.encode(command, failure)
	if err != nil {
		text, _ = Document{}.encode(command, err) // an empty document always encodes
	}
	fmt.Fprint(a.out, text)
	return err
}

func (d Document) encode(command string, failure error) (string, error) {
	d.Command = command
	d.OK = failure == nil
	d.ExitCode = exitCode(failure)
	d.BadRows = collectBadRows(failure)
	if failure != nil {
		d.Error = failure.Error()
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(d)
	return escapeJSON(text.String()), err
}

// collectBadRows returns the bad rows of every error in err's tree. errors.As would stop at the first.
func collectBadRows(err error) []fault.BadRow {
	switch e := err.(type) { //nolint:errorlint // this is the walk that errors.As makes
	case *fault.BadRows:
		return e.Rows
	case interface{ Unwrap() error }:
		return collectBadRows(e.Unwrap())
	case interface{ Unwrap() []error }:
		var rows []fault.BadRow
		for _, branch := range e.Unwrap() {
			rows = append(rows, collectBadRows(branch)...)
		}
		return rows
	}
	return nil
}
