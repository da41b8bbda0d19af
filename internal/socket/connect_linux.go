package socket

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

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
	case s.option(unix.SO_ACCEPTCONN) != 0:
		return filter.Fail(unix.EISCONN)
	}
	r.listeners.forget(s)
	to := written.reached()
	if own, ok := r.ownListener(to); ok {
		if err := r.bringHome(c, s); err != nil {
			return filter.Fail(err)
		}
		return r.dial(c, s, own)
	}
	if err := r.sendOut(c, s, to); err != nil {
		return filter.Fail(err)
	}
	blocks, err := s.withoutBlocking(func() error { return r.gate.Connect(s.fd, spec.TCP, in(s.domain, to)) })
	switch {
	case err != unix.EACCES:
		return r.settle(c, s, ipAddress(s.domain, to), blocks, err)
	case to.Port() == egress.DNSPort && r.relayed:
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

// settle answers a connect that we have begun, and that gave begun.
func (r *Rules) settle(c *filter.Call, s *sock, to address, blocks bool, begun error) filter.Reply {
	switch {
	case begun == nil && s.option(unix.SO_TYPE) == unix.SOCK_STREAM:
		r.vault.release(s)
		fallthrough
	case begun != unix.EINPROGRESS && begun != unix.EALREADY:
		return filter.Fail(begun)
	case !blocks:
		r.vault.releaseOnceConnected(s, false)
		return filter.Fail(begun)
	}
	finish := func(s *sock) error {
		if poll(s.fd, unix.POLLOUT) == 0 {
			return begun
		}
		if s.isIdle() { // it failed or was shut down, and another connect could start afresh
			err := cmp.Or(unix.Errno(s.option(unix.SO_ERROR)), unix.ECONNABORTED)
			_ = make(address, 2).call(unix.SYS_CONNECT, s.fd) // AF_UNSPEC readies it for another try
			return err
		}
		// Connecting again tells the kernel that the wait is over.
		if _, err := s.connectOnce(to); err != unix.EISCONN {
			return err
		}
		return nil
	}
	answer := func(s *sock, err error) filter.Reply {
		if err == nil {
			r.vault.release(s)
		} else {
			r.vault.releaseOnceConnected(s, true)
		}
		return filter.Fail(err)
	}
	if err := finish(s); err != begun { // loopback is that quick
		return answer(s, err)
	}
	return s.await(c, blocked{timeout: unix.SO_SNDTIMEO, events: unix.EPOLLOUT, try: finish, busy: begun, answer: answer})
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
	if w, err := newWatch(listener, unix.EPOLLIN); err == nil {
		_ = w.wait(time.Now().Add(glance))
		w.close()
	}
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
