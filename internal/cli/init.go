package cli

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/configgen"
	"github.com/starload/starload/internal/pg"
)

func (a *app) newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init SOURCE",
		Short: "Draft a configuration block from a file, table or view",
		Long: fmt.Sprintf(`Print a commented %s block, drafted from a file, table or view.
Its keys and types are guesses from the data: review them before the first load.`, a.tableKind),
		Example: fmt.Sprintf("  %[1]s init in/%[2]s_2025-01-31.csv >> starload.toml\n"+
			"  %[1]s init staging.%[2]s --database postgres://localhost/warehouse",
			a.name, a.exampleName),
		Args: rangeArgs(1, 1),
		RunE: a.wrapAction(a.generateBlock),
	}
}

func (a *app) generateBlock(ctx context.Context, args []string) error {
	dir, err := filepath.Abs(filepath.Dir(a.configPath))
	if err != nil {
		return err
	}
	request := configgen.Request{Source: args[0], Dir: dir}
	setting := ""
	if !a.isConfigAbsent() {
		if request.Config, err = a.readPartialConfig(); err != nil {
			return err
		}
		setting = request.Config.Database
	}
	request.Dial = func(ctx context.Context) (*pgx.Conn, error) {
		conn, err := a.resolveConnString(ctx, setting)
		if err != nil {
			return nil, err
		}
		return pg.Dial(ctx, conn, a.name)
	}
	block, err := a.generateConfig(ctx, request)
	if err != nil {
		return err
	}
	fmt.Fprint(a.getTextWriter(), escapeLines(block))
	return nil
}
