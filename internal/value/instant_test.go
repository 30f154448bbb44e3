package value_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/starload/starload/internal/value"
)

func TestInstantsMatchPostgreSQLCasts(t *testing.T) {
	o := newOracle(t)
	for _, name := range testZones {
		t.Run(name, func(t *testing.T) {
			zone := loadZone(t, name)
			o.exec(t, fmt.Sprintf("SET TimeZone = '%s'", name))
			d, instants := newRandomSource(t), make([]int64, *spellings)
			for i := range instants {
				instants[i] = generateNearTransition(d, zone.Location()).UnixMicro() - d.Int64N(2)
			}
			checkInstants(t, o, zone, instants)
		})
	}
}

func checkInstants(t *testing.T, o *oracle, zone *value.Zone, instants []int64) {
	t.Helper()
	rows, _ := o.conn.Query(t.Context(), `
		SELECT micros, timestamptz_send(at), timestamp_send(at::timestamp), date_send(at::date), int4send(to_char(at, 'YYYYMMDD')::int),
			(extract(epoch FROM at::timestamp::timestamptz) * 1000000)::bigint, (extract(epoch FROM at::date::timestamptz) * 1000000)::bigint
		FROM unnest($1::bigint[]) micros, LATERAL (SELECT to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond') AS t(at)`, instants)
	var at, reread, dayStart int64
	var zoned, local, date, key []byte
	_, err := pgx.ForEachRow(rows, []any{&at, &zoned, &local, &date, &key, &reread, &dayStart}, func() error {
		for _, c := range []struct {
			typ  value.Type
			wire []byte
			back int64
		}{{value.TimestamptzType, zoned, at}, {timestampType, local, reread}, {dateType, date, dayStart}, {int4Type, key, dayStart}} {
			if wire := c.typ.AppendInstant(nil, at, zone); !bytes.Equal(wire, c.wire) {
				return fmt.Errorf("%d as %s is %x, expected %x", at, c.typ.Name, wire, c.wire)
			}
			if back, ok := c.typ.Instant(c.wire, zone); !ok || back != c.back {
				return fmt.Errorf("%s %x is %d, %t; expected %d", c.typ.Name, c.wire, back, ok, c.back)
			}
		}
		if got := zone.StartOfDay(at); got != dayStart {
			return fmt.Errorf("the day of %d starts at %d, expected %d", at, got, dayStart)
		}
		return nil
	})
	requireNoError(t, err)
}

func TestInfiniteInstants(t *testing.T) {
	zone := loadZone(t, "Pacific/Apia")
	for _, c := range []struct {
		at   int64
		text string
		key  int32
	}{{math.MaxInt64, "infinity", 99991231}, {math.MinInt64, "-infinity", 10101}} {
		for _, typ := range []value.Type{value.TimestamptzType, timestampType, dateType} {
			wire := typ.AppendInstant(nil, c.at, zone)
			if back, ok := typ.Instant(wire, zone); !ok || back != c.at || !bytes.Equal(wire, mustEncode(t, typ, c.text)) {
				t.Errorf("%s as %s is %x and comes back as %d, %t", c.text, typ.Name, wire, back, ok)
			}
		}
		if zone.DateKey(c.at) != c.key || zone.StartOfDay(c.at) != c.at {
			t.Errorf("%s has the key %d and starts at %d", c.text, zone.DateKey(c.at), zone.StartOfDay(c.at))
		}
	}
}

func TestNumbersThatAreNoDates(t *testing.T) {
	for _, text := range []string{"0", "-1", "20240230", "20241301", "99999999", "20240131.5", "NaN"} {
		if at, ok := value.NumericType.Instant(mustEncode(t, value.NumericType, text), nil); ok {
			t.Errorf("%s is read as the instant %d", text, at)
		}
	}
}

func BenchmarkInstantAndDateKey(b *testing.B) {
	zone, wire := loadZone(b, "America/Santiago"), mustEncode(b, timestampType, "2024-01-31 18:30:15")
	for b.Loop() {
		at, _ := timestampType.Instant(wire, zone)
		zone.DateKey(at)
	}
}
