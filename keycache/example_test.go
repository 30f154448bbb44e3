package keycache_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/starload/starload/keycache"
)

func month(m time.Month) int64 { return time.Date(2025, m, 1, 0, 0, 0, 0, time.UTC).UnixMicro() }

func Example() {
	ada := keycache.AppendText(nil, []byte("ada"))
	cache := keycache.New(1)
	cache.Put(ada, []keycache.Version{
		{From: keycache.Beginning, To: month(time.March), Surrogate: 7},
		{From: month(time.June), To: keycache.Forever, Surrogate: 12},
	}, nil)

	for _, m := range []time.Month{time.February, time.March, time.June} {
		if surrogate, ok := cache.Lookup(ada, month(m)); ok {
			fmt.Println(m, surrogate)
		} else {
			fmt.Println(m, "is in a gap")
		}
	}
	// Output:
	// February 7
	// March is in a gap
	// June 12
}

func ExampleCache_LookupBatch() {
	cache := keycache.New(1)
	north4 := keycache.AppendInt(keycache.AppendText(nil, []byte("north")), 4)
	cache.Put(north4, []keycache.Version{{From: keycache.Beginning, To: keycache.Forever, Surrogate: 1}}, nil)

	// Compound keys are built straight into the batch.
	var keys keycache.Keys
	for _, bay := range []int64{4, 5} {
		keys.Data = keycache.AppendText(keys.Data, []byte("north"))
		keys.Data = keycache.AppendInt(keys.Data, bay)
		keys.End()
	}
	surrogates := make([]int64, keys.Len())
	cache.LookupBatch(&keys, []int64{month(time.May), month(time.May)}, surrogates)
	fmt.Println(surrogates[0], surrogates[1] == keycache.Miss)
	// Output: 1 true
}

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path, key := filepath.Join(dir, "customer"), keycache.AppendInt(nil, 42)

	// A surrogate key that is no integer is stored as a label.
	built := keycache.New(1)
	built.Put(key, []keycache.Version{{From: 0, To: keycache.Forever, Surrogate: built.Intern([]byte("9f86d081"))}}, nil)
	if err := built.Save(path, []byte("as of run 17")); err != nil {
		log.Panic(err)
	}

	shared, proof, err := keycache.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer shared.Close()
	surrogate, _ := shared.Lookup(key, month(time.May))
	fmt.Printf("%s: %s\n", proof, shared.Label(surrogate))
	// Output: as of run 17: 9f86d081
}
