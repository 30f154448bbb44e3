package lookup_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/dimtest"
	"github.com/starload/starload/internal/lookup"
)

// snapshot has the city of each member on a day.
type snapshot struct {
	day      int
	cityByID map[string]string
}

// modelLookup returns the version of id on day under the policy park. A member's first version has no start.
func modelLookup(snapshots []snapshot, id string, day int) string {
	var city string
	isKnown := false
	for _, s := range snapshots {
		if isKnown && s.day > day {
			break
		}
		city = s.cityByID[id]
		isKnown = isKnown || city != ""
	}
	if city == "" {
		return "parked"
	}
	return id + ":" + city
}

func TestStrategiesAgreeWithModel(t *testing.T) {
	const memberCount, lastDay = 12, 16
	formatID := func(member int) string { return fmt.Sprintf("m%02d", member) }
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 1))
			var snapshots []snapshot
			for day := 2; day < lastDay; day += 1 + random.IntN(4) {
				s := snapshot{day, map[string]string{}}
				var lines []string
				for _, member := range random.Perm(memberCount)[:memberCount*2/3] {
					city := fmt.Sprint("city", random.IntN(3))
					s.cityByID[formatID(member)] = city
					lines = append(lines, formatID(member)+","+city)
				}
				snapshots = append(snapshots, s)
				f.writeSnapshot(day, lines...)
			}
			f.loadSnapshots()

			// The rows are sorted by key, but not by time. No snapshot has the last member.
			var rows []factRow
			var expected []string
			for member := range memberCount + 1 {
				for _, dayIndex := range random.Perm(lastDay) {
					rows = append(rows, newRow(dayIndex+1, formatID(member)))
					expected = append(expected, modelLookup(snapshots, formatID(member), dayIndex+1))
				}
			}
			for _, strategy := range allStrategies {
				req := request{policies: []lookup.MissPolicy{lookup.Park}, strategy: strategy, rows: rows}
				dimtest.RequireEqual(t, f.expectRows(req, strings.Join(expected, " ")).strategy, strategy)
			}
		})
	}
}

func TestMergeReportsFirstUnsortedRow(t *testing.T) {
	_, err := newLoadedFixture(t).resolveRows(request{
		policies: []lookup.MissPolicy{lookup.Park}, strategy: config.Merge,
		rows: []factRow{newRow(5, ""), newRow(5, "A"), newRow(5, "B"), newRow(5, "B"), newRow(5, "A")},
	})
	unsorted, isUnsorted := errors.AsType[*lookup.UnsortedError](err)
	if !isUnsorted || unsorted.Row != (lookup.RowRef{Batch: 1, Row: 1}) {
		t.Fatalf("err = %#v, expected an UnsortedError for row 1 of batch 1", err)
	}
}
