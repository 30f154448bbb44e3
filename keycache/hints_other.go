//go:build !linux

package keycache

import "os"

func allocateMemory(size int) []byte { return make([]byte, size) }

// populateMapping leaves the pages to be mapped as the checksum reads them.
func populateMapping([]byte) {}

func preallocateFile(*os.File, int64) {}
