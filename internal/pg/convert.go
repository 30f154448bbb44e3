package pg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/value"
)

// Converter parses and formats, on the server, the values that package value cannot. It implements [value.Server] and
// is safe for concurrent use. It opens a connection of its own at first use, because the loader's is busy with COPY.
// Each round trip is one transaction of unnamed statements with local settings, so it works through PgBouncer.
//
// It has a connection of its own, opened at first use, because the loader's is
// busy with COPY. Each round trip is one transaction of unnamed statements with
// local settings, so it works through PgBouncer.
type Converter struct {
	dial func(context.Context) (*pgx.Conn, error)
	zone string

	mu   sync.Mutex
	conn *pgx.Conn
}

// NewConverter returns a Converter that reads and prints times in the named zone.
func NewConverter(dial func(context.Context) (*pgx.Conn, error), zone string) *Converter {
	return &Converter{dial: dial, zone: zone}
}

// Close closes the connection, if one was opened.
func (c *Converter) Close(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		return nil
	}
	return c.conn.Close(ctx)
}

// Convert runs t's input function on each text, in one round trip, or in three
// if any are refused. Equal texts are sent once and share their Wire.
func (c *Converter) Convert(ctx context.Context, t value.Type, texts [][]byte) ([]value.Converted, error) {
	results := make(map[string]*value.Converted)
	resultByIndex := make([]*value.Converted, len(texts))
	var distinct []string
	for i, text := range texts {
		resultByIndex[i] = results[string(text)]
		if resultByIndex[i] != nil {
			continue
		}
		key := string(text)
		resultByIndex[i] = new(value.Converted)
		results[key] = resultByIndex[i]
		if err := value.CheckText(text); err != nil {
			resultByIndex[i].Cause = err.Error()
		} else {
			distinct = append(distinct, key)
		}
	}
	switch err := c.convertDistinct(ctx, t, distinct, results); {
	case HasCode(err, noBinaryOutput):
		return nil, fault.Usage(fmt.Errorf("the type %s has no binary form, which loading needs; "+
			"give the column another type, such as text", t.Name))
	case err != nil:
		return nil, fmt.Errorf("converting values to %s: %w", t.Name, err)
	}
	converted := make([]value.Converted, len(texts))
	for i, result := range resultByIndex {
		converted[i] = *result
	}
	return converted, nil
}

func (c *Converter) convertDistinct(ctx context.Context, t value.Type, texts []string, results map[string]*value.Converted) error {
	err := c.convertAll(ctx, t, texts, results)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || slices.Contains(serverErrorClasses, pgErr.Code[:2]) {
		return err
	}
	if err := c.findInvalid(ctx, t, texts, results); err != nil {
		return err
	}
	return c.convertAll(ctx, t, slices.DeleteFunc(texts, func(text string) bool { return results[text].Cause != "" }), results)
}

// noBinaryOutput is the SQLSTATE undefined_function, raised for a type without a binary send function.
const noBinaryOutput = "42883"

// serverErrorClasses are the SQLSTATE classes that no input value can cause. The classes that input functions raise
// are too many to list: hstore's raises "internal error".
var serverErrorClasses = []string{"08", "40", "53", "55", "57", "58"}

// inputQuery selects values of type t from records, the JSON that marshalRecords returns. json_to_recordset passes the
// type modifier to the input function, whereas a cast would truncate a varchar. JSON types are cast instead, because
// it would parse their text as a JSON string.
func inputQuery(t value.Type, records string) string {
	if t.Kind == value.JSON || t.Kind == value.JSONB {
		return fmt.Sprintf("SELECT v::%s FROM json_to_recordset(%s) AS t(v text)", t.Name, records)
	}
	return fmt.Sprintf("SELECT v FROM json_to_recordset(%s) AS t(v %s)", records, t.Name)
}

func marshalRecords(texts []string) ([]byte, error) {
	records := make([]struct {
		V string `json:"v"`
	}, len(texts))
	for i, text := range texts {
		records[i].V = text
	}
	return json.Marshal(records)
}

func (c *Converter) convertAll(ctx context.Context, t value.Type, texts []string, results map[string]*value.Converted) error {
	if len(texts) == 0 {
		return nil
	}
	records, err := marshalRecords(texts)
	if err != nil {
		return err
	}
	batch := c.newBatch()
	batch.ExecParams(inputQuery(t, "$1"), [][]byte{records}, nil, nil, []int16{pgx.BinaryFormatCode})
	responses, err := c.sendBatch(ctx, batch)
	if err != nil {
		return err
	}
	for i, row := range responses[0].Rows {
		results[texts[i]].Wire = row[0]
	}
	return nil
}

