// Package cli is the command line of dimload and factload: commands, flags,
// progress, tables and JSON. Results go to standard output, and everything
// else to standard error. With --json, standard output holds one [Document].
package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/internal/configgen"
	"github.com/starload/starload/run"
)

// Program holds the texts and functions that differ between dimload and factload.
type Program struct {
	name, description, examples string
	// tableKind is "dimension" or "fact", and exampleName is a table's name for the examples.
	tableKind, exampleName string
	// verifyChecks lists what verify looks for.
	verifyChecks string
	// otherProgram names the other executable, and otherCommands are the commands that only it has.
	otherProgram  string
	otherCommands []string

	listNames      func(*config.Config) []string
	generateConfig func(context.Context, configgen.Request) (string, error)
	verify         func(context.Context, run.DB, *config.Config, []string) ([]run.Audit, error)
	undo           func(context.Context, run.DB, *config.Config, int64, run.Events) (run.Result, error)
	newCommands    func(*app) []*cobra.Command
}

// Dimload is the dimload command.
var Dimload = Program{
	name:        "dimload",
	description: "Load slowly changing dimensions into PostgreSQL",
	examples: `  dimload init customers.csv > starload.toml
  dimload load
  dimload history customer C-1002`,
	tableKind:      "dimension",
	exampleName:    "customer",
	verifyChecks:   "overlapping ranges, wrong current flags and broken links",
	otherProgram:   "factload",
	otherCommands:  []string{"explain", "reprocess"},
	listNames:      listDimensionNames,
	generateConfig: configgen.Dimension,
	verify:         dimload.Verify,
	undo:           dimload.Undo,
	newCommands: func(a *app) []*cobra.Command {
		return []*cobra.Command{a.newLoadDimensionsCommand(), a.newHistoryCommand()}
	},
}

// Factload is the factload command.
var Factload = Program{
	name:        "factload",
	description: "Load facts into PostgreSQL, each with the dimension keys of its own time",
	examples: `  factload init sales.csv >> starload.toml
  factload load --with-dimensions
  factload explain customer C-1002 --at 2025-03-04`,
	tableKind:      "fact",
	exampleName:    "sales",
	verifyChecks:   "orphaned facts and facts outside their version's range",
	otherProgram:   "dimload",
	otherCommands:  []string{"history"},
	listNames:      listFactNames,
	generateConfig: configgen.Fact,
	verify:         factload.Verify,
	undo:           factload.Undo,
	newCommands: func(a *app) []*cobra.Command {
		return []*cobra.Command{a.newLoadFactsCommand(), a.newReprocessCommand(), a.newExplainCommand()}
	},
}

func listDimensionNames(cfg *config.Config) []string {
	names := make([]string, len(cfg.Dimensions))
	for i, d := range cfg.Dimensions {
		names[i] = d.Name
	}
	return names
}

func listFactNames(cfg *config.Config) []string {
	names := make([]string, len(cfg.Facts))
	for i, f := range cfg.Facts {
		names[i] = f.Name
	}
	return names
}
