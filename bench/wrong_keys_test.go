package bench

import (
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/cespare/xxhash/v2"
)

// BenchmarkWrongKeys counts the facts that get a wrong key from lookups that ignore the event time.
func BenchmarkWrongKeys(b *testing.B) {
	for _, when := range []dates{late, nightly} {
		b.Run("dates="+string(when), func(b *testing.B) {
			s := defaultSales()
			s.dates = when
			l, d := newLookups(b, s), s.dimensions[0]
			for b.Loop() {
				for name, lookUp := range map[string]func(row, member int) int64{
					"first-match": func(_, member int) int64 { return d.surrogateOf(member, 0) },
					"current-row": func(_, member int) int64 { return d.surrogateOf(member, d.versionsOf(member)-1) },
					"starload": func(row, member int) int64 {
						surrogate, _ := l.full.Lookup(l.keys.At(member), toMicros(s.soldAt(row)))
						return surrogate
					},
				} {
					b.ReportMetric(float64(s.countWrongKeys(lookUp)), name+".wrong")
				}
			}
			reportCountsOnly(b, s.rows)
		})
	}
}

// BenchmarkChecksums counts the members that share a 32-bit checksum of their key with another.
func BenchmarkChecksums(b *testing.B) {
	for _, members := range appendIfHuge([]int{100_000, 1_000_000}, 10_000_000) {
		for _, key := range []keyKind{textKey, uuidKey, compoundKey} {
			b.Run(fmt.Sprintf("members=%d/key=%s", members, key), func(b *testing.B) {
				d := newCustomers(applyScale(members))
				d.key = key
				for b.Loop() {
					b.ReportMetric(d.countCollisions(crc32.ChecksumIEEE), "crc32.confused")
					b.ReportMetric(d.countCollisions(func(key []byte) uint32 { return uint32(xxhash.Sum64(key)) }),
						"xxhash-low-32.confused")
				}
				reportCountsOnly(b, d.members)
			})
		}
	}
}

func (d dimension) countCollisions(checksum func([]byte) uint32) (members float64) {
	countByChecksum := make(map[uint32]int32, d.members)
	var key []byte
	for member := range d.members {
		key = d.appendKey(key[:0], member)
		countByChecksum[checksum(key)]++
	}
	for _, n := range countByChecksum {
		if n > 1 {
			members += float64(n)
		}
	}
	return members
}

// reportCountsOnly hides the time of a benchmark that only counts.
func reportCountsOnly(b *testing.B, rows int) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(rows), "rows")
}
