package socket

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/filter"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// bind makes IP binds. Others go on: Landlock judges a socket's file, and a TCP
// socket that was bound behind our back is still judged when it listens.
func (r *Rules) bind(c beneath.Caller) filter.Reply {
	at, err := readAddress(c.Call, c.Args[1], c.Int(2))
	if err != nil || r.relays.none() && (!at.isIP() || r.ipOpen && r.host.CanTake) {
		return filter.Continue()
	}
	s, err := r.take(c.Call)
	if err != nil {
		return filter.Continue()
	}
	defer s.close()
	switch {
	case s.relay != nil:
		return s.relay.bind(c, at)
	case !at.isIP():
		return filter.Continue()
	case s.domain == unix.AF_UNIX:
		return denyListen(spec.UDP, at.ip())
	case at.family() != s.domain:
		return filter.Fail(unix.EAFNOSUPPORT)
	case r.ipOpen:
		return filter.Fail(r.bindTo(s, at))
	case s.option(unix.SO_PROTOCOL) != unix.IPPROTO_TCP:
		return denyListen(spec.UDP, at.ip())
	}
	for _, place := range r.places(s, at.ip()) {
		// With no port it may be a client that picks its source address.
		server := r.mayListen(place)
		if !server && (place.Port() != 0 || place.Addr().IsUnspecified()) {
			continue
		}
		if server {
			err = r.bringHome(c.Call, s)
		}
		if err == nil {
			err = r.bindTo(s, ipAddress(s.domain, place))
		}
		return filter.Fail(err)
	}
	return denyListen(spec.TCP, at.ip())
}

// places is where a bind may land, best first. A wildcard shrinks to what
// --listen names, or to loopback.
func (r *Rules) places(s *sock, asked netip.AddrPort) []netip.AddrPort {
	addr := asked.Addr().Unmap()
	places := []netip.AddrPort{netip.AddrPortFrom(addr, asked.Port())}
	if !addr.IsUnspecified() {
		return places
	}
	four := addr.Is4() || s.takesIPv4()
	for level := range r.levels {
		for _, rule := range level.Listen {
			if rule.Port == asked.Port() && (rule.Addr.Is4() && four || rule.Addr.Is6() && addr.Is6()) {
				places = append(places, netip.AddrPortFrom(rule.Addr, rule.Port))
			}
		}
	}
	return append(places, netip.AddrPortFrom(loopback(four), asked.Port()))
}

func (s *sock) takesIPv4() bool {
	only, err := unix.GetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY)
	return err != nil || only == 0
}

func (r *Rules) bindTo(s *sock, at address) error {
	err := at.call(unix.SYS_BIND, s.fd)
	if err == unix.EADDRINUSE && !r.vault.empty() {
		r.vault.sweep() // it may be our copy of one that the command closed
		err = at.call(unix.SYS_BIND, s.fd)
	}
	if err == nil && at.ip().Port() == 0 {
		r.give(localAddress(s.fd).ip().Port())
	}
	return err
}

// give records an ephemeral port. Tests often find a free port, close it, and
// start their server there.
func (r *Rules) give(port uint16) {
	for level := range r.levels {
		level.portsMu.Lock()
		if level.ports == nil {
			level.ports = map[uint16]bool{}
		}
		level.ports[port] = true
		level.portsMu.Unlock()
	}
}

func (r *Rules) wasGiven(port uint16) bool {
	r.portsMu.Lock()
	defer r.portsMu.Unlock()
	return r.ports[port]
}

func (r *Rules) mayListen(at netip.AddrPort) bool {
	addr := at.Addr().WithZone("")
	return r.every(func(level *Rules) bool {
		return level.ipWaived || addr.IsLoopback() && (at.Port() == 0 || level.wasGiven(at.Port())) ||
			slices.ContainsFunc(level.Listen, func(rule spec.Listen) bool {
				return rule.Port == at.Port() && (rule.Addr == addr || !rule.Addr.IsValid() && addr.IsLoopback() ||
					rule.Addr.IsUnspecified() && (addr.Is4() || rule.Addr.Is6() || addr.IsLoopback()))
			})
	})
}

