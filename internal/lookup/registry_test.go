package lookup_test

import (
	"errors"
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/fault"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/lookup"
)

// expectAttempts opens person in a new registry, and returns its target.
func (f *fixture) expectAttempts(expectedCount int) int32 {
	f.t.Helper()
	r := f.newRunner()
	registry := lookup.NewRegistry(r)
	attemptCount, err := f.openPerson(r, registry)
	person := registry.GetDimension("person")
	if err != nil || attemptCount != expectedCount || person.Layout == nil || person.Target == 0 {
		f.t.Fatalf("Open took %d transactions and gave the target %d, %v; expected %d transactions",
			attemptCount, person.Target, err, expectedCount)
	}
	return person.Target
}

func TestOpenRestartsOnceToCreateTable(t *testing.T) {
	f := newFixture(t)
	target := f.expectAttempts(2)
	dimtest.RequireEqual(t, f.expectAttempts(1), target)
	f.expectRows(request{policies: []lookup.MissPolicy{lookup.Infer}, rows: []factRow{newRow(5, "A")}}, "A:inferred")
}

func TestOpenRestartsOnceToRegisterExistingTable(t *testing.T) {
	f := newLoadedFixture(t)
	f.expectAttempts(1)
	_, err := f.pool.Exec(t.Context(), "drop schema starload cascade")
	dimtest.RequireNoError(t, err)
	f.expectAttempts(2)
}

func TestOpenRefusesMissingTableWithoutSource(t *testing.T) {
	f := newFixture(t)
	f.cfg.Dimensions[0].Source = config.Source{}
	r := f.newRunner()
	if _, err := f.openPerson(r, lookup.NewRegistry(r)); !errors.Is(err, fault.ErrUsage) {
		t.Fatalf("err = %v, expected a usage error", err)
	}
}
