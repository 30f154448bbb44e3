package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/embedded"
)

// Version is set by the linker in a release. Without it, the module's version is shown.
var Version string

// app is one invocation of a program.
type app struct {
	Program
	*console
	stdin    io.Reader
	root     *cobra.Command
	document Document

	configPath, database string
	// isCommandLineValid is set once cobra has accepted the arguments and flags.
	isCommandLineValid bool
	server             *embedded.Server
}

// Main runs a program on the process's arguments and returns its exit code.
// Ctrl-C and SIGTERM roll back the deliveries in progress; a second one ends the process.
func Main(p Program) int {
	embedded.RunSupervisorIfRequested()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return p.runCommandLine(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

func (p Program) runCommandLine(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{Program: p, console: newConsole(stdout, stderr, hasJSONFlag(args)), stdin: stdin}
	root := a.newRootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.clearBar()
	switch {
	case err != nil && !a.isCommandLineValid && a.out.err == nil:
		err = fault.Usage(fmt.Errorf("%s\nSee %s --help", strings.TrimSpace(err.Error()), cmd.CommandPath()))
	case err != nil && ctx.Err() != nil:
		err = errors.New("interrupted; no delivery is left half written, and the command is safe to run again")
	}
	if a.server != nil {
		err = errors.Join(err, a.server.Close())
	}
	return a.reportOutcome(cmd.CommandPath(), err)
}

// reportOutcome reports the outcome, and returns the exit code.
func (a *app) reportOutcome(command string, err error) int {
	if a.isJSON {
		err = errors.Join(err, a.writeDocument(command, err))
	}
	if a.out.err != nil {
		err = errors.Join(err, fmt.Errorf("the results could not be printed: %w", a.out.err))
	}
	if err != nil {
		a.printMessage(a.name + ": " + err.Error())
	}
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, fault.ErrUsage):
		return 2
	case errors.Is(err, fault.ErrRefused):
		return 3
	}
	return 1
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   a.name,
		Short: a.description,
		Long: a.description + `.

The database is --database, else STARLOAD_DATABASE, else the database setting,
else the server that PGHOST or PGSERVICE names.

Exit codes: 0 done, or nothing to do; 1 database or I/O failure;
2 wrong usage or configuration; 3 data refused.`,
		Example:       a.examples,
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          requireSubcommand,
	}
	root.SetUsageFunc(hideBooleanValues(root.UsageFunc()))
	root.SetOut(a.getTextWriter())
	root.SetErr(a.stderr)
	a.root = root
	flags := root.PersistentFlags()
	flags.StringVarP(&a.configPath, "config", "c", "starload.toml", "the configuration `FILE`")
	flags.StringVar(&a.database, "database", "", "the connection `STRING`, or \"embedded\"")
	flags.Bool("json", false, "print one JSON document, also on failure")
	_ = root.MarkPersistentFlagFilename("config", "toml") // fails only for a flag that does not exist
	root.AddCommand(a.newCommands(a)...)
	root.AddCommand(a.newInitCommand(), a.newVerifyCommand(), a.newRunsCommand(),
		a.newUndoCommand(), a.newPruneCommand(), a.newPsqlCommand())
	for _, name := range a.otherCommands {
		root.AddCommand(a.newRedirectCommand(name))
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if !cmd.Runnable() {
			cmd.RunE = requireSubcommand
		}
	}
	return root
}

// booleanValue hides the method IsBoolFlag, for which pflag prints --force[=true|false]. Parsing goes by Flag.NoOptDefVal.
type booleanValue struct{ pflag.Value }

// hideBooleanValues wraps a usage function, so that it also covers the flags that cobra adds, such as --help.
func hideBooleanValues(printUsage func(*cobra.Command) error) func(*cobra.Command) error {
	return func(cmd *cobra.Command) error {
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if flag.Value.Type() == "bool" {
					flag.Value = booleanValue{flag.Value}
				}
			})
		}
		return printUsage(cmd)
	}
}

// newRedirectCommand returns a hidden command that fails with the name of the program that has it.
func (a *app) newRedirectCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Hidden: true, DisableFlagParsing: true,
		RunE: a.wrapAction(func(context.Context, []string) error {
			return usagef("%s is a command of %s; see %[2]s %[1]s --help", name, a.otherProgram)
		}),
	}
}

// requireSubcommand prints the usage and fails, so that a script that omits the subcommand does not exit with 0.
func requireSubcommand(cmd *cobra.Command, _ []string) error {
	cmd.PrintErrln(cmd.UsageString())
	return errors.New("one of these commands is needed")
}

// wrapAction adapts work to cobra's RunE. It sets isCommandLineValid, because any error before that is a usage error.
func (a *app) wrapAction(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.isCommandLineValid = true
		return work(cmd.Context(), args)
	}
}

// rangeArgs accepts minCount to maxCount arguments. Its error shows the command's syntax.
func rangeArgs(minCount, maxCount int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < minCount || len(args) > maxCount {
			return fmt.Errorf("wrong number of arguments; the form is: %s %s", cmd.Root().Name(), cmd.Use)
		}
		return nil
	}
}

func usagef(format string, args ...any) error {
	return fault.Usage(fmt.Errorf(format, args...))
}

func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		return info.Main.Version
	}
	return Version
}
