package keycache

import "testing"

func TestBatchSearchesHistoriesOfMixedLengths(t *testing.T) {
	lengths := []int64{1, 4, 5, 8, 9, 10, 16, 17, 100, 1000}
	c := New(0)
	expected := model{}
	for member, length := range lengths {
		var versions []Version
		for i := range length {
			// Every third version ends in a gap, and odd members have 8-byte surrogates.
			versions = append(versions, Version{i * 3, i*3 + min(2+i%3, 3), i + int64(member%2)<<40})
		}
		c.Put(newCustomerKey(member), versions, nil)
		expected[string(newCustomerKey(member))] = entry{versions: versions}
	}
	// Searches are interleaved only in a table that exceeds cpuCacheSize.
	c.Put([]byte("padding"), nil, make([]byte, cpuCacheSize))
	var keys Keys
	var times []int64
	for time := int64(-1); time <= 3001; time++ {
		for member := range lengths {
			keys.Add(newCustomerKey(member))
			times = append(times, time)
		}
	}
	surrogates := make([]int64, len(times))
	c.LookupBatch(&keys, times, surrogates)
	for i, time := range times {
		if surrogate := expected.lookup(keys.At(i), time); surrogates[i] != surrogate {
			t.Fatalf("key %q at %d: got %d, expected %d", keys.At(i), time, surrogates[i], surrogate)
		}
	}
}
