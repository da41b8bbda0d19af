package egress

import (
	"golang.org/x/sys/unix"
)

func newSocket(domain, typ int) (int, error) { return unix.Socket(domain, typ|unix.SOCK_CLOEXEC, 0) }

func peerOf(fd int) (peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	return peer{pid: int(cred.Pid), uid: int(cred.Uid)}, nil
}

// speaks reports whether an IP socket's protocol is the given one, and not,
// say, MPTCP or ICMP under the same type.
func speaks(fd, protocol int) bool {
	got, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return err == nil && got == protocol
}

// sameNetwork reports whether two sockets are known to share a network namespace.
func sameNetwork(a, b int) bool {
	first, firstErr := unix.GetsockoptUint64(a, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	second, secondErr := unix.GetsockoptUint64(b, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return firstErr == nil && secondErr == nil && first == second
}
