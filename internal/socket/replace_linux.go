package socket

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"gosandbox/internal/filter"
)

// networks tells our network namespace from a broker's. Sockets are made in the
// broker's, as most are for going out, and replaced if they turn out not to be.
type networks struct {
	brokered bool
	once     sync.Once
	away     atomic.Uint64 // the broker's namespace, if that is not ours
}

func namespaceOf(fd int) uint64 {
	cookie, _ := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return cookie
}

// learn looks at a socket that the gate made.
func (n *networks) learn(fd int) {
	if !n.brokered {
		return
	}
	n.once.Do(func() {
		if ours, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
			if namespaceOf(ours) != namespaceOf(fd) {
				n.away.Store(namespaceOf(fd))
			}
			_ = unix.Close(ours)
		}
	})
}

func (n *networks) apart() bool         { return n.away.Load() != 0 }
func (n *networks) isAway(s *sock) bool { return n.apart() && namespaceOf(s.fd) == n.away.Load() }

// bringHome readies a socket to listen, or to reach one of the command's listeners.
func (r *Rules) bringHome(c *filter.Call, s *sock) error {
	if !r.networks.isAway(s) {
		return nil
	}
	if !s.isIdle() { // it may be by the time that we use it, and still be away
		return unix.EISCONN
	}
	fresh, err := unix.Socket(s.domain, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return r.replace(c, s, fresh)
}

// sendOut readies a socket to go through the gate. Some clients bind to the
// wildcard first, which lands on our loopback, from where nothing else is reached.
func (r *Rules) sendOut(c *filter.Call, s *sock, to netip.AddrPort) error {
	stranded := r.networks.apart() && !r.networks.isAway(s)
	if !stranded && !to.Addr().IsLoopback() {
		local := localAddress(s.fd).ip()
		stranded = local.Addr().Unmap().IsLoopback() && r.wasGiven(local.Port())
	}
	if !stranded || !s.isIdle() {
		return nil
	}
	fresh, err := r.gate.Socket(s.domain, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	return r.replace(c, s, fresh)
}

// carried is the options that a replacement takes over. Buffer sizes are left
// out, because setting one ends its tuning.
var carried = [...][2]uintptr{
	{unix.SOL_SOCKET, unix.SO_REUSEADDR}, {unix.SOL_SOCKET, unix.SO_REUSEPORT}, {unix.SOL_SOCKET, unix.SO_KEEPALIVE},
	{unix.SOL_SOCKET, unix.SO_LINGER}, {unix.SOL_SOCKET, unix.SO_SNDTIMEO}, {unix.SOL_SOCKET, unix.SO_RCVTIMEO},
	{unix.SOL_SOCKET, unix.SO_OOBINLINE}, {unix.IPPROTO_IP, unix.IP_TOS}, {unix.IPPROTO_IPV6, unix.IPV6_V6ONLY},
	{unix.IPPROTO_TCP, unix.TCP_NODELAY}, {unix.IPPROTO_TCP, unix.TCP_KEEPIDLE}, {unix.IPPROTO_TCP, unix.TCP_KEEPINTVL},
	{unix.IPPROTO_TCP, unix.TCP_KEEPCNT}, {unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT}, {unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT},
}

// replace puts fresh in the place of s, for the caller and for us. If the
// caller has meanwhile reused the number, it only harms itself.
func (r *Rules) replace(c *filter.Call, s *sock, fresh int) error {
	_ = unix.SetNonblock(fresh, !s.blocks())
	for _, o := range carried {
		var value [unsafe.Sizeof(unix.Timeval{})]byte
		size := uint32(len(value))
		if _, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(s.fd), o[0], o[1],
			uintptr(unsafe.Pointer(&value)), uintptr(unsafe.Pointer(&size)), 0); errno == 0 {
			_ = unix.SetsockoptString(fresh, int(o[0]), int(o[1]), string(value[:size]))
		}
	}
	r.vault.release(s)
	s.close()
	s.fd, s.replaced = fresh, true
	if err := c.Replace(c.Int(0), fresh); err != nil || r.host.CanTake {
		return err
	}
	kept, err := dup(fresh)
	if err == nil {
		r.vault.hold(kept)
	}
	return err
}
