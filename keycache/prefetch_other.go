//go:build !amd64 && !arm64

package keycache

func prefetch(_, _ *byte) {}
