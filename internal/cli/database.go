package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/embedded"
	"github.com/starload/starload/internal/memory"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

const embeddedDatabase = "embedded"

// readConfig reads the configuration, requires at least one table in it, and prints its warnings.
func (a *app) readConfig() (*config.Config, error) {
	cfg, err := a.readPartialConfig()
	if err != nil {
		return nil, err
	}
	if len(cfg.Dimensions) == 0 && len(cfg.Facts) == 0 {
		return nil, usagef("%s has no [[dimension]] and no [[fact]]; draft one with: %s init SOURCE >> %[1]s", a.configPath, a.name)
	}
	for _, warning := range cfg.Warnings {
		a.printMessage("warning: " + warning)
	}
	return cfg, nil
}

// readPartialConfig reads a configuration that may have no tables, and applies its time zone and memory budget.
func (a *app) readPartialConfig() (*config.Config, error) {
	if _, err := os.Stat(a.configPath); errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("there is no configuration file %s; name one with -c, or draft one with: %s init SOURCE > starload.toml",
			a.configPath, a.name)
	}
	cfg, err := config.Read(a.configPath)
	if err != nil {
		return nil, err
	}
	a.zone = cfg.Zone()
	memory.SetBudget(int64(cfg.Memory))
	return cfg, nil
}

// isConfigAbsent reports whether the configuration file is missing or empty. "init > starload.toml" creates an empty
// one before init starts.
func (a *app) isConfigAbsent() bool {
	text, err := os.ReadFile(a.configPath)
	return errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0
}

// readDatabaseSetting returns the setting database, for the commands that need no tables. Only the default
// configuration file may be missing.
func (a *app) readDatabaseSetting() (string, error) {
	if !a.root.PersistentFlags().Changed("config") && a.isConfigAbsent() {
		return "", nil
	}
	cfg, err := a.readPartialConfig()
	if err != nil {
		return "", err
	}
	return cfg.Database, nil
}

// chooseDatabase returns a connection string, "embedded", or "" for the PG* variables.
// It never falls back on a default server.
func (a *app) chooseDatabase(setting string) (string, error) {
	if a.root.PersistentFlags().Changed("database") && a.database == "" {
		return "", usagef("--database is empty; give a connection string or %q", embeddedDatabase)
	}
	chosen := cmp.Or(a.database, os.Getenv("STARLOAD_DATABASE"), setting)
	if cmp.Or(chosen, os.Getenv("PGHOST"), os.Getenv("PGSERVICE")) == "" {
		return "", usagef("no database is named; give --database, or set STARLOAD_DATABASE, the database setting in %s, or PGHOST. "+
			"The value %q is a private PostgreSQL that Starload runs itself", a.configPath, embeddedDatabase)
	}
	return chosen, nil
}

// resolveConnString chooses the database, and starts it if it is the embedded one.
func (a *app) resolveConnString(ctx context.Context, setting string) (string, error) {
	chosen, err := a.chooseDatabase(setting)
	if err != nil || chosen != embeddedDatabase {
		return chosen, err
	}
	if a.server == nil {
		if a.server, err = embedded.Start(ctx, filepath.Join(filepath.Dir(a.configPath), ".starload"), a.printMessage); err != nil {
			return "", err
		}
	}
	return a.server.ConnString(), nil
}

// withPool calls work with a pool that has a connection for each of jobs, plus one. Zero jobs means the core count.
func (a *app) withPool(ctx context.Context, setting string, jobs int, work func(*pgxpool.Pool) error) error {
	conn, err := a.resolveConnString(ctx, setting)
	if err != nil {
		return err
	}
	pool, err := pg.Connect(ctx, conn, a.name, cmp.Or(jobs, runtime.NumCPU())+1)
	if err != nil {
		return err
	}
	defer pool.Close()
	return work(pool)
}

// withWarehouse reads the configuration, and calls work with it and a pool for its database.
func (a *app) withWarehouse(ctx context.Context, work func(*pgxpool.Pool, *config.Config) error) error {
	cfg, err := a.readConfig()
	if err != nil {
		return err
	}
	return a.withPool(ctx, cfg.Database, 0, func(pool *pgxpool.Pool) error { return work(pool, cfg) })
}

// parseTime reads a flag's time in the configured zone.
func (a *app) parseTime(flag, text string) (time.Time, error) {
	micros, err := value.ParseTime(text, value.NewZone(a.zone))
	if err != nil {
		return time.Time{}, usagef("--%s: %w", flag, err)
	}
	t := time.UnixMicro(micros).In(a.zone)
	if t.IsZero() || t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}, usagef("--%s %q is out of range; write a time after 0001-01-01 and before the year 10000", flag, text)
	}
	return t, nil
}
