package factload_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/factload"
	"github.com/starload/starload/run"
)

// The nightly run, from a configuration file.
func ExampleLoad() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	cfg, err := config.Read("../config.example.toml")
	if err != nil {
		log.Panic(err)
	}

	if _, err := dimload.Load(ctx, pool, cfg, run.Options{}); err != nil {
		log.Panic(err)
	}
	results, err := factload.Load(ctx, pool, cfg, run.Options{Jobs: 1})
	for _, r := range results {
		fmt.Println(r.AsOf.Format(time.DateOnly), r.Status, r.Loaded, "rows,", r.Placeholders, "inferred")
	}
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// 2025-03-01 loaded 3 rows, 0 inferred
	// 2025-03-02 loaded 3 rows, 0 inferred
	// 2025-03-03 loaded 3 rows, 0 inferred
	// 2025-03-04 loaded 3 rows, 1 inferred
}

// The program's own rows, in its own transaction: both loads commit together.
func ExampleLoad_rows() {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close(ctx)
	cfg := &config.Config{
		Dimensions: []config.Dimension{{
			Name: "meter", Source: config.Source{Caller: true}, Feed: config.Changes,
			Key: []string{"serial"}, Type2: []string{"tariff"}, Effective: "since",
		}},
		Facts: []config.Fact{{
			Name: "reading", Source: config.Source{Caller: true}, EventTime: "read_at",
			Columns: []string{"kwh"}, Types: map[string]string{"kwh": "numeric"},
			Lookups: []config.Lookup{{Dimension: "meter"}},
		}},
	}
	meters := strings.NewReader("serial,tariff,since\nM1,flat,2025-01-01\nM1,night,2025-02-01\n")
	readings := &run.Rows{Columns: []string{"serial", "read_at", "kwh"}, All: func(yield func([]*string, error) bool) {
		for _, day := range []string{"2025-01-31", "2025-02-01"} {
			if !yield([]*string{new("M1"), &day, new("7.5")}, nil) {
				return
			}
		}
	}}

	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := dimload.Load(ctx, tx, cfg, run.Options{Names: []string{"meter"}, Reader: meters}); err != nil {
			return err
		}
		if _, err := factload.Load(ctx, tx, cfg, run.Options{Names: []string{"reading"}, Rows: readings}); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, "select tariff from fact_reading join dim_meter using (meter_sk) order by read_at")
		tariffs, err := pgx.CollectRows(rows, pgx.RowTo[string])
		fmt.Println(tariffs)
		return err
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: [flat night]
}
