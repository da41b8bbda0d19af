package socket

import (
	"context"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// route is the way to a destination that has been judged.
type route struct {
	send   func(datagram []byte) error // never waits, and keeps nothing of datagram
	socket *os.File                    // if it has one of its own
}

func (r route) close() { _ = r.socket.Close() }

// route judges a destination under the caller's rules. If there is no way there,
// send is nil and the refusal says why.
func (y *relay) route(r *Rules, c beneath.Caller, to address) (_ route, refusal filter.Reply) {
	switch {
	case y.domain == unix.AF_UNIX:
		return y.routeUnix(r, c, to)
	case !to.isIP() || y.domain == unix.AF_INET && to.family() != y.domain:
		return route{}, filter.Fail(unix.EAFNOSUPPORT)
	}
	ip := to.reached()
	lacksUDP := func(level *Rules) bool {
		return !slices.ContainsFunc(level.Allow, func(d spec.Dest) bool { return d.Proto&spec.UDP != 0 })
	}
	var err error = unix.EACCES
	// A name server is reached only through a rule of the run's own.
	if r.every(func(level *Rules) bool { return !level.NamesOnly }) && (ip.Port() != egress.DNSPort || !r.every(lacksUDP)) {
		err = r.gate.Admit(spec.UDP, ip)
	}
	switch {
	case err == nil:
		return route{send: func(datagram []byte) error { return y.sendIP(datagram, ip) }}, filter.Reply{}
	case err != unix.EACCES:
		return route{}, filter.Fail(err)
	case ip.Port() != egress.DNSPort:
		return route{}, deny(spec.UDP, ip)
	}
	return route{send: func(query []byte) error {
		query = slices.Clone(query)
		r.relays.resolve(func() {
			if reply := egress.Respond(context.Background(), r.gate, query, false, r.SeenName); reply != nil {
				_ = y.deliver(reply, ipAddress(y.domain, to.ip()))
			}
		})
		return nil
	}}, filter.Reply{}
}

func (y *relay) routeUnix(r *Rules, c beneath.Caller, to address) (route, filter.Reply) {
	p, err := findPeer(c, to)
	if err != nil {
		return route{}, filter.Fail(err)
	}
	defer p.file.Close()
	// A real datagram socket is never a relay, whatever name a relay has claimed.
	if own := r.relays.named(p.name); own != nil && p.dial.knock(unix.SOCK_DGRAM) != nil && r.mayReach(p.name, own.rules) {
		return route{send: func(datagram []byte) error { return own.deliver(datagram, y.unixName()) }}, filter.Reply{}
	}
	if !r.mayReach(p.name, nil) {
		return route{}, filter.Deny(p.refusal(unix.SOCK_DGRAM), p.name)
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return route{}, filter.Fail(err)
	}
	if err := p.dial.call(unix.SYS_CONNECT, fd); err != nil {
		_ = unix.Close(fd)
		return route{}, filter.Fail(err)
	}
	socket := os.NewFile(uintptr(fd), "datagrams")
	return route{func(datagram []byte) error { return sendOn(socket, datagram) }, socket}, filter.Reply{}
}

// unixName is what the kernel has bound the command's end to.
func (y *relay) unixName() (name address) {
	_ = with(y.ours, func(fd int) error { name = askAddress(unix.SYS_GETPEERNAME, fd); return nil })
	return name
}

// namedProtocol is an option of no meaning to a UNIX socket. It marks one that
// was asked for as IPPROTO_UDP, as musl does and glibc does not.
const namedProtocol = unix.SO_DONTROUTE

// asksRoute reports whether a UDP connect is a C library's way to learn which
// addresses have a route. musl gives up if that is refused. glibc does not, but
// aborts if it succeeds and getsockname then shows a UNIX socket.
func (r *Rules) asksRoute(s *sock, to address) bool {
	ip := to.reached()
	return (ip.Port() == 0 || ip.Port() == 65535) &&
		(s.relay != nil && r.emulated || s.option(namedProtocol) != 0) &&
		(ip.Addr().IsLoopback() || s.relay != nil && r.gate.NameOf(ip.Addr()) != "")
}

func (y *relay) connect(r *Rules, c beneath.Caller, s *sock, to address) filter.Reply {
	var way route
	var refusal filter.Reply
	if to.family() != unix.AF_UNSPEC {
		way, refusal = y.route(r, c, to)
	}
	switch {
	case way.send != nil || to.family() == unix.AF_UNSPEC:
	case refusal.Denied == "" || !to.isIP() || !r.asksRoute(s, to):
		return refusal
	default:
		if _, err := y.sourceFor(ipAddress(y.domain, to.ip())); err != nil {
			return filter.Fail(err)
		}
		way.send = func([]byte) error { return unix.EACCES }
	}
	var peer address
	if to.isIP() {
		peer = ipAddress(y.domain, to.ip())
	}
	_ = y.flush() // that was meant for the last peer
	y.setRoute(way, peer)
	return filter.Return(0, nil)
}

// bind takes an ephemeral port, on which only replies arrive, or a UNIX name.
func (y *relay) bind(c beneath.Caller, at address) filter.Reply {
	switch {
	case y.domain == unix.AF_UNIX:
		y.claim(c, at)
		return filter.Continue()
	case !at.isIP():
		return filter.Fail(unix.EAFNOSUPPORT)
	case at.ip().Port() != 0:
		return denyListen(spec.UDP, at.ip())
	}
	return filter.Return(0, nil)
}

// claim has datagrams for a name come to this relay. The kernel has yet to bind
// it, and may refuse, so a name that is in use is left to its owner.
func (y *relay) claim(c beneath.Caller, at address) {
	name, abstract := at.unixName()
	if bound, _ := y.unixName().unixName(); name == "" || bound != "" {
		return
	}
	if parent, base := path.Split(name); !abstract {
		if existing, err := findPeer(c, at); err == nil {
			existing.file.Close()
			return
		}
		dir, err := findPeer(c, pathAddress(parent+"."))
		if err != nil {
			return
		}
		dir.file.Close()
		name = path.Join(dir.name, base)
	}
	t := &y.rules.relays
	if owner := t.named(name); abstract && owner != nil && owner.flush() != unix.EPIPE {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	y.mu.Lock()
	defer y.mu.Unlock()
	if t.byName[y.name] == y {
		delete(t.byName, y.name)
	}
	if !y.closed {
		y.name, t.byName[name] = name, y
	}
}
