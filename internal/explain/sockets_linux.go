package explain

import (
	"cmp"
	"context"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gosandbox/internal/egress"
	"gosandbox/internal/filter"
	"gosandbox/internal/socket"
	"gosandbox/internal/spec"
)

// port is what the run did with a port number.
type port uint8

const (
	given     port = 1 << iota // the kernel picked it for the run
	listening                  // the run listens there
	routed                     // it connected a UDP socket there
)

const maxOwn = 1 << 12 // UNIX sockets that are remembered

// address is a socket address: one of the two is set, unless it is of no interest.
type address struct {
	ip   netip.AddrPort
	unix string // a path as it was written, or @name
}

func (s sight) address(at uint64, size int) (a address) {
	a.ip, a.unix = socket.Destination(s.Call, at, size)
	return a
}

// destination is where a call sends or connects to.
func (s sight) destination() address {
	switch s.Name {
	case "connect":
		return s.address(s.Args[1], s.Int(2))
	case "sendto":
		return s.address(s.Args[4], s.Int(5))
	case "sendmsg", "sendmmsg":
		var header [2]uint64 // the name and its length
		if s.Read(s.Args[1], filter.Bytes(&header)) == nil {
			return s.address(header[0], int(uint32(header[1])))
		}
	}
	return address{}
}

func (s sight) socketCall(reply filter.Reply) {
	scheme, rest, _ := strings.Cut(reply.Denied, "://")
	refusedIP, err := netip.ParseAddrPort(rest)
	proto := spec.TCP
	if scheme == spec.UDP.String() {
		proto = spec.UDP
	}
	to := s.destination()
	if number := to.ip.Port(); s.marked(number)&routed != 0 && s.protocol() == spec.TCP {
		s.record(Denial{Kind: sorted, Item: ":" + strconv.Itoa(int(number))})
	}
	switch {
	case s.Class == filter.UDPSocket:
		asker := s.program()
		s.mu.Lock()
		s.asker = asker
		s.mu.Unlock()
	case (s.Name == "bind" || s.Name == "listen") && err == nil:
		s.refused(listenDenial(proto, refusedIP))
	case s.Name == "bind":
		s.bind(s.address(s.Args[1], s.Int(2)))
	case s.Name == "listen":
		s.mark(listening)
	case err == nil:
		s.dial(proto, refusedIP, s.refused)
	case reply.Denied != "":
		s.reach(reply.Denied, s.refused)
	case reply.Continues() || s.Needed != nil:
		s.predict(to)
	}
}

// predict judges a destination that the supervisor has not refused.
func (s sight) predict(to address) {
	if to.unix != "" {
		s.predictUnix(to.unix)
	}
	if !to.ip.IsValid() || s.Needed == nil || to.ip.Port() == egress.DNSPort {
		return
	}
	proto, reached := s.protocol(), netip.AddrPortFrom(spec.Reached(to.ip.Addr()), to.ip.Port())
	own := proto == spec.TCP && reached.Addr().IsLoopback() && s.marked(reached.Port())&(given|listening) != 0
	if !own && s.gate.Admit(proto, reached) != nil {
		s.dial(proto, reached, s.beyond)
	}
}

// protocol is that of the call's socket. A relayed one is a UNIX socket underneath.
func (s sight) protocol() spec.Proto {
	if s.IsTCP() {
		return spec.TCP
	}
	return spec.UDP
}

func (s sight) dial(proto spec.Proto, to netip.AddrPort, tell func(Denial)) {
	if to.Port() == 0 || proto == spec.UDP && s.Name == "connect" && s.asksRoute(to) {
		return
	}
	// A rule for a name reaches this host only through the hosts file.
	addr := to.Addr().WithZone("")
	name := s.gate.NameOf(addr)
	if spec.ScopeOf(addr) != spec.ScopeLocal && s.NameOf != nil {
		name = cmp.Or(s.NameOf(addr), name)
	}
	bare := proto.String() + "://" + netip.AddrPortFrom(addr, to.Port()).String()
	d := Denial{Kind: Connect, Item: bare}
	if name != "" {
		d.Item = proto.String() + "://" + name + ":" + strconv.Itoa(int(to.Port()))
	}
	d.Rule = cmp.Or(s.blocking(d.Item), s.blocking(bare))
	tell(d)
}

