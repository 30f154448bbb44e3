// Package model checks both loaders against a simple reference model, on random warehouses and random deliveries:
// without faults, with injected faults, and in other deployments.
package model

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 0, "how many seeds each test takes, in place of its own number")
)

// TestMain lets the test binary be either command, which saves linking them.
func TestMain(m *testing.M) {
	programs := map[string]cli.Program{dimloadName: cli.Dimload, factloadName: cli.Factload}
	if program, ok := programs[strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")]; ok {
		os.Exit(cli.Main(program))
	}
	pgtest.Main(m)
}

// forEachSeed runs a parallel subtest for each of count seeds. Tests with different names get different random streams.
func forEachSeed(t *testing.T, count uint64, test func(*testing.T, random)) {
	t.Parallel()
	if *seedCount > 0 {
		count = *seedCount
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		d := newRandom(t, seed)
		t.Run(fmt.Sprint("seed=", seed), func(sub *testing.T) {
			sub.Parallel()
			sub.Cleanup(func() {
				if sub.Failed() {
					sub.Logf("to repeat: go test ./e2e/model -run '^%s$' -seed %d -seeds 1", t.Name(), seed)
				}
			})
			test(sub, d)
		})
	}
}

type random struct{ *rand.Rand }

func newRandom(t *testing.T, seed uint64) random {
	return random{rand.New(rand.NewPCG(seed, xxhash.Sum64String(t.Name())))}
}

// newIdenticalPair returns two generators with the same seed.
func (d random) newIdenticalPair() (random, random) {
	seed := d.Uint64()
	return random{rand.New(rand.NewPCG(seed, 0))}, random{rand.New(rand.NewPCG(seed, 0))}
}

func (d random) oneIn(n int) bool { return d.IntN(n) == 0 }

func pickOne[T any](d random, choices ...T) T { return choices[d.IntN(len(choices))] }

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
