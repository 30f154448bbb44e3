package dimload_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/internal/pgtest"
	"github.com/starload/starload/run"
)

// As with a cursor or a network stream, rows cannot be read twice.
func TestRowsAreReadOnceInLittleMemory(t *testing.T) {
	const memberCount = 5000
	pool := pgtest.Connect(t, pgtest.Database(t))
	cfg := &config.Config{Memory: 1000, CacheDir: t.TempDir(), Dimensions: []config.Dimension{{
		Name: "person", Source: config.Source{Caller: true}, Key: []string{"id"}, Type2: []string{"city"},
	}}}
	for asOf := time.January; asOf <= time.February; asOf++ {
		readCount := 0
		rows := &run.Rows{Columns: []string{"id", "city"}, All: func(yield func([]*string, error) bool) {
			for more := true; more && readCount < memberCount; {
				readCount++
				more = yield([]*string{new(strconv.Itoa(readCount)), new("Leeds")}, nil)
			}
		}}
		results, err := dimload.Load(t.Context(), pool, cfg, run.Options{Names: []string{"person"}, AsOf: month(asOf), Rows: rows})
		if err != nil {
			t.Fatalf("%s: %v", asOf, err)
		}
		if r := results[0]; r.Read != memberCount || r.Deleted != 0 {
			t.Errorf("%s: read %d rows and deleted %d members, expected %d and 0", asOf, r.Read, r.Deleted, memberCount)
		}
	}
}
