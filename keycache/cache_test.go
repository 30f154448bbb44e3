package keycache

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// model is the plain map that a cache must agree with.
type model map[string]entry

type entry struct {
	versions []Version
	state    []byte
}

func (m model) lookup(key []byte, at int64) int64 {
	for _, v := range m[string(key)].versions {
		if v.From <= at && (at < v.To || v.To == Forever) {
			return v.Surrogate
		}
	}
	return Miss
}

// underBothHashes runs a test as it is, and again with every key hashing alike.
func runWithBothHashes(t *testing.T, test func(*testing.T)) {
	t.Run("real hash", test)
	t.Run("constant hash", func(t *testing.T) {
		random := newSeed
		defer func() { newSeed = random }()
		newSeed = func() uint64 { return 0 }
		test(t)
	})
}

var (
	anyTime      = rapid.OneOf(rapid.Int64Range(-150, 150), rapid.SampledFrom([]int64{Beginning, Forever}))
	anySurrogate = rapid.OneOf(rapid.Int64Range(-1, 1000),
		rapid.SampledFrom([]int64{math.MinInt32, math.MinInt32 + 1, math.MaxInt32, math.MaxInt32 + 1, math.MaxInt64, Miss + 1}))
	// Sizes lie around those at which a varint grows and a record outgrows a window.
	anyState = rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.SampledFrom([]int{0, 1, 17, 17, 127, 128, 20_000, windowSize + 1}).Draw(t, "size")
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size)
	})
	anyKey = rapid.Custom(func(t *rapid.T) []byte {
		prefix := bytes.Repeat([]byte("k"), rapid.SampledFrom([]int{0, 0, 0, 6, 14, shortSize - 2, 126, 255}).Draw(t, "prefix"))
		return append(prefix, rapid.SliceOfN(rapid.ByteRange(0, 3), 0, 3).Draw(t, "key")...)
	})
	anyVersions = rapid.Custom(func(t *rapid.T) (versions []Version) {
		least := rapid.SampledFrom([]int{0, 0, 0, 0, 90}).Draw(t, "least")
		edges := slices.Compact(slices.Sorted(slices.Values(rapid.SliceOfN(anyTime, least, -1).Draw(t, "edges"))))
		for i := 1; i < len(edges); i++ {
			if rapid.IntRange(0, 3).Draw(t, "gap") < 3 {
				versions = append(versions, Version{edges[i-1], edges[i], anySurrogate.Draw(t, "surrogate")})
			}
		}
		return versions
	})
)

func TestCacheAgreesWithMap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache")
	runWithBothHashes(t, func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			c, expected, labels := New(rapid.IntRange(0, 50).Draw(t, "room")), model{}, map[string]int64{}
			defer func() { c.Close() }()
			put := func(t *rapid.T) {
				key, e := anyKey.Draw(t, "key"), entry{anyVersions.Draw(t, "versions"), anyState.Draw(t, "state")}
				c.Put(key, e.versions, e.state)
				expected[string(key)] = e
			}
			t.Repeat(map[string]func(*rapid.T){
				"put":         put,
				"put another": put,
				"intern": func(t *rapid.T) {
					label := anyKey.Draw(t, "label")
					n := c.Intern(label)
					if earlier, ok := labels[string(label)]; n <= 0 || ok && earlier != n {
						t.Fatalf("Intern(%q) = %d, earlier %d", label, n, earlier)
					}
					labels[string(label)] = n
				},
				"save and open": func(t *rapid.T) { c = reopen(t, c, path) },
				"": func(t *rapid.T) {
					checkMembers(t, c, expected)
					checkLookups(t, c, expected, anyKey.Draw(t, "other key"))
					for label, n := range labels {
						if got := c.Label(n); got == nil || string(got) != label {
							t.Fatalf("Label(%d) = %q, expected %q", n, got, label)
						}
					}
				},
			})
		})
	})
}

type failureReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func requireNoError(t failureReporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func reopen(t failureReporter, c *Cache, path string) *Cache {
	requireNoError(t, c.Save(path, []byte("proof")))
	requireNoError(t, c.Close())
	opened, metadata, err := Open(path)
	if err != nil || string(metadata) != "proof" {
		t.Fatalf("Open = %q, %v", metadata, err)
	}
	return opened
}

func checkMembers(t failureReporter, c *Cache, expected model) {
	slots := map[int]bool{}
	for m := range c.Members() {
		e, ok := expected[string(m.Key())]
		if got := m.AppendVersions(nil); !ok || !slices.Equal(got, e.versions) || !bytes.Equal(m.State(), e.state) {
			t.Fatalf("member %q has %v and %d bytes of state, expected %v and %d", m.Key(), got, len(m.State()), e.versions, len(e.state))
		}
		if got, last := m.LastChange(), lastChange(e.versions); got != last {
			t.Fatalf("member %q last changed at %d, expected %d", m.Key(), got, last)
		}
		if found, _ := c.Find(m.Key()); found.Slot() != m.Slot() || m.Slot() >= c.Slots() {
			t.Fatalf("member %q is in slots %d and %d of %d", m.Key(), m.Slot(), found.Slot(), c.Slots())
		}
		slots[m.Slot()] = true
	}
	if len(slots) != len(expected) || c.Len() != len(expected) {
		t.Fatalf("%d slots are used and Len is %d, expected %d", len(slots), c.Len(), len(expected))
	}
}

func lastChange(versions []Version) int64 {
	if len(versions) == 0 {
		return Beginning
	}
	if last := versions[len(versions)-1]; last.To != Forever {
		return last.To
	}
	return versions[len(versions)-1].From
}

// checkLookups asks, in every way, on both sides of every edge.
func checkLookups(t failureReporter, c *Cache, expected model, other []byte) {
	var keys Keys
	var at []int64
	ask := func(key []byte, times ...int64) {
		for range times {
			keys.Add(key)
		}
		at = append(at, times...)
	}
	ask(other, Beginning, 0, Forever)
	for key, e := range expected {
		ask([]byte(key), 0)
		for _, v := range e.versions {
			ask([]byte(key), v.From-1, v.From, v.To-1, v.To)
		}
	}
	surrogates, members := make([]int64, len(at)), make([]Member, len(at))
	c.LookupBatch(&keys, at, surrogates)
	c.FindBatch(&keys, members)
	for i, time := range at {
		key := keys.At(i)
		right := expected.lookup(key, time)
		single, hit := c.Lookup(key, time)
		byMember, _ := members[i].At(time)
		if surrogates[i] != right || single != right || byMember != right || hit != (right != Miss) {
			t.Fatalf("%q at %d: batch %d, single %d, member %d, expected %d", key, time, surrogates[i], single, byMember, right)
		}
		_, exists := expected[string(key)]
		if m, _ := c.Find(key); members[i].Found() != exists || exists && m.Slot() != members[i].Slot() {
			t.Fatalf("%q: found is %v, expected %v", key, members[i].Found(), exists)
		}
	}
}

func newCustomerKey(i int) []byte { return AppendText(nil, fmt.Appendf(nil, "C%08d", i)) }

// numbered returns a cache whose member i has the one surrogate key i+offset.
func newNumberedCache(capacity, members int, offset int64) *Cache {
	c, state := New(capacity), make([]byte, 17)
	for i := range members {
		c.Put(newCustomerKey(i), []Version{{0, Forever, int64(i) + offset}}, state)
	}
	return c
}

func checkNumbered(t failureReporter, c *Cache, members int, offset int64) {
	t.Helper()
	for i := range members {
		if got, _ := c.Lookup(newCustomerKey(i), 0); got != int64(i)+offset {
			t.Fatalf("member %d has the key %d, expected %d", i, got, int64(i)+offset)
		}
	}
}

func TestSizeBeyondKeys(t *testing.T) {
	for _, members := range []int{10_000, 13_000, 17_000, 22_000, 200_000} {
		for _, capacity := range []int{0, members} {
			c := newNumberedCache(capacity, members, 1)
			checkNumbered(t, c, members, 1)
			if each := float64(c.Size())/float64(members) - float64(len(newCustomerKey(0))); each > 48 {
				t.Errorf("%d members with room for %d take %.1f bytes each beyond their keys", members, capacity, each)
			}
		}
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	c := newNumberedCache(0, 1000, 1)
	var keys Keys
	for i := range 2000 {
		keys.Add(newCustomerKey(i))
	}
	at, surrogates, members := make([]int64, 2000), make([]int64, 2000), make([]Member, 2000)
	if n := testing.AllocsPerRun(5, func() {
		c.LookupBatch(&keys, at, surrogates)
		c.FindBatch(&keys, members)
		c.Lookup(keys.At(0), 0)
	}); n != 0 {
		t.Errorf("lookups allocate %v times", n)
	}
}

func TestLongHistory(t *testing.T) {
	versions := make([]Version, 100_000)
	for i := range versions {
		versions[i] = Version{int64(i) * 10, int64(i)*10 + 9 + int64(i%2), int64(i)}
	}
	c := New(0)
	c.Put(newCustomerKey(1), versions, nil)
	for _, v := range versions {
		first, _ := c.Lookup(newCustomerKey(1), v.From)
		_, bridged := c.Lookup(newCustomerKey(1), v.From+9)
		if first != v.Surrogate || bridged != (v.To == v.From+10) {
			t.Fatalf("version %v: got %d, and %v at its last instant", v, first, bridged)
		}
	}
}

func TestCopyingInSlotOrderKeepsProbesShort(t *testing.T) {
	c := New(0)
	for m := range newNumberedCache(0, 50_000, 1).Members() {
		if c.Put(m.Key(), nil, nil); c.Len() == 5000 {
			break
		}
	}
	if mean := computeMeanProbes(c); mean > 10 {
		t.Errorf("a lookup probes %.1f slots", mean)
	}
}

func computeMeanProbes(c *Cache) float64 {
	probes := 0
	for m := range c.Members() {
		probes += 1 + (m.Slot()-c.members.slots.homeIndex(c.members.computeTag(m.Key()))+c.Slots())%c.Slots()
	}
	return float64(probes) / float64(c.Len())
}

func TestRegularKeysAreSpreadLikeRandomOnes(t *testing.T) {
	const members = 50_000
	for name, key := range map[string]func(i int64) []byte{
		"counted":  func(i int64) []byte { return AppendInt(nil, i) },
		"strided":  func(i int64) []byte { return AppendInt(nil, i<<32) },
		"pairs":    func(i int64) []byte { return AppendInt(AppendInt(nil, i/200), i%200) },
		"numbered": func(i int64) []byte { return newCustomerKey(int(i)) },
		"prefixed": func(i int64) []byte { return fmt.Appendf(nil, "customer/number/%06d", i) },
	} {
		c := New(members)
		for i := range int64(members) {
			c.Put(key(i), nil, nil)
		}
		// Random keys take 1.75 at this load.
		if mean := computeMeanProbes(c); mean > 2 {
			t.Errorf("%s: a lookup probes %.2f slots", name, mean)
		}
	}
}

func TestMemberOutlivesItsReplacement(t *testing.T) {
	c := newNumberedCache(0, 1, 7)
	m, _ := c.Find(newCustomerKey(0))
	for i := range 10_000 {
		c.Put(newCustomerKey(i), nil, []byte("new"))
	}
	if got, _ := m.At(0); got != 7 || len(m.State()) != 17 {
		t.Errorf("the member now has key %d and state %q", got, m.State())
	}
}

func TestReadersMayRaceToFinishThePuts(t *testing.T) {
	for range 50 {
		c := newNumberedCache(0, groupSize+10, 1)
		var readers sync.WaitGroup
		for i := range 4 {
			readers.Go(func() {
				if got, _ := c.Lookup(newCustomerKey(groupSize+i), 0); got != int64(groupSize+i+1) {
					t.Errorf("member %d has the key %d", groupSize+i, got)
				}
			})
		}
		readers.Wait()
	}
}
