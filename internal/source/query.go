package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/identifier"
	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/value"
)

const (
	// firstUserOID is the lowest OID of a user-defined type, which another database may not have.
	firstUserOID = 16384
	closeTimeout = 2 * time.Second
)

// sessionSQL sets, for this transaction, every parameter that affects printed values and row order. Unlike the settings of a
// pg.Tx, it keeps search_path and the default order of dates, on which the user's query may depend.
const sessionSQL = `SELECT set_config('TimeZone', $1, true), set_config('DateStyle', 'ISO, MDY', true),
	set_config('IntervalStyle', 'postgres', true), set_config('extra_float_digits', '3', true),
	set_config('bytea_output', 'hex', true), set_config('standard_conforming_strings', 'on', true),
	set_config('synchronize_seqscans', 'off', true), set_config('idle_in_transaction_session_timeout', '0', true),
	set_config('lock_timeout', '0', true)`

// tableSQL resolves schema $1 and table $2, preferring the name as written, then in lower case, then in any case. Unlike
// pg.Tx.ResolveName, it also finds temporary tables and catalogs, and returns the estimated row count.
const tableSQL = `SELECT format('%I.%I', n.nspname, c.relname), c.reltuples::bigint
	FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname::text) = lower($2::text COLLATE "C")
	  AND CASE $1::text WHEN '' THEN pg_catalog.pg_table_is_visible(c.oid) ELSE lower(n.nspname::text) = lower($1::text COLLATE "C") END
	ORDER BY n.nspname = $1::text DESC, c.relname = $2::text DESC, c.relname = lower(c.relname) DESC, 1 LIMIT 1`

// A queryReader streams the rows of source.table or source.query.
type queryReader struct {
	recordReader
	conn   *pgx.Conn
	sql    string
	result *pgconn.ResultReader
}

// OpenQuery opens source.table or source.query in a read-only transaction.
// It takes over conn, and closes it also when it fails.
func OpenQuery(ctx context.Context, conn *pgx.Conn, asOf int64, o Options) (*Input, error) {
	in := newInput(cmp.Or(o.Source.Table, "query"), o)
	q := &queryReader{conn: conn}
	q.recordReader = recordReader{in: in, appendRow: q.appendNextRow}
	in.reader = q
	in.closers = append(in.closers, q)
	if err := q.beginTransaction(ctx, asOf); err != nil {
		_ = in.Close()
		return nil, q.wrapError(err)
	}
	return in, nil
}

func (q *queryReader) beginTransaction(ctx context.Context, asOf int64) error {
	// Under READ COMMITTED, the statement that reads the rows takes its snapshot after it has locked every table, view and
	// partition. An earlier snapshot would see as empty a table that was truncated and refilled while the lock was awaited.
	if _, err := q.conn.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY"); err != nil {
		return err
	}
	return q.prepareStatement(ctx, asOf)
}

// prepareStatement applies the settings to the open transaction, and describes the result's columns.
func (q *queryReader) prepareStatement(ctx context.Context, asOf int64) error {
	o := &q.in.options
	if _, err := q.conn.Exec(ctx, sessionSQL, pgx.QueryExecModeExec, o.Zone.Location().String()); err != nil {
		return err
	}
	if o.Source.Table == "" {
		t := value.TimestamptzType
		at, _ := t.AppendText(nil, t.AppendInstant(nil, asOf, o.Zone), o.Zone)
		q.sql = bindAsOf(o.Source.Query, "('"+string(at)+"'::timestamptz)")
	} else if err := q.findTable(ctx); err != nil {
		return err
	}
	return q.describeColumns(ctx)
}

func (q *queryReader) findTable(ctx context.Context) error {
	schema, table, err := identifier.SplitTable(q.in.options.Source.Table)
	if err != nil {
		return fault.Usage(err)
	}
	var name string
	err = q.conn.QueryRow(ctx, tableSQL, pgx.QueryExecModeExec, schema, table).Scan(&name, &q.totalRowCount)
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.Usage(errors.New("there is no such table or view; check source.table and source.database"))
	}
	q.sql = "SELECT * FROM " + name
	return err
}

