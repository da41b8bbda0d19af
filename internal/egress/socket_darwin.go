package egress

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func newSocket(domain, typ int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(domain, typ, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

func peerOf(fd int) (peer, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return peer{pid: pid, uid: int(cred.Uid)}, err
}

// speaks goes by a protocol's own option, since no option gives its number.
func speaks(fd, protocol int) bool {
	option := unix.TCP_NODELAY
	if protocol == unix.IPPROTO_UDP {
		option = 1 // UDP_NOCKSUM
	}
	_, err := unix.GetsockoptInt(fd, protocol, option)
	return err == nil
}

// sameNetwork is true, as macOS has one network.
func sameNetwork(int, int) bool { return true }
