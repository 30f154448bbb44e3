package physical

import (
	"testing"
	"time"

	"github.com/starload/starload/config"
	"github.com/starload/starload/internal/value"
)

// The zones skip or repeat a midnight, go back across one, or skip a whole day.
func TestPeriodsAreContiguous(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Havana", "America/Sao_Paulo", "America/St_Johns", "Pacific/Apia"} {
		location, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		zone := value.NewZone(location)
		for _, unit := range []config.PartitionUnit{config.PartitionDay, config.PartitionWeek, config.PartitionMonth, config.PartitionYear} {
			c := newCalendar(unit, value.Type{Kind: value.Timestamptz}, zone)
			var previous period
			for at := time.Date(2010, 10, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2012; at = at.Add(30 * time.Minute) {
				isNearMidnight := (at.In(location).Hour()+2)%24 < 4
				if !isNearMidnight {
					continue
				}
				p, isValid := c.findPeriod(at.UnixMicro())
				if !isValid || previous != (period{}) && p != previous && p.from != previous.to {
					t.Fatalf("the %s of %s in %s is %v (valid: %t), after %v", unit, at, name, p, isValid, previous)
				}
				previous = p
			}
		}
	}
}
