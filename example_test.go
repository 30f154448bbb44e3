package starload_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload"
	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/run"
)

// Load every dimension and then every fact of a configuration file.
func ExampleLoad() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	cfg, err := config.Read("config.example.toml")
	if err != nil {
		log.Panic(err)
	}

	results, err := starload.Load(ctx, pool, cfg, run.Options{Jobs: 1})
	for _, r := range results {
		if r.Kind == run.Fact {
			fmt.Println(r.Name, r.AsOf.Format(time.DateOnly), r.Status, r.Loaded, "rows")
		}
	}
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// sales 2025-03-01 loaded 3 rows
	// sales 2025-03-02 loaded 3 rows
	// sales 2025-03-03 loaded 3 rows
	// sales 2025-03-04 loaded 3 rows
}

// Find the latest run, and read its rejected rows.
func ExampleListRuns() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()
	cfg := &config.Config{Dimensions: []config.Dimension{{
		Name: "shelf", Source: config.Source{Caller: true}, MaxRejects: "1",
		Key: []string{"code"}, Type2: []string{"width"}, Types: map[string]string{"width": "integer"},
	}}}
	shelves := strings.NewReader("code,width\nA,90\nB,wide\n")
	if _, err := dimload.Load(ctx, pool, cfg, run.Options{Names: []string{"shelf"}, Reader: shelves}); err != nil {
		log.Panic(err)
	}

	latest, err := starload.ListRuns(ctx, pool, 1)
	if err != nil {
		log.Panic(err)
	}
	record, err := starload.GetRun(ctx, pool, latest[0].Run)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(record.Name, "loaded", record.Loaded, "of", record.Read, "rows")
	for _, reject := range record.Rejects {
		fmt.Println("line", reject.Line, reject.Column, reject.Value)
	}
	// Output:
	// shelf loaded 1 of 2 rows
	// line 3 width wide
}

// Keep the change log, rejects and undo data of the last 90 days.
func ExamplePrune() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer pool.Close()

	pruned, err := starload.Prune(ctx, pool, time.Now().AddDate(0, 0, -90))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(pruned.Runs, "runs pruned")
	// Output: 0 runs pruned
}
