// Package socket answers the trapped socket calls.
//
// A caller can change its address and its descriptor after we have looked. So
// whatever needs judging, we do ourselves, with our own copy of both. A call
// goes on only where the kernel would refuse anything that we would.
package socket

import (
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"gosandbox/internal/beneath"
	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/probe"
	"gosandbox/internal/spec"
)

// Rules is what one run, member or nested run may do with sockets. A call must
// pass its own rules and those of every level above.
type Rules struct {
	// SeenName, if set, is told of each name that the command looks up.
	SeenName func(name string, allowed bool)

	*tables
	parent *Rules
	spec.Network
	gate egress.Gate // what this level and those above allow

	ipWaived, unixWaived bool // at this level
	ipOpen, unixOpen     bool // at every level
	relayed              bool // UDP sockets work, through a relay

	portsMu sync.Mutex
	ports   map[uint16]bool // the ephemeral ones that it was given
}

// tables is what all levels share.
type tables struct {
	host      *probe.Host
	vault     vault
	listeners listeners
	relays    relays
	networks  networks
	emulated  bool // the filter traps what makes a relay look like a UDP socket
}

// New makes the outermost rules. pids lists the processes under them.
func New(h *probe.Host, s *spec.Spec, gate egress.Gate, pids func() []int) *Rules {
	r := &Rules{tables: &tables{host: h, vault: vault{pids: pids}}, ipOpen: true, unixOpen: true}
	r.init(s)
	r.networks.brokered, r.emulated = s.Network.Broker != "", Emulates(h, s)
	if r.gate = gate; r.ipOpen {
		r.gate = egress.Open()
	}
	return r
}

// Close sends the last datagrams and frees what the outermost rules hold, once
// their processes are gone.
func (r *Rules) Close() {
	r.relays.close()
	r.vault.close()
	r.listeners.close()
}

// NameOf is the name that an address is known by, or "".
func (r *Rules) NameOf(addr netip.Addr) string { return r.gate.NameOf(addr) }

// Nest makes rules that allow what both r and s do.
func (r *Rules) Nest(s *spec.Spec) *Rules {
	n := &Rules{tables: r.tables, parent: r, ipOpen: r.ipOpen, unixOpen: r.unixOpen, gate: r.gate, SeenName: r.SeenName}
	if n.init(s); n.ipWaived {
		n.relayed = r.relayed
	} else {
		n.gate = egress.Narrow(r.gate, s.Network)
	}
	return n
}

func (r *Rules) init(s *spec.Spec) {
	r.Network, r.relayed = s.Network, Relayed(s)
	r.ipWaived, r.unixWaived = s.Network.Share, s.Waived&spec.GuaranteeSockets != 0
	r.ipOpen, r.unixOpen = r.ipOpen && r.ipWaived, r.unixOpen && r.unixWaived
}

// Relayed reports whether a spec has a use for UDP, if only for names.
func Relayed(s *spec.Spec) bool {
	return !s.Network.Share && (s.Explain || s.Network.Broker != "" ||
		slices.ContainsFunc(s.Network.Allow, func(d spec.Dest) bool { return d.Proto&spec.UDP != 0 || !d.Net.IsValid() }))
}

// RelaysLocal reports whether UNIX datagrams must pass through us, because
// Landlock cannot judge them or has no rule for an abstract name.
func RelaysLocal(h *probe.Host, s *spec.Spec) bool {
	return !h.Has(probe.NamedSockets) || slices.ContainsFunc(s.Network.Unix, func(name string) bool { return name[0] == '@' })
}

// Emulates reports whether relays are worth trapping each sendmsg and recvmsg.
func Emulates(h *probe.Host, s *spec.Spec) bool {
	return Relayed(s) || len(s.Network.Unix) > 0 && RelaysLocal(h, s)
}

// levels yields r and each level above it.
func (r *Rules) levels(yield func(*Rules) bool) {
	for ; r != nil && yield(r); r = r.parent {
	}
}

// every reports whether all levels agree.
func (r *Rules) every(allows func(*Rules) bool) bool {
	for level := range r.levels {
		if !allows(level) {
			return false
		}
	}
	return true
}

// contains reports whether other is r or nested in it.
func (r *Rules) contains(other *Rules) bool {
	return other != nil && !other.every(func(level *Rules) bool { return level != r })
}

// kernelJudges reports whether a connect is safe to let through, whatever its
// socket and address have become by then.
func (r *Rules) kernelJudges() bool {
	return r.host.Has(probe.NamedSockets) || r.unixOpen && (r.ipOpen || r.host.Has(probe.TCP))
}

// Answer answers a call of one of the socket classes.
func (r *Rules) Answer(c beneath.Caller) filter.Reply {
	switch c.Name {
	case "socket":
		return r.socket(c.Call)
	case "socketpair":
		return r.socketpair(c.Call)
	case "connect":
		return r.connect(c)
	case "bind":
		return r.bind(c)
	case "listen":
		return r.listen(c)
	}
	return r.useDatagram(c)
}

