package value_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/pg"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/internal/value"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the generated spellings")
	spellings = flag.Int("spellings", 2000, "how many spellings each comparison with PostgreSQL generates")
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func loadZone(tb testing.TB, name string) *value.Zone {
	tb.Helper()
	location, err := time.LoadLocation(name)
	requireNoError(tb, err)
	return value.NewZone(location)
}

// oracle says what PostgreSQL stores for a text. It inserts a literal into a
// column, and so shares nothing with pg.Converter.
type oracle struct {
	conn *pgx.Conn
	dial func(context.Context) (*pgx.Conn, error)
}

const storeFunction = `
CREATE FUNCTION store(type text, texts bytea[]) RETURNS TABLE (wire bytea, printed text, refusal text) LANGUAGE plpgsql AS $$
DECLARE
	one bytea;
	send regproc := (SELECT typsend FROM pg_type WHERE oid = type::regtype);
BEGIN
	EXECUTE format('CREATE TEMP TABLE stored (v %s) ON COMMIT DROP', type);
	FOREACH one IN ARRAY texts LOOP
		BEGIN
			EXECUTE format('INSERT INTO stored VALUES (%L) RETURNING %s(v), v::text, %L', convert_from(one, 'UTF8'), send, '')
				INTO wire, printed, refusal;
		EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
			wire := NULL; printed := ''; refusal := SQLERRM;
		END;
		RETURN NEXT;
	END LOOP;
END $$`

func newOracle(t *testing.T) *oracle {
	t.Helper()
	database := pgtest.Database(t)
	o := &oracle{dial: func(ctx context.Context) (*pgx.Conn, error) { return pgx.Connect(ctx, database) }}
	var err error
	o.conn, err = o.dial(t.Context())
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, o.conn.Close(context.Background())) })
	o.exec(t, storeFunction)
	return o
}

func (o *oracle) exec(t *testing.T, sql string) {
	t.Helper()
	_, err := o.conn.Exec(t.Context(), sql)
	requireNoError(t, err)
}

func (o *oracle) findType(t *testing.T, name string) value.Type {
	t.Helper()
	types, err := pg.TypeByName(t.Context(), o.conn, []string{name})
	requireNoError(t, err)
	return types[0]
}

type storedValue struct {
	Wire             []byte
	Printed, Refusal string
}

func (o *oracle) store(t *testing.T, typ value.Type, style value.Style, texts [][]byte) []storedValue {
	t.Helper()
	order := style.DateOrder
	if order == "" {
		order = "mdy"
	}
	o.exec(t, fmt.Sprintf("SET TimeZone = '%s'; SET DateStyle = 'ISO, %s'", style.Zone.Location(), order))
	rows, _ := o.conn.Query(t.Context(), "SELECT * FROM store($1, $2)", typ.Name, texts)
	results, err := pgx.CollectRows(rows, pgx.RowToStructByPos[storedValue])
	requireNoError(t, err)
	return results
}

// load converts texts as a source does: by the Encoder, then by the server. It counts the latter.
func (o *oracle) load(t *testing.T, typ value.Type, style value.Style, texts [][]byte) (results []value.Converted, asked int) {
	t.Helper()
	results = make([]value.Converted, len(texts))
	encode := value.NewEncoder(typ, style)
	var indexes []int
	var questions [][]byte
	for i, text := range texts {
		wire, err := encode(nil, text)
		normalized, isRespelled := errors.AsType[value.NormalizedTextError](err)
		switch {
		case isRespelled:
			indexes, questions = append(indexes, i), append(questions, []byte(normalized))
		case errors.Is(err, value.ErrNeedsServer):
			indexes, questions = append(indexes, i), append(questions, text)
		case err != nil:
			results[i].Cause = err.Error()
		default:
			results[i].Wire = wire
		}
	}
	converter := pg.NewConverter(o.dial, style.Zone.Location().String())
	answers, err := converter.Convert(t.Context(), typ, questions)
	requireNoError(t, errors.Join(err, converter.Close(t.Context())))
	for i, answer := range answers {
		results[indexes[i]] = answer
	}
	return results, len(questions)
}

