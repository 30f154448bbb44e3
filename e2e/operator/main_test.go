// Package operator tests the loaders against what a user intends. A simulated source system exports its true facts
// and members in the ways that real systems do, and a simulated operator follows the advice of each message.
// The expected rows come from the source system alone: nothing here classifies a delivery.
package operator

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starload/starload/internal/cli"
	"github.com/starload/starload/internal/pgtest"
)

const (
	defaultSeedCount = 20
	exportsPerSeed   = 10
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", defaultSeedCount, "the number of seeds")

	programs = map[string]cli.Program{"dimload": cli.Dimload, "factload": cli.Factload}
)

// TestMain lets the test binary be either command, which saves linking them.
func TestMain(m *testing.M) {
	if program, ok := programs[strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")]; ok {
		os.Exit(cli.Main(program))
	}
	pgtest.Main(m)
}

func TestOperatorFollowsAdvice(t *testing.T) {
	counts := &eventCounts{byName: map[string]int{}}
	t.Cleanup(func() {
		t.Log("\n" + counts.format())
		if *firstSeed == 1 && *seedCount >= defaultSeedCount && counts.byName[eventSeed] == int(*seedCount) {
			counts.requireCoverage(t)
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("to repeat: go test ./e2e/operator -seed %d -seeds 1", seed)
				}
			})
			o := newOperator(t, seed, counts)
			for range exportsPerSeed {
				o.processNextExport()
			}
			o.checkFinalState()
			counts.add(eventSeed)
		})
	}
}

// The events that are counted, besides the kinds of export.
const (
	eventSeed            = "total: seeds completed"
	eventCommand         = "total: commands"
	eventConverged       = "total: tables equal to the exported facts"
	eventParked          = "state: parked rows"
	eventPlaceholder     = "state: facts on a placeholder"
	eventLateSnapshot    = "dimension: late snapshot"
	eventReplaceOffered  = "refusal: offers --replace"
	eventReplaceWithheld = "refusal: does not offer --replace"
	eventForceOffered    = "refusal: offers --force"
	eventReplace         = "advice: --replace"
	eventAppend          = "advice: --append"
	eventKey             = "advice: key"
	eventForce           = "advice: --force"
	eventReload          = "advice: --reload"
	eventReread          = "advice: " + rereadDeliveries
	eventUndo            = "operator: undo"
	eventWithdrawn       = "operator: export withdrawn, no advice applies"
)

// eventCounts is shared by all seeds.
type eventCounts struct {
	mutex  sync.Mutex
	byName map[string]int
}

func (c *eventCounts) add(name string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.byName[name]++
}

func (c *eventCounts) format() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Fprintf(&text, "%6d  %s\n", c.byName[name], name)
	}
	return text.String()
}

// requireCoverage fails unless every kind of export, refusal and advice occurred, so that the test cannot pass vacuously.
func (c *eventCounts) requireCoverage(t *testing.T) {
	required := []string{
		eventParked, eventPlaceholder, eventLateSnapshot, eventReplaceOffered, eventReplaceWithheld, eventForceOffered,
		eventReplace, eventAppend, eventKey, eventForce, eventReload, eventReread, eventUndo,
	}
	for _, kind := range exportKinds {
		required = append(required, kind.getEventName())
	}
	for _, name := range required {
		if c.byName[name] == 0 {
			t.Errorf("%q never occurred in %d seeds", name, *seedCount)
		}
	}
}

type random struct{ *rand.Rand }

func (r random) isOneIn(n int) bool { return r.IntN(n) == 0 }

func pickOne[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func requireNoError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
