//go:build !linux

package embedded

import "os/exec"

// stopWithParent does nothing on this system: the server of a killed supervisor keeps running.
func stopWithParent(*exec.Cmd) {}

// passDataDir returns the path by which cmd finds the data directory.
func passDataDir(_ *exec.Cmd, data string) (path string, release func(), err error) {
	return data, func() {}, nil
}
