package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/starload/starload/config"
)

// completeNames completes the names of the program's tables that are not on the command line yet.
func (a *app) completeNames(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	given := func(name string) bool { return slices.Contains(args, name) }
	return slices.DeleteFunc(a.listConfiguredNames(a.listNames), given), cobra.ShellCompDirectiveNoFileComp
}

// completeDimension completes a dimension's name, only as the first argument; the others are keys.
func (a *app) completeDimension(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.listConfiguredNames(listDimensionNames), cobra.ShellCompDirectiveNoFileComp
}

// listConfiguredNames returns nil if the configuration is unreadable, because shell completion cannot show an error.
func (a *app) listConfiguredNames(names func(*config.Config) []string) []string {
	cfg, err := a.readConfig()
	if err != nil {
		return nil
	}
	return names(cfg)
}
