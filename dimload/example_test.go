package dimload_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/starload/starload/config"
	"github.com/starload/starload/dimload"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/keycache"
	"github.com/starload/starload/run"
)

func connect(ctx context.Context) *pgxpool.Pool {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	return pool
}

func month(m time.Month) time.Time { return time.Date(2025, m, 1, 0, 0, 0, 0, time.UTC) }

// Snapshots that the program makes, loaded out of order.
func ExampleLoad() {
	ctx := context.Background()
	pool := connect(ctx)
	defer pool.Close()
	cfg := &config.Config{Dimensions: []config.Dimension{{
		Name: "person", Source: config.Source{Caller: true}, Key: []string{"id"}, Type2: []string{"city"},
	}}}

	for _, seen := range []struct {
		asOf time.Time
		city string
	}{{month(time.January), "Leeds"}, {month(time.March), "Leeds"}, {month(time.February), "York"}} {
		rows := &run.Rows{Columns: []string{"id", "city"}, All: func(yield func([]*string, error) bool) {
			yield([]*string{new("ben"), &seen.city}, nil)
		}}
		if _, err := dimload.Load(ctx, pool, cfg, run.Options{Names: []string{"person"}, AsOf: seen.asOf, Rows: rows}); err != nil {
			log.Panic(err)
		}
	}

	ben, err := dimload.History(ctx, pool, cfg, "person", []string{"ben"})
	if err != nil {
		log.Panic(err)
	}
	for _, v := range ben.Versions {
		fmt.Println(v.Surrogate, v.From.Format(time.DateOnly), *v.Values["city"], v.Current)
	}
	// Output:
	// 1 1900-01-01 Leeds false
	// 2 2025-02-01 York false
	// 3 2025-03-01 Leeds true
}

// A refused delivery says which rows are bad.
func ExampleLoad_badRows() {
	ctx := context.Background()
	pool := connect(ctx)
	defer pool.Close()
	cfg := &config.Config{Dimensions: []config.Dimension{{
		Name: "shelf", Source: config.Source{Caller: true}, Key: []string{"code"},
		Type2: []string{"width"}, Types: map[string]string{"width": "integer"},
	}}}

	shelves := strings.NewReader("code,width\nA,90\nB,wide\nC,60\n")
	_, err := dimload.Load(ctx, pool, cfg, run.Options{Names: []string{"shelf"}, Reader: shelves})
	fmt.Println(errors.Is(err, fault.ErrRefused), dimload.Failed(err))
	if bad, ok := errors.AsType[*fault.BadRows](err); ok {
		fmt.Println(bad.Rows[0].Line, bad.Rows[0].Column, bad.Rows[0].Cause)
	}
	// Output:
	// true [shelf]
	// 3 width not an integer
}

// A dry run reports what a load would do, and leaves not even a table.
func ExampleLoad_dryRun() {
	ctx := context.Background()
	pool := connect(ctx)
	defer pool.Close()
	cfg, err := config.Read("../config.example.toml")
	if err != nil {
		log.Panic(err)
	}

	err = run.Rehearse(ctx, pool, func(db run.DB) error {
		results, err := dimload.Load(ctx, db, cfg, run.Options{Names: []string{"product"}})
		for _, r := range results {
			fmt.Printf("%d new, %d changed, %d deleted\n", r.Inserted, r.Type2, r.Deleted)
		}
		return err
	})
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// 4 new, 0 changed, 0 deleted
	// 0 new, 1 changed, 1 deleted
}

// Range lookups in the program's own code, with no query for each.
func ExampleCache() {
	ctx := context.Background()
	pool := connect(ctx)
	defer pool.Close()
	cfg, err := config.Read("../config.example.toml")
	if err != nil {
		log.Panic(err)
	}
	if _, err := dimload.Load(ctx, pool, cfg, run.Options{Names: []string{"customer"}}); err != nil {
		log.Panic(err)
	}

	cache, err := dimload.Cache(ctx, pool, cfg, "customer")
	if err != nil {
		log.Panic(err)
	}
	defer cache.Close()
	ben := keycache.AppendText(nil, []byte("C-1002"))
	fmt.Println(cache.Lookup(ben, month(time.March).UnixMicro()))
	fmt.Println(cache.Lookup(ben, month(time.April).UnixMicro()))
	// Output:
	// 2 true
	// 7 true
}

// A key of any type, given as the text of each part.
func ExampleCache_textKeys() {
	ctx := context.Background()
	pool := connect(ctx)
	defer pool.Close()
	cfg := &config.Config{Dimensions: []config.Dimension{{
		Name: "rate", Source: config.Source{Caller: true}, Key: []string{"currency", "day"}, IgnoreCase: true,
		Type2: []string{"rate"}, Types: map[string]string{"day": "date"},
	}}}
	rates := strings.NewReader("currency,day,rate\nEUR,2025-03-01,1.08\nEUR,2025-03-02,1.09\n")
	if _, err := dimload.Load(ctx, pool, cfg, run.Options{Names: []string{"rate"}, Reader: rates}); err != nil {
		log.Panic(err)
	}

	cache, err := dimload.Cache(ctx, pool, cfg, "rate")
	if err != nil {
		log.Panic(err)
	}
	defer cache.Close()
	fmt.Println(cache.LookupText(ctx, month(time.April), "Eur", "2025-03-02"))
	// Output:
	// 2 true <nil>
}