// asksRoute knows the UDP connects by which resolvers sort addresses, and send
// nothing. Go's and musl's go to fixed ports. glibc's go to the port that TCP is
// about to use, so those are only known afterwards.
func (w *Watcher) asksRoute(to netip.AddrPort) bool {
	const discard, last = 9, 65535
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ports[to.Port()] |= routed
	return to.Port() == discard || to.Port() == last
}

// blocking is the user's --block that covers a destination, if one does.
func (w *Watcher) blocking(text string) Flag {
	dest, err := spec.ParseAllow(text)
	for _, rule := range w.policy.Network.Block {
		asked := dest
		if rule.Name == "" && !rule.Net.IsValid() { // which, in a block, is every host
			asked.Name, asked.Net = "", netip.Prefix{}
		}
		if err == nil && rule.Covers(asked) {
			return Flag{"block", rule.String()}
		}
	}
	return Flag{}
}

// Looked is told of a name that the run looked up.
func (w *Watcher) Looked(name string, allowed bool) {
	w.mu.Lock()
	d := Denial{Kind: Lookup, Item: name, Program: w.asker, Rule: w.blocking(name)}
	w.mu.Unlock()
	if !allowed {
		w.Denied(d)
	} else if w.Needed != nil {
		if _, err := w.gate.Lookup(context.Background(), name, 0); err != nil { // which only judges it
			w.record(d)
		}
	}
}

func listenDenial(proto spec.Proto, at netip.AddrPort) Denial {
	d := Denial{Kind: Listen, Item: proto.String() + "://" + at.String(), Allow: Flag{Name: "share-net"}}
	rule := spec.Listen{Port: at.Port()}
	if addr := at.Addr().Unmap().WithZone(""); !addr.IsLoopback() && !addr.IsUnspecified() { // a wildcard shrinks to loopback
		rule.Addr = addr
	}
	if proto == spec.TCP && at.Port() != 0 {
		d.Allow = Flag{"listen", rule.String()}
	}
	return d
}

func (s sight) bind(at address) {
	switch {
	case strings.HasPrefix(at.unix, "@"):
		s.keep(at.unix)
	case at.unix != "":
		if e, ok := s.entry(unix.AT_FDCWD, at.unix); ok {
			defer e.dir.Close()
			if !e.exists {
				s.keep(e.path)
				s.change(Create, e)
			}
		}
	case s.Needed == nil || !at.ip.IsValid() || s.shared:
	case at.ip.Port() == 0:
		s.mark(given)
	case s.marked(at.ip.Port())&given == 0:
		if !slices.ContainsFunc(s.policy.Network.Listen, func(l spec.Listen) bool { return l.Port == at.ip.Port() }) {
			s.beyond(listenDenial(spec.TCP, at.ip))
		}
	}
}

// mark remembers the port of the call's socket. Only learn needs to tell the
// run's own ports from the host's.
func (s sight) mark(as port) {
	if s.Needed == nil {
		return
	}
	if number := s.localPort(); number != 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ports[number] |= as
	}
}

func (w *Watcher) marked(number uint16) port {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ports[number]
}

func (s sight) localPort() uint16 {
	f, err := s.Descriptor(s.Int(0))
	if err != nil {
		return 0
	}
	defer f.Close()
	switch at, _ := unix.Getsockname(f.FD); at := at.(type) {
	case *unix.SockaddrInet4:
		return uint16(at.Port)
	case *unix.SockaddrInet6:
		return uint16(at.Port)
	case *unix.SockaddrUnix:
		return 0
	}
	// Where descriptors cannot be copied, the kernel's table lists the listeners.
	var st unix.Stat_t
	_ = unix.Fstat(f.FD, &st)
	for _, table := range []string{"net/tcp", "net/tcp6"} {
		text, _ := os.ReadFile(s.Proc(table))
		for line := range strings.Lines(string(text)) {
			const local, inode = 1, 9
			if fields := strings.Fields(line); len(fields) > inode && fields[inode] == strconv.FormatUint(st.Ino, 10) {
				_, hex, _ := strings.Cut(fields[local], ":")
				number, _ := strconv.ParseUint(hex, 16, 16)
				return uint16(number)
			}
		}
	}
	return 0
}
