package pg

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// disableTimeoutsSQL is a select list that disables the timeouts that end a healthy load, which waits for other loads' locks
// and is idle while it reads its source. A lock_timeout that the client set itself stays. %[1]t is set_config's is_local.
const disableTimeoutsSQL = `pg_catalog.set_config('idle_in_transaction_session_timeout', '0', %[1]t),
	case when pg_catalog.current_setting('lock_timeout') <> '0' then (select pg_catalog.set_config('lock_timeout', '0', %[1]t)
		from pg_catalog.pg_settings where name = 'lock_timeout' and source not in ('client', 'session')) end`

// standardInputSQL is a select list that restores the default syntax of array and XML values. %[1]t is set_config's is_local.
const standardInputSQL = `pg_catalog.set_config('array_nulls', 'on', %[1]t), pg_catalog.set_config('xmloption', 'content', %[1]t)`

// LocalDefaultsSQL is a select list that overrides, until the transaction ends, the server's timeouts and input syntax.
var LocalDefaultsSQL = fmt.Sprintf(disableTimeoutsSQL+", "+standardInputSQL, true)

// catalogFirstSQL removes pg_catalog from search_path. It is then searched first, so no user's object shadows a built-in one.
const catalogFirstSQL = `pg_catalog.set_config('search_path', pg_catalog.btrim(pg_catalog.regexp_replace(
	pg_catalog.current_setting('search_path'), '(^|,) *"?pg_catalog"? *(?=,|$)', '', 'gi'), ', '), true)`

// transactionSettingsSQL returns the isolation level, and fixes every setting that changes the meaning of Starload's SQL.
// $1 is the time zone.
// client_connection_check_interval ends a killed client's statement, and so frees its locks. Only some systems support it.
var transactionSettingsSQL = `select pg_catalog.current_setting('transaction_isolation'), pg_catalog.num_nulls(
	pg_catalog.set_config('client_encoding', 'UTF8', true), pg_catalog.set_config('TimeZone', $1, true),
	pg_catalog.set_config('DateStyle', 'ISO, YMD', true), pg_catalog.set_config('IntervalStyle', 'postgres', true),
	pg_catalog.set_config('extra_float_digits', '3', true), pg_catalog.set_config('bytea_output', 'hex', true),
	pg_catalog.set_config('standard_conforming_strings', 'on', true), pg_catalog.set_config('transform_null_equals', 'off', true),
	pg_catalog.set_config('quote_all_identifiers', 'off', true), pg_catalog.set_config('row_security', 'on', true),
	pg_catalog.set_config('gin_fuzzy_search_limit', '0', true), pg_catalog.set_config('jit', 'off', true),
	` + catalogFirstSQL + ", " + LocalDefaultsSQL + `,
	case when pg_catalog.version() like '%linux%' then pg_catalog.set_config('client_connection_check_interval', '250ms', true) end)`

// sessionConfiguredKey marks, in a connection's custom data, that configureSession has run.
const sessionConfiguredKey = "starload.session_configured"

// configureSession overrides the server's defaults that apply between transactions, on a connection that Starload opened itself.
// It changes nothing behind a pooler, which reports a process ID of its own and shares the session with other clients.
func configureSession(ctx context.Context, conn *pgx.Conn) error {
	conn.PgConn().CustomData()[sessionConfiguredKey] = true
	return conn.PgConn().Exec(ctx, fmt.Sprintf(`select pg_catalog.set_config('idle_session_timeout', '0', %[1]t),
		pg_catalog.set_config('default_transaction_isolation', 'read committed', %[1]t), `+disableTimeoutsSQL+", "+standardInputSQL+`
		where pg_catalog.pg_backend_pid() = %[2]d`, false, conn.PgConn().PID())).Close()
}
