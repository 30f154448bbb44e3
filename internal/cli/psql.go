package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/embedded"
	"github.com/starload/starload/internal/envvar"
)

func (a *app) newPsqlCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "psql [-- ARGS]",
		Short:   "Open psql on the database in use",
		Example: fmt.Sprintf("  %[1]s psql\n  %[1]s psql -- -c 'select * from starload.rejects'", a.name),
		RunE:    a.wrapAction(a.openPsql),
	}
}

func (a *app) openPsql(ctx context.Context, args []string) error {
	setting, err := a.readDatabaseSetting()
	if err != nil && len(args) == 0 && a.isConfigAbsent() {
		return fmt.Errorf("%w\nThe flags of psql itself go after --, as in: %s psql -- -c 'select 1'", err, a.name)
	}
	if err != nil {
		return err
	}
	conn, err := a.resolveConnString(ctx, setting)
	if err != nil {
		return err
	}
	connArgs, env, err := buildPsqlConnection(conn)
	if err != nil {
		return err
	}
	program, err := embedded.Program(ctx, "psql")
	if err != nil {
		return err
	}
	return a.execPsql(ctx, program, slices.Concat(connArgs, args), env)
}

func (a *app) execPsql(ctx context.Context, program string, args, env []string) error {
	// psql handles Ctrl-C by canceling its query. This process must ignore it, to keep the embedded server running.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()

	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.getTextWriter(), a.stderr
	if a.isTerminal && !a.isJSON {
		cmd.Stdout = a.out.writer // psql is interactive only on the terminal itself
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("psql: %w", err)
	}
	return nil
}

// buildPsqlConnection returns psql's arguments and environment for conn. The password goes in env, because every user
// can read a command line.
func buildPsqlConnection(conn string) (args, env []string, err error) {
	if conn == "" {
		return nil, nil, nil
	}
	if conn, err = envvar.Expand(conn); err != nil {
		return nil, nil, err
	}
	parsed, err := pgconn.ParseConfig(conn)
	if err != nil {
		// The parser's message quotes the string.
		return nil, nil, usagef("the connection string cannot be read; write postgres://USER@HOST/DATABASE or keyword=value pairs")
	}
	if parsed.Password != "" {
		env = []string{"PGPASSWORD=" + parsed.Password}
	}
	return []string{"--dbname", removeOmittedSettings(conn)}, env, nil
}

var (
	urlScheme   = regexp.MustCompile(`^postgres(ql)?://`)
	urlPassword = regexp.MustCompile(`^(\w+://[^:/]*):[^/]*@`)
	keywordPair = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'|(?:\\.|\S)*)`)
	// omittedSetting matches the secrets, and the settings that only pgx supports.
	omittedSetting = regexp.MustCompile(`^(password|sslpassword|oauth_client_secret|scram_(client|server)_key|` +
		`pool_\w+|default_query_exec_mode|\w+_cache_capacity)$`)
)

// removeOmittedSettings removes the password and each omittedSetting from a URL or keyword/value connection string.
func removeOmittedSettings(conn string) string {
	var kept []string
	if !urlScheme.MatchString(conn) {
		for _, pair := range keywordPair.FindAllStringSubmatch(conn, -1) {
			if !omittedSetting.MatchString(pair[1]) {
				kept = append(kept, pair[0])
			}
		}
		return strings.Join(kept, " ")
	}
	address, query, _ := strings.Cut(urlPassword.ReplaceAllString(conn, "$1@"), "?")
	for pair := range strings.SplitSeq(query, "&") {
		key, _, _ := strings.Cut(pair, "=")
		if key, err := url.QueryUnescape(key); err == nil && !omittedSetting.MatchString(key) {
			kept = append(kept, pair)
		}
	}
	return joinNonEmpty("?", address, strings.Join(kept, "&"))
}