// comparison is one differential test.
type comparison struct {
	typeName string
	style    value.Style
	generate func(randomSource) string
	// excused, if set, allows one side to refuse what the other reads. Two readings must always agree.
	isExpectedDifference func(text, cause string) bool
	// translate, if set, returns the texts that mean to PostgreSQL what the generated ones mean here.
	translate func(texts [][]byte) [][]byte
}

func (o *oracle) compare(t *testing.T, c comparison) {
	t.Helper()
	typ, texts := o.findType(t, c.typeName), generateTexts(t, c.generate)
	got, asked := o.load(t, typ, c.style, texts)
	read, failures := 0, 0
	references := texts
	if c.translate != nil {
		references = c.translate(texts)
	}
	for i, expected := range o.store(t, typ, c.style, references) {
		if expected.Refusal == "" {
			read++
		}
		problem := describeMismatch(typ, c.style.Zone, got[i], expected)
		oneRefuses := (got[i].Cause == "") != (expected.Refusal == "")
		if problem == "" || oneRefuses && c.isExpectedDifference != nil && c.isExpectedDifference(string(texts[i]), got[i].Cause) {
			continue
		}
		t.Errorf("%q: %s", texts[i], problem)
		failures++
		if failures == 12 {
			t.FailNow()
		}
	}
	if read < len(texts)/10 || asked > len(texts)/2 {
		t.Errorf("a weak test: of %d spellings, PostgreSQL read %d and the encoder passed on %d", len(texts), read, asked)
	}
}

func describeMismatch(typ value.Type, zone *value.Zone, got value.Converted, expected storedValue) string {
	switch {
	case got.Cause != "" && expected.Refusal != "":
		return ""
	case got.Cause != "":
		return fmt.Sprintf("refused (%s), but PostgreSQL reads %q", got.Cause, expected.Printed)
	case expected.Refusal != "":
		return fmt.Sprintf("read as %x, but PostgreSQL says: %s", got.Wire, expected.Refusal)
	case typ.Kind == value.JSONB:
		got.Wire, expected.Wire = typ.AppendCanonical(nil, got.Wire), typ.AppendCanonical(nil, expected.Wire)
	}
	printed, ok := typ.AppendText(nil, got.Wire, zone)
	if got.Wire == nil || !bytes.Equal(got.Wire, expected.Wire) || ok && string(printed) != expected.Printed {
		return fmt.Sprintf("got %q (%x), expected %q (%x)", printed, got.Wire, expected.Printed, expected.Wire)
	}
	return ""
}

// randomSource makes the random choices of a generator.
type randomSource struct{ *rand.Rand }

func newRandomSource(t *testing.T) randomSource {
	stream := uint64(0)
	for _, c := range t.Name() {
		stream = stream*31 + uint64(c)
	}
	return randomSource{rand.New(rand.NewPCG(*seed, stream))}
}

func generateTexts(t *testing.T, generate func(randomSource) string) [][]byte {
	d, texts := newRandomSource(t), make([][]byte, *spellings)
	for i := range texts {
		texts[i] = append([]byte{}, generate(d)...)
	}
	return texts
}

func (d randomSource) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d randomSource) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// pickRarely picks a choice one time in n, and is otherwise empty.
func (d randomSource) pickRarely(n int, choices ...string) string {
	if d.oneIn(n) {
		return d.pick(choices...)
	}
	return ""
}

func (d randomSource) randomString(alphabet string, length int) string {
	var b strings.Builder
	for range length {
		b.WriteByte(alphabet[d.IntN(len(alphabet))])
	}
	return b.String()
}

// randomDigits favours the runs that rounding and carrying get wrong.
func (d randomSource) randomDigits(most int) string {
	return d.randomString(d.pick("0123456789", "0123456789", "09", "9", "05", "459", "0001"), d.IntN(most+1))
}

// mutateText sometimes pads text, and sometimes inserts, drops or replaces a byte.
func (d randomSource) mutateText(text, alphabet string) string {
	for d.oneIn(6) && text != "" {
		at := d.IntN(len(text))
		text = text[:at] + d.randomString(alphabet, d.IntN(2)) + text[at+d.IntN(2):]
	}
	return d.pickRarely(20, " ", "\t", "\n", "\v", "\u00a0") + text + d.pickRarely(20, " ", "  ", "\r", "\f", "\x00")
}
