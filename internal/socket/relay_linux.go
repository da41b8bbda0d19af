package socket

import (
	"context"
	"net/netip"
	"os"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/spec"
)

// Limits on one supervisor.
const (
	maxRelays   = 4096 // datagram sockets
	maxLookups  = 256  // DNS queries and connections under way
	maxPeers    = 4096 // that may answer one socket
	maxSources  = 1024 // remembered for datagrams not yet read
	maxDatagram = 1 << 16
)

// relay stands in for a datagram socket, whose sendmsg a filter cannot judge.
// The command holds one end of a socket pair, so whatever it sends comes to us.
// The rest is emulation, and no fault in that can let a datagram out.
type relay struct {
	rules  *Rules
	domain int
	inode  uint64   // of the command's end
	ours   *os.File // the other end

	mu        sync.Mutex
	name      string  // that a UNIX socket is bound to
	peer      address // that an IP socket is connected to
	connected func(datagram []byte) error
	wire      *os.File // the real socket, once one is needed
	peers     map[netip.AddrPort]bool
	sources   []source
}

// source is where a datagram that waits in the pair came from.
type source struct {
	from address
	size int
}

type relays struct {
	count, lookups atomic.Int32

	mu      sync.Mutex
	byInode map[uint64]*relay
	byName  map[string]*relay
}

func (t *relays) none() bool { return t.count.Load() == 0 }

func (t *relays) find(inode uint64) *relay {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byInode[inode]
}

// resolve runs a look-up beside the calls, unless too many are under way.
func (t *relays) resolve(lookup func()) bool {
	if t.lookups.Add(1) > maxLookups {
		t.lookups.Add(-1)
		return false
	}
	go func() {
		defer t.lookups.Add(-1)
		lookup()
	}()
	return true
}

// newRelay returns the command's end of a new relay.
func (r *Rules) newRelay(domain int) (int, error) {
	t := &r.relays
	if t.count.Load() >= maxRelays {
		return -1, unix.ENOBUFS
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	y := &relay{rules: r, domain: domain, inode: inode(pair[0]), ours: os.NewFile(uintptr(pair[1]), "relay")}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byInode == nil {
		t.byInode, t.byName = map[uint64]*relay{}, map[string]*relay{}
	}
	t.byInode[y.inode] = y
	t.count.Add(1)
	go y.forward()
	return pair[0], nil
}

// forward sends on what the command writes, until it closes its end.
func (y *relay) forward() {
	receiveAll(y.ours, func(datagram []byte, _ unix.Sockaddr) {
		y.mu.Lock()
		send := y.connected
		y.mu.Unlock()
		if send != nil {
			_ = send(datagram)
		}
	})
	t := &y.rules.relays
	t.mu.Lock()
	y.mu.Lock()
	delete(t.byInode, y.inode)
	if t.byName[y.name] == y {
		delete(t.byName, y.name)
	}
	t.count.Add(-1)
	_, _ = y.ours.Close(), y.wire.Close()
	y.mu.Unlock()
	t.mu.Unlock()
}

var buffers = sync.Pool{New: func() any { return new([maxDatagram]byte) }}

// receiveAll hands on each datagram, until the socket closes or hangs up.
func receiveAll(socket *os.File, each func(datagram []byte, from unix.Sockaddr)) {
	raw, err := socket.SyscallConn()
	for open := err == nil; open; {
		var datagram []byte
		var from unix.Sockaddr
		err = raw.Read(func(fd uintptr) bool {
			buffer := buffers.Get().(*[maxDatagram]byte)
			defer buffers.Put(buffer)
			n, sender, err := unix.Recvfrom(int(fd), buffer[:], unix.MSG_DONTWAIT)
			if open = n != 0 || poll(int(fd), unix.POLLRDHUP, 0)&unix.POLLRDHUP == 0; err == nil && open {
				datagram, from = append([]byte{}, buffer[:n]...), sender
			}
			return err != unix.EAGAIN
		})
		if open = open && err == nil; datagram != nil {
			each(datagram, from)
		}
	}
}

// with runs f on a socket, unless that has been closed.
func with(socket *os.File, f func(fd int) error) (err error) {
	raw, err := socket.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { err = f(int(fd)) }) != nil {
		return unix.EPIPE
	}
	return err
}

