package egress

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gosandbox/internal/spec"
)

// gate applies one policy in front of a network. It remembers under which
// names it handed addresses out, never what it decided, so a new policy takes
// effect at once.
type gate struct {
	parent network
	policy *atomic.Pointer[policy]
	hosts  *watched[hostsFile]
	handed handedOut
	broker *client     // the connection that this gate owns, if any
	log    func(entry) // nil if decisions are not logged
}

func newGate(parent network, hosts *watched[hostsFile], p *policy) *gate {
	g := &gate{parent: parent, hosts: hosts, policy: new(atomic.Pointer[policy])}
	g.policy.Store(p)
	return g
}

func (g *gate) Socket(domain, typ int) (int, error) { return g.parent.Socket(domain, typ) }

func (g *gate) Allows(p spec.Proto, to netip.AddrPort) bool { return g.admits(actionAdmit, p, to) }

func (g *gate) Admit(p spec.Proto, to netip.AddrPort) error {
	if !g.Allows(p, to) {
		return unix.EACCES
	}
	return g.parent.Admit(p, to)
}

func (g *gate) Connect(fd int, p spec.Proto, to netip.AddrPort) error {
	if !g.admits(actionConnect, p, to) {
		return unix.EACCES
	}
	return g.parent.Connect(fd, p, to)
}

func (g *gate) admits(what action, p spec.Proto, to netip.AddrPort) bool {
	if !to.IsValid() || p != spec.TCP && p != spec.UDP {
		return false
	}
	rules, addr := g.policy.Load().indexed(), spec.Reached(to.Addr())
	v := rules.judge(p, addr, to.Port(), g.routes(rules, addr))
	if v.allowed && v.name != "" {
		g.handed.touch(addr, v.name)
	}
	if g.log != nil {
		if v.name == "" {
			v.name = g.handed.lastName(addr)
		}
		g.log(v.entry(what, p.String()+"://"+to.String()))
	}
	return v.allowed
}

// routes lists the known ways from a name to addr. The hosts file counts
// because programs read it themselves and ask nobody.
func (g *gate) routes(rules *policy, addr netip.Addr) []route {
	if !rules.hasNames() {
		return nil
	}
	return append(g.handed.routes(addr), g.hosts.current().routes[addr]...)
}

func (g *gate) Lookup(ctx context.Context, name string, family Family) (Answer, error) {
	answer, v, err := g.lookup(ctx, name, family)
	if g.log != nil {
		e := v.entry(actionLookup, "")
		e.Addresses, e.Withheld = answer.Addrs, answer.Withheld
		g.log(e)
	}
	return answer, err
}

func (g *gate) lookup(ctx context.Context, asked string, family Family) (Answer, verdict, error) {
	name, err := spec.ParseHostName(asked)
	if err != nil {
		return Answer{}, verdict{name: asked}, ErrDenied
	}
	rules := g.policy.Load().indexed()
	v := rules.judgeName(route{name: name})
	if !v.allowed {
		return Answer{}, v, ErrDenied
	}
	answer, err := g.parent.Lookup(ctx, name, family)
	if err != nil {
		return Answer{}, v, err
	}
	r := route{name: name, chain: answer.Chain, fromHosts: answer.FromHosts}
	if v = rules.judgeName(r); !v.allowed {
		return Answer{}, v, ErrDenied
	}
	answer = g.handOut(rules, r, answer)
	if answer.Refused() {
		v = verdict{name: name}
	}
	return answer, v, nil
}

// handOut admits the addresses that may be reached and withholds the rest.
func (g *gate) handOut(rules *policy, r route, answer Answer) Answer {
	found := answer.Addrs
	answer.Addrs, answer.Withheld = nil, slices.Clone(answer.Withheld)
	for _, addr := range found {
		if reached := spec.Reached(addr); rules.reaches(reached, r, g.routes(rules, reached)) {
			g.handed.add(reached, r)
			answer.Addrs = append(answer.Addrs, addr)
		} else {
			answer.Withheld = append(answer.Withheld, addr)
		}
	}
	return answer
}

func (g *gate) NameOf(addr netip.Addr) string {
	addr = spec.Reached(addr)
	if name := g.handed.lastName(addr); name != "" {
		return name
	}
	if routes := g.hosts.current().routes[addr]; len(routes) > 0 {
		return routes[0].name
	}
	return ""
}

func (g *gate) Close() error {
	if g.broker == nil {
		return nil
	}
	return g.broker.close()
}
