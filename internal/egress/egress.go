// Package egress decides which destinations a run may reach, resolves its
// names and makes its connections, in this process or through a shared broker.
//
// Nothing is read, opened or indexed until it is first needed, so rules add
// nothing to a launch.
package egress

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"gosandbox/internal/spec"
)

// Gate is the way out of a run. It is safe for concurrent use.
type Gate interface {
	network
	// Allows judges a destination by this gate's own rules alone, whatever
	// stands behind it.
	Allows(p spec.Proto, to netip.AddrPort) bool
	// NameOf returns the name under which an address was last handed out, or
	// else its name in the hosts file, or else "".
	NameOf(addr netip.Addr) string
	// Close ends a gate's connection to its broker. It leaves a parent open.
	Close() error
}

// network is what a gate stands in front of: the host, a broker or a gate.
type network interface {
	// Socket makes an unconnected, close-on-exec socket in the network that
	// connections are made from.
	Socket(domain, typ int) (fd int, err error)
	// Admit judges a destination as what it reaches. It returns nil, EACCES,
	// or ENETDOWN once a broker is gone.
	Admit(p spec.Proto, to netip.AddrPort) error
	// Connect judges to, then calls connect(2) once on the non-blocking fd and
	// returns its errno. A zone must be an interface's number.
	Connect(fd int, p spec.Proto, to netip.AddrPort) error
	// Lookup resolves an allowed name and admits the addresses that it
	// returns. Any other name gets ErrDenied, and no packet leaves.
	Lookup(ctx context.Context, name string, family Family) (Answer, error)
}

// Family is a set of address families. A look-up of none only judges the name.
type Family uint8

// The address families.
const (
	IPv4 Family = 1 << iota
	IPv6
)

func (f Family) has(addr netip.Addr) bool {
	return addr.Is4() && f&IPv4 != 0 || addr.Is6() && f&IPv6 != 0
}

// Answer is what a name resolved to.
type Answer struct {
	Chain     []string // the aliases that were followed, the canonical name last
	Addrs     []netip.Addr
	Withheld  []netip.Addr // also the name's, but out of the rules' reach
	TTL       time.Duration
	FromHosts bool // the hosts file gave the answer
}

// Refused reports whether the name has addresses, but none that may be reached.
func (a Answer) Refused() bool { return len(a.Addrs) == 0 && len(a.Withheld) > 0 }

// The definite failures of a look-up. Any other error may be temporary.
var (
	ErrDenied   = errors.New("the name is not allowed")
	ErrNotFound = errors.New("no such host")
)

// New returns the gate for a run's own rules, leaving its broker aside.
func New(n spec.Network) Gate { return systemHost().gate(newPolicy(n)) }

// Open returns a gate that admits everything, loopback included.
func Open() Gate { return New(spec.Network{Share: true}) }

// Narrow returns a gate for what both parent and n allow. With no Allow rules
// that is nothing, unless n has Broker or Share set: then only its blocks apply.
func Narrow(parent Gate, n spec.Network) Gate {
	hosts := watchHosts(hostsPath)
	if g, ok := parent.(*gate); ok {
		hosts = g.hosts
	}
	return newGate(parent, hosts, newPolicy(n))
}

// Dial connects to n's broker, and returns a gate for what both it and n allow.
// If n names no broker it is New.
func Dial(n spec.Network) (Gate, error) {
	if n.Broker == "" {
		return New(n), nil
	}
	c, err := dialBroker(n.Broker)
	if err != nil {
		return nil, err
	}
	g := newGate(c, watchHosts(hostsPath), newPolicy(n))
	g.broker = c
	return g, nil
}