func (q *queryReader) describeColumns(ctx context.Context) error {
	statement, err := q.conn.PgConn().Prepare(ctx, "", q.sql, nil)
	if err != nil {
		return err
	}
	if len(statement.Fields) == 0 || len(statement.ParamOIDs) > 0 {
		return fault.Usage(errors.New("it must be one SELECT that returns columns, with no parameter but @as_of"))
	}
	refs := make([]pg.TypeRef, len(statement.Fields))
	for i, f := range statement.Fields {
		refs[i] = pg.TypeRef{OID: f.DataTypeOID, Mod: f.TypeModifier}
	}
	types, err := pg.TypeByOID(ctx, q.conn, refs)
	for i, t := range types {
		if q.in.options.Source.Database != "" && t.OID >= firstUserOID {
			t.Name = value.TextType.Name
		}
		q.in.columns = append(q.in.columns, sourceColumn{name: statement.Fields[i].Name, fieldFormat: selectFieldFormat(t), typ: t})
	}
	return err
}

// selectFieldFormat requests binary format for the types that are expensive for the server to print and that package value can print.
func selectFieldFormat(t value.Type) fieldFormat {
	switch t.Kind {
	case value.Bool, value.Int2, value.Int4, value.Int8, value.Numeric, value.Date, value.Timestamp, value.Timestamptz, value.UUID:
		return binaryValue
	case value.Text, value.Char, value.Citext:
		return lenientText
	default:
		return canonicalText
	}
}

func (q *queryReader) startQuery(ctx context.Context) {
	q.conn.PgConn().Frontend().SetMaxBodyLen(maxRowBytes)
	q.result = q.selectColumns(ctx, q.in.boundIndexes)
}

// selectColumns runs the query for the columns at sourceIndexes. It names columns by index, since a query may repeat a name.
func (q *queryReader) selectColumns(ctx context.Context, sourceIndexes []int) *pgconn.ResultReader {
	names := make([]string, len(q.in.columns))
	for i := range names {
		names[i] = fmt.Sprintf("c%d", i+1)
	}
	var selected []string
	for _, sourceIndex := range sourceIndexes {
		if q.in.columns[sourceIndex].fieldFormat == binaryValue {
			selected = append(selected, names[sourceIndex])
		} else {
			selected = append(selected, names[sourceIndex]+"::text")
		}
	}
	sql := fmt.Sprintf("SELECT %s FROM (%s\n) AS source (%s)", strings.Join(selected, ", "), q.sql, strings.Join(names, ", "))
	return q.conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, []int16{pgx.BinaryFormatCode})
}

func (q *queryReader) appendNextRow(ctx context.Context, dst []byte) ([]byte, error) {
	if q.result == nil {
		q.startQuery(ctx)
	}
	if q.result.NextRow() {
		for _, field := range q.result.Values() {
			dst = pg.AppendField(dst, field)
		}
		return dst, nil
	}
	_, err := q.result.Close()
	if _, long := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); long {
		return nil, newLineRefusal(q.in.name, q.readRowCount+1, errLongRow)
	}
	if err == nil {
		// Ending the transaction now frees its locks, and a pooler's server connection.
		_, err = q.conn.Exec(ctx, "COMMIT")
	}
	if err != nil {
		return nil, q.wrapError(err)
	}
	return nil, errEndOfRows
}

// wrapError prefixes err with the setting's name, and classifies an error in the SQL or its privileges as a usage error.
func (q *queryReader) wrapError(err error) error {
	if table := q.in.options.Source.Table; table != "" {
		err = fmt.Errorf("source.table %s: %w", table, err)
	} else {
		err = fmt.Errorf("source.query: %w", err)
	}
	const syntaxOrAccess, notSupported, readOnly = "42", "0A000", "25006"
	if e, ok := errors.AsType[*pgconn.PgError](err); ok &&
		(strings.HasPrefix(e.Code, syntaxOrAccess) || e.Code == notSupported || e.Code == readOnly) {
		return fault.Usage(err)
	}
	return err
}

func (q *queryReader) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return q.conn.Close(ctx)
}