func (r *Rules) connect(c beneath.Caller) filter.Reply {
	to, err := readAddress(c.Call, c.Args[1], c.Int(2))
	// With no way to copy descriptors we made the sockets, and Landlock takes
	// them for outsiders'.
	leave := r.kernelJudges() && (err != nil || to.isIP() && r.ipOpen || !to.isIP() && !r.grantsAbstract(to))
	if leave && r.host.CanTake && r.relays.none() {
		return filter.Continue()
	}
	s, failure := r.take(c.Call)
	switch {
	case failure == errNotHeld && r.vault.redeem(c.Call):
		return filter.Return(0, nil)
	case failure != nil && leave:
		return filter.Continue()
	case failure == errNotHeld && to.family() == unix.AF_NETLINK:
		return filter.Return(0, nil) // a route socket talks to the kernel as it is
	case failure == errNotHeld && !to.isIP(), failure == errNotHeld && c.IsTCP():
		return filter.Fail(unix.EISCONN) // we let it go because it had connected
	case failure != nil:
		return filter.Fail(failure)
	}
	defer s.close()
	switch {
	case err != nil:
		return filter.Fail(err)
	case s.relay != nil:
		return s.relay.connect(r, c, s, to)
	case leave && (r.host.CanTake || s.domain != unix.AF_UNIX):
		r.vault.release(s)
		return filter.Continue()
	case s.domain == unix.AF_UNIX && to.isIP() && r.asksRoute(s, to):
		return filter.Return(0, nil)
	case s.domain == unix.AF_UNIX && to.isIP():
		return deny(spec.UDP, to.ip()) // a UDP socket that leads nowhere
	case s.domain == unix.AF_UNIX:
		return r.connectUnix(c, s, to)
	case s.isIP():
		return r.connectIP(c.Call, s, to)
	case s.domain == unix.AF_NETLINK:
		return filter.Fail(to.call(unix.SYS_CONNECT, s.fd))
	}
	return filter.Fail(unix.EACCES)
}

// socket makes the sockets that the kernel must not.
func (r *Rules) socket(c *filter.Call) filter.Reply {
	domain, flags := c.Int(0), c.Int(1)&^egress.TypeMask
	if flags&^(unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC) != 0 {
		return filter.Fail(unix.EINVAL)
	}
	var fd int
	var err error
	switch kind := c.Int(1) & egress.TypeMask; {
	case c.Class == filter.UnixDatagram && kind != unix.SOCK_DGRAM && kind != unix.SOCK_RAW:
		return filter.Fail(unix.ESOCKTNOSUPPORT)
	case c.Class == filter.UnixDatagram && !r.unixOpen, c.Class == filter.UDPSocket && !r.ipOpen && r.relayed:
		fd, err = r.newRelay(domain)
	case c.Class == filter.UDPSocket && !r.ipOpen:
		// Programs also make one just to ask about the interfaces.
		fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	case r.host.CanTake && (c.Class != filter.StreamSocket || domain == unix.AF_UNIX):
		return filter.Continue()
	case domain == unix.AF_UNIX:
		fd, err = unix.Socket(domain, kind|unix.SOCK_CLOEXEC, c.Int(2))
	default:
		if fd, err = r.gate.Socket(domain, kind); err == nil {
			r.networks.learn(fd)
		}
	}
	if err != nil {
		return filter.Fail(err)
	}
	if c.Class == filter.UDPSocket && !r.ipOpen && c.Int(2) == unix.IPPROTO_UDP {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, namedProtocol, 1)
	}
	_ = unix.SetNonblock(fd, flags&unix.SOCK_NONBLOCK != 0)
	if r.host.CanTake {
		return filter.Give(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	number, err := c.Install(fd, flags&unix.SOCK_CLOEXEC != 0)
	r.vault.hold(fd)
	return filter.Return(number, err)
}

// socketpair turns a datagram pair, which could send to any name, into a pair
// that keeps the boundaries between messages and ignores names.
func (r *Rules) socketpair(c *filter.Call) filter.Reply {
	if r.unixOpen {
		return filter.Continue()
	}
	flags := c.Int(1) &^ egress.TypeMask
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|flags, c.Int(2))
	if err != nil {
		return filter.Fail(err)
	}
	var numbers [2]int32
	for i, fd := range pair {
		if err == nil {
			var number int
			number, err = c.Install(fd, flags&unix.SOCK_CLOEXEC != 0)
			numbers[i] = int32(number)
		}
		_ = unix.Close(fd)
	}
	if err == nil {
		err = c.Write(c.Args[3], filter.Bytes(&numbers))
	}
	return filter.Fail(err)
}
