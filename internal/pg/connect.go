package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/envvar"
	"github.com/starload/starload/run"
)

// Connect opens a pool, and its first connection. An empty connString uses the PG* variables.
func Connect(ctx context.Context, connString, application string, maxConns int) (*pgxpool.Pool, error) {
	settings, err := parsePoolConfig(connString, application)
	if err != nil {
		return nil, err
	}
	settings.AfterConnect = configureSession
	settings.MaxConns = int32(min(max(maxConns, 1), 1<<10))
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		pool.Close()
		return nil, connectError(err)
	}
	conn.Release()
	return pool, nil
}

// Dial opens one connection.
func Dial(ctx context.Context, connString, application string) (*pgx.Conn, error) {
	settings, err := parsePoolConfig(connString, application)
	if err != nil {
		return nil, err
	}
	return dialWithConfig(ctx, settings)
}

// Dialer returns a function that opens further connections to db. They are outside any pool, so that a load never
// waits for a connection that it holds itself.
func Dialer(db run.DB) func(context.Context) (*pgx.Conn, error) {
	var settings *pgxpool.Config
	switch db := db.(type) {
	case *pgxpool.Pool:
		settings = db.Config()
	case *pgx.Conn:
		settings = &pgxpool.Config{ConnConfig: db.Config()}
	case interface{ Conn() *pgx.Conn }:
		settings = &pgxpool.Config{ConnConfig: db.Conn().Config()}
	}
	return func(ctx context.Context) (*pgx.Conn, error) {
		if settings == nil {
			return nil, fault.Usage(fmt.Errorf("this load needs a second connection, which a %T cannot give; "+
				"pass a pgx pool, connection or transaction", db))
		}
		return dialWithConfig(ctx, settings)
	}
}

func dialWithConfig(ctx context.Context, pool *pgxpool.Config) (*pgx.Conn, error) {
	settings := pool.ConnConfig.Copy()
	if pool.BeforeConnect != nil {
		if err := pool.BeforeConnect(ctx, settings); err != nil {
			return nil, err
		}
	}
	var conn *pgx.Conn
	var err error
	if settings.Connect2Options != nil {
		conn, err = pgx.Connect2(ctx, settings.Connect2String, *settings.Connect2Options)
	} else {
		conn, err = pgx.ConnectConfig(ctx, settings)
	}
	if err != nil {
		return nil, connectError(err)
	}
	if pool.AfterConnect != nil {
		err = pool.AfterConnect(ctx, conn)
	}
	if err == nil && conn.PgConn().CustomData()[sessionConfiguredKey] == nil {
		err = configureSession(ctx, conn)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

func parsePoolConfig(connString, application string) (*pgxpool.Config, error) {
	expanded, err := envvar.Expand(connString)
	if err != nil {
		return nil, err
	}
	settings, err := parseConnString(expanded)
	if err != nil {
		return nil, fault.Usage(err)
	}
	parameters := settings.ConnConfig.RuntimeParams
	parameters["client_encoding"] = "UTF8"
	if parameters["application_name"] == "" {
		parameters["application_name"] = application
	}
	settings.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	return settings, nil
}

func connectError(err error) error {
	return fmt.Errorf("%w\nCheck that the server is running, and the database setting", err)
}
