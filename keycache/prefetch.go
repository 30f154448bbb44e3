//go:build amd64 || arm64

package keycache

// prefetch starts to load two cache lines and does not wait for them. Go has no
// way to say that, and reading the bytes instead makes a lookup 40% slower.
//
//go:noescape
func prefetch(first, last *byte)
