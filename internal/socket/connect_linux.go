package socket

import (
	"context"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

const dnsPort = 53

func (r *Rules) connectIP(c *filter.Call, s *sock, written address) filter.Reply {
	switch {
	case written.family() == unix.AF_UNSPEC: // disconnects
		return filter.Fail(written.call(unix.SYS_CONNECT, s.fd))
	case r.ipOpen:
		blocks, err := s.connectOnce(written)
		return r.settle(c, s, written, blocks, err)
	case written.family() != s.domain:
		return filter.Fail(unix.EAFNOSUPPORT)
	case s.option(unix.SO_PROTOCOL) != unix.IPPROTO_TCP: // it was inherited
		return deny(spec.UDP, written.ip())
	}
	to := written.reached()
	if own, ok := r.ownListener(to); ok {
		return r.dial(c, s, own)
	}
	if !to.Addr().IsLoopback() {
		if err := r.unpin(c, s); err != nil {
			return filter.Fail(err)
		}
	}
	blocks, err := s.withoutBlocking(func() error { return r.gate.Connect(s.fd, spec.TCP, in(s.domain, to)) })
	switch {
	case err != unix.EACCES:
		return r.settle(c, s, ipAddress(s.domain, to), blocks, err)
	case to.Port() == dnsPort && r.relayed:
		return r.dialResolver(c, s, to)
	case to.Addr().IsLoopback() && r.mayListen(to):
		return filter.Fail(unix.ECONNREFUSED) // its own server is not up yet
	}
	return deny(spec.TCP, to)
}

// dial connects to an address that needs no rule.
func (r *Rules) dial(c *filter.Call, s *sock, to netip.AddrPort) filter.Reply {
	a := ipAddress(s.domain, to)
	blocks, err := s.connectOnce(a)
	return r.settle(c, s, a, blocks, err)
}

// settle answers a connect that we have begun, and that gave err.
func (r *Rules) settle(c *filter.Call, s *sock, to address, blocks bool, err error) filter.Reply {
	// Connecting again tells the kernel that the wait is over, and gives its result.
	finish := func(s *sock) filter.Reply {
		_, err := s.connectOnce(to)
		if err == nil || err == unix.EISCONN {
			r.vault.release(s)
			err = nil
		}
		return filter.Fail(err)
	}
	switch {
	case err == nil && s.option(unix.SO_TYPE) == unix.SOCK_STREAM:
		r.vault.release(s)
		fallthrough
	case err != unix.EINPROGRESS && err != unix.EALREADY:
		return filter.Fail(err)
	case !blocks:
		r.releaseOnceConnected(s)
		return filter.Fail(err)
	case poll(s.fd, unix.POLLOUT, 0) != 0: // loopback is that quick
		return finish(s)
	}
	return s.later(func(s *sock) filter.Reply {
		switch failure := s.wait(c, unix.SO_SNDTIMEO, func() bool { return poll(s.fd, unix.POLLOUT, glance) != 0 }); failure {
		case nil:
			return finish(s)
		case errTimedOut:
			return filter.Fail(err)
		default:
			return filter.Fail(failure)
		}
	})
}

// releaseOnceConnected lets go of a non-blocking socket, so that the command's
// close is a close. One that fails stays, to be tried again.
func (r *Rules) releaseOnceConnected(s *sock) {
	if r.host.CanTake {
		return
	}
	done := func(fd uintptr) bool {
		events := poll(int(fd), unix.POLLOUT, 0)
		if _, err := unix.Getpeername(int(fd)); err == nil {
			r.vault.release(&sock{fd: int(fd)})
		}
		return events != 0
	}
	if done(uintptr(s.fd)) {
		return
	}
	if fd, err := dup(s.fd); err == nil {
		go func() {
			file := os.NewFile(uintptr(fd), "socket")
			if raw, err := file.SyscallConn(); err == nil {
				_ = raw.Write(done)
			}
			_ = file.Close()
		}()
	}
}

// unpin replaces a socket that is bound to loopback, from where it can reach
// nothing else. Some clients bind to the wildcard first, which lands there.
func (r *Rules) unpin(c *filter.Call, s *sock) error {
	local := localAddress(s.fd)
	if !local.isIP() || !local.ip().Addr().Unmap().IsLoopback() || !r.wasGiven(local.ip().Port()) || !isClosed(s.fd) {
		return nil
	}
	fresh, err := r.gate.Socket(s.domain, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fresh, !s.blocks())
	for _, o := range [][2]int{{unix.IPPROTO_TCP, unix.TCP_NODELAY}, {unix.SOL_SOCKET, unix.SO_KEEPALIVE}} {
		value, _ := unix.GetsockoptInt(s.fd, o[0], o[1])
		_ = unix.SetsockoptInt(fresh, o[0], o[1], value)
	}
	for _, name := range []int{unix.SO_SNDTIMEO, unix.SO_RCVTIMEO} {
		if value, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, name); err == nil {
			_ = unix.SetsockoptTimeval(fresh, unix.SOL_SOCKET, name, value)
		}
	}
	r.vault.release(s)
	s.close()
	s.fd = fresh
	return c.Replace(c.Int(0), fresh)
}

func isClosed(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

// dnsIdle is how long a DNS connection may stay open.
const dnsIdle = 2 * time.Minute

// dialResolver connects to our own resolver, through a listener that lives for
// this one connection.
func (r *Rules) dialResolver(c *filter.Call, s *sock, asked netip.AddrPort) filter.Reply {
	listener, err := r.gate.Socket(s.domain, unix.SOCK_STREAM)
	if err != nil {
		return filter.Fail(err)
	}
	defer func() { _ = unix.Close(listener) }()
	if ipAddress(s.domain, netip.AddrPortFrom(loopback(asked.Addr().Is4()), 0)).call(unix.SYS_BIND, listener) != nil ||
		unix.Listen(listener, 1) != nil || unix.SetNonblock(listener, true) != nil {
		return filter.Fail(unix.ECONNREFUSED)
	}
	reply := r.dial(c, s, localAddress(listener).reached())
	poll(listener, unix.POLLIN, glance)
	fd, peer, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if err != nil {
		return reply
	}
	conn := os.NewFile(uintptr(fd), "resolver")
	if ipOf(peer) != localAddress(s.fd).reached() || !r.relays.resolve(func() {
		_ = conn.SetDeadline(time.Now().Add(dnsIdle))
		egress.ServeStream(context.Background(), r.gate, conn, r.SeenName)
		_ = conn.Close()
	}) {
		_ = conn.Close()
	}
	return reply
}
