package pg

import (
	"cmp"
	"fmt"
	"net"
	"os/user"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func controlSocket(conn syscall.Conn, control func(descriptor int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var controlErr error
	err = raw.Control(func(descriptor uintptr) { controlErr = control(int(descriptor)) })
	return cmp.Or(err, controlErr)
}

func setUserTimeout(conn *net.TCPConn, milliseconds int) error {
	return controlSocket(conn, func(descriptor int) error {
		return unix.SetsockoptInt(descriptor, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
	})
}

// checkPeerUser requires that the process behind conn runs as the operating system user expected.
func checkPeerUser(conn *net.UnixConn, expected string) error {
	return controlSocket(conn, func(descriptor int) error {
		credentials, err := unix.GetsockoptUcred(descriptor, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil {
			return fmt.Errorf("requirepeer: %w", err)
		}
		peer, err := user.LookupId(strconv.FormatUint(uint64(credentials.Uid), 10))
		if err != nil {
			return fmt.Errorf("requirepeer: %w", err)
		}
		if peer.Username != expected {
			return fmt.Errorf("requirepeer is %q, but the server runs as %q", expected, peer.Username)
		}
		return nil
	})
}