// findInvalidBlock converts the records one by one. A DO block takes no parameters and returns nothing, so both pass
// through a setting. The first PERFORM is outside the handler, so that a missing type is not reported as an invalid
// value.
const findInvalidBlock = `
DECLARE
	one json := '[]';
	causes text[] := '{}';
BEGIN
	PERFORM count(v) FROM (%[1]s) AS converted(v);
	FOR one IN SELECT json_build_array(r) FROM json_array_elements(current_setting('starload.convert')::json) r LOOP
		BEGIN
			PERFORM count(v) FROM (%[1]s) AS converted(v);
			causes := array_append(causes, '');
		EXCEPTION WHEN OTHERS THEN
			IF left(SQLSTATE, 2) = ANY ('{%[2]s}') THEN RAISE; END IF;
			causes := array_append(causes, SQLERRM);
		END;
	END LOOP;
	PERFORM set_config('starload.convert', to_json(causes)::text, true);
END`

func (c *Converter) findInvalid(ctx context.Context, t value.Type, texts []string, results map[string]*value.Converted) error {
	records, err := marshalRecords(texts)
	if err != nil {
		return err
	}
	block := fmt.Sprintf(findInvalidBlock, inputQuery(t, "one"), strings.Join(serverErrorClasses, ","))
	batch := c.newBatch()
	batch.ExecParams(`SELECT set_config('starload.convert', $1, true) IS NULL`, [][]byte{records}, nil, nil, nil)
	batch.ExecParams("DO "+Literal(block), nil, nil, nil, nil)
	batch.ExecParams(`SELECT current_setting('starload.convert')`, nil, nil, nil, nil)
	responses, err := c.sendBatch(ctx, batch)
	if err != nil {
		return err
	}
	var causes []string
	if err := json.Unmarshal(responses[len(responses)-1].Rows[0][0], &causes); err != nil {
		return err
	}
	for i, cause := range causes {
		// The report of a bad row shows the value already.
		results[texts[i]].Cause = strings.TrimSuffix(cause, `: "`+texts[i]+`"`)
	}
	return nil
}

// renderChunkSize keeps a statement well below the 1664 columns that a result may have.
const renderChunkSize = 1000

// Render prints each wire as `value::text` does, in one round trip. NULL gives "".
func (c *Converter) Render(ctx context.Context, t value.Type, wires [][]byte) ([]string, error) {
	if len(wires) == 0 {
		return nil, nil
	}
	batch := c.newBatch()
	for chunk := range slices.Chunk(wires, renderChunkSize) {
		casts := make([]string, len(chunk))
		for i := range chunk {
			casts[i] = fmt.Sprintf("$%d::text", i+1)
		}
		oids := slices.Repeat([]uint32{t.OID}, len(chunk))
		batch.ExecParams("SELECT "+strings.Join(casts, ","), chunk, oids, []int16{pgx.BinaryFormatCode}, nil)
	}
	responses, err := c.sendBatch(ctx, batch)
	if err != nil {
		return nil, fmt.Errorf("printing values of %s: %w", t.Name, err)
	}
	texts := make([]string, 0, len(wires))
	for _, response := range responses {
		for _, text := range response.Rows[0] {
			texts = append(texts, string(text))
		}
	}
	return texts, nil
}

// newBatch starts a batch with the settings that change how values are read or
// printed. Package value relies on MDY when it decides which dates to pass on.
func (c *Converter) newBatch() *pgconn.Batch {
	batch := new(pgconn.Batch)
	batch.ExecParams(`SELECT set_config('TimeZone', $1, true), set_config('DateStyle', 'ISO, MDY', true),
		set_config('IntervalStyle', 'postgres', true), set_config('extra_float_digits', '1', true),
		set_config('bytea_output', 'hex', true), set_config('timezone_abbreviations', 'Default', true), `+LocalDefaultsSQL,
		[][]byte{[]byte(c.zone)}, nil, nil, nil)
	return batch
}

// sendBatch returns the results of the statements that were added to a newBatch.
func (c *Converter) sendBatch(ctx context.Context, batch *pgconn.Batch) ([]*pgconn.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil || c.conn.IsClosed() { // pgx closes it when a call is cancelled
		conn, err := c.dial(ctx)
		if err != nil {
			return nil, err
		}
		c.conn = conn
	}
	results, err := c.conn.PgConn().ExecBatch(ctx, batch).ReadAll()
	if err != nil {
		return nil, err
	}
	return results[1:], nil
}
