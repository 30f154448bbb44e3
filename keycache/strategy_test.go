package keycache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// dimension serves a model as a Fetcher and as a Stream.
type dimension struct {
	model model
	// labelled makes each surrogate a label: its digits.
	labelled bool
	run      int
	unread   []string
	fetches  [][]string
	failure  error
}

func newDimension(m model, run int, labelled bool) *dimension {
	return &dimension{model: m, labelled: labelled, run: run, unread: slices.Sorted(maps.Keys(m))}
}

func (d *dimension) put(key string, into *Cache) {
	versions := slices.Clone(d.model[key].versions)
	for i, v := range versions {
		if d.labelled {
			versions[i].Surrogate = into.Intern(strconv.AppendInt(nil, v.Surrogate, 10))
		}
	}
	into.Put([]byte(key), versions, nil)
}

func (d *dimension) Fetch(_ context.Context, keys *Keys, into *Cache) error {
	var asked []string
	for i := range keys.Len() {
		key := string(keys.At(i))
		asked = append(asked, key)
		if _, exists := d.model[key]; exists && d.failure == nil {
			d.put(key, into)
		}
	}
	d.fetches = append(d.fetches, asked)
	return d.failure
}

func (d *dimension) Next(_ context.Context, into *Cache) (last []byte, err error) {
	n := min(d.run, len(d.unread))
	for _, key := range d.unread[:n] {
		d.put(key, into)
		last = []byte(key)
	}
	d.unread = d.unread[n:]
	return last, d.failure
}

func resolve(s Strategy, at int64, keys ...[]byte) ([]int64, error) {
	var batch Keys
	for _, key := range keys {
		batch.Add(key)
	}
	surrogates := make([]int64, len(keys))
	return surrogates, s.Resolve(context.Background(), &batch, slices.Repeat([]int64{at}, len(keys)), surrogates)
}

func TestStrategiesAgreeWithMap(t *testing.T) {
	runWithBothHashes(t, func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			expected := model{}
			for _, key := range rapid.SliceOfN(anyKey, 0, 40).Draw(t, "members") {
				expected[string(key)] = entry{versions: anyVersions.Draw(t, "versions")}
			}
			d, full := newDimension(expected, rapid.IntRange(1, 9).Draw(t, "run"), rapid.Bool().Draw(t, "labelled")), New(0)
			for key := range expected {
				d.put(key, full)
			}
			strategies := []Strategy{full, NewPartial(d, rapid.Int64Range(0, 5000).Draw(t, "budget")), NewMerge(d)}
			facts := slices.SortedFunc(slices.Values(rapid.SliceOfN(anyKey, 20, 200).Draw(t, "facts")), bytes.Compare)
			for batch := range slices.Chunk(facts, rapid.IntRange(1, 100).Draw(t, "batch")) {
				at := anyTime.Draw(t, "at")
				for _, s := range strategies {
					d.checkBatch(t, s, at, batch)
				}
			}
		})
	})
}

func (d *dimension) checkBatch(t failureReporter, s Strategy, at int64, batch [][]byte) {
	surrogates, err := resolve(s, at, batch...)
	requireNoError(t, err)
	for i, got := range surrogates {
		if d.labelled && got != Miss {
			got, err = strconv.ParseInt(string(s.Label(got)), 10, 64)
			requireNoError(t, err)
		}
		if expected := d.model.lookup(batch[i], at); got != expected {
			t.Fatalf("%T gives %q at %d the key %d, expected %d", s, batch[i], at, got, expected)
		}
	}
}

func newCustomerModel(n int) model {
	m := model{}
	for i := range n {
		m[string(newCustomerKey(i))] = entry{versions: []Version{{0, Forever, int64(i)}}}
	}
	return m
}

func TestPartialFetchesEachKeyOnce(t *testing.T) {
	d := newDimension(newCustomerModel(3), 0, false)
	p := NewPartial(d, 1<<20)
	d.checkBatch(t, p, 0, [][]byte{newCustomerKey(1), newCustomerKey(9), newCustomerKey(1), newCustomerKey(9)})
	d.checkBatch(t, p, 0, [][]byte{newCustomerKey(9), newCustomerKey(1)})
	d.checkBatch(t, p, 0, [][]byte{newCustomerKey(2), newCustomerKey(1)})
	if got, expected := fmt.Sprintf("%q", d.fetches), `[["C00000001\x00" "C00000009\x00"] ["C00000002\x00"]]`; got != expected {
		t.Errorf("fetched %s, expected %s", got, expected)
	}
}

func TestPartialKeepsToItsBudget(t *testing.T) {
	const members, budget = 50_000, 200_000
	d := newDimension(newCustomerModel(members), 0, false)
	p := NewPartial(d, budget)
	for from := 0; from < members; from += 200 {
		var batch [][]byte
		for i := range 200 {
			batch = append(batch, newCustomerKey(from+i))
		}
		if d.checkBatch(t, p, 0, batch); p.cache.Size() > budget*5/4 {
			t.Fatalf("the cache holds %d bytes after %d members", p.cache.Size(), from)
		}
	}
}

func TestPartialDiscardsAFailedFetch(t *testing.T) {
	d := newDimension(newCustomerModel(3), 0, false)
	p := NewPartial(d, 1<<20)
	d.failure = errors.New("connection lost")
	if _, err := resolve(p, 0, newCustomerKey(1)); !errors.Is(err, d.failure) {
		t.Fatalf("got %v", err)
	}
	d.failure = nil
	d.checkBatch(t, p, 0, [][]byte{newCustomerKey(1)})
}

func TestMergeRefusesUnsortedKeys(t *testing.T) {
	d := newDimension(newCustomerModel(10), 2, false)
	m := NewMerge(d)
	d.checkBatch(t, m, 0, [][]byte{newCustomerKey(3), newCustomerKey(5)})
	for index, batch := range [][][]byte{{newCustomerKey(4)}, {newCustomerKey(6), newCustomerKey(5)}} {
		_, err := resolve(m, 0, batch...)
		if unsorted, ok := errors.AsType[*UnsortedError](err); !ok || unsorted.Index != index {
			t.Errorf("got %v, expected an error at %d", err, index)
		}
	}
	d.checkBatch(t, m, 0, [][]byte{newCustomerKey(5), newCustomerKey(9), newCustomerKey(11)})
	if m.chunk.Len() > d.run {
		t.Errorf("%d members are held", m.chunk.Len())
	}
}

func TestMergeFailsPermanentlyAfterAStreamError(t *testing.T) {
	broken, backwards := newDimension(newCustomerModel(10), 1, false), newDimension(newCustomerModel(10), 1, false)
	broken.failure = errors.New("connection lost")
	backwards.unread[1], backwards.unread[2] = backwards.unread[2], backwards.unread[1]
	for _, d := range []*dimension{broken, backwards} {
		m := NewMerge(d)
		for range 2 {
			if _, err := resolve(m, 0, newCustomerKey(5)); err == nil {
				t.Error("a key was resolved although members may have been skipped")
			}
			d.failure = nil
		}
	}
}
