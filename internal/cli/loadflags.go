package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starload/starload/config"
	"github.com/starload/starload/run"
)

// maxJobs is the upper bound of --jobs, and above any usual max_connections.
const maxJobs = 1024

// loadFlags are the flags of load and reprocess.
type loadFlags struct {
	options        run.Options
	operation      run.Operation
	set            *pflag.FlagSet
	asOf, strategy string
	strategies     []string
	isDryRun       bool
}

// addCommonFlags declares the flags that load and reprocess share.
func addCommonFlags(cmd *cobra.Command, operation run.Operation) *loadFlags {
	f := &loadFlags{operation: operation, set: cmd.Flags()}
	for _, strategy := range operation.Strategies() {
		f.strategies = append(f.strategies, string(strategy))
	}
	f.set.BoolVar(&f.isDryRun, "dry-run", false, "show the counts and sample changes, and write nothing")
	f.set.IntVar(&f.options.Jobs, "jobs", 0, "load up to `N` deliveries concurrently (default: the core count)")
	f.set.StringVar(&f.strategy, "strategy", "", "`HOW` to find keys: "+strings.Join(f.strategies, ", ")+" (default: as configured)")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("strategy", cobra.FixedCompletions(f.strategies, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func addLoadFlags(cmd *cobra.Command, operation run.Operation) *loadFlags {
	f := addCommonFlags(cmd, operation)
	f.set.StringVar(&f.asOf, "as-of", "", "the `TIME` of deliveries that have none (default: now)")
	f.set.StringVar(&f.options.Path, "source", "", "read `PATH` instead of one NAME's source; - is standard input")
	f.set.BoolVar(&f.options.Force, "force", false, "override the guards")
	f.set.BoolVar(&f.options.Reload, "reload", false, "load undone deliveries, and those of an emptied table, again")
	return f
}

// buildOptions returns the validated options, except for those that [app.completeOptions] adds.
func (f *loadFlags) buildOptions(names []string) (run.Options, error) {
	o := f.options
	o.Names = names
	o.Strategy = config.Strategy(f.strategy)
	// Options cannot tell these explicit values from a flag that was not given.
	switch {
	case f.set.Changed("strategy") && f.strategy == "":
		return o, usagef(`--strategy "" is not one of %s`, strings.Join(f.strategies, ", "))
	case f.set.Changed("jobs") && (o.Jobs < 1 || o.Jobs > maxJobs):
		return o, usagef("--jobs is %d; it must be from 1 to %d", o.Jobs, maxJobs)
	case f.set.Changed("source") && o.Path == "":
		return o, usagef("--source is empty; give a path, or - for standard input")
	}
	err := o.Validate(f.operation)
	o.Names = appendUnique(nil, names...)
	return o, err
}

// completeOptions opens standard input for --source -, and parses --as-of, which needs the configured zone.
func (a *app) completeOptions(ctx context.Context, f *loadFlags, o *run.Options) (err error) {
	if o.Path == "-" {
		o.Path = ""
		o.Reader = newInterruptibleReader(ctx, a.stdin)
	}
	if f.set.Changed("as-of") {
		o.AsOf, err = a.parseTime("as-of", f.asOf)
	}
	return err
}

// newInterruptibleReader returns a reader of input whose blocked Read fails when ctx is canceled.
func newInterruptibleReader(ctx context.Context, input io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, input)
		w.CloseWithError(err)
	}()
	return r
}

// describeUnusedFlags returns a message for each overriding flag that was given but is not in used.
func (f *loadFlags) describeUnusedFlags(used map[run.Flag]bool) (messages []string) {
	for _, flag := range []struct {
		name    run.Flag
		isGiven bool
		reason  string
	}{
		{run.FlagForce, f.options.Force, "no guard refused anything"},
		{run.FlagReload, f.options.Reload, "there was no delivery to load again"},
		{run.FlagReplace, f.options.Replace, "no delivery corrected or contained a loaded one"},
		{run.FlagAppend, f.options.Append, "no delivery was refused as a repeat"},
	} {
		if flag.isGiven && !used[flag.name] {
			messages = append(messages, fmt.Sprintf("%s had no effect: %s", flag.name, flag.reason))
		}
	}
	return messages
}