// listen is always ours to make: on an unbound socket it binds to every address,
// and Landlock does not see that.
func (r *Rules) listen(c beneath.Caller) filter.Reply {
	s, err := r.take(c.Call)
	switch {
	case err != nil && r.ipOpen:
		return filter.Continue()
	case err == errNotHeld:
		if ino, _ := socketInode(c.Call); r.listeners.has(ino) {
			return filter.Return(0, nil) // only a new backlog is lost
		}
		return filter.Fail(unix.EINVAL)
	case err != nil:
		return filter.Fail(err)
	}
	defer s.close()
	switch {
	case s.relay != nil:
		return filter.Fail(unix.EOPNOTSUPP)
	case s.domain == unix.AF_UNIX && r.ipOpen && r.landlockKnowsOwner(s):
		return filter.Continue()
	case s.domain == unix.AF_UNIX:
		err = r.listenUnix(c, s)
	case r.ipOpen:
		err = unix.Listen(s.fd, c.Int(1))
	case s.option(unix.SO_ACCEPTCONN) != 0 && (!r.host.Has(probe.TCP) || !r.listeners.has(inode(s.fd))):
		// It was inherited, or could be shut down and bound anywhere, unjudged,
		// between our look and our listen. Only a new backlog is lost.
	case !s.isIP() || s.option(unix.SO_PROTOCOL) != unix.IPPROTO_TCP:
		err = unix.EOPNOTSUPP
	default:
		return r.listenTCP(c.Call, s)
	}
	if err == nil {
		r.vault.release(s)
	}
	return filter.Fail(err)
}

func (r *Rules) listenTCP(c *filter.Call, s *sock) filter.Reply {
	local := func() netip.AddrPort {
		at := localAddress(s.fd).ip()
		return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
	}
	if s.option(unix.SO_ACCEPTCONN) == 0 {
		if !s.isIdle() {
			return filter.Fail(unix.EINVAL)
		}
		at := local().Addr()
		if at.IsUnspecified() {
			at = loopback(s.takesIPv4())
		}
		if err := r.bringHome(c, s); err != nil {
			return filter.Fail(err)
		}
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 0)
		// One that is idle and bound stays so while we judge it. It can show a
		// port that it has lost, so ask the kernel: EINVAL says that it has one.
		if err := r.bindTo(s, ipAddress(s.domain, netip.AddrPortFrom(at, 0))); err != nil && err != unix.EINVAL {
			return filter.Fail(err)
		}
	}
	at := local()
	if at.Port() == 0 || !r.mayListen(at) { // with no port it could still be bound elsewhere
		return denyListen(spec.TCP, at)
	}
	if err := unix.Listen(s.fd, c.Int(1)); err != nil {
		return filter.Fail(err)
	}
	// After a shutdown it may listen on a new ephemeral port, but never elsewhere.
	now := local()
	if now.Addr() != at.Addr() || now != at && !now.Addr().IsLoopback() {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return denyListen(spec.TCP, now)
	}
	r.vault.release(s)
	l := &listener{owner: r, addr: now.Addr(), dual: s.domain == unix.AF_INET6 && s.takesIPv4(), pin: -1}
	return filter.Fail(r.listeners.add(key{port: now.Port()}, s, l))
}

// ownListener is the address to dial if to is a listener that the caller may
// reach because it is its own, or its descendants'.
func (r *Rules) ownListener(to netip.AddrPort) (netip.AddrPort, bool) {
	addr := to.Addr()
	for _, l := range r.listeners.at(key{port: to.Port()}) {
		dial := to
		switch {
		case l.addr == addr:
		case l.addr.IsUnspecified() && addr.IsLoopback() && (l.addr.Is4() == addr.Is4() || l.addr.Is6() && l.dual):
		case l.dual && spec.Reached(l.addr) == loopback(true) && addr == loopback(false):
			dial = netip.AddrPortFrom(loopback(true), to.Port()) // it asked for both families
		default:
			continue
		}
		if r.every(func(level *Rules) bool {
			return level.ipWaived || level.contains(l.owner) || level.allowsItself(to)
		}) && l.alive() {
			return dial, true
		}
	}
	return to, false
}

// allowsItself judges by one level's rules, since those above may allow a
// listener for being their own. A broker's rules count as the level's.
func (r *Rules) allowsItself(to netip.AddrPort) bool {
	if r.Broker != "" {
		return r.gate.Admit(spec.TCP, to) == nil
	}
	return r.gate.Allows(spec.TCP, to)
}

func denyListen(p spec.Proto, at netip.AddrPort) filter.Reply {
	return filter.Deny(unix.EACCES, p.String()+"://"+at.String())
}
