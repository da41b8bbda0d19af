package egress

import (
	"net/netip"
	"slices"
	"sync"

	"gosandbox/internal/spec"
)

// policy is one set of rules. Its decisions are pure.
type policy struct {
	network spec.Network
	// open is set when the run has no allow-list of its own, so that all but
	// its blocks is left to whatever stands behind.
	open bool

	once         sync.Once
	allow, block index
}

// route is one way from a name to an address.
type route struct {
	name      string
	chain     []string // aliases count for blocks, but never for allows
	fromHosts bool
}

// verdict is a decision, with the rule and the name behind it, if any.
type verdict struct {
	allowed bool
	rule    *spec.Dest
	name    string
}

func newPolicy(n spec.Network) *policy {
	return &policy{network: n, open: len(n.Allow) == 0 && (n.Share || n.Broker != "")}
}

// indexed readies the policy for decisions.
func (p *policy) indexed() *policy {
	p.once.Do(func() {
		allow, block := p.network.Allow, p.network.Block
		everyPort := []spec.PortRange{{First: 0, Last: 65535}}
		if p.open {
			allow = []spec.Dest{{Proto: spec.TCP | spec.UDP, Ports: everyPort}}
		}
		if p.network.NamesOnly {
			block = append(slices.Clip(block), spec.Dest{Proto: spec.UDP, Ports: everyPort})
		}
		p.allow, p.block = newIndex(allow), newIndex(block)
	})
	return p
}

func (p *policy) hasNames() bool { return p.allow.hasNames() || p.block.hasNames() }

// judge decides on one destination, given the names that lead to it.
func (p *policy) judge(proto spec.Proto, addr netip.Addr, port uint16, routes []route) verdict {
	// No rule can name port 0, which must not slip past a block on all ports.
	if s, name := p.blocks(addr, routes).find(proto, max(port, 1)); s != nil {
		return verdict{rule: s.rule, name: name}
	}
	if s, name := p.allows(addr, routes).find(proto, port); s != nil {
		return verdict{allowed: true, rule: s.rule, name: name}
	}
	return verdict{}
}

// judgeName decides whether a name may be resolved: it may if a rule allows it
// on some port that no block takes away.
func (p *policy) judgeName(r route) verdict {
	allows := p.allow.byName(nil, r.name).with(p.allow.anyHost, "")
	v := allows.remainder(p.blocks(netip.Addr{}, []route{r}))
	v.name = r.name
	return v
}

// reaches reports whether addr, found by r, may be reached on some port.
func (p *policy) reaches(addr netip.Addr, r route, known []route) bool {
	return p.allows(addr, []route{r}).remainder(p.blocks(addr, append(known, r))).allowed
}

func (p *policy) allows(addr netip.Addr, routes []route) matches {
	scope := spec.ScopeOf(addr)
	found := p.allow.byAddr(nil, addr)
	for _, r := range routes {
		if scope == spec.ScopePublic {
			found = p.allow.byName(found, r.name)
		} else if scope == spec.ScopePrivate || r.fromHosts {
			found = found.with(p.allow.exact[r.name], r.name)
		}
	}
	if scope == spec.ScopePublic || p.open {
		found = found.with(p.allow.anyHost, "")
	}
	return found
}

func (p *policy) blocks(addr netip.Addr, routes []route) matches {
	found := p.block.byAddr(nil, addr).with(p.block.anyHost, "")
	if inner, ok := spec.Embedded(addr); ok {
		found = p.block.byAddr(found, inner)
	}
	for _, r := range routes {
		found = p.block.byName(found, r.name)
		for _, alias := range r.chain {
			found = p.block.byName(found, alias)
		}
	}
	return found
}
