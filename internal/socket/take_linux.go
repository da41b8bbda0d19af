package socket

import (
	"strconv"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// sock is our copy of one of the caller's sockets.
type sock struct {
	fd       int
	domain   int
	relay    *relay // set if it stands in for a datagram socket
	replaced bool   // during this call
}

func (s *sock) close()     { _ = unix.Close(s.fd) }
func (s *sock) isIP() bool { return s.domain == unix.AF_INET || s.domain == unix.AF_INET6 }

func (s *sock) option(name int) int {
	value, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, name)
	return value
}

func (s *sock) blocks() bool {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	return flags&unix.O_NONBLOCK == 0
}

// withoutBlocking runs f with the socket non-blocking, and reports what it was.
func (s *sock) withoutBlocking(f func() error) (blocks bool, err error) {
	flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	if blocks = flags&unix.O_NONBLOCK == 0; blocks {
		_, _ = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags|unix.O_NONBLOCK)
		defer func() { _, _ = unix.FcntlInt(uintptr(s.fd), unix.F_SETFL, flags) }()
	}
	return blocks, f()
}

// connectOnce calls connect without waiting.
func (s *sock) connectOnce(to address) (blocks bool, err error) {
	return s.withoutBlocking(func() error { return to.call(unix.SYS_CONNECT, s.fd) })
}

// isIdle reports whether a TCP socket neither listens nor has a connection.
func (s *sock) isIdle() bool {
	info, err := unix.GetsockoptTCPInfo(s.fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func inode(fd int) uint64 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	return st.Ino
}

// take copies the socket that is the call's first argument.
func (t *tables) take(c *filter.Call) (*sock, error) {
	var s sock
	var err error
	if t.host.CanTake {
		s.fd, err = c.Take(c.Int(0))
	} else {
		s.fd, err = t.vault.take(c)
	}
	if err != nil {
		return nil, err
	}
	if s.domain, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err == nil {
		err = c.Check()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	if s.domain == unix.AF_UNIX && !t.relays.none() {
		s.relay = t.relays.find(inode(s.fd))
	}
	return &s, nil
}

// socketInode identifies the call's first argument without copying it.
func socketInode(c *filter.Call) (uint64, error) {
	var st unix.Stat_t
	switch err := unix.Stat(c.Proc("fd/"+strconv.Itoa(c.Int(0))), &st); {
	case err == unix.ENOENT:
		return 0, unix.EBADF
	case err != nil:
		return 0, err
	case st.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return 0, unix.ENOTSOCK
	}
	return st.Ino, nil
}
