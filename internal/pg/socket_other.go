//go:build !linux

package pg

import (
	"errors"
	"net"
)

// setUserTimeout does nothing, as in libpq: only Linux has TCP_USER_TIMEOUT.
func setUserTimeout(*net.TCPConn, int) error { return nil }

func checkPeerUser(*net.UnixConn, string) error {
	return errors.New("requirepeer is supported only on Linux; connect over TCP with sslmode=verify-full instead")
}