// deliver hands the command a datagram. If its queue is full that is lost.
func (y *relay) deliver(datagram []byte, from address) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	err := with(y.ours, func(fd int) error { return unix.Send(fd, datagram, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
	if err == nil {
		y.sources = append(y.sources[max(0, len(y.sources)+1-maxSources):], source{from, len(datagram)})
	}
	return err
}

// openWire returns the real socket. Only those to whom it has sent can answer.
func (y *relay) openWire() (*os.File, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.wire != nil {
		return y.wire, nil
	}
	var fd int
	var err error
	if y.domain == unix.AF_UNIX {
		fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	} else if fd, err = y.rules.gate.Socket(y.domain, unix.SOCK_DGRAM); err == nil {
		_ = ipAddress(y.domain, netip.AddrPortFrom(y.wildcard(), 0)).call(unix.SYS_BIND, fd)
	}
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true)
	y.wire, y.peers = os.NewFile(uintptr(fd), "datagrams"), map[netip.AddrPort]bool{}
	go receiveAll(y.wire, func(datagram []byte, from unix.Sockaddr) {
		sender := ipOf(from)
		y.mu.Lock()
		known := y.peers[sender] && (y.peer == nil || y.peer.reached() == sender)
		y.mu.Unlock()
		if known {
			_ = y.deliver(datagram, ipAddress(y.domain, sender))
		}
	})
	return y.wire, nil
}

func (y *relay) wildcard() netip.Addr {
	if y.domain == unix.AF_INET {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

// route judges a destination under the caller's rules, and returns what sends
// there, or else nil and the refusal.
func (y *relay) route(r *Rules, c beneath.Caller, to address) (send func([]byte) error, refusal filter.Reply) {
	switch {
	case y.domain == unix.AF_UNIX:
		return y.routeUnix(r, c, to)
	case !to.isIP() || y.domain == unix.AF_INET && to.family() != y.domain:
		return nil, filter.Fail(unix.EAFNOSUPPORT)
	}
	ip := to.reached()
	hasUDP := func(level *Rules) bool {
		return slices.ContainsFunc(level.Allow, func(d spec.Dest) bool { return d.Proto&spec.UDP != 0 })
	}
	// A name server is reached only through a rule of the run's own.
	direct := r.every(func(level *Rules) bool { return !level.NamesOnly }) &&
		(ip.Port() != dnsPort || !r.every(func(level *Rules) bool { return !hasUDP(level) }))
	switch {
	case direct && r.gate.Admit(spec.UDP, ip) == nil:
		return func(datagram []byte) error { return y.sendIP(datagram, ip) }, filter.Reply{}
	case ip.Port() != dnsPort:
		return nil, deny(spec.UDP, ip)
	}
	return func(query []byte) error {
		r.relays.resolve(func() {
			if reply := egress.Respond(context.Background(), r.gate, query, false, r.SeenName); reply != nil {
				_ = y.deliver(reply, ipAddress(y.domain, to.ip()))
			}
		})
		return nil
	}, filter.Reply{}
}

func (y *relay) sendIP(datagram []byte, to netip.AddrPort) error {
	wire, err := y.openWire()
	if err != nil {
		return err
	}
	y.mu.Lock()
	if len(y.peers) == maxPeers {
		clear(y.peers)
	}
	y.peers[to] = true
	y.mu.Unlock()
	return with(wire, func(fd int) error { return ipAddress(y.domain, to).send(fd, datagram) })
}

func (y *relay) routeUnix(r *Rules, c beneath.Caller, to address) (func([]byte) error, filter.Reply) {
	p, err := findPeer(c, to)
	if err != nil {
		return nil, filter.Fail(err)
	}
	defer p.file.Close()
	r.relays.mu.Lock()
	own := r.relays.byName[p.name]
	r.relays.mu.Unlock()
	switch {
	case own != nil && r.mayReach(p.name, own.rules):
		y.mu.Lock()
		from := pathAddress(y.name)
		y.mu.Unlock()
		if len(from) > 2 && from[2] == '@' {
			from[2] = 0
		}
		return func(datagram []byte) error { return own.deliver(datagram, from) }, filter.Reply{}
	case !r.mayReach(p.name, nil):
		return nil, filter.Deny(p.refusal(&sock{fd: -1, relay: y}).(unix.Errno), p.name)
	}
	wire, err := y.openWire()
	if err == nil {
		err = with(wire, func(fd int) error { return p.dial.call(unix.SYS_CONNECT, fd) })
	}
	if err != nil {
		return nil, filter.Fail(err)
	}
	return func(datagram []byte) error {
		return with(wire, func(fd int) error { return unix.Send(fd, datagram, unix.MSG_DONTWAIT) })
	}, filter.Reply{}
}

func (y *relay) connect(r *Rules, c beneath.Caller, to address) filter.Reply {
	var send func([]byte) error
	if to.family() != unix.AF_UNSPEC {
		var refusal filter.Reply
		if send, refusal = y.route(r, c, to); send == nil {
			return refusal
		}
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.connected, y.peer = send, nil; to.isIP() {
		y.peer = ipAddress(y.domain, to.ip())
	}
	return filter.Return(0, nil)
}

// bind takes an ephemeral port, on which only replies arrive, or a UNIX name.
func (y *relay) bind(c beneath.Caller, at address) filter.Reply {
	switch {
	case y.domain != unix.AF_UNIX && !at.isIP():
		return filter.Fail(unix.EAFNOSUPPORT)
	case y.domain != unix.AF_UNIX && at.ip().Port() != 0:
		return denyListen(spec.UDP, at.ip())
	case y.domain != unix.AF_UNIX:
		return filter.Return(0, nil)
	}
	// The name only ever leads the command's datagrams to its own relay.
	name, abstract := at.unixName()
	if parent, base := path.Split(name); !abstract && name != "" {
		dir, err := findPeer(c, pathAddress(parent+"."))
		if err != nil {
			return filter.Continue()
		}
		dir.file.Close()
		name = path.Join(dir.name, base)
	}
	t := &y.rules.relays
	t.mu.Lock()
	defer t.mu.Unlock()
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.name == "" && name != "" && t.byInode[y.inode] == y {
		y.name, t.byName[name] = name, y
	}
	return filter.Continue()
}
